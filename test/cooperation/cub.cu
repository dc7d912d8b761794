// CUB's reductions and scans over a warp and over a block.
#include "kernelcheck.h"
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
using namespace gradcheck;

constexpr int BLOCK = 96, N = 2 * BLOCK;

struct Larger {
  __device__ double operator()(double a, double b) const {
    return a > b ? a : b;
  }
};

struct Times {
  __device__ double operator()(double a, double b) const { return a * b; }
};

__global__ void warp_reduce(const double *x, double *y) {
  using Whole = cub::WarpReduce<double>;
  using Part = cub::WarpReduce<double, 8>;
  __shared__ Whole::TempStorage whole[BLOCK / 32];
  __shared__ Part::TempStorage part[BLOCK / 8];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  double sum = Whole(whole[t / 32]).Sum(x[i] * x[i]);
  double most = Part(part[t / 8]).Reduce(x[i], Larger());
  if (t % 8 == 0)
    y[i] = t % 32 ? most : most * sum;
}

__global__ void warp_scan(const double *x, double *y) {
  using Scan = cub::WarpScan<double>;
  __shared__ Scan::TempStorage storage[3][BLOCK / 32];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  double through, before, total, product;
  Scan(storage[0][t / 32]).InclusiveSum(x[i], through);
  Scan(storage[1][t / 32]).ExclusiveSum(x[i] * x[i], before, total);
  Scan(storage[2][t / 32]).InclusiveScan(1 + 0.2 * x[i], product, Times());
  y[i] = through * product + before / total;
}

__global__ void block_reduce(const double *x, double *y) {
  using Reduce = cub::BlockReduce<double, BLOCK>;
  __shared__ Reduce::TempStorage storage;
  int i = blockIdx.x * BLOCK + threadIdx.x;
  double items[2] = {x[i] * x[i], sin(x[i])};
  double sum = Reduce(storage).Sum(items);
  __syncthreads();
  double some = Reduce(storage).Sum(x[i], 70);
  __syncthreads();
  double most = Reduce(storage).Reduce(x[i], Larger());
  if (threadIdx.x == 0)
    y[blockIdx.x] = sum * most + some * some;
}

__global__ void block_scan(const double *x, double *y) {
  using Scan = cub::BlockScan<double, BLOCK>;
  __shared__ Scan::TempStorage storage;
  int i = blockIdx.x * BLOCK + threadIdx.x;
  double items[2] = {x[i], x[i] * x[i]}, before, total, product;
  Scan(storage).InclusiveSum(items, items);
  __syncthreads();
  Scan(storage).ExclusiveSum(x[i] * x[i], before, total);
  __syncthreads();
  Scan(storage).ExclusiveScan(1 + 0.1 * x[i], product, 1.0, Times());
  y[i] = items[0] * product + items[1] * before / total;
}

#define CHECK_MAP(kernel)                                                      \
  {                                                                            \
    Case t(#kernel);                                                           \
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);           \
    CHECK_KERNEL(t, kernel, "x, y", {2, BLOCK}, x, y);                         \
  }

int main() {
  CHECK_MAP(warp_reduce);
  CHECK_MAP(warp_scan);
  CHECK_MAP(block_reduce);
  CHECK_MAP(block_scan);
}
