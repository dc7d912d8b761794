// Work-efficient Blelloch scan, in place in dynamic shared memory, with
// products: transmittance along rays.
#include "gradcheck.h"

__global__ void transmittance(const double *alpha, double *trans, double *total,
                              int n) {
  extern __shared__ double s[];
  int tid = threadIdx.x, m = 2 * blockDim.x, base = blockIdx.x * m;
  for (int k = tid; k < m; k += blockDim.x)
    s[k] = base + k < n ? 1.0 - alpha[base + k] : 1.0;

  int offset = 1;
  for (int d = m >> 1; d > 0; d >>= 1) { // up-sweep
    __syncthreads();
    if (tid < d)
      s[offset * (2 * tid + 2) - 1] *= s[offset * (2 * tid + 1) - 1];
    offset <<= 1;
  }
  if (tid == 0) {
    total[blockIdx.x] = s[m - 1];
    s[m - 1] = 1.0;
  }
  for (int d = 1; d < m; d <<= 1) { // down-sweep
    offset >>= 1;
    __syncthreads();
    if (tid < d) {
      int left = offset * (2 * tid + 1) - 1, right = offset * (2 * tid + 2) - 1;
      double tmp = s[left];
      s[left] = s[right];
      s[right] *= tmp;
    }
  }
  __syncthreads();
  for (int k = tid; k < m && base + k < n; k += blockDim.x)
    trans[base + k] = s[k];
}

int main() {
  const int n = 350;
  dim3 block(64), grid((n + 127) / 128);
  size_t smem = 2 * block.x * sizeof(double);
  cudaStream_t stream = nullptr;

  gradcheck::Case t("scan_blelloch");
  auto alpha = t.device<double>("alpha", n, 0, 0.03);
  auto trans = t.device<double>("trans", n);
  auto total = t.device<double>("total", grid.x);

  auto grad = GRADCHECK_GRADIENT(transmittance, "alpha, trans, total");
  return t.check(
      [&] {
        transmittance<<<grid, block, smem, stream>>>(alpha.val, trans.val,
                                                     total.val, n);
      },
      [&] {
        grad.execute_kernel(grid, block, smem, stream, alpha.val, trans.val,
                            total.val, n, alpha.adj, trans.adj, total.adj);
      });
}
