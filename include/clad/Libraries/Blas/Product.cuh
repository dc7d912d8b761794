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

#include "clad/Differentiator/Effects.h"
#include "clad/Runtime/Launch/Allocations.cuh"

#include <cublas_api.h>

namespace clad::detail::blas {

using index = long long;

enum class routine { gemm, gemv, dot, nrm2, axpy, scal };

/// Where the elements of a matrix are.
struct layout {
  index first, down, across, rows, columns;

  __host__ __device__ index operator()(index i) const {
    return first + i % rows * down + i / rows * across;
  }
  __host__ __device__ index count() const { return rows * columns; }
  /// From the first element in memory to the last.
  std::size_t span() const {
    return rows <= 0 || columns <= 0 ? 0
                                     : (rows - 1) * std::abs(down) +
                                           (columns - 1) * std::abs(across) + 1;
  }
};

inline layout matrix(index rows, index columns, index leading,
                     cublasOperation_t op = CUBLAS_OP_N) {
  return {0, op == CUBLAS_OP_N ? 1 : leading, op == CUBLAS_OP_N ? leading : 1,
          rows, columns};
}

/// One with a negative increment starts at its end.
inline layout column(index length, index increment) {
  return {increment < 0 ? (1 - length) * increment : 0, increment, 0, length,
          1};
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
  cublasHandle_t users() const {
    return reinterpret_cast<cublasHandle_t>(handle);
  }

  /// A handle of ours with the same settings. They are slow to make, so each
  /// thread keeps one for each device.
  cublasHandle_t
  own(cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST) const {
    thread_local std::map<int, std::pair<cublasHandle_t, unsigned>> handles;
    int device = 0;
    unsigned generation = 0;
    if (cudaGetDevice(&device) || device_generation(device, generation))
      return nullptr;
    // After a reset of the device, a handle cannot even be destroyed.
    auto &[made, made_in] = handles[device];
    if (made_in != generation && cublasCreate_v2(&made))
      return nullptr;
    made_in = generation;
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

  bool reduces() const { return kind == routine::dot || kind == routine::nrm2; }
  layout of_a() const {
    return kind <= routine::gemv ? matrix(m, k, lda, op_a)
                                 : column(reduces() ? k : m, lda);
  }
  layout of_b() const {
    return kind == routine::gemm ? matrix(k, n, ldb, op_b) : column(k, ldb);
  }
  layout of_c() const {
    return kind == routine::gemm ? matrix(m, n, ldc) : column(m, ldc);
  }

  template <class T>
  cublasStatus_t run(cublasHandle_t handle, const T *alpha, const T *a,
                     const T *b, const T *beta, T *c) const {
    bool is_plain = op_a == CUBLAS_OP_N;
    switch (kind) {
    case routine::gemm:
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
    *status = run(effects::is_replay() ? with.own(with.mode) : with.users(),
                  alpha, a, b, beta, c);
  }
};

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_PRODUCT_CUH
