// A ring of shared buffers is read from what it copies, and has no adjoint.
//
// RUN: %quickxx %s -o %t -Rpass=clad 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=d_ring
// RUN: %run %t
#include "clad/Differentiator/CheckGradient.h"
#include "kernelcheck.h"

#include <cuda_pipeline.h>

using namespace gradcheck;

constexpr int width = 8;

__device__ double mix(const double *tile) {
  return sin(tile[threadIdx.x]) * tile[(threadIdx.x + 3) % width];
}

// The next copy is under way while this one is read.
__global__ void ahead(const double *x, double *y, int n) {
  __shared__ double ring[2][width];
  x += blockIdx.x * n * width + threadIdx.x;
  __pipeline_memcpy_async(&ring[0][threadIdx.x], x, sizeof *x);
  __pipeline_commit();
  double sum = 0;
  for (int k = 0; k < n; ++k) {
    if (k + 1 < n)
      __pipeline_memcpy_async(&ring[(k + 1) % 2][threadIdx.x],
                              x + (k + 1) * width, sizeof *x);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    sum += k * mix(ring[k % 2]);
    __syncthreads();
  }
  y[blockIdx.x * width + threadIdx.x] = sum;
}

// A buffer is filled again once it has been read.
__global__ void refilled(const double *x, double *y, int n) {
  __shared__ double ring[2][width];
  ring[0][threadIdx.x] = x[threadIdx.x];
  ring[1][threadIdx.x] = x[width + threadIdx.x];
  for (int k = 0; k < n; ++k) {
    __syncthreads();
    y[(blockIdx.x * n + k) * width + threadIdx.x] = mix(ring[k & 1]);
    __syncthreads();
    if (k < n - 2)
      ring[k & 1][threadIdx.x] = x[(k + 2) * width + threadIdx.x];
  }
}

// Each step reads several buffers, and so does what follows the loop.
__global__ void window(const double *x, double *y, int n) {
  __shared__ double ring[3][width];
  ring[0][threadIdx.x] = x[threadIdx.x];
  ring[1][threadIdx.x] = x[width + threadIdx.x];
  double sum = 0;
  for (int k = 2; k <= n; ++k) {
    __syncthreads();
    ring[k % 3][threadIdx.x] = x[k * width + threadIdx.x];
    __syncthreads();
    sum += mix(ring[k % 3]) * mix(ring[(k - 2) % 3]);
  }
  __syncthreads();
  y[blockIdx.x * width + threadIdx.x] = sum + mix(ring[1]) * mix(ring[n % 3]);
}

// The last copy is left out, so the last step reads an older one.
// CHECK: 'd_buffers' is updated
__global__ void stale(const double *x, double *y, int n) {
  __shared__ double buffers[2][width];
  buffers[0][threadIdx.x] = x[threadIdx.x];
  double sum = 0;
  for (int k = 0; k < n; ++k) {
    if (k + 2 < n)
      buffers[(k + 1) % 2][threadIdx.x] = x[(k + 1) * width + threadIdx.x];
    __syncthreads();
    sum += mix(buffers[k % 2]);
    __syncthreads();
  }
  y[blockIdx.x * width + threadIdx.x] = sum;
}

int main() {
  for (int n : {1, 3, 4, 5}) {
    std::vector<double> values(2 * n * width);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::cos(i);
    Cells<> x(values), y(values);
    auto check = [&](auto gradient) {
      auto result =
          clad::check_gradient(gradient, 2, width, x.get(), y.get(), n);
      require(result.passed, result.message.c_str());
    };
    check(clad::gradient(ahead, "x, y"));
    check(clad::gradient(refilled, "x, y"));
    check(clad::gradient(window, "x, y"));
    if (n > 2)
      check(clad::gradient(stale, "x, y"));
  }
}
