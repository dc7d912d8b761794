// Barriers and a static shared array inside a device helper that is called
// twice: float layer normalisation.
#include "gradcheck.h"

constexpr int THREADS = 64;

__device__ float block_sum(float v) {
  __shared__ float scratch[THREADS];
  scratch[threadIdx.x] = v;
  __syncthreads();
  for (int s = THREADS / 2; s > 0; s /= 2) {
    if (threadIdx.x < s)
      scratch[threadIdx.x] += scratch[threadIdx.x + s];
    __syncthreads();
  }
  float total = scratch[0];
  __syncthreads();
  return total;
}

__global__ void layernorm(const float *x, const float *gamma, const float *beta,
                          float *y, int cols) {
  const float *row = x + blockIdx.x * cols;
  float sum = 0.f;
  for (int c = threadIdx.x; c < cols; c += THREADS)
    sum += row[c];
  float mean = block_sum(sum) / cols;

  float squares = 0.f;
  for (int c = threadIdx.x; c < cols; c += THREADS)
    squares += (row[c] - mean) * (row[c] - mean);
  float rstd = rsqrtf(block_sum(squares) / cols + 1e-5f);

  for (int c = threadIdx.x; c < cols; c += THREADS)
    y[blockIdx.x * cols + c] = (row[c] - mean) * rstd * gamma[c] + beta[c];
}

int main() {
  const int rows = 5, cols = 75;
  dim3 block(THREADS), grid(rows);

  gradcheck::Case t("layernorm_helper");
  auto x = t.device<float>("x", rows * cols, -1, 2);
  auto gamma = t.device<float>("gamma", cols, 0.5, 1.5);
  auto beta = t.device<float>("beta", cols);
  auto y = t.device<float>("y", rows * cols);

  auto grad = GRADCHECK_GRADIENT(layernorm, "x, gamma, beta, y");
  return t.check(
      [&] {
        layernorm<<<grid, block>>>(x.val, gamma.val, beta.val, y.val, cols);
      },
      [&] {
        grad.execute_kernel(grid, block, x.val, gamma.val, beta.val, y.val,
                            cols, x.adj, gamma.adj, beta.adj, y.adj);
      });
}
