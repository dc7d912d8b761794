// Elementwise chain: y = f(x, w), one element per thread.
//
// Size: n = 2^25 doubles, x and w uniform in [-1, 1].
//
// Launch: <<<(n + 255) / 256, 256>>>.
//
// Differentiate y with respect to x and w.
#pragma once

__global__ void elementwise(double *__restrict__ y,
                            const double *__restrict__ x,
                            const double *__restrict__ w, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double t = x[i] * w[i];
    double u = exp(-t * t) + sin(x[i]);
    y[i] = u / (1.0 + w[i] * w[i]);
  }
}
