// What cannot be computed again goes to the host's memory when the device is
// full.
#include "kernelcheck.h"

constexpr int n = 1 << 14, steps = 40;

// A counter makes it unrepeatable.
__global__ void tick(int *ticks, double *factor) {
  factor[threadIdx.x * (n / 32)] = 1 + atomicAdd(ticks + threadIdx.x, 1) % 2;
}
__global__ void scale(double *u, const double *factor) { u[0] *= factor[0]; }

void simulate(double *u, double *factor, int *ticks) {
  for (int step = 0; step < steps; ++step) {
    tick<<<1, 32>>>(ticks, factor);
    scale<<<1, 1>>>(u, factor);
  }
}

int main() {
  gradcheck::Cells<> u{1}, d_u{1}, factor(n, 0);
  gradcheck::Cells<int> ticks(32, 0);
  gradcheck::require(
      clad::gradient(simulate, "u")
          .evaluate(u.get(), factor.get(), ticks.get(), d_u.get())
          .status);
  d_u.expect("the product of the factors", {1 << steps / 2});
}

// RUN: %sim --memory 4M --leak-check %t.tuned
