// The scores of attention, written plainly: a thread takes one query and one
// key, and finds them by division and remainder.
//
// Size: 48 heads of 512 positions and 64 features, in [-1, 1].
#include "fours.cuh"
#include "request.h"

constexpr int kScoreFeatures = 64, kScoreTile = 64, kScoreDepth = 16;

__global__ void scores(float *s, const float *q, const float *k, int heads,
                       int length, int features) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= heads * length * length)
    return;
  int key = i % length, query = i / length % length,
      head = i / (length * length);
  float sum = 0;
  for (int f = 0; f < features; ++f)
    sum += q[(head * length + query) * features + f] *
           k[(head * length + key) * features + f];
  s[i] = sum;
}

// A product through shared tiles, with 4 x 4 sums for each of 256 threads.
template <bool IsForKeys>
__global__ void scores_adjoint(const float *__restrict__ other, int length,
                               const float *__restrict__ d_s,
                               float *__restrict__ d_own) {
  __shared__ Four seeds[kScoreDepth][kScoreTile / 4 + 1],
      values[kScoreDepth][kScoreFeatures / 4];
  int start = blockIdx.y * length, first = blockIdx.x * kScoreTile;
  int high = threadIdx.x / 16, low = threadIdx.x % 16;
  Four sums[4] = {};
  for (int step = 0; step < length; step += kScoreDepth) {
    values[high][low] =
        four_at(other, (start + step + high) * kScoreFeatures / 4 + low);
    if (IsForKeys)
      seeds[high][low] =
          four_at(d_s, ((start + step + high) * length + first) / 4 + low);
    else
      for (int r = 0; r < 4; ++r)
        seeds[low][high].at[r] =
            d_s[(start + first + 4 * high + r) * length + step + low];
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kScoreDepth; ++j) {
      Four a = seeds[j][high], b = values[j][low];
#pragma unroll
      for (int e = 0; e < 16; ++e)
        sums[e / 4].at[e % 4] += a.at[e / 4] * b.at[e % 4];
    }
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    Four &place = four_at(
             d_own, (start + first + 4 * high + r) * kScoreFeatures / 4 + low),
         old = place;
    for (int c = 0; c < 4; ++c)
      old.at[c] += sums[r].at[c];
    place = old;
  }
}

template <class Gradients>
static bench::Workload scores_workload(bench::Memory &memory, bool tiny,
                                       Gradients gradients) {
  const int heads = tiny ? 1 : 48, length = tiny ? kScoreTile : 512,
            features = kScoreFeatures, n = heads * length * length;
  auto s = memory.output<float>("s", n);
  auto q = memory.input<float>("q", heads * length * features, -1, 1);
  auto k = memory.input<float>("k", heads * length * features, -1, 1);
  dim3 block(256), grid(n / 256), tiles(length / kScoreTile, heads);

  bench::Workload workload = gradients(grid, block, s.val, q.val, k.val, heads,
                                       length, features, s.adj, q.adj, k.adj);
  workload.primal = bench::launch([=] {
    scores<<<grid, block>>>(s.val, q.val, k.val, heads, length, features);
  });
  workload.by_hand = bench::launch([=] {
    scores_adjoint<false><<<tiles, 256>>>(k.val, length, s.adj, q.adj);
    scores_adjoint<true><<<tiles, 256>>>(q.val, length, s.adj, k.adj);
    cudaMemsetAsync(s.adj, 0, sizeof(float) * n);
  });
  return workload;
}

BENCH_KERNEL(scores, "s, q, k");
