// Block-private histogram built with shared-memory atomicAdd and flushed with
// global atomics; linear binning.
#include "gradcheck.h"

constexpr int BINS = 19;

__global__ void soft_histogram(const double *x, const double *weight,
                               double *hist, int n) {
  __shared__ double local[BINS];
  for (int b = threadIdx.x; b < BINS; b += blockDim.x)
    local[b] = 0;
  __syncthreads();

  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x) {
    double pos = x[i] * (BINS - 1);
    if (pos < 0 || pos >= BINS - 1)
      continue;
    int bin = (int)pos;
    double frac = pos - bin;
    atomicAdd(&local[bin], weight[i] * (1 - frac));
    atomicAdd(&local[bin + 1], weight[i] * frac);
  }
  __syncthreads();

  for (int b = threadIdx.x; b < BINS; b += blockDim.x)
    atomicAdd(&hist[b], local[b]);
}

int main() {
  const int n = 613;
  dim3 block(64), grid(4);

  gradcheck::Case t("shared_atomics");
  auto x = t.device<double>("x", n, -0.1, 1.1);
  auto weight = t.device<double>("weight", n, 0.5, 1.5);
  auto hist = t.device<double>("hist", BINS);

  auto grad = GRADCHECK_GRADIENT(soft_histogram, "x, weight, hist");
  return t.check(
      [&] { soft_histogram<<<grid, block>>>(x.val, weight.val, hist.val, n); },
      [&] {
        grad.execute_kernel(grid, block, x.val, weight.val, hist.val, n, x.adj,
                            weight.adj, hist.adj);
      });
}
