// A 7-point stencil in which each thread marches up a column, and keeps three
// planes in registers. It leaves out the faces.
//
// Size: 512 x 512 x 256 floats in [-1, 1].
#include "request.h"

constexpr float kMarchCentre = 0.4f, kMarchSide = 0.1f;

__global__ void marching(float *y, const float *x, int n, int planes) {
  int i = blockIdx.x * blockDim.x + threadIdx.x,
      j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < 1 || j < 1 || i >= n - 1 || j >= n - 1)
    return;
  int at = j * n + i;
  float below = x[at], here = x[at + n * n];
  for (int k = 1; k < planes - 1; ++k) {
    at += n * n;
    float above = x[at + n * n];
    y[at] = kMarchCentre * here +
            kMarchSide *
                (x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + below + above);
    below = here;
    here = above;
  }
}

// Each element gathers. A second launch clears the seeds.
__global__ void marching_adjoint(int n, int planes,
                                 const float *__restrict__ d_y,
                                 float *__restrict__ d_x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x,
      j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z;
  auto seed = [&](int a, int b, int c) {
    bool is_inside =
        a > 0 && b > 0 && c > 0 && a < n - 1 && b < n - 1 && c < planes - 1;
    return is_inside ? d_y[(c * n + b) * n + a] : 0.0f;
  };
  d_x[(k * n + j) * n + i] +=
      kMarchCentre * seed(i, j, k) +
      kMarchSide * (seed(i - 1, j, k) + seed(i + 1, j, k) + seed(i, j - 1, k) +
                    seed(i, j + 1, k) + seed(i, j, k - 1) + seed(i, j, k + 1));
}

__global__ void marching_clear(int n, int planes, float *d_y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x,
      j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i > 0 && j > 0 && i < n - 1 && j < n - 1)
    for (int k = 1; k < planes - 1; ++k)
      d_y[(k * n + j) * n + i] = 0;
}

template <class Gradients>
static bench::Workload marching_workload(bench::Memory &memory, bool tiny,
                                         Gradients gradients) {
  const int n = tiny ? 64 : 512, planes = tiny ? 4 : 256;
  auto y = memory.output<float>("y", n * n * planes);
  auto x = memory.input<float>("x", n * n * planes, -1, 1);
  dim3 block(64, 4), grid(n / 64, n / 4);

  bench::Workload workload =
      gradients(grid, block, y.val, x.val, n, planes, y.adj, x.adj);
  workload.primal = bench::launch(
      [=] { marching<<<grid, block>>>(y.val, x.val, n, planes); });
  workload.by_hand = bench::launch([=] {
    marching_adjoint<<<dim3(grid.x, grid.y, planes), block>>>(n, planes, y.adj,
                                                              x.adj);
    marching_clear<<<grid, block>>>(n, planes, y.adj);
  });
  return workload;
}

BENCH_KERNEL(marching, "y, x");
