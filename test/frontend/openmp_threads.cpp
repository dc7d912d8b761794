// A parallel loop stays parallel in both sweeps, unless its iterations share
// more than sums.
//
// REQUIRES: openmp
// RUN: %cladcxx -fopenmp -O2 %s -o %t -fplugin-arg-clad--fdump-derived-fn | FileCheck %s
// RUN: env OMP_NUM_THREADS=4 %t
#include "clad/Differentiator/CheckGradient.h"

#include <vector>

// CHECK-LABEL: roughness_grad
// CHECK:       #pragma omp parallel for reduction(+ : {{.*}}d_w
// CHECK:       #pragma omp atomic
double roughness(const double *h, double w, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n - 1; ++i)
    sum += std::sin(w * (h[i + 1] - h[i])) * h[i % 3];
  return sum;
}

// The sweeps are apart, and each iteration has a tape and an array of its own.
// CHECK-LABEL: orbits_grad
// CHECK:       #pragma omp parallel for
// CHECK:       #pragma omp parallel for
// CHECK:       host_tape tape;
double orbits(const double *x, int n, int steps) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = n - 1; i >= 0; i -= 2) {
    double u = x[i];
    for (int k = 0; k < steps; ++k)
      u += 0.1 * std::cos(u) * x[k];
    sum += u;
  }
  return sum * sum;
}

// The forward sweep leaves records.
// CHECK-LABEL: smooth_grad
// CHECK:       #pragma omp parallel for
void smooth(const double *x, double *y, int n) {
#pragma omp parallel for
  for (int i = 1; i < n - 1; ++i) {
    double near[3];
    for (int k = 0; k < 3; ++k)
      near[(k + i) % 3] = x[i + k - 1];
    y[i] = near[0] * near[1] + near[2];
  }
}

// CHECK-LABEL:   relax_grad
// CHECK-COUNT-2: #pragma omp parallel for
double relax(const double *x, int n, int steps) {
  std::vector<double> u(x, x + n), next(n);
  for (int step = 0; step < steps; ++step) {
#pragma omp parallel for
    for (int i = 1; i < n - 1; ++i)
      next[i] = u[i] + 0.1 * u[i] * (u[i - 1] - u[i + 1]);
    u.swap(next);
  }
  return u[n / 2] * u[n - 3];
}

// CHECK-LABEL: histogram_grad
// CHECK-NOT:   #pragma omp
void histogram(const double *x, double *bins, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
#pragma omp critical
    bins[i % 2] += x[i] * x[i];
  }
}

// CHECK-LABEL: largest_grad
// CHECK-NOT:   #pragma omp
double largest(const double *x, int n) {
  double most = 0;
#pragma omp parallel for reduction(max : most)
  for (int i = 0; i < n; ++i)
    most = std::fmax(most, x[i]);
  return most;
}

// CHECK-LABEL: roughness_darg1
// CHECK:       #pragma omp parallel for reduction
int main() {
  constexpr int n = 20000;
  std::vector<double> x(n), y(n), bins(2);
  for (int i = 0; i < n; ++i)
    x[i] = 1 + std::sin(i) / (2 + i % 7) + (i == 77);
  auto rough = clad::gradient(roughness, "h, w");
  bool agrees =
      clad::check_gradient(rough, x, 0.7, n) &&
      clad::check_gradient(clad::gradient(orbits, "x"), x, n, 5) &&
      clad::check_gradient(clad::gradient(smooth, "x, y"), x, y, n) &&
      clad::check_gradient(clad::gradient(relax, "x"), x, n, 9) &&
      clad::check_gradient(clad::gradient(histogram, "x, bins"), x, bins, n) &&
      clad::check_gradient(clad::gradient(largest, "x"), x, n);
  double d_w = 0;
  rough.execute(x.data(), 0.7, n, y.data(), &d_w);
  double slope = clad::differentiate(roughness, "w").execute(x.data(), 0.7, n);
  return !agrees || std::abs(slope - d_w) > 1e-9 * std::abs(d_w);
}
