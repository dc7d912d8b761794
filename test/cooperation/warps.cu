// Shuffles with partial masks and widths, votes and match.
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 128;

__device__ int rank() { return threadIdx.y * blockDim.x + threadIdx.x; }

// Lanes and distances beyond the width wrap, or give the lane its own value.
__global__ void widths(const double *x, double *y) {
  int i = rank();
  double v = x[i];
  for (int width = 1; width <= 32; width *= 2) {
    v += 0.3 * sin(__shfl_up_sync(~0u, v, 3, width));
    v += 0.3 * v * cos(__shfl_down_sync(~0u, v, 5, width));
    v += 0.3 * sin(__shfl_xor_sync(~0u, v, 6, width));
    v += 0.3 * sin(__shfl_sync(~0u, v, 37 - i, width));
  }
  y[i] = v;
}

// Each lane has its own source or distance, and some have the same source.
__global__ void varying_sources(const double *x, double *y) {
  int i = rank();
  double v = x[i];
  y[i] = __shfl_sync(~0u, v, i * i) * __shfl_up_sync(~0u, v, i % 5) +
         __shfl_down_sync(~0u, v, i % 7, 16) * __shfl_xor_sync(~0u, v, i % 3);
}

__global__ void masks(const double *x, double *y) {
  int i = rank(), lane = i % 32;
  double v = x[i];
  if (lane < 20)
    v *= __shfl_sync(0xfffffu, v, (lane + 7) % 20) +
         __shfl_up_sync(0xfffffu, v, 2);
  else
    v += sin(__shfl_xor_sync(0xfff00000u, v, 3));
  if (lane % 2)
    v *= __shfl_down_sync(0xaaaaaaaau, cos(v), 4, 8);
  // Four groups run the same line, each with a mask of its own.
  unsigned group = 0xffu << (lane & 24);
  for (int k = 0; k <= lane / 8; ++k)
    v += 0.5 * sin(__shfl_sync(group, v, k, 8));
  y[i] = v;
}

__global__ void votes(const double *x, double *y) {
  int i = rank();
  double v = x[i];
  unsigned positive = __ballot_sync(~0u, v > 0);
  if (v > 0)
    v *= __shfl_sync(positive, v, __ffs(positive) - 1) * __popc(positive) / 8;
  while (__any_sync(~0u, v > 0.4))
    v = 0.7 * sin(v);
  y[i] = __all_sync(~0u, v > -0.33) ? v * v : exp(v);
}

// Lanes with the same key sum their values, and the first of them stores it.
__global__ void match(const double *x, double *y) {
  int i = rank(), same = 0;
  unsigned peers = __match_any_sync(~0u, int(3 * x[i]));
  double sum = 0;
  for (unsigned rest = peers; rest; rest &= rest - 1)
    sum += __shfl_sync(peers, x[i] * x[i], __ffs(rest) - 1);
  __match_all_sync(~0u, i / 40, &same);
  if (i % 32 == __ffs(peers) - 1)
    y[i] = same ? sum : sum * x[i];
}

// Code from before there were shuffles of doubles moves their bits.
__global__ void as_integers(const double *x, double *y) {
  int i = rank();
  double v = x[i] * x[i];
  for (int distance = 16; distance; distance /= 2) {
    int low = __shfl_down_sync(~0u, __double2loint(v), distance);
    int high = __shfl_down_sync(~0u, __double2hiint(v), distance);
    v += 0.3 * __hiloint2double(high, low);
  }
  long long bits = __shfl_sync(~0u, __double_as_longlong(v), i + 1);
  y[i] = v * __longlong_as_double(bits) * __hiloint2double(0x3ff00000 + i, -i);
}

// The lanes of a warp are consecutive in x and then in y.
#define CHECK_MAP(kernel)                                                      \
  for (dim3 block : {dim3(N), dim3(8, N / 8)}) {                               \
    Case t(#kernel);                                                           \
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);           \
    CHECK_KERNEL(t, kernel, "x, y", {1, block}, x, y);                         \
  }

int main() {
  CHECK_MAP(widths);
  CHECK_MAP(varying_sources);
  CHECK_MAP(masks);
  CHECK_MAP(votes);
  CHECK_MAP(match);
  CHECK_MAP(as_integers);
}
