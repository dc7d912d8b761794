// Library functions at tiny, huge and special arguments, in both modes: the
// value is the library's, and a slope that is in range is found.
// RUN: %cladcxx -Wall -Wextra -Werror %s -o %t
// RUN: %t
#include "clad/Differentiator/Differentiator.h"

#include <cmath>
#include <complex>
#include <cstdio>

using Complex = std::complex<double>;

static int failures = 0;

static void expect(const char *name, const char *what, double got,
                   double wanted) {
  if (got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
      std::abs(got - wanted) < 1e-12 * std::abs(wanted))
    return;
  std::printf("FAIL %s: %s is %.17g, not %.17g\n", name, what, got, wanted);
  ++failures;
}

template <auto F>
void check(const char *name, double x, double y, double by_x, double by_y) {
  double d_x = 0, d_y = 0;
  expect(name, "the value", clad::gradient(F).evaluate(x, y, &d_x, &d_y).value,
         F(x, y));
  expect(name, "d/dx", d_x, by_x);
  expect(name, "d/dy", d_y, by_y);
  expect(name, "the tangent", clad::differentiate(F, "x").execute(x, y), by_x);
}
#define CHECK(f, ...) check<f>(#f, __VA_ARGS__)

static double angle(double x, double y) { return std::atan2(y, x); }
static double length(double x, double y) { return std::hypot(x, y, 0.0); }
static double areas(double x, double y) {
  return std::asinh(x) + std::acosh(y);
}
static double tails(double x, double y) { return std::tanh(x) + std::log10(y); }
static double power(double x, double y) { return std::pow(x, y); }
static double pole(double x, double) { return std::lgamma(x); }
static double fraction(double x, double y) {
  double whole = 0;
  return std::modf(x, &whole) + std::nexttoward(y, 9.0L);
}
static double quotient(double x, double y) {
  return (Complex(x, x) / Complex(y, y)).real();
}
static double product(double x, double y) {
  return (Complex(x, x) * Complex(y, 0)).real() > 1 ? y : 2 * y;
}
static double square(double x, double y) {
  return std::pow(Complex(x, y), Complex(2, 0)).real() + x;
}
static double cube(double x, double y) {
  return std::pow(Complex(x, y), 3.0).imag();
}
static double root(double x, double y) {
  return std::sqrt(Complex(x, y)).imag();
}

static double inverses(double x, double y) {
  Complex z(x, y);
  return (std::sin(std::asin(z)) + std::cos(std::acos(z)) +
          std::tan(std::atan(z)) + std::sinh(std::asinh(z)) +
          std::cosh(std::acosh(z)) + std::tanh(std::atanh(z)) +
          std::pow(10.0, std::log10(z)) + std::exp(std::log(z)) +
          std::polar(std::abs(z), std::arg(z)) * Complex(1, 1))
      .real();
}

int main() {
  CHECK(angle, 1e-200, 1e-200, -5e199, 5e199);
  CHECK(angle, 1e200, 1e200, -5e-201, 5e-201);
  CHECK(angle, INFINITY, 1, 0, 0);
  CHECK(angle, 0, 0, 0, 0);
  CHECK(length, 0, 0, 0, 0);
  CHECK(length, 3e-310, 4e-310, 0.6, 0.8);
  CHECK(areas, -1e200, 1e200, 1e-200, 1e-200);
  CHECK(tails, 30, 1e308, 4 * std::exp(-60.0), 1e-308 / std::log(10.0));
  CHECK(power, INFINITY, -1, 0, 0);
  CHECK(pole, -1e-30, 0, 1e30, 0);
  CHECK(fraction, INFINITY, 1, 1, 1);
  CHECK(quotient, 1e200, 2e200, 5e-201, -2.5e-201);
  CHECK(quotient, 1e-200, 2e-200, 5e199, -2.5e199);
  CHECK(product, INFINITY, 3, 0, 1);
  CHECK(square, 0, 0, 1, 0);
  CHECK(cube, 2, 0, 0, 12);
  CHECK(root, 4, 0, 0, 0.25);
  CHECK(inverses, -0.4, 0.7, 9, -1);
  CHECK(inverses, 1.3, -0.2, 9, -1);
  return failures;
}
