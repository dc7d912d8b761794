// Custom derivatives in forward mode and in Hessians, and whole derivatives
// that the user has written.
// RUN: %cladcxx -Wall -Werror %s -o %t
// RUN: %t
#include "frontend/Inputs/check.h"

#include <vector>

CLAD_NONDIFFERENTIABLE double hidden(double v) { return v; }

double growth(double x) { return hidden(std::exp(2 * x)); }
double product(double a, double b) { return hidden(a * b); }
double dot(const double *a, const double *b, int n) {
  return n ? hidden(*a * *b) + dot(a + 1, b + 1, n - 1) : 0;
}
void multiplyBy(double &a, const double &b) { a = hidden(a * b); }
double &larger(double &a, double &b) { return a > b ? a : b; }
double onlyBackwards(double x) { return x * x * x; }
extern "C" double significand(double) noexcept;

struct Spring {
  explicit Spring(double k) : stiffness(hidden(k * k)) {}
  double force(double at) const { return hidden(stiffness * at); }
  double stiffness;
};
struct Series {
  void append(double v) { terms.push_back(hidden(v * v)); }
  std::vector<double> terms;
};

namespace clad::custom_derivatives {
using Pair = ValueAndPushforward<double, double>;
Pair growth_pushforward(double x, double d_x) {
  return {growth(x), 2 * growth(x) * d_x};
}
template <class T>
ValueAndPushforward<T, T> product_pushforward(T a, T b, T d_a, T d_b) {
  return {a * b, d_a * b + a * d_b};
}
Pair dot_pushforward(const double *a, const double *b, int n, const double *d_a,
                     const double *d_b, int) {
  Pair sum = {};
  for (int i = 0; i < n; ++i) {
    sum.value += a[i] * b[i];
    sum.pushforward += d_a[i] * b[i] + a[i] * d_b[i];
  }
  return sum;
}
void multiplyBy_pushforward(double &a, const double &b, double &d_a,
                            const double &d_b) {
  d_a = d_a * b + a * d_b;
  a *= b;
}
ValueAndPushforward<double &, double &>
larger_pushforward(double &a, double &b, double &d_a, double &d_b) {
  return {larger(a, b), a > b ? d_a : d_b};
}
void onlyBackwards_pullback(double x, double d, double *d_x) {
  *d_x += 3 * x * x * d;
}
// It has no body, so the pullback serves both modes.
void significand_pullback(double x, double d, double *d_x) {
  *d_x += d * std::ldexp(1.0, -std::ilogb(x));
}

namespace class_functions {
ValueAndPushforward<Spring, Spring>
constructor_pushforward(ConstructorPushforwardTag<Spring>, double k,
                        double d_k) {
  Spring value(0), tangent(0);
  value.stiffness = k * k;
  tangent.stiffness = 2 * k * d_k;
  return {value, tangent};
}
Pair force_pushforward(const Spring *self, double at, const Spring *d_self,
                       double d_at) {
  return {self->stiffness * at,
          d_self->stiffness * at + self->stiffness * d_at};
}
void append_pushforward(Series *self, double v, Series *d_self, double d_v) {
  self->terms.push_back(v * v);
  d_self->terms.push_back(2 * v * d_v);
}
} // namespace class_functions
} // namespace clad::custom_derivatives

double scalars(double x, double y) {
  return growth(product(x, y)) * growth(0.5) +
         onlyBackwards(x) * significand(y);
}
double memory(double x, double y) {
  static const double table[] = {0.3, 0.4};
  double v[] = {x, y};
  for (int i = 0; i < 1 + y; ++i) {
    v[i % 2] = sin(dot(v, v, 2) + dot(table, v, 2));
    multiplyBy(v[0], y);
  }
  larger(v[0], v[1]) *= x;
  return v[0] * v[1];
}
double objects(double x, double y) { return Spring(x * y).force(x); }
double owners(double x, double y) {
  Series s;
  for (int i = 0; i < 5; ++i)
    s.append(x + i * y);
  return s.terms[0] * s.terms[4];
}

template <auto F> void checkTangents(const char *name) {
  const double x = 0.37, y = 1.61, h = 1e-6;
  expectNear(name, "d/dx", clad::differentiate(F, 0).execute(x, y),
             (F(x + h, y) - F(x - h, y)) / (2 * h), 1e-6);
  double d_y = 0;
  clad::differentiate<clad::opts::vector_mode>(F, 1).execute(x, y, &d_y);
  expectNear(name, "d/dy", d_y, (F(x, y + h) - F(x, y - h)) / (2 * h), 1e-6);
}

template <auto F> void checkSecondOrder(const char *name) {
  checkTangents<F>(name);
  const double x = 0.37, y = 1.61, h = 1e-6;
  auto slope = clad::differentiate(F, 0);
  double hessian[4] = {};
  clad::hessian(F).execute(x, y, hessian);
  double xx = (slope(x + h, y) - slope(x - h, y)) / (2 * h);
  expectNear(name, "d2/dx2", clad::differentiate<2>(F, 0).execute(x, y), xx,
             1e-6);
  expectNear(name, "xx", hessian[0], xx, 1e-6);
  expectNear(name, "yx", hessian[2],
             (slope(x, y + h) - slope(x, y - h)) / (2 * h), 1e-6);
}

double ofBuffer(const double *v) { return dot(v, v, 2); }

double whole(double x, double y) { return x * y; }
double callsWhole(double x, double y) { return whole(x, y); }
namespace clad::custom_derivatives {
void whole_grad(double x, double y, double *d_x, double *d_y) {
  *d_x += 10 * y;
  *d_y += 10 * x;
}
double whole_darg1(double x, double) { return 100 * x; }
} // namespace clad::custom_derivatives

static void wholeDerivatives() {
  double d_x = 1, d_y = 0;
  EXPECT_EQUAL(clad::gradient(whole).evaluate(2, 3, &d_x, &d_y).value, 6);
  EXPECT_EQUAL(d_x * 100 + d_y, 3120);
  EXPECT_EQUAL(clad::differentiate(whole, "y").execute(2, 3), 200);
  EXPECT_EQUAL(clad::differentiate(whole, "x").execute(2, 3), 3);
  CHECK_EXACTLY(callsWhole, 2, 3, 3, 2);
}

int main() {
  checkSecondOrder<scalars>("scalars");
  checkSecondOrder<memory>("memory");
  checkSecondOrder<objects>("objects");
  checkTangents<owners>("owners");
  const double v[] = {2, 3};
  EXPECT_EQUAL(clad::differentiate(ofBuffer, "v[1]").execute(v), 6);
  wholeDerivatives();
  return failures;
}
