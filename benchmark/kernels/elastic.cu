// The forces in a chain whose points have three interleaved components.
//
// Size: 2^24 points in [-1, 1]^3.
#include "fours.cuh"
#include "request.h"

__global__ void elastic(float *f, const float *u, int points) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < 1 || i >= points - 1)
    return;
  for (int c = 0; c < 3; ++c)
    f[3 * i + c] = u[3 * (i - 1) + c] - 2 * u[3 * i + c] + u[3 * (i + 1) + c];
}

// Each component gathers. The seeds are cleared afterwards.
__global__ void elastic_adjoint(int n, const float *__restrict__ d_f,
                                float *__restrict__ d_u) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  auto seed = [&](int at) { return at >= 3 && at < n - 3 ? d_f[at] : 0.0f; };
  Four sums = four_at(d_u, i);
  for (int c = 0; c < 4; ++c)
    sums.at[c] +=
        seed(4 * i + c - 3) - 2 * seed(4 * i + c) + seed(4 * i + c + 3);
  four_at(d_u, i) = sums;
}

template <class Gradients>
static bench::Workload elastic_workload(bench::Memory &memory, bool tiny,
                                        Gradients gradients) {
  const int points = tiny ? 1024 : 1 << 24, n = 3 * points;
  auto f = memory.output<float>("f", n);
  auto u = memory.input<float>("u", n, -1, 1);
  dim3 block(256), grid(points / 256);

  bench::Workload workload =
      gradients(grid, block, f.val, u.val, points, f.adj, u.adj);
  workload.primal =
      bench::launch([=] { elastic<<<grid, block>>>(f.val, u.val, points); });
  workload.by_hand = bench::launch([=] {
    elastic_adjoint<<<n / 1024, block>>>(n, f.adj, u.adj);
    cudaMemsetAsync(f.adj + 3, 0, sizeof(float) * (n - 6));
  });
  return workload;
}

BENCH_KERNEL(elastic, "f, u");
