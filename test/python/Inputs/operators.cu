#include "reduction.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// A warp for each row. Both outputs are written whole.
template <class T, class Sum>
__global__ void rms_norm(T *y, Sum *scale, const T *x, const T *w, int n,
                         float epsilon) {
  x += blockIdx.x * n;
  Sum squares = 0;
  for (int i = threadIdx.x; i < n; i += 32)
    squares += Sum(x[i]) * Sum(x[i]);
  Sum factor = rsqrt(warp_sum(squares) / n + epsilon);
  for (int i = threadIdx.x; i < n; i += 32)
    y[blockIdx.x * n + i] = factor * Sum(x[i]) * Sum(w[i]);
  if (threadIdx.x == 0)
    scale[blockIdx.x] = factor;
}

// It adds to its output, and has an input that is not const and one of
// integers.
__global__ void deposit(double *mass, const int *cell, double *density,
                        double power, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(&density[cell[i]], pow(mass[i], power));
}

__global__ void decay(double *u, double rate) {
  u[threadIdx.x] -= rate * u[threadIdx.x] * u[threadIdx.x];
}

double remainder_of(const double *start, double *end, double rate, int n,
                    int steps, cudaStream_t stream) {
  cudaMemcpyAsync(end, start, n * sizeof(double), cudaMemcpyDeviceToDevice,
                  stream);
  for (int step = 0; step < steps; ++step)
    decay<<<1, n, 0, stream>>>(end, rate);
  double first = 0;
  cudaMemcpyAsync(&first, end, sizeof first, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  return first * first;
}
