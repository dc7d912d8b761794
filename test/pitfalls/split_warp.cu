// Lanes that meet from branches with different sequences of shuffles stop the
// kernel. They do not give a wrong gradient.
//
// RUN: %quickxx %s -o %t
// RUN: not %run %t 2>&1 | FileCheck %s
// CHECK: lanes of a warp meet from two branches
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void uneven(const double *x, double *y, int n) {
  double v = x[threadIdx.x];
  if (threadIdx.x % 2) {
    v *= __shfl_xor_sync(~0u, v, 1);
  } else {
    for (int k = 0; k < n; ++k)
      v += __shfl_xor_sync(~0u, v, 1);
  }
  y[threadIdx.x] = v;
}

int main() {
  Cells<> x(32, 2), y(32, 0), d_x(32, 0), d_y(32, 1);
  require(
      clad::gradient(uneven, "x, y")
          .execute_kernel(1, 32, x.get(), y.get(), 1, d_x.get(), d_y.get()));
  require(cudaDeviceSynchronize());
}
