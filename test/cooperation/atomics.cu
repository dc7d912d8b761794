// Atomics whose order matters: extremes, exchanges, slots, tickets and locks.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "programcheck.h"

#include <algorithm>
#include <numeric>

constexpr int n = 48;

__device__ void raise(double *cell, double v) {
  auto *bits = (unsigned long long *)cell;
  unsigned long long seen = 0, expected;
  do {
    expected = seen;
    seen = atomicCAS(
        bits, expected,
        __double_as_longlong(fmax(v, __longlong_as_double(expected))));
  } while (seen != expected);
}

__device__ void lower(double *cell, double v) {
  if (v >= 0)
    atomicMin((long long *)cell, __double_as_longlong(v));
  else
    atomicMax((unsigned long long *)cell, __double_as_longlong(v));
}

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void extremes(double *x, double *y) {
  double v = x[thread()];
  raise(&y[thread() % 3], 1.2 * v * v);
  lower(&y[3], v - 0.7);
  x[thread()] = sin(v);
}

__global__ void lastBlock(const double *x, double *y, unsigned *tickets) {
  __shared__ double terms[16];
  __shared__ bool isLast;
  terms[threadIdx.x] = x[thread()] * x[thread()];
  __syncthreads();
  if (threadIdx.x == 0) {
    double sum = 0;
    for (double term : terms)
      sum += term;
    y[blockIdx.x] = sum;
    __threadfence();
    isLast = atomicInc(tickets, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (isLast && threadIdx.x < 3)
    y[8 + threadIdx.x] =
        sqrt(((volatile double *)y)[threadIdx.x] + ((volatile double *)y)[0]);
}

__global__ void underLock(const double *x, double *y, int *lock) {
  if (threadIdx.x != 0)
    return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  for (int i = 0; i < 4; ++i)
    y[i] += sin(x[4 * blockIdx.x + i]);
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void findPairs(const double *x, double *gaps, int *owners,
                          int *count) {
  for (int other = 0; other < 8; ++other)
    if (double gap = x[other] - x[thread()]; gap > 0.1) {
      int slot = atomicAdd(count, 1);
      gaps[slot] = gap * gap * gap, owners[slot] = thread();
    }
}
__global__ void respond(double *y, const double *gaps, const int *owners,
                        const int *count) {
  for (int i = thread(); i < *count; i += n)
    atomicAdd(&y[owners[i]], gaps[i]);
}

__device__ int cells = n;
__global__ void trade(float *x, float *y, const float *offer) {
  y[thread()] = 2 * atomicExch(&x[thread() * 5 % cells],
                               offer[thread()] * offer[thread()]);
}

void extremesProgram(double *x, double *y) {
  for (int step = 0; step < 2; ++step)
    extremes<<<3, 16>>>(x, y);
}

void tradeProgram(float *x, float *y) {
  float *offer;
  cudaMalloc(&offer, n * sizeof(float));
  cudaMemcpy(offer, y, n * sizeof(float), cudaMemcpyDefault);
  trade<<<3, 16>>>(x, y, offer);
  cudaFree(offer);
}

void countingProgram(double *x, double *y) {
  int *counters;
  double *gaps;
  cudaMalloc(&counters, (3 + 8 * n) * sizeof(int));
  cudaMalloc(&gaps, 8 * n * sizeof(double));
  for (int step = 0; step < 2; ++step) {
    cudaMemset(counters, 0, 3 * sizeof(int));
    findPairs<<<3, 16>>>(x, gaps, counters + 3, counters);
    respond<<<3, 16>>>(y, gaps, counters + 3, counters);
    underLock<<<3, 16>>>(y, x, counters + 1);
    lastBlock<<<3, 16>>>(x, y, (unsigned *)counters + 2);
  }
  cudaFree(counters), cudaFree(gaps);
}

/// Its request lists the integers too.
__global__ void compact(const double *x, double *y, int *count, int *slots) {
  int slot = slots[0] = atomicAdd(count, 1);
  y[slot] = x[0] * x[0];
}

bool compacts() {
  double *m;
  int *k;
  cudaMallocManaged(&m, 6 * sizeof(double));
  cudaMallocManaged(&k, 4 * sizeof(int));
  std::copy_n(std::begin({3.0, 0.0, 0.0, 0.0, 5.0, 7.0}), 6, m);
  std::copy_n(std::begin({1, 0, 0, 0}), 4, k);
  clad::gradient(compact).execute_kernel(1, 1, m, m + 1, k, k + 1, m + 3, m + 4,
                                         k + 2, k + 3);
  cudaDeviceSynchronize();
  return m[3] == 42 && m[4] == 5 && k[1] == 1;
}

#define CHECK_KERNEL(T, kernel, ...)                                           \
  {                                                                            \
    gradcheck::Case t(#kernel);                                                \
    auto x = t.device<T>("x", n, 0.5, 1), y = t.device<T>("y", n, 0.5, 1);     \
    [[maybe_unused]] int *zero = t.passive(std::vector<int>(1));               \
    auto g = clad::gradient(kernel, "x, y");                                   \
    t.check(                                                                   \
        [&] { kernel<<<3, 16>>>(__VA_ARGS__); },                               \
        [&] { t.cuda(g.execute_kernel(3, 16, __VA_ARGS__, x.adj, y.adj)); });  \
  }

int main(int argc, char **) {
  // RUN: not %sim --no-race-check %t twice 2>&1 | FileCheck %s
  // CHECK: several threads exchange one element
  if (float *m; argc > 1) {
    const int fewer = n / 2;
    cudaMemcpyToSymbol(cells, &fewer, sizeof fewer);
    cudaMallocManaged(&m, 4 * n * sizeof(float));
    std::iota(m, m + 4 * n, 0);
    return clad::gradient(tradeProgram)
        .evaluate(m, m + n, m + 2 * n, m + 3 * n)
        .status;
  }
  CHECK_KERNEL(double, extremes, x.val, y.val);
  CHECK_KERNEL(double, lastBlock, x.val, y.val, (unsigned *)zero);
  CHECK_KERNEL(double, underLock, x.val, y.val, zero);
  CHECK_PROGRAM(n, extremesProgram);
  CHECK_PROGRAM(n, tradeProgram);
  CHECK_PROGRAM(n, countingProgram);
  return !compacts();
}
