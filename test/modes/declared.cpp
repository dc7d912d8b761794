// Derivatives that the user declares, and calls by their generated names. Both
// files define them.
// RUN: %cladcxx -Wall -Wextra -Werror -c -DOTHER %s -o %t.o
// RUN: %cladcxx -Wall -Wextra -Werror %s %t.o -o %t
// RUN: %t
#include "frontend/Inputs/check.h"

inline double f(double a, double b, double c) { return a * a * b + 5 * c; }
void f_grad(double a, double b, double c, double *_d_a, double *_d_b,
            double *_d_c);

#ifdef OTHER
void request() { clad::gradient(f); }
#else

extern "C" void f_grad_0_2(double, double, double, clad::array_ref<double>,
                           clad::array_ref<double>);
void f_grad(double, double, double, double *, double *, double *,
            double &error);
double f_darg0(double, double, double) noexcept;
double f_d2arg0(double, double, double);
void f_dvec_0_1(double, double, double, double *, double *);
void f_hessian(double, double, double, double *);

namespace physics {
namespace {
void flux(double *x, double *_clad_out_y) { *_clad_out_y = x[0] * x[1]; }
void flux_jac(double *, double *, clad::matrix<double> *,
              clad::matrix<double> *);
} // namespace
struct Ball {
  double mass;
  double operator()(const double *v) const { return mass * v[1] * v[1]; }
  double operator_call_darg0_1(const double *v) const;
  void operator_call_grad(const double *v, Ball *_d_this, double *_d_v) const;
};
} // namespace physics

int main() {
  clad::gradient(f);
  clad::gradient(f, "a, b, c");
  clad::gradient(f, "c, a");
  clad::estimate_error(f);
  clad::differentiate(f, "a");
  clad::differentiate<2>(f, "a");
  clad::differentiate(f, "b");
  clad::differentiate<clad::opts::vector_mode>(f, "a, b");
  clad::hessian(f);
  double d[3] = {}, h[9] = {}, error = 0;
  f_grad(2, 3, 0, d, d + 1, d + 2);
  f_grad(2, 3, 0, d, d + 1, d + 2, error);
  f_grad_0_2(2, 3, 0, {d, 1}, {d + 2, 1});
  f_dvec_0_1(2, 3, 0, d, d + 1);
  EXPECT_EQUAL(d[0], 4 * 12);
  EXPECT_EQUAL(d[1], 3 * 4);
  EXPECT_EQUAL(d[2], 3 * 5);
  EXPECT_EQUAL(error > 0, true);
  EXPECT_EQUAL(f_darg0(2, 3, 0), 12);
  EXPECT_EQUAL(f_d2arg0(2, 3, 0), 6);
  double f_darg1(double, double, double);
  EXPECT_EQUAL(f_darg1(2, 3, 0), 4);
  f_hessian(2, 3, 0, h);
  EXPECT_EQUAL(h[1], 4);

  double x[] = {2, 3}, y = 0;
  clad::matrix<double> dx(2, 2), dy(1, 2);
  clad::jacobian(physics::flux);
  physics::flux_jac(x, &y, &dx, &dy);
  EXPECT_EQUAL(dy[0][1], 2);
  physics::Ball ball{5}, d_ball{0};
  clad::differentiate(ball, "v[1]");
  clad::gradient(ball);
  EXPECT_EQUAL(ball.operator_call_darg0_1(x), 30);
  ball.operator_call_grad(x, &d_ball, d);
  EXPECT_EQUAL(d_ball.mass, 9);
  return failures;
}
#endif
