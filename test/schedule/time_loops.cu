// A loop that has barriers, or keeps its state in arrays, is replayed from
// checkpoints, so that a long one fits a small tape.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

// The state is in registers, and shared memory only hands it on.
__global__ void lattice(const double *x, double *y, double up, int steps) {
  __shared__ double edge[9];
  int t = threadIdx.x;
  double low = x[2 * t], high = x[2 * t + 1];
  if (t == 0)
    edge[8] = x[0];
  for (int i = 0; i < steps; ++i) {
    edge[t] = low;
    __syncthreads();
    double next = edge[t + 1];
    __syncthreads();
    low += 0.01 * up * (high - low);
    high += 0.01 * up * (next - high);
  }
  y[t] = low * high;
}

// Two halves of dynamic shared memory take turns, and each step is an output.
__global__ void rod(const double *x, double *y, int cells, int steps) {
  extern __shared__ double u[];
  for (int c = threadIdx.x; c < cells; c += blockDim.x)
    u[c] = x[c];
  __syncthreads();
  for (int i = 0; i < steps; ++i) {
    double *from = u + i % 2 * cells, *to = u + (1 - i % 2) * cells;
    for (int c = threadIdx.x; c < cells; c += blockDim.x)
      to[c] =
          from[c] + 0.002 * (from[(c + 1) % cells] - from[c]) * (2 + from[c]);
    __syncthreads();
    if (threadIdx.x == 0 && i % 64 == 0)
      y[i / 64 % 8] = to[3];
  }
}

// In place, and read both before and after the loop.
__global__ void ring(const double *x, double *y, int steps) {
  __shared__ double u[8];
  int t = threadIdx.x, i = 0;
  u[t] = x[t];
  __syncthreads();
  double before = 0;
  for (int j = 0; j < 8; ++j)
    before += u[j] * u[(j + t) % 8];
  __syncthreads();
  while (i * i < steps * steps) {
    ++i;
    double v = u[t] + 0.003 * u[(t + 1) % 8] * (u[(t + 7) % 8] - u[t]);
    __syncthreads();
    u[t] = v;
    __syncthreads();
  }
  y[t] = before * u[7 - t] * u[t];
}

__global__ void chain(const double *x, double *y, int n, int steps) {
  double u[6];
  for (int j = 0; j < n; ++j)
    u[j] = x[threadIdx.x + j];
  for (int i = 0; i < steps; ++i)
    u[i % n] += 0.01 * u[(i + 1) % n] * (0.5 - u[i % n] * u[i % n]);
  y[threadIdx.x] = u[0] * u[n - 1];
}

int main() {
  Case test("time loops");
  auto x = test.device<double>("x", 16);
  auto y = test.device<double>("y", 8);
  auto up = test.byValue<double>("up", 0.2, 0.6);
  for (int steps : {0, 5, 530}) {
    CHECK_KERNEL(test, lattice, "x, y, up", {1, 8}, x, y, up, steps);
    CHECK_KERNEL(test, rod, "x, y", {1, 4, 2 * 7 * sizeof(double)}, x, y, 7,
                 steps);
    CHECK_KERNEL(test, ring, "x, y", {1, 8}, x, y, steps);
    CHECK_KERNEL(test, chain, "x, y", {1, 8}, x, y, 5, steps);
  }

  // A record of each step would take 32 MB for the warp. A constant field is a
  // steady state, so its derivative along the ones is 1.
  require(clad::set_tape_limit(4 << 20));
  constexpr int steps = 1 << 16;
  Cells<> ones(4, 1.0), d_ones(4, 0.0), probes(8, 0.0), seeds(8, 1.0);
  require(clad::gradient(rod, "x, y")
              .execute_kernel(1, 4, 8 * sizeof(double), nullptr, ones.get(),
                              probes.get(), 4, steps, d_ones.get(),
                              seeds.get()));
  d_ones.expect("a long loop", {2, 2, 2, 2}, 1e-9);
}
