// Adjoint of elementwise.cuh. Adds to d_x and d_w, clears d_y, does not write
// y. Each thread owns its element, so plain read-modify-write replaces atomics.
#pragma once

__global__ void elementwise_adjoint(const double *__restrict__ x,
                                    const double *__restrict__ w, int n,
                                    double *__restrict__ d_y,
                                    double *__restrict__ d_x,
                                    double *__restrict__ d_w) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  // All loads first, so that they are in flight together; d_y is cleared long
  // after its load.
  double xi = x[i], wi = w[i], seed = d_y[i], old_x = d_x[i], old_w = d_w[i];
  double s, c;
  sincos(xi, &s, &c);
  double t = xi * wi;
  double e = exp(-t * t);
  double inv = 1.0 / (1.0 + wi * wi);
  double d_u = seed * inv;
  double d_t = -2.0 * t * e * d_u;
  d_y[i] = 0.0;
  d_x[i] = old_x + d_t * wi + d_u * c;
  d_w[i] = old_w + d_t * xi - 2.0 * wi * (e + s) * inv * d_u;
}

inline void elementwise_by_hand(const double *x, const double *w, int n,
                                double *d_y, double *d_x, double *d_w) {
  elementwise_adjoint<<<(n + 255) / 256, 256>>>(x, w, n, d_y, d_x, d_w);
}
