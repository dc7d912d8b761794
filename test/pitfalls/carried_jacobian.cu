// Long recurrences with few inputs carry their derivatives forwards.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fdump-derived-fn > %t.code
// RUN: FileCheck %s --implicit-check-not=tape < %t.code
// RUN: %run %t
// CHECK: v_by_
#include "kernelcheck.h"
using namespace gradcheck;

// It has branches, clamps, a float, and threads that make no trip.
__global__ void pendulum(double *y, const double *start, double drag, int n) {
  double x = start[threadIdx.x], v = start[0];
  for (unsigned step = 0; step < n * threadIdx.x; ++step) {
    double force = -sin(x);
    if (v > 0)
      force -= drag * v * v / (1 + x * x);
    v = fmax(v + 0.05 * force, -0.3);
    x += 0.05 * v * (step % 3 ? 1 : 2.0F);
  }
  y[threadIdx.x] = x * v;
}

// The inner loop is one step of the outer, and its state changes places.
__global__ void nested(double *y, const double *w, int n) {
  double a = y[threadIdx.x];
  for (int round = 0; round < 3; ++round) {
    double b = w[round];
    int left = n;
    while (left-- && a < 9) {
      double old = a;
      a = 0.9 * b + 0.1 * cos(a);
      b = old;
    }
  }
  y[threadIdx.x] = a;
}

// A quotient that is not chosen, and a state that is not seeded, are infinite.
__global__ void unused(double *y, const double *x, int n) {
  double good = x[0], bad = x[1], zero = x[2];
  for (int step = 0; step < n; ++step) {
    double quotient = good / zero;
    good = zero != 0 ? quotient : good * good;
    bad *= bad;
  }
  y[0] = good;
  y[1] = bad;
}

int main() {
  {
    Case t("pendulum");
    auto y = t.device<double>("y", 8), start = t.device<double>("start", 8);
    auto drag = t.byValue<double>("drag", 0.2, 1);
    CHECK_KERNEL(t, pendulum, "y, start, drag", {1, 8}, y, start, drag, 9);
  }
  {
    Case t("nested");
    auto y = t.device<double>("y", 8), w = t.device<double>("w", 3);
    CHECK_KERNEL(t, nested, "y, w", {1, 8}, y, w, 6);
  }
  Cells<> y{0, 0}, x{1, 9, 0}, d_y{1, 0}, d_x{0, 0, 0};
  require(
      clad::gradient(unused, "y, x")
          .execute_kernel(1, 1, y.get(), x.get(), 20, d_y.get(), d_x.get()));
  d_x.expect("unused", {1 << 20, 0, 0});
}
