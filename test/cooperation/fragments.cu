// Products on tensor cores. The gradient also computes the product, which the
// simulator can run though it has no such cores.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include <mma.h>

#include "kernelcheck.h"

using namespace nvcuda;

template <int M, int N, int K, class T, class Sum>
__global__ void product(const T *a, const T *b, Sum *c) {
  wmma::fragment<wmma::matrix_a, M, N, K, T, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, M, N, K, T, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
  wmma::load_matrix_sync(sum, c, N, wmma::mem_row_major);
  wmma::load_matrix_sync(left, a, K);
  wmma::load_matrix_sync(right, b, K);
  wmma::mma_sync(sum, left, right, sum);
  for (int i = 0; i < sum.num_elements; ++i)
    sum.x[i] *= 2;
  wmma::store_matrix_sync(c, sum, N, wmma::mem_row_major);
}

template <class T> T *filled(int count, int period) {
  T *values;
  cudaMallocManaged(&values, count * sizeof(T));
  for (int i = 0; i < count; ++i)
    values[i] = static_cast<float>(i % period);
  return values;
}

// Small integers make every sum exact.
template <int M, int N, int K, class T, class Sum> void check() {
  T *a = filled<T>(M * K, 3), *b = filled<T>(N * K, 5),
    *d_a = filled<T>(M * K, 1), *d_b = filled<T>(N * K, 1);
  Sum *c = filled<Sum>(M * N, 2), *d_c = filled<Sum>(M * N, 7);
  gradcheck::require(clad::gradient(product<M, N, K, T, Sum>)
                         .execute_kernel(1, 32, a, b, c, d_a, d_b, d_c));
  gradcheck::require(cudaDeviceSynchronize());
  std::vector<int> by_a(M * K), by_b(N * K);
  for (int i = 0; i < M * N; ++i) {
    int sum = i % 2;
    for (int k = 0; k < K; ++k) {
      int left = i / N * K + k, right = i % N * K + k;
      sum += left % 3 * (right % 5);
      by_a[left] += 2 * (i % 7) * (right % 5);
      by_b[right] += 2 * (i % 7) * (left % 3);
    }
    gradcheck::require(c[i] == 2 * sum && d_c[i] == 2 * (i % 7), "the product");
  }
  auto same = [](int expected, T got) {
    return static_cast<double>(got) == expected;
  };
  gradcheck::require(std::equal(by_a.begin(), by_a.end(), d_a, same) &&
                         std::equal(by_b.begin(), by_b.end(), d_b, same),
                     "the factors");
}

int main() {
  check<8, 8, 4, double, double>();
  check<16, 16, 16, half, float>();
  check<32, 8, 16, half, float>();
}
