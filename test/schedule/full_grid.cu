// A cooperative grid that is sized to fill the card with the primal still has
// room for the gradient, which needs more registers and shared memory.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
#include <cooperative_groups.h>
using namespace gradcheck;

constexpr int Threads = 256;

// For x = 1, every value is 1 and y = x^(2^(steps + 1)).
__global__ void square_and_pass(double *x, double *y, int steps) {
  __shared__ double cells[12][Threads];
  int i = blockIdx.x * Threads + threadIdx.x, n = gridDim.x * Threads;
  double v = x[i];
#pragma unroll 1
  for (int k = 0; k < steps; ++k)
    v *= v;
  cells[steps % 12][threadIdx.x] = v;
  __syncthreads();
  x[i] = v * cells[steps % 12][Threads - 1 - threadIdx.x];
  cooperative_groups::this_grid().sync();
  y[i] = x[n - 1 - i];
}

int main() {
  int each = 0, processors = 0;
  require(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, square_and_pass,
                                                        Threads, 0));
  require(
      cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  const size_t n = size_t(each) * processors * Threads;
  Cells<> x(n, 1), y(n, 0), d_x(n, 0), d_y(n, 1);
  require(clad::gradient(square_and_pass, "x, y")
              .execute_kernel(each * processors, Threads, x.get(), y.get(), 5,
                              d_x.get(), d_y.get()));
  d_x.expect("a full grid", std::vector<double>(n, 64));
}
