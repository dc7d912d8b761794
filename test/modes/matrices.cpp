// Hessians, Jacobians and error estimates of plain functions.
// RUN: %cladcxx -Wall -Wextra -Werror %s -o %t
// RUN: %t
#include "frontend/Inputs/check.h"

#include <cfloat>
#include <string>
#include <vector>

template <class T>
void expectAll(const char *name, const T *actual,
               std::vector<double> expected) {
  for (size_t i = 0; i < expected.size(); ++i)
    expectNear(name, std::to_string(i).c_str(), actual[i], expected[i]);
}
/// Takes the expected numbers in braces, and then the function's arguments.
#define EXPECT_HESSIAN(request, expected, ...)                                 \
  {                                                                            \
    double h[16] = {};                                                         \
    request.execute(__VA_ARGS__, h);                                           \
    expectAll(#request, h, std::vector<double> expected);                      \
  }

double rosenbrock(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i + 1 < n; ++i)
    sum += 100 * std::pow(x[i + 1] - x[i] * x[i], 2) + (1 - x[i]) * (1 - x[i]);
  return sum;
}
double three(double a, float b, int n) { return a * a * b * n * n; }
double power(double x, double y) { return std::pow(x, y); }
double squared(double *a, double *work) {
  for (int i = 0; i < 2; ++i)
    a[i] *= a[i];
  work[int(a[2])] = a[0] * a[1];
  return work[0];
}
double recursive(double x, double y, int depth) {
  std::vector<double> v = {x, y};
  return depth ? v[depth % 2] * recursive(x, y, depth - 1) : 1;
}
double unusedRoot(double x, double y) {
  return std::fmax(std::sqrt(x), 1.0) * y * y;
}
double first(const double *a) { return a[0]; }
double ruled(const double *a, double s) { return first(a) * first(a) * s; }
namespace clad::custom_derivatives {
ValueAndPushforward<double, double> first_pushforward(const double *a,
                                                      const double *d_a) {
  return {a[0], d_a[0]};
}
} // namespace clad::custom_derivatives
struct Well {
  double depth, width;
  double operator()(double x, double y) const { return depth * x * x * y; }
  double volume() const { return depth * width * width; }
};

void hessians() {
  // At the minimum every adjoint is 0.
  static const double ones[] = {1, 1, 1};
  EXPECT_HESSIAN(clad::hessian(rosenbrock, "x[0:1]"), ({802, -400, -400, 1002}),
                 ones, 3);
  EXPECT_HESSIAN(clad::hessian(rosenbrock, "x[2], x[1]"),
                 ({200, -400, -400, 1002}), ones, 3);
  EXPECT_HESSIAN(clad::hessian<clad::opts::diagonal_only>(rosenbrock, "x[0:2]"),
                 ({802, 1002, 200, 0}), ones, 3);
  EXPECT_HESSIAN(clad::hessian(three), ({6, 4, 24, 4, 0, 8, 24, 8, 24}), 2, 3,
                 1);
  EXPECT_HESSIAN(clad::hessian(three, "b, a"), ({6, 4, 4, 0}), 2, 3, 1);
  EXPECT_HESSIAN(clad::hessian(power), ({0, 0.5, 0.5, M_LN2 * M_LN2}), 2, 0);
  double a[] = {2, 3, 0}, work[1];
  EXPECT_HESSIAN(clad::hessian(squared, "a[0:1]"), ({18, 24, 24, 8}), a, work);
  EXPECT_EQUAL(a[0], 2);
  EXPECT_HESSIAN(clad::hessian(recursive, "x, y"), ({0, 6, 6, 4}), 2, 3, 3);
  EXPECT_HESSIAN(clad::hessian(unusedRoot), ({0, 0, 0, 2}), 0, 3);
  // A rule takes a real tangent of memory that cannot be written.
  EXPECT_HESSIAN(clad::hessian(ruled, "a[0], s"), ({6, 2, 2, 0}), ones, 3);
  Well well{5, 2};
  EXPECT_HESSIAN(clad::hessian(well), ({30, 20, 20, 0}), 2, 3);
  EXPECT_HESSIAN(clad::hessian(&Well::volume), ({0, 4, 4, 10}), well);

  double d[3] = {}, product[3] = {};
  const double x[] = {0, 1, 1}, direction[] = {1, 2, 0};
  clad::hessian_vector_product(rosenbrock, "x")
      .execute(x, 3, d, direction, product);
  expectAll("the gradient", d, {-2, 200, 0});
  expectAll("the product", product, {-398, 2004, -800});
}

void outputs(double a, double b, double _clad_out_y[]) {
  _clad_out_y[0] = a * b;
  _clad_out_y[1] += a * a;
  _clad_out_y[2] = _clad_out_y[1] * b;
}
void chained(double s, double *x, const double *w, double &gain) {
  gain *= s;
  x[0] *= x[1] * w[0];
  x[1] = gain;
}

void jacobians() {
  double y[3] = {0, 1, 0};
  clad::matrix<double> m(3, 2);
  clad::jacobian(outputs).execute(2, 3, y, &m);
  expectAll("outputs", m.data(), {3, 2, 4, 0, 12, 5});
  expectAll("values", y, {6, 5, 15});
  clad::jacobian(outputs, "b").execute(2, 3, y, &m);
  EXPECT_EQUAL(m.cols(), 1);
  EXPECT_EQUAL(m[2][0], 9);

  double x[] = {2, 3}, gain = 5;
  const double w[] = {7};
  clad::matrix<double> dx(2, 3), dw(1, 3);
  auto jacobian = clad::jacobian(chained, "s, x");
  jacobian.execute(11, x, w, gain, &dx, &dw);
  expectAll("in place", dx.data(), {0, 21, 14, 5, 0, 0});
  EXPECT_EQUAL(gain, 55);
  // A constant needs no matrix.
  jacobian.execute(1, x, w, gain, &dx);
  expectAll("again", dx.data(), {0, 385, 294, 55, 0, 0});
}

template <class T> T cancelling(T x, T y) { return (x + y) - x; }
template <class T> T series(T x, int n) {
  T sum = 0;
  for (int i = 1; i <= n; ++i)
    sum += std::sin(x * T(i)) / T(i);
  return sum;
}

extern "C" double ramp(double) asm("fabs");
namespace clad::custom_derivatives {
void ramp_pullback(double, double d_result, double *d_x) { *d_x += d_result; }
} // namespace clad::custom_derivatives
double throughRule(double x) { return ramp(x + 1); }

void errors() {
  float dx = 0, dy = 0;
  double error = 0;
  clad::estimate_error(cancelling<float>).execute(1000, 1, &dx, &dy, error);
  EXPECT_EQUAL(dy, 1);
  // The sum, the difference and y each count once.
  EXPECT_EQUAL(error / FLT_EPSILON, 1001 + 1 + 1);
  error = 0;
  clad::estimate_error(series<float>, "x").execute(0.7F, 500, &dx, error);
  double actual = std::fabs(series(0.7F, 500) - series(double(0.7F), 500));
  EXPECT_EQUAL(actual < error && error < 1e-3, true);
  double slope = error = 0;
  clad::estimate_error(throughRule).execute(2, &slope, error);
  EXPECT_EQUAL(error / DBL_EPSILON, 2 + 3);
}

int main() {
  hessians();
  jacobians();
  errors();
  return failures;
}
