// Moves four channels into a picture of twice the size, and squares them. The
// index is taken apart and put together in another order.
//
// Size: 64 pictures of 4 x 512 x 512 floats in [-1, 1].
#include "fours.cuh"
#include "request.h"

__device__ inline unsigned shuffled(unsigned i, unsigned n) {
  unsigned column = i % (2 * n), row = i / (2 * n) % (2 * n),
           picture = i / (4 * n * n);
  return ((picture * 4 + row % 2 * 2 + column % 2) * n + row / 2) * n +
         column / 2;
}

__global__ void pixel_shuffle(float *y, const float *x, unsigned n,
                              unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    y[i] = x[shuffled(i, n)] * x[shuffled(i, n)];
}

// A thread takes four outputs, which come in pairs from two channels.
__global__ void pixel_shuffle_adjoint(const float2 *__restrict__ x, unsigned n,
                                      float *__restrict__ d_y,
                                      float2 *__restrict__ d_x) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x,
           even = shuffled(4 * i, n) / 2, odd = even + n * n / 2;
  Four seeds = four_at(d_y, i);
  float2 a = x[even], b = x[odd], d_a = d_x[even], d_b = d_x[odd];
  d_x[even] = {d_a.x + 2 * a.x * seeds.at[0], d_a.y + 2 * a.y * seeds.at[2]};
  d_x[odd] = {d_b.x + 2 * b.x * seeds.at[1], d_b.y + 2 * b.y * seeds.at[3]};
  clear_seeds(four_at(d_y, i), seeds);
}

template <class Gradients>
static bench::Workload pixel_shuffle_workload(bench::Memory &memory, bool tiny,
                                              Gradients gradients) {
  const unsigned n = tiny ? 16 : 512, count = (tiny ? 2 : 64) * 4 * n * n;
  auto y = memory.output<float>("y", count);
  auto x = memory.input<float>("x", count, -1, 1);
  dim3 block(256), grid(count / 256);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, n, count, y.adj, x.adj);
  workload.primal = bench::launch(
      [=] { pixel_shuffle<<<grid, block>>>(y.val, x.val, n, count); });
  workload.by_hand = bench::launch([=] {
    pixel_shuffle_adjoint<<<grid.x / 4, block>>>(
        reinterpret_cast<float2 *>(x.val), n, y.adj,
        reinterpret_cast<float2 *>(x.adj));
  });
  return workload;
}

BENCH_KERNEL(pixel_shuffle, "y, x");
