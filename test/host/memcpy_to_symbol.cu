// Filter weights computed on the host reach the kernel through
// cudaMemcpyToSymbol and __constant__ memory.
#include "gradcheck.h"

constexpr int RADIUS = 3;
__constant__ double c_filter[2 * RADIUS + 1];

__global__ void blur_energy(const double *signal, double *energy, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < RADIUS || i >= n - RADIUS)
    return;
  double v = 0;
  for (int k = -RADIUS; k <= RADIUS; k++)
    v += c_filter[k + RADIUS] * signal[i + k];
  atomicAdd(energy, v * v);
}

double blurred_energy(const double *signal, double sigma, int n) {
  double filter[2 * RADIUS + 1], total = 0;
  for (int k = -RADIUS; k <= RADIUS; k++) {
    filter[k + RADIUS] = std::exp(-0.5 * k * k / (sigma * sigma));
    total += filter[k + RADIUS];
  }
  for (double &f : filter)
    f /= total;
  cudaMemcpyToSymbol(c_filter, filter, sizeof(filter));

  double *dev_energy;
  cudaMalloc(&dev_energy, sizeof(double));
  cudaMemset(dev_energy, 0, sizeof(double));
  blur_energy<<<(n + 63) / 64, 64>>>(signal, dev_energy, n);
  double energy;
  cudaMemcpy(&energy, dev_energy, sizeof(double), cudaMemcpyDeviceToHost);
  cudaFree(dev_energy);
  return energy;
}

int main() {
  const int n = 222;
  gradcheck::Case t("memcpy_to_symbol");
  auto signal = t.device<double>("signal", n, -2, 2);
  auto sigma = t.host<double>("sigma", 1, 1, 1.5);

  auto grad = GRADCHECK_GRADIENT(blurred_energy, "signal, sigma");
  return t.check(
      [&] { return blurred_energy(signal.val, *sigma.val, n); },
      [&] { grad.execute(signal.val, *sigma.val, n, signal.adj, sigma.adj); });
}
