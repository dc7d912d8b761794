#include "vectors.h"

static __global__ void combine_cells(double *y, double a, const double *x,
                                     double b, double c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + b * y[i] + c;
}

static __global__ void add_products(double *sum, const double *x,
                                    const double *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double term = i < n ? x[i] * y[i] : 0;
  for (int step = warpSize / 2; step > 0; step /= 2)
    term += __shfl_down_sync(~0U, term, step);
  if (threadIdx.x % warpSize == 0)
    atomicAdd(sum, term);
}

void combine(double *y, double a, const double *x, double b, double c, int n) {
  combine_cells<<<blocks_for(n), kThreads>>>(y, a, x, b, c, n);
}

double dot(const double *x, const double *y, int n) {
  DeviceVector sum(1);
  add_products<<<blocks_for(n), kThreads>>>(sum, x, y, n);
  double result;
  cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}
