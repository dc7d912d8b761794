// The gradient depends on these atomics, which adjoint_only must not leave
// behind.
#include "kernelcheck.h"
using namespace gradcheck;

// Blocks draw their work from a queue.
__global__ void work_queue(const double *x, double *y, int *next, int n) {
  for (int i = atomicAdd(next, 1); i < n; i = atomicAdd(next, 1))
    y[i] = sin(x[i]) * x[n - i];
}

__global__ void sum_then_scale(const double *x, double *sums, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[blockIdx.x], x[i] * x[i]);
  __syncthreads();
  y[i] = x[i] / (2 + sums[blockIdx.x]);
}

// Called with one buffer for the first two.
__global__ void add_then_read(double *sums, const double *x, double *y) {
  atomicAdd(&sums[threadIdx.x], x[64 + threadIdx.x]);
  y[threadIdx.x] = sin(x[threadIdx.x]);
}

int main() {
  Case t("needed_atomics");
  auto x = t.device<double>("x", 128), y = t.device<double>("y", 128);
  auto sums = t.device<double>("sums", 2);
  int *next = t.passive(std::vector<int>{0});
  CHECK_KERNEL(t, work_queue, "x, y", {2, 16}, x, y, next, 100);
  CHECK_KERNEL(t, sum_then_scale, "x, sums, y", {2, 40}, x, sums, y);
  CHECK_KERNEL(t, add_then_read, "sums, x, y", {1, 40}, x, x, y);
}
