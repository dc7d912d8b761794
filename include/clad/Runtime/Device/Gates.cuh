//===- Gates.cuh - Loops that first run without their gates -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_DEVICE_GATES_CUH
#define CLAD_RUNTIME_DEVICE_GATES_CUH

namespace clad::detail {

/// Whether \p result may differ from what the gated loop would have given.
template <class T>
__device__ __forceinline__ bool needs_gates([[maybe_unused]] T result) {
#if __FINITE_MATH_ONLY__
  // The compiler would fold any test for a NaN.
  return true;
#else
  return __builtin_isnan(result);
#endif
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_GATES_CUH
