// Barriers in helpers, branches and loops, and threads that leave on the way.
// The reverse sweep must neither race nor wait for a thread that has gone.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int BLOCK = 80, N = 3 * BLOCK;

__device__ __noinline__ double neighbour(double v, int distance) {
  __shared__ double line[BLOCK];
  line[threadIdx.x] = v;
  __syncthreads();
  v = line[(threadIdx.x + distance) % BLOCK];
  __syncthreads();
  return v;
}

__global__ void in_branches(const double *x, double *y, int rounds) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  double v = x[i];
  if (blockIdx.x == 0)
    v *= neighbour(v, 1);
  else if (x[blockIdx.x] > 0)
    v += sin(neighbour(v * v, 33));
  for (int r = 0; r < rounds; ++r) {
    if ((r + blockIdx.x) % 3 == 0)
      continue;
    v = 0.5 * v + cos(neighbour(v, r + 1));
    if (r > int(blockIdx.x) + 1)
      break;
  }
  y[i] = v;
}

// Part of a warp leaves, then a whole warp, and so does the last block.
__global__ void returns_between(const double *x, double *y, int stay) {
  __shared__ double a[BLOCK], b[BLOCK];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  a[t] = sin(x[i]);
  __syncthreads();
  y[i] = a[BLOCK - 1 - t] * x[i];
  if (t >= stay || blockIdx.x == 2)
    return;
  b[t] = a[t + 1] * a[BLOCK - 1];
  __syncthreads();
  if (t % 4 == 1)
    return;
  a[t] = b[stay - 1 - t] * b[t];
  __syncthreads();
  y[i] += a[t / 4 * 4] * a[t];
}

// Half of the remaining threads leave on each trip.
__global__ void returns_in_loop(const double *x, double *y, int half) {
  __shared__ double s[BLOCK];
  int t = threadIdx.x;
  s[t] = x[blockIdx.x * BLOCK + t];
  for (; half > 0; half /= 2) {
    __syncthreads();
    if (t >= half)
      return;
    s[t] = s[t] * cos(s[t + half]) + s[t + half];
  }
  y[blockIdx.x] = s[0];
}

// A full mask waits only for the lanes that have not returned.
__global__ void returns_before_shuffles(const double *x, double *y, int stay) {
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  if (t >= stay)
    return;
  double v = x[i] * __shfl_sync(~0u, x[i], 0);
  v *= __shfl_up_sync(~0u, sin(v), 1);
  y[i] = v;
  if (t % 2)
    return;
  __syncwarp();
  y[i] += v * __shfl_up_sync(~0u, v, 2) * __popc(__ballot_sync(~0u, true));
}

// The votes count only the threads that are still there.
__global__ void counting(const double *x, double *y, int stay) {
  __shared__ double s[BLOCK];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  if (t >= stay)
    return;
  double v = x[i];
  s[t] = v;
  while (!__syncthreads_and(fabs(v) < 0.3)) {
    v = 0.4 * (v + sin(s[(t + 1) % stay]));
    int positive = __syncthreads_count(v > 0);
    s[t] = v * (positive + 1) / (stay + 1);
  }
  y[i] = __syncthreads_or(v > 0.25) ? v * v : v;
}

#define CHECK_MAP(kernel, number)                                              \
  {                                                                            \
    Case t(#kernel);                                                           \
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);           \
    CHECK_KERNEL(t, kernel, "x, y", {3, BLOCK}, x, y, number);                 \
  }

int main() {
  CHECK_MAP(in_branches, 6);
  CHECK_MAP(returns_between, 45);
  CHECK_MAP(returns_in_loop, 40);
  CHECK_MAP(returns_before_shuffles, 45);
  CHECK_MAP(counting, 45);
}
