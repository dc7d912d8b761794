// GELU on four floats for each thread, which move as an int4.
//
// Size: 2^26 floats in [-4, 4].
#include "fours.cuh"
#include "request.h"

constexpr float kGeluScale = 0.7978846f, kGeluCubic = 0.044715f;

__global__ void gelu(float *y, const float *x, int n) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
  if (i >= n)
    return;
  int4 bits = *reinterpret_cast<const int4 *>(x + i);
  float values[4];
  memcpy(values, &bits, sizeof bits);
  for (float &v : values)
    v = 0.5f * v * (1 + tanhf(kGeluScale * (v + kGeluCubic * v * v * v)));
  memcpy(&bits, values, sizeof bits);
  *reinterpret_cast<int4 *>(y + i) = bits;
}

__global__ void gelu_adjoint(const float *__restrict__ x, int n,
                             float *__restrict__ d_y, float *__restrict__ d_x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (4 * i >= n)
    return;
  Four in = four_at(x, i), seeds = four_at(d_y, i), sums = four_at(d_x, i);
  for (int c = 0; c < 4; ++c) {
    float v = in.at[c], t = tanhf(kGeluScale * (v + kGeluCubic * v * v * v));
    sums.at[c] +=
        0.5f * seeds.at[c] *
        (1 + t + v * (1 - t * t) * kGeluScale * (1 + 3 * kGeluCubic * v * v));
  }
  four_at(d_x, i) = sums;
  clear_seeds(four_at(d_y, i), seeds);
}

template <class Gradients>
static bench::Workload gelu_workload(bench::Memory &memory, bool tiny,
                                     Gradients gradients) {
  const int n = tiny ? 1500 : 1 << 26;
  auto y = memory.output<float>("y", n);
  auto x = memory.input<float>("x", n, -4, 4);
  dim3 block(256), grid((n / 4 + 255) / 256);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, n, y.adj, x.adj);
  workload.primal =
      bench::launch([=] { gelu<<<grid, block>>>(y.val, x.val, n); });
  workload.by_hand = bench::launch(
      [=] { gelu_adjoint<<<grid, block>>>(x.val, n, y.adj, x.adj); });
  return workload;
}

BENCH_KERNEL(gelu, "y, x");
