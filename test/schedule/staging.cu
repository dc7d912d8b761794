// A tile that each trip fills from unchanged memory is loaded again in the
// reverse sweep, and needs no tape.
//
// RUN: %cladxx --cuda-device-only -fsyntax-only %s \
// RUN:   -fplugin-arg-clad--fdump-derived-fn | FileCheck %s
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

// CHECK-LABEL: void pairs_grad
// CHECK-NOT:   tape
__global__ void pairs(const double *x, double *y, int n) {
  __shared__ double tile[2 * 8];
  int t = threadIdx.x;
  double own = x[t], sum = 0;
  for (int base = 0; base < n; base += 16) {
    for (int c = 0; c < 2; ++c)
      tile[2 * t + c] = base + 2 * t + c < n ? x[base + 2 * t + c] : 0;
    __syncthreads();
    for (int j = 0; j < 16; ++j)
      sum += own * tile[j] * tile[15 - j];
    __syncthreads();
  }
  y[t] = sum;
}

// The last trip keeps a part of the tile from the one before.
// CHECK-LABEL: partial_grad
// CHECK:       tape.push
__global__ void partial(const double *x, double *y, int n) {
  __shared__ double tile[8];
  int t = threadIdx.x;
  double sum = 0;
  for (int base = 0; base < n; base += 8) {
    if (base != 8 || t < 3)
      tile[t] = x[base + t];
    __syncthreads();
    for (int j = 0; j < 8; ++j)
      sum += tile[j] * tile[j] * tile[t];
    __syncthreads();
  }
  y[t] = sum;
}

int main() {
  Case test("staging");
  auto x = test.device<double>("x", 48);
  auto y = test.device<double>("y", 8);
  for (int n : {0, 16, 43})
    CHECK_KERNEL(test, pairs, "x, y", {1, 8}, x, y, n);
  CHECK_KERNEL(test, partial, "x, y", {1, 8}, x, y, 24);
}
