// In a large launch, a small adjoint that is indexed by data is summed in
// shared memory. The sums are of small integers, so they are exact.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t 2>&1 | FileCheck %s
// CHECK-NOT:  fold_replicas
// CHECK:      global-atomics: {{[0-9]?[0-9]?[0-9]?[0-9]?[0-9]$}}
// CHECK-NOT:  fold_replicas
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void lookup(const float *table, const int *cells, float *y, int n) {
  int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = 2 * table[cells[i]];
}

int main() {
  const int n = 5 * 28000;
  // Neighbouring lanes differ in the first half, and agree in the second.
  std::vector<int> chosen(n);
  for (int i = 0; i < n; ++i)
    chosen[i] = (i < n / 2 ? i : i / 20) % 5 - 1;
  // The table starts inside its allocation, whose ends must stay as they are.
  Cells<float> table{9, 1, 2, 3, 4, 5, 9}, d_table{7, 0, 0, 0, 0, 0, 7};
  Cells<int> cells(chosen);
  Cells<float> y(n, 0), d_y(n, 1);
  require(clad::gradient(lookup, "table, y")
              .execute_kernel(dim3(281, 2), 250, table.get() + 2, cells.get(),
                              y.get(), n, d_table.get() + 2, d_y.get()));
  float each = 2.f * 28000;
  d_table.expect("the table", {7, each, each, each, each, each, 7});
  d_y.expect("the seeds", std::vector<float>(n, 0));
  require(y.read().back() == 10, "the output");
}
