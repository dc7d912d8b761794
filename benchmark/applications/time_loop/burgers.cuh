// A long nonlinear time loop: the viscous Burgers equation on a periodic
// square, by explicit central differences, with two buffers that trade places.
//
// Size: 2048 x 2048 doubles, 10,000 steps.
//
// Differentiate the final field with respect to the initial one.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

namespace time_loop {

static __global__ void burgers_step(const double *u, double *next, double speed,
                                    double viscosity, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n)
    return;
  double here = u[y * n + x];
  double west = u[y * n + (x == 0 ? n - 1 : x - 1)];
  double east = u[y * n + (x == n - 1 ? 0 : x + 1)];
  double south = u[(y == 0 ? n - 1 : y - 1) * n + x];
  double north = u[(y == n - 1 ? 0 : y + 1) * n + x];
  next[y * n + x] = here - speed * here * (east - west + north - south) +
                    viscosity * (west + east + south + north - 4 * here);
}

inline std::vector<double> waves(int n) {
  std::vector<double> u;
  for (int y = 0; y < n; ++y)
    for (int x = 0; x < n; ++x)
      u.push_back(std::sin(2 * M_PI * x / n) * std::cos(4 * M_PI * y / n));
  return u;
}

// Advances `u` by an even number of steps.
static void advance(double *u, double *spare, int n, int steps) {
  dim3 block(64, 4), grid((n + 63) / 64, (n + 3) / 4);
  for (int step = 0; step < steps; ++step) {
    burgers_step<<<grid, block>>>(u, spare, 0.05, 0.1, n);
    std::swap(u, spare);
  }
}

} // namespace time_loop
