//===- Product.cuh - What the routines of cuBLAS mean -----------*- C++ -*-===//
//
// Each is a form of C = alpha A B + beta C, where A is m by k and B is k by n:
//
//   gemv   B and C are vectors.
//   dot    A and B are vectors, and C is a number.
//   nrm2   B is A, and C is the root.
//   axpy   A and C are vectors, and B is 1.
//   scal   C is a vector, and k is 0.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_PRODUCT_CUH
#define CLAD_LIBRARIES_BLAS_PRODUCT_CUH
#pragma clang system_header

#include <cublas_api.h>

namespace clad::detail::blas {

using index = long long;
inline constexpr int block_size = 256;

enum class routine { gemm, gemv, dot, nrm2, axpy, scal };

/// Where the elements of a matrix are.
struct layout {
  index first, down, across;

  __host__ __device__ index operator()(index row, index column) const {
    return first + row * down + column * across;
  }
};

__host__ __device__ inline layout matrix(index leading, bool is_transposed) {
  return {0, is_transposed ? leading : 1, is_transposed ? 1 : leading};
}

/// One with a negative increment starts at its end.
__host__ __device__ inline layout column(index length, index increment) {
  return {increment < 0 ? (1 - length) * increment : 0, increment, 0};
}

/// A launch passes its members in this order.
template <class T> struct product {
  T alpha, beta;
  const T *a, *b;
  T *c;
  /// Leading dimensions, or increments.
  int lda, ldb, ldc;
  int m, n, k;
  cublasOperation_t op_a, op_b;
  /// The bits of the user's handle, and its mode.
  unsigned long long handle;
  cublasMath_t math;

  template <routine R> __host__ __device__ layout layout_of_c() const {
    return R == routine::gemm ? matrix(ldc, false) : column(m, ldc);
  }

  /// An element of A B.
  template <routine R> __device__ T element(index i, index j) const {
    if constexpr (R == routine::axpy)
      return a[column(m, lda)(i, 0)];
    T sum = 0;
    layout of_a = matrix(lda, op_a != CUBLAS_OP_N);
    layout of_b =
        R == routine::gemm ? matrix(ldb, op_b != CUBLAS_OP_N) : column(k, ldb);
    for (int l = 0; R != routine::scal && l < k; ++l)
      sum += a[R <= routine::gemv ? of_a(i, l) : column(k, lda)(l, 0)] *
             b[of_b(l, j)];
    return sum;
  }
};

template <routine R, class T> __global__ void blas_kernel(product<T> p) {
  index cell = index{blockIdx.x} * block_size + threadIdx.x;
  if (cell >= index{p.m} * p.n)
    return;
  index i = cell % p.m, j = cell / p.m;
  T sum = p.template element<R>(i, j);
  T &c = p.c[p.template layout_of_c<R>()(i, j)];
  if constexpr (R == routine::dot)
    c = sum;
  else if constexpr (R == routine::nrm2)
    c = sum == 0 ? 0 : sqrt(sum);
  else // If beta is 0, C need not hold numbers.
    c = p.alpha * sum + p.beta * (p.beta == 0 && !isfinite(c) ? 0 : c);
}

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_PRODUCT_CUH
