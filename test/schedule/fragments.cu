// Products of whole matrices on tensor cores. A warp owns each fragment of an
// adjoint, where the factors come straight from global memory.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fassume-large \
// RUN:   -Rpass=clad 2>&1 | FileCheck %s
// RUN: %run %t
#include <mma.h>

#include "kernelcheck.h"

using namespace nvcuda;
using namespace gradcheck;

using Left = wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32,
                            wmma::row_major>;
using Right = wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32,
                             wmma::row_major>;
using Sum = wmma::fragment<wmma::accumulator, 16, 16, 8, float>;

// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void guarded(const float *a, const float *b, float *c, int m, int n,
                        int depth) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize * 16,
      column = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
  if (row >= m || column >= n)
    return;
  Left left;
  Right right;
  Sum sum;
  wmma::fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 8) {
    wmma::load_matrix_sync(left, a + row * depth + k, depth);
    wmma::load_matrix_sync(right, b + k * n + column, n);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void paired(const float *a, const float *b, float *c, int, int n,
                       int depth) {
  int row = blockIdx.x * 32, column = blockIdx.y * 16;
  Left left[2];
  Right right;
  Sum sums[2];
  for (Sum &sum : sums)
    wmma::fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 8) {
    wmma::load_matrix_sync(right, b + k * n + column, n);
    for (int i = 0; i < 2; ++i) {
      wmma::load_matrix_sync(left[i], a + (row + 16 * i) * depth + k, depth);
      wmma::mma_sync(sums[i], left[i], right, sums[i]);
    }
  }
  for (int i = 0; i < 2; ++i)
    wmma::store_matrix_sync(c + (row + 16 * i) * n + column, sums[i], n,
                            wmma::mem_row_major);
}

// A warp spans two rows of the block, and only its load orders the shared tile.
__global__ void staged(const float *a, const float *b, float *c, int, int n,
                       int depth) {
  __shared__ __align__(32) float tiles[2][16][8];
  int rank = threadIdx.y * 16 + threadIdx.x, warp = rank / 32,
      row = blockIdx.x * 32 + warp * 16, column = blockIdx.y * 16;
  Left left;
  Right right;
  Sum sum;
  wmma::fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 8) {
    for (int i = rank % 32; i < 128; i += 32)
      tiles[warp][i % 16][i / 16] = a[(row + i % 16) * depth + k + i / 16];
    wmma::load_matrix_sync(left, tiles[warp][0], 8);
    wmma::load_matrix_sync(right, b + k * n + column, n);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

constexpr int m = 32, n = 48, depth = 24;

// All sums are exact, though a seed has more bits than a tf32. A row without
// seeds may hold a NaN.
template <class Gradient>
void check(Gradient gradient, dim3 grid, dim3 block, bool hasNaN) {
  std::vector<float> left(m * depth), right(depth * n), seeds(m * n),
      product(m * n), byLeft(m * depth), byRight(depth * n);
  for (int i = 0; i < m * n; ++i) {
    seeds[i] = i < n ? 0 : 4096 + i % 7;
    for (int k = 0; k < depth; ++k) {
      int l = i / n * depth + k, r = k * n + i % n;
      left[l] = l % 5;
      right[r] = r % 7;
      product[i] += left[l] * right[r];
      byLeft[l] += seeds[i] * right[r];
      byRight[r] += seeds[i] * left[l];
    }
  }
  if (hasNaN)
    left[0] = NAN;
  Cells<float> a(left), b(right), c(m * n, 0), d_a(m * depth, 0),
      d_b(depth * n, 0), d_c(seeds);
  require(gradient.execute_kernel(grid, block, a.get(), b.get(), c.get(), m, n,
                                  depth, d_a.get(), d_b.get(), d_c.get()));
  if (!hasNaN)
    c.expect("the product", product);
  d_a.expect("the left factor", byLeft);
  d_b.expect("the right factor", byRight);
  d_c.expect("the seeds", std::vector<float>(m * n));
}

int main() {
  // The first calls try each variant in turn.
  for (int call = 0; call < 6; ++call) {
    bool hasNaN = call >= 3;
    check(clad::gradient(guarded, "a, b, c"), {1, 2}, {96, 2}, hasNaN);
    check(clad::gradient(paired, "a, b, c"), {1, 3}, 32, hasNaN);
    check(clad::gradient(staged, "a, b, c"), {1, 3}, {16, 4}, hasNaN);
  }
}
