// Marked solves in host programs. Each starts from a guess that is in y.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "clad/Differentiator/Solvers.h"
#include "programcheck.h"

constexpr int n = 8;

/// With \p skew, the matrix is not symmetric.
__global__ void multiply(double *y, const double *u, const double *k,
                         double skew) {
  int i = threadIdx.x;
  y[i] = (4 + k[i]) * u[i] - (1 + skew) * u[(i + 1) % n] -
         (1 - skew) * u[(i + n - 1) % n];
}
__global__ void relax(double *u, const double *b, const double *k,
                      double skew) {
  int i = threadIdx.x;
  for (int sweep = 0; sweep < 60; ++sweep) {
    double next =
        (b[i] + (1 + skew) * u[(i + 1) % n] + (1 - skew) * u[(i + n - 1) % n]) /
        (4 + k[i]);
    __syncthreads();
    u[i] = next;
    __syncthreads();
  }
}

void symmetric(double *x, double *y) {
  clad::linear_solve(
      y, x + n, n,
      [&](double *to, const double *u) { multiply<<<1, n>>>(to, u, x, 0); },
      [&](double *u, const double *b) { relax<<<1, n>>>(u, b, x, 0); });
}

__global__ void stiffen(double *x, const double *y) {
  x[threadIdx.x] += 0.2 * y[threadIdx.x];
  x[n + threadIdx.x] = sin(y[threadIdx.x]) + 1;
}

void implicitSteps(double *x, double *y) {
  for (int step = 0; step < 3; ++step) {
    clad::linear_solve(
        y, x + n, n,
        [&](double *to, const double *u) { multiply<<<1, n>>>(to, u, x, 0.4); },
        [&](double *u, const double *b) { relax<<<1, n>>>(u, b, x, 0.4); },
        [&](double *u, const double *b) { relax<<<1, n>>>(u, b, x, -0.4); });
    stiffen<<<1, n>>>(x, y);
  }
}

__global__ void contract(double *next, const double *u, const double *p) {
  next[threadIdx.x] = 0.2 * p[threadIdx.x] * cos(u[(threadIdx.x + 1) % n]);
}

void fixedPoint(double *x, double *y) {
  auto step = [&](double *next, const double *u) {
    contract<<<1, n>>>(next, u, x);
  };
  clad::fixed_point(
      y, n, step,
      [&](double *u) {
        double *other;
        cudaMalloc(&other, n * sizeof(double));
        for (int i = 0; i < 12; ++i)
          step(other, u), step(u, other);
        cudaFree(other);
      },
      1e-5);
}

__global__ void cubic(double *r, const double *u, const double *p) {
  int i = threadIdx.x;
  r[i] = u[i] * u[i] * u[i] + u[i] - p[i];
}
__global__ void newton(double *u, const double *p) {
  int i = threadIdx.x;
  for (int step = 0; step < 8; ++step)
    u[i] -= (u[i] * u[i] * u[i] + u[i] - p[i]) / (3 * u[i] * u[i] + 1);
}
__global__ void divide(double *step, const double *side, const double *u) {
  step[threadIdx.x] =
      side[threadIdx.x] / (3 * u[threadIdx.x] * u[threadIdx.x] + 1);
}

void root(double *x, double *y) {
  clad::root(
      y, n, [&](double *r, const double *u) { cubic<<<1, n>>>(r, u, x); },
      [&](double *u) { newton<<<1, n>>>(u, x); },
      [](double *step, const double *side, const double *u, bool) {
        divide<<<1, n>>>(step, side, u);
      });
}

void wrongTranspose(double *x, double *y) {
  clad::linear_solve(
      y, x + n, n,
      [&](double *to, const double *u) { multiply<<<1, n>>>(to, u, x, 0.4); },
      [&](double *u, const double *b) { relax<<<1, n>>>(u, b, x, 0.4); });
}

int main() {
  CHECK_PROGRAM(2 * n, symmetric);
  CHECK_PROGRAM(2 * n, implicitSteps);
  CHECK_PROGRAM(2 * n, fixedPoint);
  CHECK_PROGRAM(2 * n, root);
  double *m;
  cudaMallocManaged(&m, 8 * n * sizeof(double));
  for (int i = 0; i < 8 * n; ++i)
    m[i] = 1 + std::sin(i * i);
  return clad::gradient(wrongTranspose)
             .evaluate(m, m + 2 * n, m + 4 * n, m + 6 * n)
             .status == 0;
}
