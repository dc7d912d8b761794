// check_gradient narrows a mismatch to one launch, and points to
// -fcheck-finite.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
#include "clad/Differentiator/CheckGradient.h"
#include "kernelcheck.h"
using namespace gradcheck;

__device__ double limiter(double u) { return u > 4 ? 0.25 * u * u : u; }

namespace clad::custom_derivatives {
// It forgets the upper branch.
__device__ void limiter_pullback(double, double d_result, double *d_u) {
  *d_u += d_result;
}
} // namespace clad::custom_derivatives

__global__ void grow(double *u, const int *order, double rate) {
  u[order[threadIdx.x]] +=
      rate * u[order[threadIdx.x]] / (1 + 0.01 * u[order[threadIdx.x]]);
}
__global__ void limit(double *u) { u[threadIdx.x] = limiter(u[threadIdx.x]); }
__global__ void root(const double *u, double *y) {
  y[threadIdx.x] = sqrt(u[threadIdx.x] - 1);
}

void simulate(double *u, const int *order, double rate, int steps) {
  for (int step = 0; step < steps; ++step) {
    grow<<<1, 2>>>(u, order, rate);
    limit<<<1, 2>>>(u);
  }
}

int main() {
  Cells<> u{1, 1.1};
  Cells<int> order{1, 0};
  auto gradient = clad::gradient(simulate, "u, rate");
  require(clad::check_gradient(gradient, u.get(), order.get(), 0.7, 2).passed,
          "two steps");
  // CHECK: clad: simulate_grad{{.*}} disagrees
  // CHECK: the first launch to disagree alone is launch 3 of limit:
  // CHECK: u[{{[01]}}]: gradient
  require(!clad::check_gradient(gradient, u.get(), order.get(), 0.7, 4),
          "four steps");
  // CHECK: the gradient is not finite; compile with -fplugin-arg-clad--fcheck-finite
  Cells<> y(2, 0);
  auto result =
      clad::check_gradient(clad::gradient(root), 1, 2, u.get(), y.get());
  std::fputs(result.message.c_str(), stderr);
}
