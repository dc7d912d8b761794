// Reads __constant__ and __device__ variables set by the host, and a device
// array that is left off the list.
#include "gradcheck.h"

constexpr int kTerms = 6;
__constant__ double c_chebyshev[kTerms];
__device__ double g_scale = 1.0;

__global__ void residuals(const double *x, const double *measured, double *out,
                          int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  double b1 = 0, b2 = 0;
  for (int k = kTerms - 1; k > 0; --k) { // Clenshaw's recurrence
    double b0 = c_chebyshev[k] + 2 * x[i] * b1 - b2;
    b2 = b1;
    b1 = b0;
  }
  double r = c_chebyshev[0] + x[i] * b1 - b2 - measured[i];
  out[i] = g_scale * r * r;
}

int main() {
  const int n = 299;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("constant_variables");
  std::vector<double> coefficients = t.random<double>(kTerms, -1, 1);
  double scale = 0.37;
  t.cuda(cudaMemcpyToSymbol(c_chebyshev, coefficients.data(),
                            sizeof(double) * kTerms));
  t.cuda(cudaMemcpyToSymbol(g_scale, &scale, sizeof scale));
  double *measured = t.passive(t.random<double>(n, -1, 1));
  auto x = t.device<double>("x", n);
  auto out = t.device<double>("out", n);

  auto grad = GRADCHECK_GRADIENT(residuals, "x, out");
  return t.check(
      [&] { residuals<<<grid, block>>>(x.val, measured, out.val, n); },
      [&] {
        grad.execute_kernel(grid, block, x.val, measured, out.val, n, x.adj,
                            out.adj);
      });
}
