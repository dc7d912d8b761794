// Passes that need what only the front end can say: rules, launches, the
// addresses of functions and allocators.
//
// RUN: %cladxx -fsyntax-only --cuda-device-only %s 2>&1 \
// RUN:   -fplugin-arg-clad--fdump-ir | FileCheck %s
// RUN: %cladxx -fsyntax-only --cuda-host-only %s 2>&1 \
// RUN:   -fplugin-arg-clad--fdump-ir | FileCheck %s --check-prefix=HOST
#include "clad/Differentiator/Differentiator.h"

double square(double x) { return x * x; }
double cube(double x) { return x * x * x; }
double either(double x, bool isOdd) {
  double (*table[])(double) = {square, cube};
  return table[isOdd](x);
}
// HOST-LABEL: After inline:
// HOST: indirect
// HOST-LABEL: After resolve-indirect-calls:
// HOST-NOT: indirect
// HOST: After
auto chosen = clad::gradient(either, "x");

double twice(double x) { return 2 * x; }
namespace clad::custom_derivatives {
ValueAndPushforward<double, double> twice_pushforward(double x, double d_x) {
  return {twice(x), 2 * d_x};
}
} // namespace clad::custom_derivatives
double leak(double x, double **out) {
  *out = new double(x);
  return twice(**out);
}
// HOST: After disown-escaping-blocks:
// HOST: global @new_block
// HOST: role rule
// HOST: After drop-rules:
// HOST-NOT: role rule
// HOST: After
auto leaked = clad::differentiate(leak, "x");

__global__ void add(double *sum, const double *term) {
  sum[threadIdx.x] += term[threadIdx.x + 32];
}
void inPlace(double *x) { add<<<1, 32>>>(x, x); }
// CHECK: After merge-equal-arguments:
// CHECK: kernel @add(%sum: *f64, %term: *const f64)
// CHECK-NOT: index %term
// CHECK: After
auto merged = clad::gradient(inPlace);

template <int N> __device__ double power(double v, double c) {
  if constexpr (N == 0)
    return v;
  else
    return power<N - 1>(v * v + c, c);
}
__device__ double crowded(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += power<80>(x[i], n);
  return sum;
}
// CHECK: After mark-crowded:
// CHECK: limit_registers
__global__ void caller(const double *x, double *d_x, int n) {
  clad::gradient(crowded, "x").execute(x, n, d_x);
}
