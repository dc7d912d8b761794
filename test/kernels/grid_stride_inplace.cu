// Grid-stride loop that updates its buffer in place, nonlinearly; launched on a
// stream.
#include "gradcheck.h"

__global__ void logistic_step(double *u, const double *rate, double dt, int n) {
  int stride = gridDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
    u[i] += dt * rate[i] * u[i] * (1.0 - u[i]);
    u[i] /= 1.0 + dt * u[i];
  }
}

int main() {
  const int n = 1237;
  dim3 block(96), grid(3);
  size_t smem = 0;

  gradcheck::Case t("grid_stride_inplace");
  cudaStream_t stream;
  t.cuda(cudaStreamCreate(&stream));
  auto u = t.device<double>("u", n, 0.1, 0.9);
  auto rate = t.device<double>("rate", n, 1, 3);
  auto dt = t.byValue<double>("dt", 0.2, 0.3);

  auto grad = GRADCHECK_GRADIENT(logistic_step, "u, rate, dt");
  return t.check(
      [&] {
        logistic_step<<<grid, block, smem, stream>>>(u.val, rate.val, *dt.val,
                                                     n);
      },
      [&] {
        grad.execute_kernel(grid, block, smem, stream, u.val, rate.val, *dt.val,
                            n, u.adj, rate.adj, dt.adj);
      });
}
