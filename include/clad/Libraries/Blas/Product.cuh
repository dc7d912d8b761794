//===- Product.cuh - cuBLAS's routines as one product -----------*- C++ -*-===//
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

#include "clad/Libraries/Linear/Elements.cuh"

#include <cublas_api.h>

namespace clad::detail::blas {

using namespace linear;
using linear::index;

enum class routine { gemm, gemv, dot, nrm2, axpy, scal };

inline layout matrix(index rows, index columns, index leading,
                     cublasOperation_t op = CUBLAS_OP_N) {
  return {0, op == CUBLAS_OP_N ? 1 : leading, op == CUBLAS_OP_N ? leading : 1,
          rows, columns};
}

/// The user's handle as it was at the call. It may be gone by the reverse
/// sweep.
struct session {
  std::uintptr_t handle, stream_bits;
  cublasMath_t math;
  cublasPointerMode_t mode;

  cudaStream_t stream() const {
    return reinterpret_cast<cudaStream_t>(stream_bits);
  }
  /// Null for work of our own.
  cublasHandle_t users() const {
    return reinterpret_cast<cublasHandle_t>(handle);
  }

  /// A handle of ours with the same settings.
  cublasHandle_t
  own(cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST) const {
    cublasHandle_t made = own_handle<cublasHandle_t, cublasCreate_v2>();
    cublasSetMathMode(made, math);
    cublasSetStream_v2(made, stream());
    cublasSetPointerMode_v2(made, pointers);
    return made;
  }
};

/// Calls whichever function is for T.
template <class T, class Single, class Double, class... Arguments>
cublasStatus_t call(Single for_floats, Double for_doubles,
                    Arguments... arguments) {
  if constexpr (std::is_same_v<T, float>)
    return for_floats(arguments...);
  else
    return for_doubles(arguments...);
}

struct product {
  session with;
  routine kind;
  int m, n, k;
  /// Leading dimensions, or increments.
  int lda, ldb, ldc;
  cublasOperation_t op_a, op_b;
  /// Of a gemm: so many matrices follow each other, column after column.
  int batch = 1;

  index columns_of_a() const { return op_a == CUBLAS_OP_N ? k : m; }
  index columns_of_b() const { return op_b == CUBLAS_OP_N ? n : k; }

  bool reduces() const { return kind == routine::dot || kind == routine::nrm2; }
  layout of_a() const {
    if (batch > 1)
      return matrix(op_a == CUBLAS_OP_N ? m : k, columns_of_a() * batch, lda);
    return kind <= routine::gemv ? matrix(m, k, lda, op_a)
                                 : column(reduces() ? k : m, lda);
  }
  layout of_b() const {
    if (batch > 1)
      return matrix(op_b == CUBLAS_OP_N ? k : n, columns_of_b() * batch, ldb);
    return kind == routine::gemm ? matrix(k, n, ldb, op_b) : column(k, ldb);
  }
  layout of_c() const {
    return kind == routine::gemm ? matrix(m, index{n} * batch, ldc)
                                 : column(m, ldc);
  }

  template <class T>
  cublasStatus_t run(cublasHandle_t handle, const T *alpha, const T *a,
                     const T *b, const T *beta, T *c) const {
    bool is_plain = op_a == CUBLAS_OP_N;
    switch (kind) {
    case routine::gemm:
      if (batch > 1)
        return call<T>(cublasSgemmStridedBatched, cublasDgemmStridedBatched,
                       handle, op_a, op_b, m, n, k, alpha, a, lda,
                       lda * columns_of_a(), b, ldb, ldb * columns_of_b(), beta,
                       c, ldc, index{ldc} * n, batch);
      return call<T>(cublasSgemm_v2, cublasDgemm_v2, handle, op_a, op_b, m, n,
                     k, alpha, a, lda, b, ldb, beta, c, ldc);
    case routine::gemv:
      return call<T>(cublasSgemv_v2, cublasDgemv_v2, handle, op_a,
                     is_plain ? m : k, is_plain ? k : m, alpha, a, lda, b, ldb,
                     beta, c, ldc);
    case routine::dot:
      return call<T>(cublasSdot_v2, cublasDdot_v2, handle, k, a, lda, b, ldb,
                     c);
    case routine::nrm2:
      return call<T>(cublasSnrm2_v2, cublasDnrm2_v2, handle, k, a, lda, c);
    case routine::axpy:
      return call<T>(cublasSaxpy_v2, cublasDaxpy_v2, handle, m, alpha, a, lda,
                     c, ldc);
    case routine::scal:
      break;
    }
    return call<T>(cublasSscal_v2, cublasDscal_v2, handle, m, beta, c, ldc);
  }

  /// The call that has rules. What the routine does not take is null.
  template <class T>
  void blas_multiply(const T *alpha, const T *a, const T *b, const T *beta,
                     T *c, int *status) const {
    *status = run(effects::is_replay() || !with.handle ? with.own(with.mode)
                                                       : with.users(),
                  alpha, a, b, beta, c);
  }
};

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_PRODUCT_CUH
