// Kernels in the shapes that applications have, each mixing several features.
#include "kernelcheck.h"
#include <algorithm>
using namespace gradcheck;

// One block for each query, with a running maximum over tiles of keys.
__global__ void attention(const double *q, const double *keys, double *out,
                          int n) {
  __shared__ double tile[8][3];
  double mine[3], sum[3] = {}, top = -INFINITY, total = 0;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int c = 0; c < 3; ++c)
    mine[c] = q[3 * i + c];
  for (int first = 0; first < n; first += 8) {
    __syncthreads();
    for (int k = threadIdx.x; k < 24; k += blockDim.x)
      if (first + k / 3 < n)
        tile[k / 3][k % 3] = keys[3 * first + k];
    __syncthreads();
    for (int j = 0; j < 8 && first + j < n; ++j) {
      double score = 0;
      for (int c = 0; c < 3; ++c)
        score += mine[c] * tile[j][c];
      double higher = std::max(top, score), shrink = exp(top - higher);
      total = total * shrink + exp(score - higher);
      for (int c = 0; c < 3; ++c)
        sum[c] = sum[c] * shrink + exp(score - higher) * tile[j][c];
      top = higher;
    }
  }
  for (int c = 0; c < 3; ++c)
    out[3 * i + c] = sum[c] / total;
}

// The Thomas algorithm, in place, on systems that are interleaved in memory.
__global__ void tridiagonal(double *diagonal, double *rhs, double coupling,
                            int n) {
  int stride = gridDim.x * blockDim.x;
  diagonal += blockIdx.x * blockDim.x + threadIdx.x;
  rhs += blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 1; k < n; ++k) {
    double factor = coupling / (3 + diagonal[(k - 1) * stride]);
    diagonal[k * stride] -= factor * coupling;
    rhs[k * stride] -= factor * rhs[(k - 1) * stride];
  }
  for (size_t k = n; k-- > 0;) {
    if (k + 1 < size_t(n))
      rhs[k * stride] -= coupling * rhs[(k + 1) * stride];
    rhs[k * stride] /= 3 + diagonal[k * stride];
  }
}

// An insertion sort in a local array, and a weighted sum of the result.
__global__ void order_statistics(const double *x, double *y, int n) {
  double window[7];
  int count = 0;
  for (int k = -3; k <= 3; ++k) {
    int j = int(threadIdx.x) + k, place = count;
    if (j < 0 || j >= n)
      continue;
    for (; place > 0 && window[place - 1] > x[j]; --place)
      window[place] = window[place - 1];
    window[place] = x[j];
    ++count;
  }
  y[threadIdx.x] = window[count / 2] * window[0] + window[count - 1];
}

// Two buffers that trade places, one in shared and one in local memory.
__global__ void ping_pong(const double *x, double *y, int rounds) {
  __shared__ double common[32][4];
  double own[4], *from = common[threadIdx.x], *to = own;
  for (int c = 0; c < 4; ++c)
    from[c] = x[4 * threadIdx.x + c];
  for (int round = 0; round < rounds; ++round) {
    for (int c = 0; c < 4; ++c)
      to[c] = tanh(from[c] + from[(c + 1) % 4] * from[(c + round) % 4]);
    double *other = from;
    from = to;
    to = other;
  }
  y[threadIdx.x] = from[0] * to[3];
}

__device__ double chain(double v, int depth) {
  return depth ? sin(chain(v, depth - 1)) * cos(v) + v : v;
}
__global__ void deep_recursion(const double *x, double *y, int depth) {
  y[threadIdx.x] = chain(x[threadIdx.x], depth);
}

int main() {
  Case t("applications");
  auto x = t.device<double>("x", 128), y = t.device<double>("y", 128);
  auto z = t.device<double>("z", 128);
  auto s = t.byValue<double>("s", 0.5, 1);
  CHECK_KERNEL(t, attention, "q, keys, out", {2, 20}, x, y, z, 19);
  CHECK_KERNEL(t, tridiagonal, "diagonal, rhs, coupling", {2, 9}, x, y, s, 7);
  CHECK_KERNEL(t, order_statistics, "x, y", {1, 40}, x, y, 40);
  CHECK_KERNEL(t, ping_pong, "x, y", {1, 32}, x, y, 3);
  CHECK_KERNEL(t, deep_recursion, "x, y", {1, 32}, x, y, 8);
}
