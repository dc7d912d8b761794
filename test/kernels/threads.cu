// Cells that several threads read: their adjoints must not race, whatever the
// launch shape and the memory space.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 96;

__global__ void common_reads(const double *w, double gain, const int *index,
                             double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = sin(gain * w[0]) * w[1 + blockIdx.x] + w[i / 2] * w[index[i]];
}

// x[i] belongs to one thread only if the launch has one dimension.
__global__ void looks_private(const double *x, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  y[row * gridDim.x * blockDim.x + i] = sin(x[i] + row);
}

// Each index is one-to-one by itself, but not together with the other.
__global__ void two_private_indices(const double *x, double *y, int stride) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i] * sin(x[i * stride + 1]);
}

__device__ __noinline__ double product(const double *p, int n) {
  return n == 0 ? 1 : p[0] * product(p + 1, n - 1);
}

__global__ void any_space(const double *x, double *y) {
  __shared__ double tile[N + 1];
  int i = threadIdx.x;
  double local[2] = {x[i], cos(x[i])};
  tile[i + 1] = sin(x[i]);
  if (i == 0)
    tile[0] = 1;
  __syncthreads();
  const double *chosen = i % 3 == 0 ? local : i % 3 == 1 ? tile + i : x + i / 2;
  y[i] = chosen[0] * chosen[1] + product(local, 2) * product(x + i / 4, 3) +
         product(tile + i, 2);
}

__global__ void dynamic_after_return(const double *x, double *y, int n) {
  extern __shared__ double line[];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  if (i >= n)
    return;
  line[t] = x[i] * x[i];
  __syncthreads();
  y[i] = line[t / 2] * line[0] + line[t];
}

__global__ void squared_error(const double *x, double *loss) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double e = x[i] - __shfl_sync(~0u, x[i], 3 * threadIdx.x + 1);
  e *= e;
  for (int d = 16; d > 0; d /= 2)
    e += __shfl_down_sync(~0u, e, d);
  if (threadIdx.x % 32 == 0)
    atomicAdd(loss, sqrt(e));
  atomicAdd(loss + 1, x[i] * x[i]);
}

int main() {
  {
    Case t("common_reads");
    auto w = t.device<double>("w", N / 2), y = t.device<double>("y", N);
    auto gain = t.byValue<double>("gain", 1, 2);
    int *index = t.passive(t.random<int>(N, 0, 5));
    CHECK_KERNEL(t, common_reads, "w, gain, y", {2, N / 2}, w, gain, index, y);
  }
  for (Launch l : {Launch{2, N / 2}, Launch{2, {16, 3}}, Launch{{1, 3}, 32}}) {
    Case t("looks_private");
    auto x = t.device<double>("x", l.grid.x * l.block.x);
    auto y = t.device<double>("y", N);
    CHECK_KERNEL(t, looks_private, "x, y", l, x, y);
  }
  for (int stride : {0, 1, 2}) {
    Case t("two_private_indices");
    auto x = t.device<double>("x", 2 * N), y = t.device<double>("y", N);
    CHECK_KERNEL(t, two_private_indices, "x, y", {2, N / 2}, x, y, stride);
  }
  {
    Case t("any_space");
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);
    CHECK_KERNEL(t, any_space, "x, y", {1, N}, x, y);
  }
  {
    Case t("dynamic_after_return");
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);
    CHECK_KERNEL(t, dynamic_after_return, "x, y", {2, 75, 75 * sizeof(double)},
                 x, y, N);
  }
  {
    Case t("squared_error");
    auto x = t.device<double>("x", 128), loss = t.device<double>("loss", 2);
    CHECK_KERNEL(t, squared_error, "x, loss", {2, 64}, x, loss);
  }
}
