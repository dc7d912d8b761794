// One Van der Pol oscillator per thread, advanced by semi-implicit Euler steps.
// The step count is known only at run time.
//
// Size: n = 2^20 doubles, steps = 1000, dt = 0.005; x0 and v0 in [-1, 1], mu in
// [0.5, 1.5].
//
// Launch: <<<(n + 127) / 128, 128>>>.
//
// Differentiate x_end with respect to x0, v0 and mu.
#pragma once

__global__ void ode(double *__restrict__ x_end, const double *__restrict__ x0,
                    const double *__restrict__ v0,
                    const double *__restrict__ mu, double dt, int steps,
                    int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double x = x0[i];
    double v = v0[i];
    double m = mu[i];
    for (int s = 0; s < steps; s++) {
      v += dt * (m * (1.0 - x * x) * v - x);
      x += dt * v;
    }
    x_end[i] = x;
  }
}
