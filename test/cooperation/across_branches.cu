// Lanes in the two arms of a branch meet in shuffles and in __syncwarp.
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void shuffles(const double *x, double *y) {
  int i = threadIdx.x;
  double v = x[i];
  if (i % 2)
    y[i] = v * __shfl_xor_sync(~0u, sin(v), 1);
  else
    y[i] = v + __shfl_xor_sync(~0u, v * v, 1);
}

__global__ void warp_barriers(const double *x, double *y) {
  int i = threadIdx.x;
  __shared__ double s[64];
  if (i % 2) {
    s[i] = sin(x[i]);
    __syncwarp();
    y[i] = x[i] * s[i ^ 1];
  } else {
    s[i] = x[i] * x[i];
    __syncwarp();
    y[i] = x[i] + s[i ^ 1];
  }
}

// Each warp takes one arm, so their different sequences never meet.
__global__ void whole_warps(const double *x, double *y) {
  int i = threadIdx.x;
  double v = x[i];
  if (i < 32) {
    y[i] = v * __shfl_xor_sync(~0u, v, 1);
  } else {
    for (int bit = 1; bit < 8; bit *= 2)
      v *= __shfl_xor_sync(~0u, cos(v), bit);
    y[i] = v;
  }
}

int main() {
  Case t("across_branches");
  auto x = t.device<double>("x", 64), y = t.device<double>("y", 64);
  CHECK_KERNEL(t, shuffles, "x, y", {1, 64}, x, y);
  CHECK_KERNEL(t, warp_barriers, "x, y", {1, 64}, x, y);
  CHECK_KERNEL(t, whole_warps, "x, y", {1, 64}, x, y);
}
