// Adjoint of reduction.cuh. Adds to d_x, clears d_block_sums, does not write
// block_sums. The adjoint of a sum is a broadcast, so the tree, its barriers
// and the shared array vanish.
#pragma once

__global__ void reduction_adjoint(const double *__restrict__ x, int n,
                                  const double *__restrict__ d_block_sums,
                                  double *__restrict__ d_x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    d_x[i] += 2.0 * x[i] * d_block_sums[blockIdx.x];
}

inline void reduction_by_hand(const double *x, int n, double *d_block_sums,
                              double *d_x) {
  int blocks = (n + 255) / 256;
  reduction_adjoint<<<blocks, 256>>>(x, n, d_block_sums, d_x);
  cudaMemsetAsync(d_block_sums, 0, sizeof(double) * blocks);
}
