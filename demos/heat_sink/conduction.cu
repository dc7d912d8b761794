#include "plate.h"
#include "vectors.h"

#include "clad/Differentiator/Solvers.h"

// The mean keeps the design free of checkerboards, and the cube makes grey
// cells a poor use of metal.
static __global__ void find_conductivity(double *k, const double *density,
                                         int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= side * side)
    return;
  double mean = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx)
      mean += density[min(max(i / side + dy, 0), side - 1) * side +
                      min(max(i % side + dx, 0), side - 1)] /
              9;
  k[i] = 1e-2 + mean * mean * mean;
}

static __global__ void find_outflow(double *flow, const double *t,
                                    const double *k, int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, x = i % side, y = i / side;
  if (i >= side * side)
    return;
  auto towards = [&](bool exists, int j) {
    return exists ? (k[i] + k[j]) / 2 * (t[i] - t[j]) : 0;
  };
  bool is_cooled = x == 0 && abs(2 * y + 1 - side) <= side / 8 + 1;
  flow[i] = towards(x > 0, i - 1) + towards(x < side - 1, i + 1) +
            towards(y > 0, i - side) + towards(y < side - 1, i + side) +
            (is_cooled ? 2 * k[i] * t[i] : 0);
}

template <class Apply>
static void conjugate_gradients(double *x, const double *b, int n,
                                Apply apply) {
  DeviceVector residual(n), direction(n), image(n);
  apply(residual, x);
  combine(residual, 1, b, -1, 0, n);
  double size = dot(residual, residual, n), before = size;
  for (double enough = 1e-12 * dot(b, b, n); size > enough;) {
    combine(direction, 1, residual, size / before, 0, n);
    apply(image, direction);
    double step = size / dot(direction, image, n);
    combine(x, step, direction, 1, 0, n);
    combine(residual, -step, image, 1, 0, n);
    before = size;
    size = dot(residual, residual, n);
  }
}

double mean_temperature(const double *density, double *temperature, int side) {
  int n = side * side;
  DeviceVector copy(n), k(n), heat(n);
  cudaMemcpy(copy, density, n * sizeof(double), cudaMemcpyHostToDevice);
  find_conductivity<<<blocks_for(n), kThreads>>>(k, copy, side);
  combine(heat, 0, heat, 0, 1. / n, n);
  auto apply = [&](double *flow, const double *t) {
    find_outflow<<<blocks_for(n), kThreads>>>(flow, t, k, side);
  };
  clad::linear_solve<double>(
      temperature, heat, n, apply,
      [&](double *t, const double *b) { conjugate_gradients(t, b, n, apply); });
  return dot(heat, temperature, n);
}
