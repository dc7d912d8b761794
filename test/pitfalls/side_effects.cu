// Output, assertions, counters and random draws are allowed, and happen once.
//
// RUN: %quickxx %s -o %t.tuned
// RUN: %run %t.tuned | FileCheck %s --implicit-check-not=step
// RUN: %quickxx -fplugin-arg-clad--fplain %s -o %t.plain
// RUN: %run %t.plain | FileCheck %s --implicit-check-not=step
#include "kernelcheck.h"
#include <cassert>
using namespace gradcheck;

#define GUARD(condition)                                                       \
  do {                                                                         \
    if (!(condition)) {                                                        \
      printf("%s failed\n", #condition);                                       \
      __trap();                                                                \
    }                                                                          \
  } while (0)

__global__ void noisy(const double *x, double *y, int *trips, int n) {
  double v = x[0];
  for (int j = 0; j < n; ++j) {
    assert(v > 0);
    GUARD(v < 1000);
    v *= v;
    printf("step %d: %g\n", j, v);
    atomicAdd(trips, 1);
  }
  y[0] = v;
}

// None of the three draws gives the same number if it is made again.
__global__ void draws(const double *x, double *y, unsigned *state,
                      unsigned *tickets, double *factors, int n) {
  int i = threadIdx.x;
  double v = x[i];
  for (int j = 0; j < n; ++j) {
    state[i] = state[i] * 1664525u + 1013904223u;
    unsigned now;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
    double factor = 1 + (state[i] >> 24) / 256.0 + now % 61 / 64.0 +
                    atomicAdd(tickets, 1) % 8;
    factors[i] *= factor;
    v *= factor;
  }
  y[i] = v;
}

int main() {
  {
    Cells<> x{2}, y{0}, d_x{0}, d_y{1};
    Cells<int> trips{0};
    require(clad::gradient(noisy, "x, y")
                .execute_kernel(1, 1, x.get(), y.get(), trips.get(), 3,
                                d_x.get(), d_y.get()));
    // CHECK:      step 0: 4
    // CHECK-NEXT: step 1: 16
    // CHECK-NEXT: step 2: 256
    // CHECK-NEXT: PASS the adjoint of x^8
    d_x.expect("the adjoint of x^8", {1024});
    trips.expect("each trip is counted once", {3});
  }
  {
    const int threads = 40, n = 5;
    Cells<> x(threads, 1), y(threads, 0), factors(threads, 1);
    Cells<> d_x(threads, 0), d_y(threads, 1);
    Cells<unsigned> state(threads, 7), tickets{0};
    require(clad::gradient(draws, "x, y")
                .execute_kernel(1, threads, x.get(), y.get(), state.get(),
                                tickets.get(), factors.get(), n, d_x.get(),
                                d_y.get()));
    y.expect("the value uses the draws", factors.read());
    d_x.expect("the adjoint uses the same draws", factors.read());
    tickets.expect("each ticket is drawn once", {threads * n});
  }
}
