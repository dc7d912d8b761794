// Adjoint of layernorm.cuh. Adds to d_x, d_gamma and d_beta, clears d_y, does
// not write y. A block walks many rows and each thread keeps four fixed
// columns, so every array is read once and d_gamma and d_beta stay in registers
// until one atomic per column per block. cols must be a multiple of 128, and at
// most 4096.
#pragma once

#include <algorithm>

// Sums each of N values over the block. Successive calls must alternate between
// scratch arrays.
template <int N>
__device__ inline void layernorm_block_sum(float (&v)[N],
                                           float (&scratch)[N][32]) {
  for (int k = 0; k < N; k++) {
    for (int lanes = 16; lanes > 0; lanes /= 2)
      v[k] += __shfl_xor_sync(0xffffffffu, v[k], lanes);
    if (threadIdx.x % 32 == 0)
      scratch[k][threadIdx.x / 32] = v[k];
  }
  __syncthreads();
  for (int k = 0; k < N; k++) {
    v[k] = 0.0f;
    for (unsigned warp = 0; warp < blockDim.x / 32; warp++)
      v[k] += scratch[k][warp];
  }
}

struct alignas(16) FourColumns {
  float at[4];
};

__global__ void layernorm_adjoint(const FourColumns *__restrict__ x,
                                  const FourColumns *__restrict__ gamma,
                                  int rows, int cols,
                                  FourColumns *__restrict__ d_y,
                                  FourColumns *__restrict__ d_x, float *d_gamma,
                                  float *d_beta) {
  __shared__ float first[1][32], second[3][32];
  int t = threadIdx.x;
  float per_col = 1.0f / cols;
  FourColumns g = gamma[t], sum_gamma = {}, sum_beta = {};
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    int i = row * blockDim.x + t;
    FourColumns v = x[i], seed = d_y[i], result = d_x[i];
    float total[1] = {v.at[0] + v.at[1] + v.at[2] + v.at[3]};
    layernorm_block_sum(total, first);
    float sums[3] = {};
    for (int k = 0; k < 4; k++) {
      v.at[k] -= total[0] * per_col;
      sums[0] += v.at[k] * v.at[k];
      sums[1] += seed.at[k] * g.at[k];
      sums[2] += seed.at[k] * g.at[k] * v.at[k];
    }
    layernorm_block_sum(sums, second);
    float scale = rsqrtf(sums[0] * per_col + 1e-5f);
    float shift = sums[1] * per_col, slope = sums[2] * per_col * scale * scale;
    for (int k = 0; k < 4; k++) {
      result.at[k] += scale * (seed.at[k] * g.at[k] - shift - slope * v.at[k]);
      sum_gamma.at[k] += seed.at[k] * v.at[k] * scale;
      sum_beta.at[k] += seed.at[k];
    }
    d_x[i] = result;
    d_y[i] = FourColumns{};
  }
  for (int k = 0; k < 4; k++) {
    atomicAdd(&d_gamma[4 * t + k], sum_gamma.at[k]);
    atomicAdd(&d_beta[4 * t + k], sum_beta.at[k]);
  }
}

inline void layernorm_by_hand(const float *x, const float *gamma, int rows,
                              int cols, float *d_y, float *d_x, float *d_gamma,
                              float *d_beta) {
  layernorm_adjoint<<<std::min(rows, 2048), cols / 4>>>(
      reinterpret_cast<const FourColumns *>(x),
      reinterpret_cast<const FourColumns *>(gamma), rows, cols,
      reinterpret_cast<FourColumns *>(d_y),
      reinterpret_cast<FourColumns *>(d_x), d_gamma, d_beta);
}
