// __device__ variables carry differentiable values in and out, by symbol copies
// and cudaGetSymbolAddress.
#include "gradcheck.h"

__device__ double g_precision;
__device__ double g_chi2;

__global__ void accumulate_chi2(const double *samples, double mean, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double r = samples[i] - mean;
    atomicAdd(&g_chi2, g_precision * r * r);
  }
}

double log_likelihood(const double *samples, double mean, double sigma, int n) {
  double precision = 1.0 / (sigma * sigma), chi2;
  void *accumulator;
  cudaGetSymbolAddress(&accumulator, g_chi2);
  cudaMemset(accumulator, 0, sizeof(double));
  cudaMemcpyToSymbol(g_precision, &precision, sizeof precision);
  accumulate_chi2<<<(n + 63) / 64, 64>>>(samples, mean, n);
  cudaMemcpyFromSymbol(&chi2, g_chi2, sizeof chi2);
  return -0.5 * chi2 + 0.5 * n * std::log(precision);
}

int main() {
  const int n = 201;
  gradcheck::Case t("device_variables");
  auto samples = t.device<double>("samples", n, -2, 2);
  auto mean = t.host<double>("mean", 1, 0.2, 0.5);
  auto sigma = t.host<double>("sigma", 1, 0.7, 0.9);

  auto grad = GRADCHECK_GRADIENT(log_likelihood, "samples, mean, sigma");
  return t.check(
      [&] { return log_likelihood(samples.val, *mean.val, *sigma.val, n); },
      [&] {
        grad.execute(samples.val, *mean.val, *sigma.val, n, samples.adj,
                     mean.adj, sigma.adj);
      });
}
