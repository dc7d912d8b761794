// The first calls of a gradient try its variants, and each call runs just once.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t 2>&1 | FileCheck %s
// CHECK-DAG: stats for {{.*}}scaled_grad_0_1(
// CHECK-DAG: stats for {{.*}}scaled_grad_0_1_large(
//
// RUN: %quickxx %s -o %t.fixed -fplugin-arg-clad--fno-trials
// RUN: %sim --stats %t.fixed 2>&1 | FileCheck %s --check-prefix=FIXED --implicit-check-not="scaled_grad_0_1("
// FIXED: stats for {{.*}}scaled_grad_0_1_large(
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void scaled(const float *x, float *y, int n) {
  float sum = 0;
  for (int c = threadIdx.x; c < n; c += blockDim.x)
    sum += x[blockIdx.x * n + c];
  for (int c = threadIdx.x; c < n; c += blockDim.x)
    y[blockIdx.x * n + c] = sum * x[blockIdx.x * n + c];
}

int main() {
  const int rows = 512, n = 5 * 32, calls = 4;
  Cells<float> x(rows * n, 1), y(rows * n, 0), d_x(rows * n, 0);
  auto gradient = clad::gradient(scaled, "x, y");
  for (int call = 0; call < calls; ++call) {
    Cells<float> d_y(rows * n, 1);
    require(gradient.execute_kernel(rows, 32, x.get(), y.get(), n, d_x.get(),
                                    d_y.get()));
    require(cudaDeviceSynchronize());
  }
  d_x.expect("the sum of the calls", std::vector<float>(rows * n, 10 * calls));
}
