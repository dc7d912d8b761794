// A `__host__` deduction guide of CCCL's compiles, and the mark comes back.
//
// RUN: %cladxx -fsyntax-only %s
// RUN: not %cudaxx -fsyntax-only %s 2>&1 | FileCheck %s
// CHECK: deduction guides may only be annotated
// NOLINTNEXTLINE(bugprone-reserved-identifier)
#define _CCCL_HOST __host__
#include "Inputs/cuda/std/string_view"

_CCCL_HOST __device__ int onBothSides() { return 0; }

int main() {
  Text text("");
  return onBothSides();
}
