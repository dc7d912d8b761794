// A loop runs without its gates first, and an unused infinity still contributes
// exactly 0.
//
// RUN: %cladxx --cuda-device-only -fsyntax-only %s \
// RUN:   -fplugin-arg-clad--fdump-derived-fn | FileCheck %s
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

// CHECK-LABEL: void weighted_grad
// CHECK:       for (int j = n - 1
// CHECK-NOT:   if_nonzero
// CHECK:       needs_gates
// CHECK:       if_nonzero
__global__ void weighted(const double *x, const double *weights, double *y,
                         int n) {
  int i = threadIdx.x;
  double own = x[i], sum = 0;
  for (int j = 0; j < n; ++j)
    sum += weights[i * n + j] * own;
  y[i] = sum;
}

int main() {
  Cells<> x(3, 1), weights{1, 2, INFINITY, 4, 5, NAN}, y(3, 0);
  Cells<> d_x(3, 0), d_y{2, 0, 0};
  require(clad::gradient(weighted, "x, y")
              .execute_kernel(1, 3, x.get(), weights.get(), y.get(), 2,
                              d_x.get(), d_y.get()));
  d_x.expect("the adjoint", {6, 0, 0});
}
