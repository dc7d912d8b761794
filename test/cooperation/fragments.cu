// Products on tensor cores, whose adjoints use those too.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
// RUN: %cladxx -O2 --cuda-device-only -Qunused-arguments -S %s -o - | FileCheck %s
// CHECK: .entry {{.*}}product_grad
// CHECK: mma.sync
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

// A NaN in rows whose seeds are 0 contributes nothing.
void checkUnseeded() {
  constexpr int size = 16 * 16;
  half *a = filled<half>(size, 3), *b = filled<half>(size, 5),
       *d_a = filled<half>(size, 1), *d_b = filled<half>(size, 1);
  float *c = filled<float>(size, 1), *d_c = filled<float>(size, 1);
  a[size - 1] = NAN;
  d_c[0] = 1;
  gradcheck::require(clad::gradient(product<16, 16, 16, half, float>)
                         .execute_kernel(1, 32, a, b, c, d_a, d_b, d_c));
  gradcheck::require(cudaDeviceSynchronize());
  for (int i = 0; i < size; ++i)
    gradcheck::require(float(d_b[i]) == (i < 16 ? 2 * (i % 3) : 0),
                       "beside a NaN");

  d_c[0] = 0;
  gradcheck::require(
      clad::jacobian_vector_product(product<16, 16, 16, half, float>)
          .execute_kernel(1, 32, a, b, c, d_a, d_b, d_c));
  gradcheck::require(cudaDeviceSynchronize());
  int expected = 0;
  for (int k = 0; k < 16; ++k)
    expected += 4 * (k % 5 * (k % 5) + k % 3 * (k % 3));
  gradcheck::require(d_c[0] == expected, "a tangent");
}

int main() {
  check<8, 8, 4, double, double>();
  check<16, 16, 16, half, float>();
  check<32, 8, 16, half, float>();
  check<8, 32, 16, half, float>();
  checkUnseeded();
}
