// RMS normalisation with a weight for each column. A cooperative group of 32
// threads takes a row.
//
// Size: 65536 rows of 768 floats in [-1, 1].
#include "fours.cuh"
#include "lane_sum.cuh"
#include "request.h"

#include <cooperative_groups.h>

constexpr int kRmsWidth = 768;
constexpr float kRmsFloor = 1e-5f;

__global__ void rmsnorm(float *y, const float *x, const float *w, int rows,
                        int width) {
  namespace cg = cooperative_groups;
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  if (row >= rows)
    return;
  float squares = 0;
  for (int c = warp.thread_rank(); c < width; c += 32)
    squares += x[row * width + c] * x[row * width + c];
  float scale = rsqrtf(lane_sum<32>(squares) / width + kRmsFloor);
  for (int c = warp.thread_rank(); c < width; c += 32)
    y[row * width + c] = x[row * width + c] * scale * w[c];
}

// Each warp takes many rows, and keeps its sums for the weights in registers.
__global__ void rmsnorm_adjoint(const float *__restrict__ x,
                                const float *__restrict__ w, int rows,
                                float *__restrict__ d_y,
                                float *__restrict__ d_x,
                                float *__restrict__ d_w) {
  constexpr int kEach = kRmsWidth / 128;
  int lane = threadIdx.x % 32, warps = gridDim.x * blockDim.x / 32;
  Four totals[kEach] = {};
  for (int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32; row < rows;
       row += warps) {
    int first = row * kRmsWidth / 4 + lane;
    Four in[kEach], seeds[kEach];
    float squares = 0, along = 0;
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      in[j] = four_at(x, first + 32 * j);
      seeds[j] = four_at(d_y, first + 32 * j);
      Four weights = four_at(w, lane + 32 * j);
      for (int c = 0; c < 4; ++c) {
        squares += in[j].at[c] * in[j].at[c];
        along += in[j].at[c] * seeds[j].at[c] * weights.at[c];
      }
    }
    float scale = rsqrtf(lane_sum<32>(squares) / kRmsWidth + kRmsFloor);
    along = lane_sum<32>(along) * scale * scale / kRmsWidth;
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      Four sums = four_at(d_x, first + 32 * j),
           weights = four_at(w, lane + 32 * j);
      for (int c = 0; c < 4; ++c) {
        sums.at[c] +=
            scale * (seeds[j].at[c] * weights.at[c] - along * in[j].at[c]);
        totals[j].at[c] += seeds[j].at[c] * in[j].at[c] * scale;
      }
      four_at(d_x, first + 32 * j) = sums;
      four_at(d_y, first + 32 * j) = {};
    }
  }
#pragma unroll
  for (int j = 0; j < 4 * kEach; ++j)
    atomicAdd(&d_w[4 * (lane + j / 4 * 32) + j % 4], totals[j / 4].at[j % 4]);
}

template <class Gradients>
static bench::Workload rmsnorm_workload(bench::Memory &memory, bool tiny,
                                        Gradients gradients) {
  const int rows = tiny ? 10 : 65536, width = kRmsWidth;
  auto y = memory.output<float>("y", rows * width);
  auto x = memory.input<float>("x", rows * width, -1, 1);
  auto w = memory.input<float>("w", width, -1, 1);
  dim3 block(256), grid((rows + 7) / 8);

  bench::Workload workload = gradients(grid, block, y.val, x.val, w.val, rows,
                                       width, y.adj, x.adj, w.adj);
  workload.primal = bench::launch(
      [=] { rmsnorm<<<grid, block>>>(y.val, x.val, w.val, rows, width); });
  workload.by_hand = bench::launch([=] {
    rmsnorm_adjoint<<<tiny ? 1 : 512, 128>>>(x.val, w.val, rows, y.adj, x.adj,
                                             w.adj);
  });
  return workload;
}

BENCH_KERNEL(rmsnorm, "y, x, w");
