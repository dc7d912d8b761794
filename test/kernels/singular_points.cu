// Infinities that are not used, zeros, ties and steps. Finite differences say
// nothing here, so the values are given.
#include "kernelcheck.h"
#include <algorithm>
using namespace gradcheck;

// Thread i computes y[i] from x[i], or from the pair x[2i], x[2i + 1].
#define EXPECT_ADJOINT(kernel, ...)                                            \
  expectAdjoint(#kernel, clad::gradient(kernel), __VA_ARGS__);                 \
  expectAdjoint(#kernel, clad::gradient<clad::opts::adjoint_only>(kernel),     \
                __VA_ARGS__)

using Reals = std::vector<double>;

template <class Gradient>
void expectAdjoint(const char *name, Gradient gradient, const Reals &input,
                   const Reals &seeds, const Reals &wanted) {
  Cells<> x(input), y(seeds.size(), 0), d_x(input.size(), 0), d_y(seeds);
  require(gradient.execute_kernel(1, unsigned(seeds.size()), x.get(), y.get(),
                                  d_x.get(), d_y.get()));
  d_x.expect(name, wanted);
}

__global__ void untaken_branch(const double *x, double *y) {
  double v = x[threadIdx.x];
  y[threadIdx.x] = v > 0 ? sqrt(v) + log(v) : 3 * v;
}

// Both candidates are computed before one is chosen.
__global__ void masked(const double *x, double *y) {
  double v = x[threadIdx.x];
  double root = sqrt(v), inverse = 1 / v, large = v * exp(1 / (v * v));
  double candidates[2] = {root * inverse, 2 * v};
  y[threadIdx.x] = candidates[v <= 0] + (v > 100 ? large : 0);
}

// The factor itself is infinite or NaN, and its product is thrown away.
__global__ void dropped_product(const double *x, double *y) {
  double a = x[2 * threadIdx.x], b = x[2 * threadIdx.x + 1];
  double product = a * b;
  y[threadIdx.x] = isfinite(product) ? product : 5 * a;
}

__global__ void overwritten_nan(const double *x, double *y) {
  int i = threadIdx.x;
  y[i] = log(x[i]);
  if (x[i] <= 0)
    y[i] = x[i];
}

__global__ void lengths(const double *x, double *y) {
  double a = x[2 * threadIdx.x], b = x[2 * threadIdx.x + 1];
  y[threadIdx.x] = sqrt(a * a + b * b) + hypot(a, b) + norm3d(a, b, 0);
}

__global__ void power(const double *x, double *y) {
  y[threadIdx.x] = pow(x[2 * threadIdx.x], x[2 * threadIdx.x + 1]);
}

__global__ void inactive_exponent(const double *x, double *y) {
  y[threadIdx.x] = pow(x[threadIdx.x], double(threadIdx.x % 4));
}

// Every kink has its own power of ten, so the digits show who got it.
__host__ __device__ double kinks(double a, double b) {
  return fabs(a - b) + 10 * std::abs(a - b) + 100 * fmax(a, b) +
         1000 * fmin(a, b) + 1e4 * fmaxf(a, b) + 1e5 * std::max(a, b);
}

__global__ void ties(const double *x, double *y) { y[0] = kinks(x[0], x[1]); }

__global__ void cuda_ties(const double *x, double *y) {
  y[0] = max(x[0], x[1]) + 10 * min(x[0], x[1]) + 100 * abs(x[0] - x[1]);
}

// fmax ignores a NaN, so the other argument is the winner.
__global__ void beside_nan(const double *x, double *y) {
  double a = x[2 * threadIdx.x], b = x[2 * threadIdx.x + 1];
  y[threadIdx.x] = fmax(a, b) + 10 * fmin(a, b);
}

__global__ void steps(const double *x, double *y) {
  double v = x[threadIdx.x];
  int whole = v;
  y[threadIdx.x] = v + whole + floor(v) + ceil(v) + rint(v) + lround(v) +
                   copysign(1.0, v) + (v > 0) - signbit(v) + __double2int_rd(v);
}

int main() {
  EXPECT_ADJOINT(untaken_branch, {4, 0, -1}, {1, 1, 1}, {0.5, 3, 3});
  EXPECT_ADJOINT(masked, {4, 0, -1}, {1, 1, 1}, {-0.0625, 2, 2});
  EXPECT_ADJOINT(dropped_product, {2, 3, 2, INFINITY, 2, NAN}, {1, 1, 1},
                 {3, 2, 5, 0, 5, 0});
  EXPECT_ADJOINT(overwritten_nan, {2, 0, -1}, {1, 1, 1}, {0.5, 1, 1});
  // The squares of the last pair underflow.
  EXPECT_ADJOINT(lengths, {3, 4, 0, 0, 1e-200, 1e-200}, {1, 0, 0},
                 {1.8, 2.4, 0, 0, 0, 0});
  EXPECT_ADJOINT(power, {0, 2, 0, 1, 1, 0, 2, 0}, {1, 1, 1, 1},
                 {0, 0, 1, 0, 0, 0, 0, std::log(2.0)});
  EXPECT_ADJOINT(inactive_exponent, {-2, -2, -2, -2, 0, 0, 0, 0}, Reals(8, 1),
                 {0, 1, -4, 12, 0, 1, 0, 0});
  // abs has slope 1 at 0. A tie goes to the second argument, but std::max
  // returns a reference to the first.
  EXPECT_ADJOINT(ties, {2, 2}, {1}, {55550, 55550});
  EXPECT_ADJOINT(cuda_ties, {2, 2}, {1}, {5.5, 5.5});
  EXPECT_ADJOINT(beside_nan, {1, NAN, NAN, 1}, {1, 1}, {11, 0, 0, 11});
  EXPECT_ADJOINT(steps, {-1.5, 0, 0.5, 2}, {1, 1, 1, 1}, {1, 1, 1, 1});

  double d_a = 0, d_b = 0;
  clad::gradient(kinks).execute(2, 2, &d_a, &d_b);
  require(d_a == 55550 && d_b == 55550, "ties on the host");
}
