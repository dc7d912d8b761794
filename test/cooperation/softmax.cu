// Float row softmax: warp shuffles, then shared memory across warps, a shared
// scalar, -INFINITY as the identity.
#include "gradcheck.h"

__device__ __forceinline__ float warp_max(float v) {
  for (int m = 16; m > 0; m >>= 1)
    v = fmaxf(v, __shfl_xor_sync(0xffffffff, v, m));
  return v;
}

__device__ __forceinline__ float warp_sum(float v) {
  for (int m = 16; m > 0; m >>= 1)
    v += __shfl_xor_sync(0xffffffff, v, m);
  return v;
}

__global__ void softmax(const float *logits, float *probs, int cols) {
  __shared__ float partial[32];
  __shared__ float row_max;
  const float *in = logits + blockIdx.x * cols;
  float *out = probs + blockIdx.x * cols;
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;

  float m = -INFINITY;
  for (int c = threadIdx.x; c < cols; c += blockDim.x)
    m = fmaxf(m, in[c]);
  m = warp_max(m);
  if (lane == 0)
    partial[warp] = m;
  __syncthreads();
  if (warp == 0) {
    m = warp_max(lane < warps ? partial[lane] : -INFINITY);
    if (lane == 0)
      row_max = m;
  }
  __syncthreads();

  float sum = 0.f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    out[c] = expf(in[c] - row_max);
    sum += out[c];
  }
  sum = warp_sum(sum);
  if (lane == 0)
    partial[warp] = sum;
  __syncthreads();
  sum = warp_sum(lane < warps ? partial[lane] : 0.f);
  for (int c = threadIdx.x; c < cols; c += blockDim.x)
    out[c] *= cols / sum; // Scaled to a mean of one.
}

int main() {
  const int rows = 4, cols = 77;
  dim3 block(64), grid(rows);

  gradcheck::Case t("softmax");
  auto logits = t.device<float>("logits", rows * cols, -1.5, 1.5);
  auto probs = t.device<float>("probs", rows * cols);

  auto grad = GRADCHECK_GRADIENT(softmax, "logits, probs");
  return t.check([&] { softmax<<<grid, block>>>(logits.val, probs.val, cols); },
                 [&] {
                   grad.execute_kernel(grid, block, logits.val, probs.val, cols,
                                       logits.adj, probs.adj);
                 });
}
