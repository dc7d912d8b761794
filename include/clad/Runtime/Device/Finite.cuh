//===- Finite.cuh - The first adjoint that is not finite --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_DEVICE_FINITE_CUH
#define CLAD_RUNTIME_DEVICE_FINITE_CUH

#include "clad/Runtime/Finite.h"
#include "clad/Runtime/Launch/Plan.h"

namespace clad::detail {

/// The first thread to find one fills this, and the launcher reads it.
struct first_nonfinite {
  unsigned is_taken;
  uint3 thread, block;
  double value;
  char where[200];
};

__device__ inline void check_finite(const launch_context &launch,
                                    double adjoint, const char *where) {
  first_nonfinite *first = launch.nonfinite;
  if (!fault_of(adjoint) || !first || atomicExch(&first->is_taken, 1U))
    return;
  first->thread = threadIdx;
  first->block = blockIdx;
  first->value = adjoint;
  for (unsigned i = 0; i + 1 < sizeof first->where && where[i]; ++i)
    first->where[i] = where[i];
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_FINITE_CUH
