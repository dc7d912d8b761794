// Loops whose iterations have no useful derivative.
//
// RUN: %cladcxx -fsyntax-only -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

double bisect(double a) {
  double low = 0, high = 4;
  // expected-error@+1 {{it bisects, and depends on its input through comparisons alone; mark its result with clad::root}}
  while (high - low > 1e-12) {
    double middle = 0.5 * (low + high);
    if (middle * middle > a)
      high = middle;
    else
      low = middle;
  }
  return low;
}

double halveSteps(double a) {
  double x = 0, step = 4;
  for (int i = 0; i < 50; ++i) { // expected-error {{it bisects}}
    step /= 2;
    if (std::exp(x + step) < a)
      x += step;
  }
  return x;
}

static double dot(const double *a, const double *b, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += a[i] * b[i];
  return sum;
}

void conjugate(const double *k, double *u, double *r, double *p, double *q,
               int n) {
  // expected-error@+1 {{it is a Krylov method that stops at a tolerance; mark its result with clad::linear_solve}}
  for (double size = dot(r, r, n); std::sqrt(size) > 1e-10;) {
    for (int i = 0; i < n; ++i)
      q[i] = k[i] * p[i];
    double alpha = size / dot(p, q, n);
    for (int i = 0; i < n; ++i)
      u[i] += alpha * p[i], r[i] -= alpha * q[i];
    double next = dot(r, r, n);
    for (int i = 0; i < n; ++i)
      p[i] = r[i] + next / size * p[i];
    size = next;
  }
}

int main() {
  clad::gradient(bisect);
  clad::differentiate(halveSteps);
  clad::gradient(conjugate, "k, u");
}
