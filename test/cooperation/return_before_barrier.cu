// The tail threads of the last block return before the barrier (defined on
// sm_70 and later); others return after it.
#include "gradcheck.h"

constexpr int BLOCK = 128;

__global__ void limited_slope(const double *u, double *slope, int n) {
  __shared__ double s[BLOCK];
  int tid = threadIdx.x, i = blockIdx.x * BLOCK + tid;
  if (i >= n)
    return;

  s[tid] = u[i] * u[i];
  __syncthreads();

  if (i == 0 || i == n - 1)
    return;
  double left = s[tid] - (tid > 0 ? s[tid - 1] : u[i - 1] * u[i - 1]);
  double right = (tid < BLOCK - 1 ? s[tid + 1] : u[i + 1] * u[i + 1]) - s[tid];
  slope[i] =
      left * right * (left + right) / (left * left + right * right + 0.1);
}

int main() {
  const int n = 2 * BLOCK + 45;
  dim3 block(BLOCK), grid((n + BLOCK - 1) / BLOCK);

  gradcheck::Case t("return_before_barrier");
  auto u = t.device<double>("u", n, -1.5, 1.5);
  auto slope = t.device<double>("slope", n);

  auto grad = GRADCHECK_GRADIENT(limited_slope, "u, slope");
  return t.check([&] { limited_slope<<<grid, block>>>(u.val, slope.val, n); },
                 [&] {
                   grad.execute_kernel(grid, block, u.val, slope.val, n, u.adj,
                                       slope.adj);
                 });
}
