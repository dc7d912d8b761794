//===- GeneratedCode.h - What the plugin's entries and calls refer to -----===//

#ifndef CLAD_DIFFERENTIATOR_GENERATEDCODE_H
#define CLAD_DIFFERENTIATOR_GENERATEDCODE_H

#include "clad/Differentiator/CladConfig.h"
#include "clad/Runtime/Standard.h"

namespace clad::detail {

/// What the plugin generated for one request.
struct gradient_info {
  const char *name;
  const char *code;
  /// For each place of an adjoint_list, whether a call fills it: '1', '0', or
  /// '?' if it may, to no effect.
  const char *selected;
  /// Their names, the object first, each followed by a comma.
  const char *parameters;
  /// Of a host function, with the type CladFunction::pointer.
  void (*function)();
  /// The same, or a gradient inside a kernel, given the addresses of the
  /// arguments. It stores what the call gives in \p value, unless that is
  /// null, and gives a cudaError_t.
  int (*run)(void *const *arguments, void *const *adjoints, void *value);
  /// Of a kernel.
  const void *plan, *kernels[5];
};

/// It returns constants, so that a call through it folds into a direct one.
using gradient_entry = gradient_info (*)();

template <class T> CUDA_HOST_DEVICE void destroy(T *object) { object->~T(); }

template <class T> CUDA_HOST_DEVICE void deliver(void *place, T value) {
  if (place)
    *static_cast<T *>(place) = value;
}

/// Unlike `&`, takes an expiring object too.
template <class T> CUDA_HOST_DEVICE void *address_of(T &&object) {
  return const_cast<void *>(
      static_cast<const volatile void *>(__builtin_addressof(object)));
}

} // namespace clad::detail

#endif // CLAD_DIFFERENTIATOR_GENERATEDCODE_H
