// Adjoints that every thread adds to are summed first: 1024 threads make 8
// trips each, yet each of the 4 blocks makes one atomic update of each.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t 2>&1 | FileCheck %s
// CHECK:      stats for {{.*}}affine
// CHECK:      global-atomics: 8{{$}}
// CHECK-NEXT: shared-atomics: 0{{$}}
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void affine(double slope, const double *offset, const double *x,
                       double *y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x)
    y[i] = slope * x[i] + *offset;
}

int main() {
  const int n = 8192;
  Cells<> offset{1}, x(n, 3), y(n, 0), d_slope{0}, d_offset{0}, d_y(n, 1);
  require(clad::gradient(affine, "slope, offset, y")
              .execute_kernel(4, 256, 2.0, offset.get(), x.get(), y.get(), n,
                              d_slope.get(), d_offset.get(), d_y.get()));
  d_slope.expect("a parameter", {3 * n});
  d_offset.expect("a cell", {n});
}
