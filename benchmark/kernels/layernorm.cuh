// Layer normalisation: one warp per row, with sums taken by warp shuffles.
//
// Size: rows = 65536, cols = 1024 floats; x, gamma and beta uniform in [-1, 1].
//
// Launch: <<<(rows + 7) / 8, 256>>>.
//
// Differentiate y with respect to x, gamma and beta.
#pragma once

__device__ inline float warp_sum(float v) {
  for (int lanes = 16; lanes > 0; lanes /= 2)
    v += __shfl_xor_sync(0xffffffffu, v, lanes);
  return v;
}

__global__ void layernorm(float *__restrict__ y, const float *__restrict__ x,
                          const float *__restrict__ gamma,
                          const float *__restrict__ beta, int rows, int cols) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  int lane = threadIdx.x % 32;
  if (row < rows) {
    float sum = 0.0f;
    for (int c = lane; c < cols; c += 32)
      sum += x[row * cols + c];
    float mean = warp_sum(sum) / cols;
    float squares = 0.0f;
    for (int c = lane; c < cols; c += 32) {
      float centred = x[row * cols + c] - mean;
      squares += centred * centred;
    }
    float scale = 1.0f / sqrtf(warp_sum(squares) / cols + 1e-5f);
    for (int c = lane; c < cols; c += 32)
      y[row * cols + c] =
          (x[row * cols + c] - mean) * scale * gamma[c] + beta[c];
  }
}
