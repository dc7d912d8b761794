// Loops over a shared tile, in whose gradients each thread sums for some trips.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t count 2>&1 | FileCheck %s
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fno-interchange
// RUN: %sim --stats %t count 2>&1 | FileCheck %s --check-prefix=SCATTER
#include "kernelcheck.h"
using namespace gradcheck;

// Two updates for each of 64 threads, instead of two in each of their 8 trips.
// CHECK:   shared-atomics: 128{{$}}
// SCATTER: shared-atomics: 1024{{$}}
__global__ void product(const double *x, double *y) {
  __shared__ double t[8][8];
  int i = 8 * threadIdx.y + threadIdx.x;
  t[threadIdx.y][threadIdx.x] = x[i];
  __syncthreads();
  double sum = 0;
  for (int k = 0; k < 8; ++k)
    sum += t[threadIdx.y][k] * t[k][threadIdx.x];
  y[i] = sum;
}

// Some threads skip the loop, some trips are skipped, the last tile is short,
// and the tile shares dynamic memory with what the threads pass on.
__global__ void pairs(const double *x, double *y, int n) {
  extern __shared__ double tile[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double own = i < n ? x[i] : 0, sum = 0;
  for (int base = 0; base < n; base += blockDim.x) {
    int count = min(int(blockDim.x), n - base);
    if (threadIdx.x < count)
      tile[threadIdx.x] = x[base + threadIdx.x];
    __syncthreads();
    if (i < n)
      for (int j = 0; j < count; ++j)
        if (base + j != i)
          sum += own / (1 + (tile[j] - own) * (tile[j] - own));
    __syncthreads();
  }
  if (i < n)
    y[i] = sum;
}

// Each trip needs the one before, so another thread cannot take it.
__global__ void chain(const double *x, double *y) {
  __shared__ double t[32];
  t[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  double v = 0.1 * threadIdx.x;
  for (int k = 0; k < 32; ++k)
    v = 0.5 * v * t[k] + 1;
  y[threadIdx.x] = v;
}

int main(int argc, char **) {
  if (argc > 1) {
    Cells<> x(64, 1), y(64, 0), d_x(64, 0), d_y(64, 1);
    require(clad::gradient(product, "x, y")
                .execute_kernel(1, dim3(8, 8), x.get(), y.get(), d_x.get(),
                                d_y.get()));
    d_x.expect("the adjoint", std::vector<double>(64, 16));
    return 0;
  }
  Case test("interchange");
  auto x = test.device<double>("x", 64);
  auto y = test.device<double>("y", 64);
  CHECK_KERNEL(test, product, "x, y", {1, dim3(8, 8)}, x, y);
  for (unsigned block : {4, 12, 40})
    CHECK_KERNEL(test, pairs, "x, y",
                 {44 / block + 1, block, block * sizeof(double)}, x, y, 45);
  CHECK_KERNEL(test, chain, "x, y", {1, 32}, x, y);
}
