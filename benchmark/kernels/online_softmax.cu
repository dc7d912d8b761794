// A softmax that rescales its sum by a running maximum. A warp takes a row.
//
// Size: 65536 rows of 1024 floats in [-4, 4].
#include "fours.cuh"
#include "lane_sum.cuh"
#include "request.h"

constexpr int kOnlineWidth = 1024;

__device__ inline float lane_max(float v) {
  for (int lanes = 16; lanes > 0; lanes /= 2)
    v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, lanes));
  return v;
}

__global__ void online_softmax(float *y, const float *x, int width) {
  int first = (blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32) * width;
  float own = -INFINITY, sum = 0;
  for (int c = threadIdx.x % 32; c < width; c += 32) {
    float next = fmaxf(own, x[first + c]);
    sum = sum * expf(own - next) + expf(x[first + c] - next);
    own = next;
  }
  float largest = lane_max(own);
  sum = lane_sum<32>(sum * expf(own - largest));
  for (int c = threadIdx.x % 32; c < width; c += 32)
    y[first + c] = expf(x[first + c] - largest) / sum;
}

// The row stays in registers.
__global__ void online_softmax_adjoint(const float *__restrict__ x,
                                       float *__restrict__ d_y,
                                       float *__restrict__ d_x) {
  constexpr int kEach = kOnlineWidth / 128;
  int first =
      (blockIdx.x * blockDim.x + threadIdx.x) / 32 * (kOnlineWidth / 4) +
      threadIdx.x % 32;
  Four in[kEach], seeds[kEach];
  float largest = -INFINITY, sum = 0, along = 0;
#pragma unroll
  for (int j = 0; j < kEach; ++j) {
    in[j] = four_at(x, first + 32 * j);
    seeds[j] = four_at(d_y, first + 32 * j);
    for (float v : in[j].at)
      largest = fmaxf(largest, v);
  }
  largest = lane_max(largest);
#pragma unroll
  for (int j = 0; j < 4 * kEach; ++j) {
    float &v = in[j / 4].at[j % 4];
    v = expf(v - largest);
    sum += v;
    along += v * seeds[j / 4].at[j % 4];
  }
  float scale = 1 / lane_sum<32>(sum);
  along = lane_sum<32>(along) * scale;
#pragma unroll
  for (int j = 0; j < kEach; ++j) {
    Four sums = four_at(d_x, first + 32 * j);
    for (int c = 0; c < 4; ++c)
      sums.at[c] += in[j].at[c] * scale * (seeds[j].at[c] - along);
    four_at(d_x, first + 32 * j) = sums;
    four_at(d_y, first + 32 * j) = {};
  }
}

template <class Gradients>
static bench::Workload online_softmax_workload(bench::Memory &memory, bool tiny,
                                               Gradients gradients) {
  const int rows = tiny ? 4 : 65536, width = kOnlineWidth;
  auto y = memory.output<float>("y", rows * width);
  auto x = memory.input<float>("x", rows * width, -4, 4);
  dim3 block(128), grid(rows / 4);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, width, y.adj, x.adj);
  workload.primal = bench::launch(
      [=] { online_softmax<<<grid, block>>>(y.val, x.val, width); });
  workload.by_hand = bench::launch(
      [=] { online_softmax_adjoint<<<grid, block>>>(x.val, y.adj, x.adj); });
  return workload;
}

BENCH_KERNEL(online_softmax, "y, x");
