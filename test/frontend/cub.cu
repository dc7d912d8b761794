// The less usual forms of CUB's reductions and scans.
// RUN: %cladxx -O1 %s -o %t
// RUN: %run %t
#include "Inputs/map.h"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

// The affine map t -> a * t + b. Composition is not commutative.
struct Affine {
  double a, b;
  __device__ Affine operator+(const Affine &g) const {
    return {a * g.a, b * g.a + g.b};
  }
};

__global__ void segments(const double *x, double *y) {
  using Reduce = cub::WarpReduce<double, 16>;
  __shared__ Reduce::TempStorage storage[3][2];
  int t = threadIdx.x, i = cell();
  bool head = t % 16 % 5 == 0;
  double heads = Reduce(storage[0][t / 16]).HeadSegmentedSum(x[i], head);
  double tails =
      Reduce(storage[1][t / 16]).TailSegmentedSum(x[i] * x[i], t % 16 % 5 == 4);
  double some = Reduce(storage[2][t / 16]).Sum(sin(x[i]), 11);
  y[i] = (head ? heads * tails : 0) + (t % 16 ? 0 : some);
}

__global__ void oddWarp(const double *x, double *y) {
  using Scan = cub::WarpScan<double, 6>;
  __shared__ Scan::TempStorage storage[2];
  int i = cell();
  double through, before;
  Scan(storage[0]).Scan(x[i], through, before, 0.5, [](double a, double b) {
    return a * b;
  });
  y[i] = through + before * Scan(storage[1]).Broadcast(x[i], 2);
}

__global__ void records(const double *x, double *y) {
  using Reduce =
      cub::BlockReduce<Affine, 10, cub::BLOCK_REDUCE_WARP_REDUCTIONS, 4>;
  int i = cell();
  Affine total = Reduce().Sum(Affine{1 + 0.1 * x[i], x[i]});
  if (i % 40 == 0)
    y[i] = total.a * total.b;
}

struct Running {
  double total;
  __device__ double operator()(double tile) {
    double before = total;
    total += tile;
    return before;
  }
};
__global__ void carriedPrefix(const double *x, double *y) {
  using Scan = cub::BlockScan<double, 40>;
  __shared__ Scan::TempStorage storage;
  int i = cell();
  Running running{1};
  double v = x[i];
  for (int pass = 0; pass < 2; ++pass) {
    Scan(storage).ExclusiveSum(0.1 * sin(v), v, running);
    __syncthreads();
  }
  y[i] = v;
}

int main() {
  CHECK_MAP(double, segments, 32);
  CHECK_MAP(double, oddWarp, 6);
  CHECK_MAP(double, records, 10, 4);
  CHECK_MAP(double, carriedPrefix, 40);
}
