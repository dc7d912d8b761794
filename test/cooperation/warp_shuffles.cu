// All four shuffles (down, up, xor, indexed), at full width and on sub-warps of
// 8 and 16 lanes.
#include "gradcheck.h"

constexpr unsigned FULL = 0xffffffffu;

__global__ void sample_weights(const double *x, double *cdf, double *energy,
                               int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % warpSize;
  double v = i < n ? x[i] : 0.0;

  double norm = v * v; // Normalise every group of 8.
  for (int m = 4; m > 0; m /= 2)
    norm += __shfl_xor_sync(FULL, norm, m, 8);
  v *= rsqrt(norm + 0.1);

  double running = exp(v); // Cumulative distribution over every group of 16.
  for (int d = 1; d < 16; d *= 2) {
    double below = __shfl_up_sync(FULL, running, d, 16);
    if (lane % 16 >= d)
      running += below;
  }
  running /= __shfl_sync(FULL, running, 15, 16);
  if (i < n)
    cdf[i] = running;

  double e =
      running *
      __shfl_down_sync(FULL, v, 3); // The top three lanes get their own value.
  for (int d = warpSize / 2; d > 0; d /= 2)
    e += __shfl_down_sync(FULL, e, d);
  if (lane == 0)
    energy[i / warpSize] = e;
}

int main() {
  const int n = 171;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("warp_shuffles");
  auto x = t.device<double>("x", n);
  auto cdf = t.device<double>("cdf", n);
  auto energy = t.device<double>("energy", grid.x * block.x / 32);

  auto grad = GRADCHECK_GRADIENT(sample_weights, "x, cdf, energy");
  return t.check(
      [&] { sample_weights<<<grid, block>>>(x.val, cdf.val, energy.val, n); },
      [&] {
        grad.execute_kernel(grid, block, x.val, cdf.val, energy.val, n, x.adj,
                            cdf.adj, energy.adj);
      });
}
