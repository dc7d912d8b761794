// Gradients that between them use each part of the runtime: a kernel with
// shared memory and a tape, a host program, and a request inside a kernel.

#include "clad/Differentiator/Differentiator.h"

inline __device__ double power(double x, int n) {
  double result = 1;
  for (int i = 0; i < n; ++i)
    result *= x;
  return result;
}

template <int Threads>
__global__ void products(double *sum, const double *x, int n) {
  __shared__ double tile[Threads];
  tile[threadIdx.x] = power(x[threadIdx.x], n);
  __syncthreads();
  atomicAdd(sum, tile[threadIdx.x] * tile[threadIdx.x ^ 1]);
}

template <class T> __global__ void slopeOfPower(T *at) {
  T slope = 0;
  clad::gradient(power, "x").execute(*at, 3, &slope);
  *at = slope;
}

// 2 (ab)^2
inline double program(double a, double b) {
  double cells[] = {0, a, b}, *device;
  cudaMalloc(&device, sizeof cells);
  cudaMemcpy(device, cells, sizeof cells, cudaMemcpyHostToDevice);
  products<2><<<1, 2>>>(device, device + 1, 2);
  cudaMemcpy(cells, device, sizeof cells, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return cells[0];
}

inline bool areGradientsRight() {
  double *sum, *x, *d_sum, *d_x;
  for (double **buffer : {&sum, &x, &d_sum, &d_x}) {
    cudaMallocManaged(buffer, 2 * sizeof(double));
    (*buffer)[0] = (*buffer)[1] = 0;
  }
  x[0] = 2, x[1] = 3, *d_sum = 1;
  clad::gradient(products<2>, "sum, x")
      .execute_kernel(1, 2, sum, x, 2, d_sum, d_x);
  slopeOfPower<<<1, 1>>>(x);
  double d_a = 0, d_b = 0;
  auto [value, status] = clad::gradient(program).evaluate(2, 3, &d_a, &d_b);
  return cudaDeviceSynchronize() == cudaSuccess && status == cudaSuccess &&
         *sum == 72 && d_x[0] == 72 && d_x[1] == 48 && x[0] == 12 &&
         value == 72 && d_a == 72 && d_b == 48;
}
