//===- Finite.h - The tests of -fcheck-finite -------------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_FINITE_H
#define CLAD_RUNTIME_FINITE_H

#include "clad/Runtime/Scalars.h"
#include "clad/Runtime/Status.h"

namespace clad::detail {

/// What a message calls \p value, or null if it is finite. It goes by the bits,
/// so it holds under -ffast-math too.
CLAD_DETAIL_INLINE const char *fault_of(double value) {
  const volatile auto bits = bits_as<unsigned long long>(value) << 1;
  constexpr unsigned long long infinity = 0x7ffULL << 53;
  return bits < infinity ? nullptr : bits == infinity ? "an infinity" : "a NaN";
}

/// In host code, and in a gradient that is requested inside a kernel.
CLAD_DETAIL_INLINE void check_finite(double adjoint, const char *where) {
  const char *fault = fault_of(adjoint);
  if (!fault)
    return;
#ifdef __CUDA_ARCH__
  printf("clad: %s enters an adjoint %s\n", fault, where);
  give_up("an adjoint is not finite");
#else
  char text[256];
  std::snprintf(text, sizeof text, "%s enters an adjoint %s", fault, where);
  fail_derivative(text);
#endif
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_FINITE_H
