// Time loop that swaps two device pointers; each step reads cells of other
// blocks that the next step overwrites.
#include "gradcheck.h"

__global__ void burgers_step(const double *u, double *next, double viscosity,
                             int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double left = u[(i + n - 1) % n], right = u[(i + 1) % n];
  next[i] = u[i] - 0.2 * u[i] * (right - left) +
            viscosity * (left - 2 * u[i] + right);
}

__global__ void misfit(const double *u, const double *observed, double *total,
                       int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(total, (u[i] - observed[i]) * (u[i] - observed[i]));
}

double assimilation_cost(const double *initial, double viscosity,
                         const double *observed, int n, int steps) {
  double *u, *next, *total;
  cudaMalloc(&u, n * sizeof(double));
  cudaMalloc(&next, n * sizeof(double));
  cudaMalloc(&total, sizeof(double));
  cudaMemcpy(u, initial, n * sizeof(double), cudaMemcpyDeviceToDevice);
  cudaMemset(total, 0, sizeof(double));

  int blocks = (n + 63) / 64;
  for (int step = 1; step <= steps; step++) {
    burgers_step<<<blocks, 64>>>(u, next, viscosity, n);
    std::swap(u, next);
    if (step % 3 == 1)
      misfit<<<blocks, 64>>>(u, observed, total, n);
  }
  double cost;
  cudaMemcpy(&cost, total, sizeof cost, cudaMemcpyDeviceToHost);
  cudaFree(u);
  cudaFree(next);
  cudaFree(total);
  return cost;
}

int main() {
  const int n = 217, steps = 7;
  gradcheck::Case t("timestep_swap");
  auto initial = t.device<double>("initial", n);
  auto viscosity = t.host<double>("viscosity", 1, 0.1, 0.2);
  double *observed = t.passive(t.random<double>(n, -1, 1));

  auto grad = GRADCHECK_GRADIENT(assimilation_cost, "initial, viscosity");
  return t.check(
      [&] {
        return assimilation_cost(initial.val, *viscosity.val, observed, n,
                                 steps);
      },
      [&] {
        grad.execute(initial.val, *viscosity.val, observed, n, steps,
                     initial.adj, viscosity.adj);
      });
}
