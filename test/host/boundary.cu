// What one analysis of host code and kernels knows, and what that saves.
#include "gradcheck.h"

constexpr int n = 64;

// Its atomics could not be differentiated, but they need not be.
__global__ void findPeak(const double *x, int *peak, double *statistics) {
  atomicMax(peak, int(100 * x[threadIdx.x]));
  statistics[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}

__global__ void makeWeights(double *weights) {
  weights[threadIdx.x] = 1 + 0.01 * threadIdx.x;
}

__global__ void power(double *x, double *weights, double *y, int exponent,
                      double scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double product = scale * weights[i];
  for (int k = 0; k < exponent; ++k)
    product *= x[i];
  y[i] = product;
}

__global__ void mix(const double *a, double *b, int count) {
  if (int i = threadIdx.x; i < count)
    b[i] = sin(a[i]) + b[i];
}

double model(double *x, double *z, int count) {
  double *weights, *statistics, *y;
  int *peak;
  cudaMalloc(&weights, 4096 * sizeof(double));
  cudaMalloc(&statistics, 4096 * sizeof(double));
  cudaMalloc(&y, n * sizeof(double));
  cudaMalloc(&peak, sizeof(int));
  cudaMemset(peak, 0, sizeof(int));
  makeWeights<<<1, n>>>(weights);
  findPeak<<<1, n>>>(x, peak, statistics);
  power<<<2, n / 2>>>(x, weights, y, 3, 0.5);
  mix<<<1, count>>>(x, z, count);
  double last;
  cudaMemcpy(&last, y + n - 1, sizeof last, cudaMemcpyDeviceToHost);
  for (void *block : {(void *)statistics, (void *)y, (void *)peak})
    cudaFree(block);
  cudaFree(weights);
  return last;
}

int main() {
  gradcheck::Case t("boundary");
  auto x = t.device<double>("x", n);
  auto z = t.device<double>("z", n);
  auto gradient = clad::gradient(model, "x, z");
  if (std::getenv("SHOW"))
    gradient.dump();
  return t.check([&] { return model(x.val, z.val, n); },
                 [&] { gradient.execute(x.val, z.val, n, x.adj, z.adj); });
}

// Inactive kernels have no gradient, and inactive buffers no adjoint. Constants
// give bounds, and leave neither the exponent nor a tape.
// RUN: env SHOW=1 %sim %t.tuned | FileCheck %s --implicit-check-not=findPeak_grad \
// RUN:   --implicit-check-not=makeWeights_grad --implicit-check-not=d_weights \
// RUN:   --implicit-check-not=tape --implicit-check-not='< exponent'
// CHECK: __launch_bounds__(32) power_grad(
// CHECK: __global__ void mix_grad(

// The primal's own two large buffers, and one saved copy of the weights that it
// frees, are all that is large.
// RUN: %sim --stats %t.tuned 2>&1 | FileCheck %s --check-prefix=MEMORY
// MEMORY: peak-bytes: {{[67][0-9]{4}$}}

// The plan of `power` has `distinct` before its pointers. The caller's x and z
// may overlap, so that of `mix` does not.
// RUN: %cladxx --cuda-device-only -S -emit-llvm %s -o - | FileCheck %s --check-prefix=PLAN
// PLAN:     power_grad_plan{{[^=]*}} = {{.*}} i64 10, i64 1, i64 0,
// PLAN-NOT: mix_grad_plan{{.*}} i64 10, i64 1, i64 0,

// Without that knowledge, the loop is taped.
// RUN: env SHOW=1 %sim %t.plain | FileCheck %s --check-prefix=PLAIN
// PLAIN: __global__ void {{.*}}power_grad(
// PLAIN: tape.push(
