// Products of whole matrices on tensor cores. A warp owns each fragment of an
// adjoint, where the factors come from global memory or from a copy of it.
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
__global__ void paired(const float *a, const float *b, float *c, int m, int n,
                       int depth) {
  int row = blockIdx.x * 32, column = blockIdx.y * 16;
  if (row >= m && column >= n)
    return;
  Left left[2];
  Right right;
  Sum sums[2];
  for (Sum &sum : sums)
    wmma::fill_fragment(sum, 0);
  for (int step = 0; step < (depth % 8 ? depth / 8 + 1 : depth / 8); ++step) {
    const int k = 8 * step;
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

// A warp spans two rows of the block. One tile is padded, and one transposed.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void copied(const float *a, const float *b, float *c, int, int n,
                       int depth) {
  __shared__ __align__(32) float rows[32][12], columns[16 * 8];
  int rank = threadIdx.y * blockDim.x + threadIdx.x, warp = rank / 32,
      row = blockIdx.x * 32, column = blockIdx.y * 16;
  Left left;
  wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32,
                 wmma::col_major>
      right;
  Sum sum;
  wmma::fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 8) {
    int half = rank % 2 ? 4 : 0;
    *reinterpret_cast<float4 *>(&rows[rank / 2][half]) =
        *reinterpret_cast<const float4 *>(a + (row + rank / 2) * depth + k +
                                          half);
    for (int i = rank; i < 128; i += 64)
      columns[i] = b[(k + i % 8) * n + column + i / 8];
    __syncthreads();
    wmma::load_matrix_sync(left, rows[16 * warp], 12);
    wmma::load_matrix_sync(right, columns, 8);
    wmma::mma_sync(sum, left, right, sum);
    __syncthreads();
  }
  wmma::store_matrix_sync(c + (row + 16 * warp) * n + column, sum, n,
                          wmma::mem_row_major);
}

// This tile is filled an iteration ahead, and only the loads order it.
__global__ void ahead(const float *a, const float *b, float *c, int, int n,
                      int depth) {
  __shared__ __align__(32) float tile[16][8];
  int row = blockIdx.x * 16, column = blockIdx.y * 16;
  Left left;
  Right right;
  Sum sum;
  wmma::fill_fragment(sum, 0);
  for (int k = -8; k < depth; k += 8) {
    if (k >= 0) {
      wmma::load_matrix_sync(left, tile[0], 8);
      wmma::load_matrix_sync(right, b + k * n + column, n);
      wmma::mma_sync(sum, left, right, sum);
    }
    for (int i = threadIdx.x; i < 128 && k + 8 < depth; i += 32)
      tile[i % 16][i / 16] = a[(row + i % 16) * depth + k + 8 + i / 16];
  }
  wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

// Its tiles are 0 beyond the edges, in two spellings, and the result is staged.
// CHECK-DAG: :[[@LINE+1]]:{{.*}} the owner of each element sums its terms
__global__ void ragged(const float *a, const float *b, float *c, int m, int n,
                       int depth) {
  __shared__ __align__(32) float rows[16][8], columns[8][16], result[16][16];
  int row = blockIdx.x * 16, column = blockIdx.y * 16;
  Left left;
  Right right;
  Sum sum;
  wmma::fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 8) {
    for (int i = threadIdx.x; i < 128; i += 32) {
      rows[i / 8][i % 8] = row + i / 8 < m && k + i % 8 < depth
                               ? a[(row + i / 8) * depth + k + i % 8]
                               : 0;
      if (k + i / 16 >= depth || column + i % 16 >= n)
        columns[i / 16][i % 16] = 0;
      else
        columns[i / 16][i % 16] = b[(k + i / 16) * n + column + i % 16];
    }
    __syncthreads();
    wmma::load_matrix_sync(left, rows[0], 8);
    wmma::load_matrix_sync(right, columns[0], 16);
    wmma::mma_sync(sum, left, right, sum);
    __syncthreads();
  }
  wmma::store_matrix_sync(result[0], sum, 16, wmma::mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += 32)
    if (row + i / 16 < m && column + i % 16 < n)
      c[(row + i / 16) * n + column + i % 16] = result[i / 16][i % 16];
}

// All sums are exact, though a seed has more bits than a tf32. A row without
// seeds may hold a NaN.
template <class Gradient>
void check(Gradient gradient, dim3 grid, dim3 block, bool hasNaN, int m = 32,
           int n = 48, int depth = 24) {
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
  for (bool hasNaN : {false, true}) {
    check(clad::gradient(guarded, "a, b, c"), {1, 2}, {96, 2}, hasNaN);
    check(clad::gradient(paired, "a, b, c"), {1, 3}, 32, hasNaN);
    check(clad::gradient(copied, "a, b, c"), {1, 3}, {16, 4}, hasNaN);
    check(clad::gradient(ahead, "a, b, c"), {2, 3}, 32, hasNaN);
    check(clad::gradient(ragged, "a, b, c"), {2, 3}, 32, hasNaN, 21, 35, 13);
  }
}
