// CUB's device-wide algorithms.
//
// RUN: %cladxx -O2 -Xarch_host -O0 -Wno-pass-failed %s -o %t
// RUN: %run %t
#include <cub/cub.cuh>

#include "programcheck.h"

constexpr int n = 20;

template <class Algorithm> void withStorage(Algorithm run) {
  void *storage = nullptr;
  size_t bytes = 0;
  run(storage, bytes);
  cudaMalloc(&storage, bytes);
  run(storage, bytes);
  cudaFree(storage);
}

struct IsLarge {
  __host__ __device__ bool operator()(double v) const { return v > 0.7; }
};

void algorithms(double *x, double *y) {
  int *count;
  cudaMalloc(&count, sizeof(int));
  withStorage([&](void *s, size_t &b) {
    cub::DeviceRadixSort::SortKeys(s, b, x, y, n);
  });
  withStorage([&](void *s, size_t &b) {
    cub::DeviceSelect::If(s, b, x, y + n, count, n, IsLarge());
  });
  withStorage([&](void *s, size_t &b) {
    cub::DeviceScan::InclusiveSum(s, b, y, x + n, n);
  });
  withStorage(
      [&](void *s, size_t &b) { cub::DeviceReduce::Sum(s, b, x + n, x, n); });
  withStorage(
      [&](void *s, size_t &b) { cub::DeviceReduce::Max(s, b, y, x + 1, n); });
  cudaFree(count);
}

int main() { CHECK_PROGRAM(2 * n, algorithms); }
