// What a time loop costs, by the simulator's counts: only what is overwritten
// and needed is saved, and a budget bounds the memory and the repetitions.
#include "kernelcheck.h"

#ifndef SIZE
#define SIZE 1024
#endif
constexpr int n = SIZE;
constexpr size_t state = n * sizeof(double);

// A few threads span each buffer.
__global__ void linear(const double *u, double *next) {
  unsigned i = threadIdx.x * (n / 32);
  next[i] = 0.5 * u[n - 1 - i];
}
__global__ void nonlinear(const double *u, const double *field, double *next) {
  unsigned i = threadIdx.x * (n / 32);
  next[i] = field[i] * u[i] * u[i];
}

void advance(double *u, double *spare, const double *field, int steps) {
  for (int step = 0; step < steps; ++step) {
    if (field)
      nonlinear<<<1, 32>>>(u, field, spare);
    else
      linear<<<1, 32>>>(u, spare);
    std::swap(u, spare);
  }
}

int main(int argc, char **argv) {
  bool isLinear = argc > 1 && argv[1][0] == 'l';
  int steps = argc > 2 ? std::stoi(argv[2]) : 2;
  int calls = argc > 4 ? std::stoi(argv[4]) : 1;
  if (argc > 3)
    clad::set_memory_budget(std::stoi(argv[3]) * state);
  double *buffers[4];
  const std::vector<double> ones(n, 1);
  for (double *&buffer : buffers) {
    gradcheck::require(cudaMalloc(&buffer, state));
    cudaMemcpy(buffer, ones.data(), state, cudaMemcpyDefault);
  }
  auto [u, spare, field, d_u] = buffers;
  auto gradient = clad::gradient(advance, "u");
  for (int call = 0; call < calls; ++call)
    gradcheck::require(
        gradient.evaluate(u, spare, isLinear ? nullptr : field, steps, d_u)
            .status);
  double first = 0;
  cudaMemcpy(&first, d_u, sizeof first, cudaMemcpyDefault);
  gradcheck::require(isLinear || first == std::ldexp(1, steps * calls),
                     "the gradient is wrong");
  for (double *buffer : buffers)
    cudaFree(buffer);
}

// The four buffers take 32768 bytes, and the spare's adjoint 8192. One more
// shows whether the device has been reset since a graph was made.
// RUN: %sim --stats --leak-check %t.tuned linear 100 2>&1 | FileCheck %s --check-prefix=LINEAR
// LINEAR:      stats for linear(
// LINEAR-NEXT: launches: 100
// LINEAR:      peak-bytes: 40961

// Each step saves a record for each thread, and no buffer.
// RUN: %sim --stats --leak-check %t.tuned nonlinear 10 2>&1 | FileCheck %s --check-prefix=FITS
// FITS:      stats for nonlinear_grad_twin
// FITS-NEXT: launches: 10
// FITS:      peak-bytes: 43520

// A thousand records fit in 64 states, so no step runs again.
// RUN: %sim --stats --leak-check %t.tuned nonlinear 1000 64 2>&1 | FileCheck %s --check-prefix=LONG
// LONG:      stats for nonlinear_grad_twin
// LONG-NEXT: launches: 1000
// LONG:      peak-bytes: 354305

// Nothing is left from one call to the next.
// RUN: %sim --stats --leak-check %t.tuned nonlinear 10 0 100 2>&1 | FileCheck %s --check-prefix=CALLS
// CALLS: peak-bytes: 43520

// A kernel that covers the buffers saves what it needs as it runs.
// RUN: %cladxx -O2 -Xarch_host -O0 -DSIZE=32 %s -o %t.dense
// RUN: %sim --stats --leak-check %t.dense nonlinear 10 2>&1 | FileCheck %s --check-prefix=STREAMS
// RUN: %run %t.dense nonlinear 60 8
// RUN: %run %t.dense nonlinear 60 40
// STREAMS:      stats for nonlinear_grad_twin
// STREAMS-NEXT: launches: 10
