// What a time loop keeps and what it clears: frames, records, adjoints that
// stand for zeros, and the schedule of a loop whose length is known.
#include "kernelcheck.h"

using gradcheck::require;

constexpr int n = 64;
constexpr size_t state = n * sizeof(double);

// Leaves the ends alone. Its record is the Laplacian.
__global__ void diffuse(double *next, const double *u, const double *rate) {
  int i = threadIdx.x;
  if (i > 0 && i < n - 1)
    next[i] = u[i] + 0.1 * rate[i] * (u[i - 1] - 2 * u[i] + u[i + 1]);
}

// Leaves the ends alone, and needs the field itself.
__global__ void advect(double *next, const double *u) {
  int i = threadIdx.x;
  if (i > 0 && i < n - 1)
    next[i] = u[i] - 0.02 * u[i] * (u[i + 1] - u[i - 1]);
}

// Each branch writes the element, and a tie is shared.
__global__ void limit(double *next, const double *u, const double *rate) {
  int i = threadIdx.x;
  if (i % 8 == 0)
    next[i] = rate[i];
  else
    next[i] = fmax(u[i], 0.2) * rate[i] + 0.1;
}

// The set that it writes changes from step to step.
__global__ void sweep(double *next, const double *u, int step) {
  int i = threadIdx.x;
  if (i > step % 5)
    next[i] = sin(u[i]) + 0.3 * u[i];
}

enum Loop { Diffuse, Advect, Limit, Sweep, Edges, Loops };

void simulate(double *u, double *spare, const double *rate, int loop,
              int steps) {
  for (int step = 0; step < steps; ++step) {
    if (loop == Diffuse)
      diffuse<<<1, n>>>(spare, u, rate);
    else if (loop == Limit)
      limit<<<1, n>>>(spare, u, rate);
    else if (loop == Sweep)
      sweep<<<1, n>>>(spare, u, step);
    else
      advect<<<1, n>>>(spare, u);
    if (loop == Edges && step % 11 == 10)
      cudaMemcpy(spare, rate + step % n, sizeof(double), cudaMemcpyDefault);
    std::swap(u, spare);
  }
}

int main() {
  auto gradient = clad::gradient(simulate, "u, spare, rate");
  for (int loop = 0; loop < Loops; ++loop) {
    for (size_t states : {0, 24, 16}) {
      gradcheck::Case t("saving");
      auto u = t.device<double>("u", n), spare = t.device<double>("spare", n),
           rate = t.device<double>("rate", n, 0.5, 1);
      clad::set_memory_budget(states * state);
      t.check([&] { simulate(u.val, spare.val, rate.val, loop, 40); },
              [&] {
                require(
                    cudaError_t(gradient
                                    .evaluate(u.val, spare.val, rate.val, loop,
                                              40, u.adj, spare.adj, rate.adj)
                                    .status));
              });
    }
  }

  // With 20 states, 200 steps need to run 1.9 times each at the least.
  gradcheck::Cells<> u(n, 0.5), spare(n, 0.5), d_u(n, 1), d_spare(n, 0),
      d_rate(n, 0);
  clad::progress last = {};
  size_t calls = 0;
  clad::set_progress_callback([&](const clad::progress &p) {
    require(p.reversed == ++calls, "each step is reported");
    last = p;
  });
  clad::set_memory_budget(20 * state);
  gradient.execute(u.get(), spare.get(), u.get(), Advect, 200, d_u.get(),
                   d_spare.get(), d_rate.get());
  std::printf("%zu of %zu, %zu again\n", last.reversed, last.total,
              last.replayed);
}

// RUN: %cladxx -O2 -Xarch_host -O0 -fplugin-arg-clad--fassume-large %s -o %t.large
// RUN: %run %t.large | FileCheck %s
// CHECK: 200 of 200, 2{{[0-9][0-9]}} again
