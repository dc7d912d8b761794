// A kernel reads a cell of the next block; a later launch overwrites it in
// place, so its old value must be kept.
#include "gradcheck.h"

__global__ void couple_blocks(const double *u, double *coupling, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    coupling[i] = u[i] * cos(u[(i + blockDim.x + 1) % n]);
}

__global__ void replace(double *u, const double *coupling, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    u[i] = 2 * coupling[i] * coupling[n - 1 - i] + 0.5;
}

double two_rounds(double *u, int n) {
  double *coupling;
  cudaMalloc(&coupling, n * sizeof(double));
  couple_blocks<<<(n + 63) / 64, 64>>>(u, coupling, n);
  replace<<<(n + 31) / 32, 32>>>(u, coupling, n);
  couple_blocks<<<(n + 95) / 96, 96>>>(u, coupling, n);
  replace<<<(n + 31) / 32, 32>>>(u, coupling, n);
  double first = 0;
  cudaMemcpy(&first, coupling, sizeof(double), cudaMemcpyDeviceToHost);
  cudaFree(coupling);
  return first;
}

int main() {
  const int n = 235;
  gradcheck::Case t("neighbour_overwritten");
  auto u = t.device<double>("u", n);

  auto grad = GRADCHECK_GRADIENT(two_rounds, "u");
  return t.check([&] { return two_rounds(u.val, n); },
                 [&] { grad.execute(u.val, n, u.adj); });
}
