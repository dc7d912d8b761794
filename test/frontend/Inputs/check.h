// Checks a host function of two doubles: the gradient call must compute the
// same value as the plain call, and derivatives that match central differences.
#ifndef CHECK_H
#define CHECK_H

#include "clad/Differentiator/Differentiator.h"

#include <cmath>
#include <cstdio>

inline int failures = 0;

inline void expectNear(const char *name, const char *what, double actual,
                       double expected, double tolerance = 1e-12) {
  if (std::fabs(actual - expected) <= tolerance * (1 + std::fabs(expected)))
    return;
  std::printf("%s: %s is %.15g, expected %.15g\n", name, what, actual,
              expected);
  ++failures;
}

template <auto F> void storeResult(double x, double y, double *result) {
  *result = F(x, y);
}

struct Evaluation {
  double value, dx, dy;
};

template <auto F> Evaluation evaluate(double x, double y) {
  Evaluation e = {};
  double seed = 1;
  clad::gradient(storeResult<F>).execute(x, y, &e.value, &e.dx, &e.dy, &seed);
  return e;
}

template <auto F> void checkAtPoints(const char *name) {
  const double points[][2] = {{0.37, 1.61}, {1.43, 0.29}, {-0.83, 2.17}};
  const double h = 1e-6;
  for (auto [x, y] : points) {
    Evaluation e = evaluate<F>(x, y);
    expectNear(name, "the value", e.value, F(x, y));
    expectNear(name, "d/dx", e.dx, (F(x + h, y) - F(x - h, y)) / (2 * h), 1e-6);
    expectNear(name, "d/dy", e.dy, (F(x, y + h) - F(x, y - h)) / (2 * h), 1e-6);
  }
}

template <auto F>
void checkAt(const char *name, double x, double y, double dx, double dy,
             double tolerance = 1e-12) {
  Evaluation e = evaluate<F>(x, y);
  expectNear(name, "d/dx", e.dx, dx, tolerance);
  expectNear(name, "d/dy", e.dy, dy, tolerance);
}

#define CHECK_GRADIENT(f) checkAtPoints<f>(#f)
// Takes x, y, the two derivatives in closed form, and perhaps a tolerance.
#define CHECK_EXACTLY(f, ...) checkAt<f>(#f, __VA_ARGS__)
#define EXPECT_EQUAL(actual, expected)                                         \
  expectNear(__func__, #actual, actual, expected)

#endif // CHECK_H
