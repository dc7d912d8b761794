// Differentiated code that calls derivatives, in each order of the modes.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "programcheck.h"

__host__ __device__ double network(double x, double y, const double *w) {
  double sum = 0;
  for (int i = 0; i < 3; ++i)
    sum += w[3 * i + 2] * tanh(w[3 * i] * x + w[3 * i + 1] * y);
  return sum;
}

__global__ void eikonalLoss(const double *w, double *y) {
  double dx = 0, dy = 0, at = y[threadIdx.x];
  clad::gradient(network, "x, y").execute(at, 0.5 - at, w, &dx, &dy);
  double slope = clad::differentiate(network, "y").execute(dx, at, w);
  y[threadIdx.x] = sqrt(dx * dx + dy * dy) * slope;
}
void eikonal(double *x, double *y) { eikonalLoss<<<1, 9>>>(x, y); }

/// Its gradient needs a tape.
double energy(const double *q, int n) {
  double product = 1;
  for (int i = 0; i + 1 < n; ++i)
    product = std::sin(product + q[i + 1] * q[i]);
  return product;
}

static int particles = 12;

void dynamics(double *q, double *v) {
  auto force = clad::gradient(energy, "q");
  for (int step = 0; step < 3; ++step) {
    double f[12] = {};
    double level = force.evaluate(q, particles, f).value;
    for (int i = 0; i < particles; ++i)
      q[i] += 0.1 * (v[i] -= f[i] * level);
  }
}

void directional(double *x, double *y) {
  y[0] = clad::jacobian_vector_product(energy, "q").execute(x, particles, y);
}

// At 0, the inner adjoint is 0 and its derivative is not.
double quartic(double x) { return std::sin(x) * std::sin(x) + x * x * x * x; }
double first(double x) {
  double slope = 0;
  clad::gradient(quartic).execute(x, &slope);
  return slope;
}
double second(double x) { return clad::differentiate(first).execute(x); }

int main() {
  CHECK_PROGRAM(9, eikonal);
  CHECK_PROGRAM_IN(Host, 12, dynamics);
  CHECK_PROGRAM_IN(Host, 12, directional);
  double curvature = 0, third = 0;
  clad::gradient(first).execute(0, &curvature);
  clad::gradient(second).execute(1, &third);
  std::printf("%g, %g, %g\n", curvature, second(0), third);
  return !(curvature == 2 && second(0) == 2 &&
           std::fabs(third - 24 + 4 * std::sin(2.)) < 1e-12);
}
