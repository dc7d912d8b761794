// A large launch that adds to a large table, some pages of which each block
// holds in shared memory.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t 2>&1 | FileCheck %s
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void look_up(const double *table, const int *where, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = 2 * table[where[i]];
}

// Every sixteenth index is far away, and the others near the thread's own.
// CHECK: shared-atomics: {{[1-9][0-9][0-9][0-9][0-9][0-9]$}}
int main() {
  const int threads = 1 << 18, entries = 40000;
  std::vector<int> where(threads);
  std::vector<double> expected(entries);
  for (int i = 0; i < threads; ++i) {
    where[i] = (i % 16 ? i / 8 + 7 * (i % 13) : i * 37L) % entries;
    expected[where[i]] += 2;
  }
  Cells<int> indices(where);
  Cells<> table(entries, 1), d_table(entries, 0), y(threads, 0),
      d_y(threads, 1);
  require(clad::gradient(look_up, "table, y")
              .execute_kernel(threads / 128, 128, table.get(), indices.get(),
                              y.get(), d_table.get(), d_y.get()));
  d_table.expect("the adjoint", expected);
}
