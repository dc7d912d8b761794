// OpenMP's loops, with reductions, private variables and atomics.
//
// RUN: %cladcxx -fopenmp-simd %s -o %t
// RUN: %t
// RUN: %cladcxx -fopenmp -fsyntax-only %s
#include "clad/Differentiator/Differentiator.h"

double roughness(const double *h, int n) {
  double sum = 0, step = h[0], total = 0;
#pragma omp parallel for simd reduction(+ : sum) private(step)
  for (int i = 0; i < n - 1; ++i) {
    step = h[i + 1] - h[i];
    sum += step * step;
  }
#pragma omp parallel for
  for (int i = 0; i < n; ++i)
#pragma omp atomic
    total += h[i];
  return sum + total + step;
}

int main() {
  double h[] = {1, 3, 8}, d[3] = {};
  clad::gradient(roughness, "h").execute(h, 3, d);
  return !(d[0] == -2 && d[1] == -5 && d[2] == 11);
}
