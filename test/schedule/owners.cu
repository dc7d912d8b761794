// Each element sums its terms, where many threads would add to it in a loop.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fassume-large -Rpass=clad 2>&1 \
// RUN:   | FileCheck %s
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void causal(const double *x, double *y, int heads, int n,
                       int depth) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= heads * n * n)
    return;
  int key = i % n, query = i / n % n, head = i / (n * n);
  if (key > query) {
    y[i] = -1;
    return;
  }
  double sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += x[(query * heads + head) * 2 * depth + k] *
           x[((key * heads + head) * 2 + 1) * depth + k];
  y[i] = sum;
}

// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void window(const double *x, const double *w, double *y, int n,
                       int taps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double sum = 0;
  for (int j = 0; j < taps; ++j)
    if (i - j >= 0)
      sum += w[j] * x[i - j];
  y[i] = sum;
}

// A row is longer than any block.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void wide(const double *x, const double *w, double *y, int rows,
                     int depth) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * 1056)
    return;
  double sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += x[i / 1056 * depth + k] * w[k];
  y[i] = sum;
}

// The next three leave the owners what follows from their sums.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void dense(const double *x, const double *w, double *y, int m, int n,
                      int depth) {
  int row = blockIdx.y * 2 + threadIdx.y,
      column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || column >= n)
    return;
  double sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += x[row * depth + k] * w[k * n + column];
  y[row * n + column] = tanh(sum);
}

// Its threads are numbered across the blocks, and it has two sums.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void gated(const double *x, const double *w, double *y, int n,
                      int taps) {
  int i = threadIdx.x * gridDim.x + blockIdx.x;
  if (i >= n)
    return;
  double value = 0, gate = 0;
  for (int j = 0; j < taps; ++j) {
    value += w[j] * x[i + j];
    gate += w[taps + j] * x[i + j];
  }
  y[i] = value / (1 + exp(gate));
}

// Only some of its threads come to the function.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void masked(const double *x, const double *w, double *y,
                       const int *order, int taps) {
  int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  if (order[i] % 3 == 0)
    return;
  double sum = 0;
  for (int j = 0; j < taps; ++j)
    sum += w[j] * x[i + j];
  y[i] = sin(sum);
}

// The filter has two axes, and the tile is filled again in each round.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} each element of a shared tile gathers its terms
__global__ void tiled(const double *x, const double *w, double *y, int rounds) {
  __shared__ double tile[6][12];
  for (int round = 0; round < rounds; ++round) {
    for (int i = threadIdx.y * 8 + threadIdx.x; i < 72; i += 32)
      tile[i / 12][i % 12] = x[(blockIdx.x + round) * 30 + i];
    __syncthreads();
    double sum = 0;
    if (w && threadIdx.x != 3)
      for (int j = 0; j < 3; ++j)
        for (int i = 0; i < 5; ++i)
          sum += w[j * 5 + i] * tile[threadIdx.y + j][threadIdx.x + 4 - i];
    y[(blockIdx.x * rounds + round) * 32 + threadIdx.y * 8 + threadIdx.x] = sum;
    __syncthreads();
  }
}

// Lanes leave the loop at different times, and skip some of its iterations.
__global__ void ragged(const double *x, const int *order, double *y, int n) {
  double clear = 1, sum = 0;
  for (int j = 0; j < n - int(threadIdx.x % 7); ++j) {
    if ((j + threadIdx.x) % 3 == 0)
      continue;
    const double *layer = x + 2 * order[j];
    sum += clear * layer[0];
    clear *= layer[1];
  }
  y[threadIdx.x] = sum;
}

// The tuned kernel bets that the windows do not overlap.
__global__ void strided(const double *x, double *y, int stride, int rows,
                        int pitch) {
  int at = blockIdx.x * pitch + threadIdx.x * stride;
  y[blockIdx.x * rows + threadIdx.x] = sin(x[at]);
}

int main() {
  Case test("owners");
  auto x = test.device<double>("x", 160);
  auto y = test.device<double>("y", 128);
  auto w = test.device<double>("w", 15);
  CHECK_KERNEL(test, causal, "x, y", {3, 32}, x, y, 2, 6, 5);
  for (int taps : {0, 1, 15})
    CHECK_KERNEL(test, window, "x, w, y", {3, 32}, x, w, y, 77, taps);
  CHECK_KERNEL(test, dense, "x, w, y", {dim3(2, 4), dim3(3, 2)}, x, w, y, 7, 5,
               3);
  CHECK_KERNEL(test, gated, "x, w, y", {3, 32}, x, w, y, 77, 7);
  CHECK_KERNEL(test, masked, "x, w, y", {2, dim3(5, 3)}, x, w, y,
               test.passive(test.permutation(30)), 9);
  CHECK_KERNEL(test, tiled, "x, w, y", {2, dim3(8, 4)}, x, w, y, 2);
  CHECK_KERNEL(test, tiled, "x, y", {2, dim3(8, 4)}, x, (const double *)nullptr,
               y, 1);
  const int *order = test.passive(test.permutation(9));
  for (unsigned threads : {20, 64})
    CHECK_KERNEL(test, ragged, "x, y", {1, threads}, x, order, y, 9);
  for (int stride : {0, 1, 3})
    CHECK_KERNEL(test, strided, "x, y", {4, 8}, x, y, stride, 8, 10);

  Case longRows("long rows");
  auto factors = longRows.device<double>("x", 6);
  auto weights = longRows.device<double>("w", 3);
  auto sums = longRows.device<double>("y", 2112);
  CHECK_KERNEL(longRows, wide, "x, w, y", {33, 64}, factors, weights, sums, 2,
               3);
}
