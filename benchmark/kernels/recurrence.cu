// A recursive filter of the second order, with constant coefficients. A thread
// takes one channel.
//
// Size: 512 samples of 131072 channels, in [-1, 1].
#include "request.h"

constexpr float kFeedback1 = 1.2f, kFeedback2 = -0.5f;

__global__ void recurrence(float *__restrict__ y, const float *__restrict__ x,
                           int channels, int samples) {
  int channel = blockIdx.x * blockDim.x + threadIdx.x;
  float last = 0, before = 0;
  for (int t = 0; t < samples; ++t) {
    float next =
        x[t * channels + channel] + kFeedback1 * last + kFeedback2 * before;
    y[t * channels + channel] = next;
    before = last;
    last = next;
  }
}

// The same filter backwards. It loads eight samples at a time.
__global__ void recurrence_adjoint(int channels, int samples,
                                   float *__restrict__ d_y,
                                   float *__restrict__ d_x) {
  constexpr int kAhead = 8;
  int channel = blockIdx.x * blockDim.x + threadIdx.x;
  float last = 0, before = 0;
  for (int end = samples; end > 0; end -= kAhead) {
    float seeds[kAhead], sums[kAhead];
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      seeds[j] = d_y[(end - 1 - j) * channels + channel];
      sums[j] = d_x[(end - 1 - j) * channels + channel];
    }
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      float next = seeds[j] + kFeedback1 * last + kFeedback2 * before;
      d_x[(end - 1 - j) * channels + channel] = sums[j] + next;
      if (seeds[j] != 0)
        d_y[(end - 1 - j) * channels + channel] = 0;
      before = last;
      last = next;
    }
  }
}

template <class Gradients>
static bench::Workload recurrence_workload(bench::Memory &memory, bool tiny,
                                           Gradients gradients) {
  const int channels = tiny ? 128 : 131072, samples = tiny ? 16 : 512;
  auto y = memory.output<float>("y", channels * samples);
  auto x = memory.input<float>("x", channels * samples, -1, 1);
  dim3 block(128), grid(channels / 128);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, channels, samples, y.adj, x.adj);
  workload.primal = bench::launch(
      [=] { recurrence<<<grid, block>>>(y.val, x.val, channels, samples); });
  workload.by_hand = bench::launch([=] {
    recurrence_adjoint<<<grid, block>>>(channels, samples, y.adj, x.adj);
  });
  return workload;
}

BENCH_KERNEL(recurrence, "y, x");
