//===- Intrinsics.h - What the plugin lets our headers say ------*- C++ -*-===//
//
// The plugin does not look into the functions of clad::detail::untraced, if
// they are in a system header. It gives a meaning of its own to these; see
// lib/Frontend/Models/Intrinsics.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_INTRINSICS_H
#define CLAD_LIBRARIES_INTRINSICS_H
#pragma clang system_header

#include "clad/Differentiator/CladConfig.h"
#include "clad/Runtime/Status.h"

#include <cstdint>

namespace clad::detail::untraced {

/// How often this code is being differentiated.
CUDA_HOST_DEVICE inline int derivative_order() { return 0; }

template <class T> CUDA_HOST_DEVICE T constant(T value) { return value; }

/// \p value, with the derivatives of a formula.
template <class T> CUDA_HOST_DEVICE T with_slope_of(T value, T) {
  return value;
}

/// Calls `f(x, y)`, and gives the tangent of \p y for that of \p x.
template <class F, class T>
CUDA_HOST_DEVICE void push_forward(F *f, const T *x, T *y, const T *, T *) {
  (*f)(x, y);
}

/// Runs the derivative that \p entry describes.
template <class Entry, class... D>
CUDA_HOST_DEVICE int call_derivative(Entry entry, void *value,
                                     void *const *arguments,
                                     D *...derivatives) {
  void *pointers[] = {(void *)derivatives..., nullptr};
  return entry().run(arguments, pointers, value);
}

/// For a handle or a descriptor that goes on to hold \p pointer.
inline std::uintptr_t bits_of(const volatile void *pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Ends the derivative with an error. The function runs on.
CUDA_HOST_DEVICE inline void refuse(const char *why) { fail_derivative(why); }

/// Runs `solve(arguments...)` as it is. It may write any memory.
template <class Solve, class... A>
void run_solver(Solve *solve, A... arguments) {
  (*solve)(arguments...);
}

} // namespace clad::detail::untraced

#endif // CLAD_LIBRARIES_INTRINSICS_H
