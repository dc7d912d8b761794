// What -Rpass and -Rpass-missed say, and the values of the passes that they
// name.
//
// RUN: %quickxx %s -o %t -Rpass=clad -Rpass-missed=clad \
// RUN:   2>&1 | FileCheck %s
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void plain(const double *x, double *y, const double *table) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} 'd_x' is updated without atomics [-Rpass=clad]
  double own = x[threadIdx.x];
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} 'd_table' needs atomics: the index depends on data [-Rpass-missed=clad]
  y[threadIdx.x] = own * table[int(40 * own) & 7] * table[threadIdx.x];
  __syncthreads();
}

__global__ void tree(const double *x, double *y) {
  extern __shared__ double part[];
  int t = threadIdx.x;
  part[t] = sin(x[t]);
  __syncthreads();
  // CHECK-DAG: :[[@LINE-1]]:{{.*}} the seed of this sum is broadcast
  for (int s = blockDim.x / 2; s > 0; s /= 2) {
    if (t < s)
      part[t] += part[t + s];
    __syncthreads();
  }
  // With a second seed in the tree, it is no broadcast after all.
  if (t == 0 || (t == 1 && blockDim.x == 128))
    y[t] = part[t];
}

__global__ void total(const double *x, double *y) {
  __shared__ double part[64];
  part[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
  __syncthreads();
  // CHECK-DAG: :[[@LINE-1]]:{{.*}} the seed of this sum is broadcast
  for (int s = 1; s < 64; s *= 2) {
    if (threadIdx.x % (2 * s) == 0)
      part[threadIdx.x] += part[threadIdx.x + s];
    __syncthreads();
  }
  y[threadIdx.x] = x[threadIdx.x] / part[0];
}

__global__ void lanes(const double *x, double *y) {
  double v = sin(x[threadIdx.x]);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} the seed of this sum is broadcast
  for (int d = 4; d > 0; d /= 2)
    v += __shfl_down_sync(0xffffffff, v, d);
  if (threadIdx.x % 8 == 0 || threadIdx.x == 35)
    y[threadIdx.x] = v;
}

__global__ void pairs(const double *x, double *y, int n) {
  int i = threadIdx.x;
  if (i >= n)
    return;
  double own = x[i], sum = 0;
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} pass from lane to lane
  for (int j = 0; j < n; ++j)
    if (j != i)
      sum += own / (1 + (x[j] - own) * (x[j] - own));
  y[i] = sum;
}

// Beyond its first trips the tape is replayed in segments.
__global__ void walk(const double *x, double *y, int steps) {
  double v = x[threadIdx.x];
  // CHECK-DAG: :[[@LINE+2]]:{{.*}} bytes go on the tape: {{.*}}'v'
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} the tape is needed: each iteration depends on the one before
  for (int k = 0; k < steps; ++k)
    v += 0.003 * pow(2 + sin(v), x[k % 5]) * cos(v + k);
  int left = steps;
  while (left-- > 0 && v < 100)
    v += 0.003 * pow(2 + cos(v), x[left % 3]) * sin(v);
  y[threadIdx.x] = v;
}

// A search needs no tape, whatever its form.
__global__ void search(const double *x, double *y, int n) {
  double own = x[threadIdx.x], largest = own, nearest = 9, product = 0;
  for (int row = 0; row < n; ++row)
    for (int k = 0; k < n; ++k)
      largest = fmax(largest, sin(own + 3 * x[row * n + k]));
  for (int k = 0; k < n * n; ++k) {
    double distance = (x[k] - 0.9 * own) * (x[k] - 0.9 * own);
    if (distance < nearest)
      nearest = distance, product = own * x[k];
  }
  y[threadIdx.x] = largest + nearest + product;
}

int main() {
  Case test("remarks");
  auto x = test.device<double>("x", 128);
  auto y = test.device<double>("y", 128);
  auto table = test.device<double>("table", 32);
  CHECK_KERNEL(test, plain, "x, y, table", {1, 32}, x, y, table);
  for (unsigned block : {24, 64, 128})
    CHECK_KERNEL(test, tree, "x, y", {1, block, block * sizeof(double)}, x, y);
  CHECK_KERNEL(test, total, "x, y", {1, 64}, x, y);
  CHECK_KERNEL(test, lanes, "x, y", {1, 64}, x, y);
  CHECK_KERNEL(test, pairs, "x, y", {1, 96}, x, y, 75);
  for (int steps : {3, 300})
    CHECK_KERNEL(test, walk, "x, y", {1, 2}, x, y, steps);
  CHECK_KERNEL(test, search, "x, y", {1, 8}, x, y, 3);
}
