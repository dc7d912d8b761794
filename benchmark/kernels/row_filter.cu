// A filter of 15 taps along each row, through a shared tile with zeros beyond
// the ends. A thread makes four outputs.
//
// Size: 8192 x 8192 floats in [-1, 1].
#include "request.h"

#include <numeric>

constexpr int kFilterReach = 7, kFilterThreads = 128,
              kFilterSpan = 4 * kFilterThreads;

// Calls use(column, sum) for this thread's outputs. With a Sign of -1, the taps
// are mirrored.
template <int Sign, class Use>
__device__ void filter_span(const float *row, const float *taps, int n,
                            Use use) {
  __shared__ float tile[kFilterSpan + 2 * kFilterReach];
  int first = blockIdx.x * kFilterSpan;
  for (int i = threadIdx.x; i < kFilterSpan + 2 * kFilterReach;
       i += kFilterThreads) {
    int column = first + i - kFilterReach;
    tile[i] = column >= 0 && column < n ? row[column] : 0;
  }
  __syncthreads();
  for (int part = 0; part < 4; ++part) {
    int i = threadIdx.x + part * kFilterThreads;
    float sum = 0;
    for (int j = -kFilterReach; j <= kFilterReach; ++j)
      sum += taps[kFilterReach + Sign * j] * tile[i + kFilterReach + j];
    use(first + i, sum);
  }
}

__global__ void row_filter(float *__restrict__ y, const float *__restrict__ x,
                           const float *__restrict__ taps, int n) {
  filter_span<1>(x + blockIdx.y * n, taps, n, [&](int column, float sum) {
    y[blockIdx.y * n + column] = sum;
  });
}

// The mirrored filter of the seeds, which are cleared afterwards.
__global__ void row_filter_adjoint(const float *__restrict__ taps, int n,
                                   const float *__restrict__ d_y,
                                   float *__restrict__ d_x) {
  filter_span<-1>(d_y + blockIdx.y * n, taps, n, [&](int column, float sum) {
    atomicAdd(&d_x[blockIdx.y * n + column], sum);
  });
}

template <class Gradients>
static bench::Workload row_filter_workload(bench::Memory &memory, bool tiny,
                                           Gradients gradients) {
  const int n = tiny ? 2 * kFilterSpan : 8192, rows = tiny ? 2 : 8192;
  auto y = memory.output<float>("y", rows * n);
  auto x = memory.input<float>("x", rows * n, -1, 1);
  std::vector<float> ramp(2 * kFilterReach + 1);
  std::iota(ramp.begin(), ramp.end(), 1.0f);
  const float *taps = memory.upload(ramp);
  dim3 block(kFilterThreads), grid(n / kFilterSpan, rows);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, taps, n, y.adj, x.adj);
  workload.primal = bench::launch(
      [=] { row_filter<<<grid, block>>>(y.val, x.val, taps, n); });
  workload.by_hand = bench::launch([=] {
    row_filter_adjoint<<<grid, block>>>(taps, n, y.adj, x.adj);
    cudaMemsetAsync(y.adj, 0, sizeof(float) * rows * n);
  });
  return workload;
}

BENCH_KERNEL(row_filter, "y, x");
