// CUB's kernels synchronise across blocks through memory, and draw no report.
// The sizes are large enough to take several tiles.
//
// RUN: %cudaxx -O2 -Wno-pass-failed %s -o %t
// RUN: %run %t
// RUN: %sim --seed 1 --sms 1 %t
#include "expect.h"

#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

constexpr int N = 30000;

// A permutation of 0 to N - 1, as 7919 is prime.
struct Scramble {
  __device__ int operator()(int i) const { return i * 7919 % N; }
};

int main() {
  thrust::device_vector<int> x(N);
  thrust::sequence(x.begin(), x.end());
  thrust::transform(x.begin(), x.end(), x.begin(), Scramble());
  thrust::sort(x.begin(), x.end());
  thrust::inclusive_scan(x.begin(), x.end(), x.begin());
  static int sums[N];
  thrust::copy(x.begin(), x.end(), sums);
  for (int i = 0; i < N; ++i)
    EXPECT(sums[i] == i * (i + 1) / 2);
}
