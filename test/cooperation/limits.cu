// The gradient launches wherever the primal does, although it needs more
// registers and twice the shared memory.
#include "kernelcheck.h"
using namespace gradcheck;

// 1024 threads have 64 registers each. The primal fits, as it only keeps 12
// states, but its reverse sweep wants those of every round.
__global__ void many_registers(const double *x, double *y) {
  constexpr int STATES = 12;
  __shared__ double edge[1024];
  int t = threadIdx.x;
  double s[STATES];
#pragma unroll
  for (int k = 0; k < STATES; ++k)
    s[k] = x[(t + 85 * k) % 1024];
#pragma unroll
  for (int round = 0; round < 4; ++round) {
#pragma unroll
    for (int k = 0; k < STATES; ++k)
      s[k] = 0.6 * s[k] + 0.4 * s[(k + 1) % STATES] * s[(k + 5) % STATES];
  }
  edge[t] = s[0] + s[STATES - 1];
  __syncthreads();
  y[t] = edge[1023 - t] * s[STATES / 2];
}

// Every cell is written and read, so the whole adjoint must be there.
__device__ void sweep(double *cells, int n, const double *x, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int j = threadIdx.x; j < n; j += blockDim.x)
    cells[j] = x[i] * (1 + j % 7);
  __syncthreads();
  double sum = 0;
  for (int j = threadIdx.x; j < n; j += blockDim.x)
    sum += cells[n - 1 - j] * cells[j / 2];
  y[i] = sum / n;
}

__global__ void full_static(const double *x, double *y) {
  __shared__ double cells[48 * 1024 / sizeof(double)];
  sweep(cells, sizeof cells / sizeof(double), x, y);
}

__global__ void full_dynamic(const double *x, double *y, int n) {
  extern __shared__ double pool[];
  sweep(pool, n, x, y);
}

int main() {
  {
    Case t("many_registers");
    auto x = t.device<double>("x", 1024), y = t.device<double>("y", 1024);
    CHECK_KERNEL(t, many_registers, "x, y", {1, 1024}, x, y);
  }
  {
    Case t("full_static");
    auto x = t.device<double>("x", 256), y = t.device<double>("y", 256);
    CHECK_KERNEL(t, full_static, "x, y", {2, 128}, x, y);
  }
  int most = 0;
  require(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                 0));
  require(cudaFuncSetAttribute(
      full_dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
  // The adjoint fits if the kernel opts in, and then does not fit at all.
  for (int bytes : {48 * 1024, most}) {
    Case t("full_dynamic");
    auto x = t.device<double>("x", 256), y = t.device<double>("y", 256);
    CHECK_KERNEL(t, full_dynamic, "x, y", {2, 128, size_t(bytes)}, x, y,
                 int(bytes / sizeof(double)));
  }
}
