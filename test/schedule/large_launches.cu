// What the launcher does only for large grids: blocks that loop, and copies of
// a small adjoint. The sums are of small integers, so they are exact.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t 2>&1 | FileCheck %s
// CHECK:      stats for {{.*}}fold_replicas<float>
// CHECK-NEXT: launches: 2
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void lookup(const float *table, float scale, float *y, int n) {
  int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = scale * table[i % 5 - 1];
}

int main() {
  const int n = 5 * 28000;
  const dim3 grid(2251, 2);
  // The table starts inside its allocation, whose ends must stay as they are.
  Cells<float> table{9, 1, 2, 3, 4, 5, 9}, d_table{7, 0, 0, 0, 0, 0, 7};
  Cells<float> y(n, 0), d_scale{0};
  auto gradient = clad::gradient(lookup, "table, scale, y");
  for (int call = 1; call <= 2; ++call) {
    Cells<float> d_y(n, 1);
    require(gradient.execute_kernel(grid, 32, table.get() + 2, 2.f, y.get(), n,
                                    d_table.get() + 2, d_scale.get(),
                                    d_y.get()));
    float each = 2.f * 28000 * call;
    d_table.expect("the table", {7, each, each, each, each, each, 7});
    d_scale.expect("the scale", {15.f * 28000 * call});
    d_y.expect("the seeds", std::vector<float>(n, 0));
  }
  require(y.read().back() == 10, "the output");
}
