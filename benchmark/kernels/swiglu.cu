// A gated activation. Each row holds its gates and then its values, and a
// grid-stride loop splits a 64-bit index by division.
//
// Size: 16384 rows of 2 x 2048 floats in [-2, 2].
#include "fours.cuh"
#include "request.h"

__global__ void swiglu(float *y, const float *x, size_t rows, size_t width) {
  size_t threads = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
       i < rows * width; i += threads) {
    const float *row = x + i / width * 2 * width;
    float gate = row[i % width];
    y[i] = gate / (1 + expf(-gate)) * row[width + i % width];
  }
}

// One block for each row.
__global__ void swiglu_adjoint(const float *__restrict__ x, int fours,
                               float *__restrict__ d_y,
                               float *__restrict__ d_x) {
  size_t own = size_t(blockIdx.x) * fours + threadIdx.x,
         first = own + size_t(blockIdx.x) * fours;
  Four gates = four_at(x, first), values = four_at(x, first + fours),
       seeds = four_at(d_y, own);
  Four d_gates = four_at(d_x, first), d_values = four_at(d_x, first + fours);
  for (int c = 0; c < 4; ++c) {
    float gate = gates.at[c], open = 1 / (1 + expf(-gate));
    d_values.at[c] += seeds.at[c] * gate * open;
    d_gates.at[c] +=
        seeds.at[c] * values.at[c] * open * (1 + gate * (1 - open));
  }
  four_at(d_x, first) = d_gates;
  four_at(d_x, first + fours) = d_values;
  clear_seeds(four_at(d_y, own), seeds);
}

template <class Gradients>
static bench::Workload swiglu_workload(bench::Memory &memory, bool tiny,
                                       Gradients gradients) {
  const size_t rows = tiny ? 5 : 16384, width = tiny ? 200 : 2048;
  auto y = memory.output<float>("y", rows * width);
  auto x = memory.input<float>("x", 2 * rows * width, -2, 2);
  dim3 block(256), grid(tiny ? 2 : 8192);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, rows, width, y.adj, x.adj);
  workload.primal = bench::launch(
      [=] { swiglu<<<grid, block>>>(y.val, x.val, rows, width); });
  workload.by_hand = bench::launch([=] {
    swiglu_adjoint<<<rows, width / 4>>>(x.val, int(width / 4), y.adj, x.adj);
  });
  return workload;
}

BENCH_KERNEL(swiglu, "y, x");
