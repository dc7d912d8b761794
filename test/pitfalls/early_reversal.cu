// Branches and loops that are reversed as they run, and some that look as if
// they could be.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fdump-derived-fn > %t.code
// RUN: FileCheck %s < %t.code
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

// The weight is loaded after the sum, and its own adjoint needs the sum.
// CHECK-LABEL: void weighted_grad
// CHECK:       for (
// CHECK-NOT:   {{for \(|tape}}
// CHECK:       {{^}}}
__global__ void weighted(double *y, const double *x, const double *w, int n) {
  double sum = 0;
  unsigned random = threadIdx.x;
  for (int k = 0; k < n; ++k) {
    random = random * 1664525U + 1013904223U;
    double v = x[random >> 29];
    sum += v > 0 ? sin(v) : v / (1 - v);
  }
  y[threadIdx.x] = sum * w[threadIdx.x];
}

// The seed of the sum depends on the sum.
__global__ void squared(double *y, const double *x, int n) {
  double sum = 0;
  for (int k = 0; k < n; ++k)
    sum += sin(x[k]);
  y[threadIdx.x] = sum * sum;
}

// The loop reads what is then overwritten, and the weight is overwritten before
// it is read.
__global__ void overwritten(double *y, double *x, int n, int at) {
  double sum = 0, *own = x + 4 * threadIdx.x;
  for (int k = 0; k < n; ++k)
    sum += exp(own[k]);
  own[at] = own[0] * own[1];
  y[threadIdx.x] = sum * own[2];
}

// The same with a variable, which only the reverse sweep gives an adjoint.
__global__ void reused(double *y, const double *x, int n) {
  __shared__ double cell;
  cell = x[0];
  __syncthreads();
  double first = 0;
  if (n > 1)
    first = sin(cell);
  cell = x[1];
  y[0] = first;
  y[1] = *static_cast<volatile double *>(&cell);
}

// Only the last trip counts, and there may be none.
__global__ void lastTrip(double *y, const double *x) {
  double v = x[0];
  for (int k = threadIdx.x; k > 1; k -= 2)
    v = sin(x[k]) * k;
  y[threadIdx.x] = v * v;
}

int main() {
  {
    Case t("weighted");
    auto y = t.device<double>("y", 8), x = t.device<double>("x", 8);
    auto w = t.device<double>("w", 8);
    CHECK_KERNEL(t, weighted, "y, x, w", {1, 8}, y, x, w, 9);
  }
  {
    Case t("squared");
    auto y = t.device<double>("y", 8), x = t.device<double>("x", 8);
    CHECK_KERNEL(t, squared, "y, x", {1, 8}, y, x, 8);
  }
  for (int at : {1, 2}) {
    Case t("overwritten");
    auto y = t.device<double>("y", 8), x = t.device<double>("x", 32);
    CHECK_KERNEL(t, overwritten, "y, x", {1, 8}, y, x, 4, at);
  }
  {
    Case t("reused");
    auto y = t.device<double>("y", 2), x = t.device<double>("x", 2);
    CHECK_KERNEL(t, reused, "y, x", {1, 1}, y, x, 3);
  }
  {
    Case t("last trip");
    auto y = t.device<double>("y", 8), x = t.device<double>("x", 8);
    CHECK_KERNEL(t, lastTrip, "y, x", {1, 8}, y, x);
  }
}
