// Sum of squares: a tree reduction in shared memory leaves one partial sum per
// block.
//
// Size: n = 2^26 doubles, uniform in [-1, 1].
//
// Launch: <<<(n + 255) / 256, 256>>>.
//
// Differentiate block_sums with respect to x.
#pragma once

#define REDUCTION_BLOCK 256

__global__ void reduction(double *__restrict__ block_sums,
                          const double *__restrict__ x, int n) {
  __shared__ double partial[REDUCTION_BLOCK];
  int t = threadIdx.x;
  int i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? x[i] * x[i] : 0.0;
  __syncthreads();
  for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
    if (t < stride)
      partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0)
    block_sums[blockIdx.x] = partial[0];
}
