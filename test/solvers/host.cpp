// Marks without a GPU, and loops that have none.
//
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "clad/Differentiator/Solvers.h"

#include <vector>

constexpr int n = 6;

static void sweep(double *u, const double *b, const double *k) {
  for (int i = 0; i < n; ++i)
    u[i] = (b[i] + u[(i + 1) % n] + u[(i + n - 1) % n]) / (4 + k[i]);
}

double marked(const double *k, double *u) {
  std::vector<double> b(n, 1.);
  clad::linear_solve(
      u, b.data(), n,
      [&](double *y, const double *v) {
        for (int i = 0; i < n; ++i)
          y[i] = (4 + k[i]) * v[i] - v[(i + 1) % n] - v[(i + n - 1) % n];
      },
      [&](double *v, const double *side) {
        for (int i = 0; i < 50; ++i)
          sweep(v, side, k);
      });
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += u[i];
  return sum;
}

double unmarked(const double *k, double *u) {
  std::vector<double> b(n, 1.);
  double change, sum = 0;
  do {
    double before = u[0];
    sweep(u, b.data(), k);
    change = std::fabs(u[0] - before);
  } while (change > 1e-13);
  for (int i = 0; i < n; ++i)
    sum += u[i];
  return sum;
}

double newton(double a, double r) {
  while (std::fabs(r * r - a) > 1e-12)
    r -= (r * r - a) / (2 * r);
  return r;
}

double series(double x) {
  double sum = x, term = x;
  for (int k = 1; std::fabs(term) > 1e-15; ++k)
    sum += term *= -x * x / (2 * k * (2 * k + 1));
  return sum;
}

double cellOf(double x) {
  double low = 0, high = 1;
  for (int level = 0; level < 10; ++level) {
    double middle = (low + high) / 2;
    if (x < middle)
      high = middle;
    else
      low = middle;
  }
  return (x - low) / (high - low);
}

#define EXPECT(condition)                                                      \
  if (!(condition))                                                            \
  return std::printf("FAIL: %s\n", #condition)

int main() {
  double k[n] = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6}, u[n] = {};
  auto isRight = [&](auto gradient) {
    double d[n] = {};
    return gradient.evaluate(k, u, d).status == 0 &&
           std::fabs(d[2] + u[2] * u[2]) < 1e-9;
  };
  EXPECT(isRight(clad::gradient(unmarked, "k")));
  EXPECT(isRight(clad::gradient(marked, "k")));
  double d[n] = {};
  EXPECT(clad::gradient(unmarked, "k").evaluate(k, u, d).status != 0);

  auto slope = clad::differentiate(newton, "a");
  EXPECT(std::fabs(slope.execute(4, 2.001) - 0.25) < 1e-6);
  EXPECT(slope.evaluate(4, 2).status != 0);
  EXPECT(clad::differentiate(series).execute(0) == 1);
  EXPECT(clad::differentiate(cellOf).execute(0.3) == 1024);
}
