// Roots that each thread finds by itself.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "clad/Differentiator/Solvers.h"
#include "gradcheck.h"

__global__ void solve(const double *load, double *y) {
  double p = load[threadIdx.x], low = 0, high = 4;
  auto excess = [&](double w) { return w * exp(w) - p; };
  for (int i = 0; i < 60; ++i) {
    double middle = (low + high) / 2;
    (excess(middle) > 0 ? high : low) = middle;
  }
  double w = clad::root(excess, low);

  double u[2] = {0, 0};
  auto step = [&](double *next, const double *at) {
    next[0] = 0.3 * cos(w * at[1]);
    next[1] = 0.2 * p + 0.1 * at[0];
  };
  for (int i = 0; i < 40; ++i)
    step(u, u);
  clad::fixed_point(step, u);
  y[threadIdx.x] = w + u[0] * u[1];
}

double squareRoot(double a) {
  return clad::root([&](double r) { return r * r - a; },
                    std::floor(1e15 * std::sqrt(a)) / 1e15);
}

int main() {
  gradcheck::Case t("kernels");
  auto load = t.device<double>("load", 8, 1, 3), y = t.device<double>("y", 8);
  auto g = clad::gradient(solve);
  t.check([&] { solve<<<1, 8>>>(load.val, y.val); },
          [&] { g.execute_kernel(1, 8, load.val, y.val, load.adj, y.adj); });
  double second = 0;
  clad::hessian(squareRoot).execute(4, &second);
  return !(std::fabs(second + 1. / 32) < 1e-12);
}
