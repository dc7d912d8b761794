//===- Blas.cuh - cuBLAS, as a header of rules ------------------*- C++ -*-===//
//
// Each routine has a stand-in, which notes the state of the handle and comes
// down to plain kernels and two functions with ordinary rules. The compiler
// knows nothing of cuBLAS.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_BLAS_CUH
#define CLAD_LIBRARIES_BLAS_BLAS_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Routines.cuh"

namespace clad::detail::blas {

template <class E> struct type_tag {
  using type = E;
};

/// Calls \p use with the type that \p type stands for. Gives false if there is
/// none. The other cases fold away where it is a constant.
template <bool AllowsNarrow = true, class Use>
bool with_type(cudaDataType type, Use use) {
  if constexpr (AllowsNarrow) {
    if (type == CUDA_R_16F)
      return use(type_tag<__half>()), true;
    if (type == CUDA_R_16BF)
      return use(type_tag<__nv_bfloat16>()), true;
  }
  if (type == CUDA_R_32F)
    return use(type_tag<float>()), true;
  if (type == CUDA_R_64F)
    return use(type_tag<double>()), true;
  if (type == CUDA_C_32F)
    return use(type_tag<cuComplex>()), true;
  if (type == CUDA_C_64F)
    return use(type_tag<cuDoubleComplex>()), true;
  return false;
}

/// The type of the factors that go with elements of type E.
template <class E>
using factor_t = std::conditional_t<sizeof(E) == 2, float, E>;

/// Gives false for types that are not covered.
template <class Op>
bool gemm_ex(status &done, cublasHandle_t handle, Op op_a, Op op_b, int m,
             int n, int k, const void *alpha, const void *a, cudaDataType of_a,
             int lda, index stride_a, const void *b, cudaDataType of_b, int ldb,
             index stride_b, const void *beta, void *c, cudaDataType of_c,
             int ldc, index stride_c, int batch, int computes) {
  bool has_halves = computes == CUBLAS_COMPUTE_16F ||
                    computes == CUBLAS_COMPUTE_16F_PEDANTIC ||
                    computes == CUDA_R_16F;
  bool widens =
      of_c == CUDA_R_32F && (of_a == CUDA_R_16F || of_a == CUDA_R_16BF);
  return of_a == of_b && (of_c == of_a || widens) &&
         with_type(of_a, [&](auto tag) {
           using E = typename decltype(tag)::type;
           auto run = [&](auto *factor, auto *result) {
             using S = decltype(factor);
             done =
                 gemm_strided(handle, op_a, op_b, m, n, k, S(alpha),
                              (const E *)a, lda, stride_a, (const E *)b, ldb,
                              stride_b, S(beta), result, ldc, stride_c, batch);
           };
           if constexpr (std::is_same_v<E, __half>)
             if (has_halves)
               return run((const E *)alpha, (E *)c);
           if constexpr (sizeof(E) == 2)
             if (widens)
               return run((const float *)alpha, (float *)c);
           run((const factor_t<E> *)alpha, (E *)c);
         });
}

} // namespace clad::detail::blas

namespace clad::custom_derivatives {

#define CLAD_DETAIL_REAL(name, ...)                                            \
  CLAD_DETAIL_STAND_IN(cublasS##name, blas::__VA_ARGS__)                       \
  CLAD_DETAIL_STAND_IN(cublasD##name, blas::__VA_ARGS__)
#define CLAD_DETAIL_COMPLEX(name, ...)                                         \
  CLAD_DETAIL_STAND_IN(cublasC##name, blas::__VA_ARGS__)                       \
  CLAD_DETAIL_STAND_IN(cublasZ##name, blas::__VA_ARGS__)
#define CLAD_DETAIL_ALL(name, function)                                        \
  CLAD_DETAIL_REAL(name, function) CLAD_DETAIL_COMPLEX(name, function)
#define CLAD_DETAIL_HERMITIAN(name, function)                                  \
  CLAD_DETAIL_COMPLEX(name, function<::clad::detail::blas::shape::hermitian>)

// clang-format off
CLAD_DETAIL_SET_UP(cublasCreate_v2)
CLAD_DETAIL_DESTROY(cublasDestroy_v2)
CLAD_DETAIL_STAND_IN(cublasSetMatrix, blas::copy_matrix)
CLAD_DETAIL_STAND_IN(cublasGetMatrix, blas::copy_matrix)
CLAD_DETAIL_STAND_IN(cublasSetVector, blas::copy_vector)
CLAD_DETAIL_STAND_IN(cublasGetVector, blas::copy_vector)

CLAD_DETAIL_ALL(copy_v2, copy)
CLAD_DETAIL_ALL(swap_v2, swap)
CLAD_DETAIL_ALL(axpy_v2, axpy)
CLAD_DETAIL_ALL(scal_v2, scal)
CLAD_DETAIL_REAL(rot_v2, rot)
CLAD_DETAIL_REAL(dot_v2, dot)
CLAD_DETAIL_REAL(nrm2_v2, nrm2)
CLAD_DETAIL_REAL(asum_v2, asum)
CLAD_DETAIL_COMPLEX(dotu_v2, dot)
CLAD_DETAIL_COMPLEX(dotc_v2, dot<CUBLAS_OP_C>)
CLAD_DETAIL_STAND_IN(cublasCsscal_v2, blas::scal)
CLAD_DETAIL_STAND_IN(cublasZdscal_v2, blas::scal)
CLAD_DETAIL_STAND_IN(cublasCsrot_v2, blas::rot)
CLAD_DETAIL_STAND_IN(cublasZdrot_v2, blas::rot)
CLAD_DETAIL_STAND_IN(cublasScnrm2_v2, blas::nrm2)
CLAD_DETAIL_STAND_IN(cublasDznrm2_v2, blas::nrm2)
CLAD_DETAIL_STAND_IN(cublasScasum_v2, blas::asum)
CLAD_DETAIL_STAND_IN(cublasDzasum_v2, blas::asum)

CLAD_DETAIL_ALL(gemv_v2, gemv)
CLAD_DETAIL_ALL(gemvStridedBatched, gemv_strided)
CLAD_DETAIL_ALL(gemvBatched, gemv_listed)
CLAD_DETAIL_ALL(symv_v2, symv)
CLAD_DETAIL_ALL(syr_v2, syr)
CLAD_DETAIL_ALL(syr2_v2, syr2)
CLAD_DETAIL_ALL(trmv_v2, trmv)
CLAD_DETAIL_ALL(trsv_v2, trsv)
CLAD_DETAIL_REAL(ger_v2, ger)
CLAD_DETAIL_COMPLEX(geru_v2, ger)
CLAD_DETAIL_COMPLEX(gerc_v2, ger<CUBLAS_OP_C>)
CLAD_DETAIL_HERMITIAN(hemv_v2, symv)
CLAD_DETAIL_HERMITIAN(her_v2, syr)

CLAD_DETAIL_ALL(gemm_v2, gemm)
CLAD_DETAIL_ALL(gemmStridedBatched, gemm_strided)
CLAD_DETAIL_ALL(gemmBatched, gemm_listed)
CLAD_DETAIL_ALL(symm_v2, symm)
CLAD_DETAIL_ALL(syrk_v2, syrk)
CLAD_DETAIL_ALL(syr2k_v2, syr2k)
CLAD_DETAIL_ALL(trmm_v2, trmm)
CLAD_DETAIL_ALL(trsm_v2, trsm)
CLAD_DETAIL_ALL(geam, geam)
CLAD_DETAIL_ALL(dgmm, dgmm)
CLAD_DETAIL_COMPLEX(gemm3m, gemm)
CLAD_DETAIL_HERMITIAN(hemm_v2, symm)
CLAD_DETAIL_HERMITIAN(herk_v2, syrk)
CLAD_DETAIL_STAND_IN(cublasHgemm, blas::gemm)
CLAD_DETAIL_STAND_IN(cublasHgemmStridedBatched, blas::gemm_strided)
CLAD_DETAIL_STAND_IN(cublasHgemmBatched, blas::gemm_listed)
// clang-format on

#undef CLAD_DETAIL_ALL
#undef CLAD_DETAIL_COMPLEX
#undef CLAD_DETAIL_HERMITIAN
#undef CLAD_DETAIL_REAL

// For other types, these leave the call as it is. They are templates so that
// only a call instantiates their kernels.

template <class Op, class Computes, class Algorithm>
cublasStatus_t cublasGemmStridedBatchedEx_stand_in(
    cublasHandle_t handle, Op op_a, Op op_b, int m, int n, int k,
    const void *alpha, const void *a, cudaDataType of_a, int lda,
    long long stride_a, const void *b, cudaDataType of_b, int ldb,
    long long stride_b, const void *beta, void *c, cudaDataType of_c, int ldc,
    long long stride_c, int batch, Computes computes, Algorithm algorithm) {
  cublasStatus_t done = CUBLAS_STATUS_SUCCESS;
  if (::clad::detail::blas::gemm_ex(
          done, handle, op_a, op_b, m, n, k, alpha, a, of_a, lda, stride_a, b,
          of_b, ldb, stride_b, beta, c, of_c, ldc, stride_c, batch, computes))
    return done;
  return ::cublasGemmStridedBatchedEx(
      handle, op_a, op_b, m, n, k, alpha, a, of_a, lda, stride_a, b, of_b, ldb,
      stride_b, beta, c, of_c, ldc, stride_c, batch, computes, algorithm);
}

template <class Op, class Computes, class Algorithm>
cublasStatus_t cublasGemmEx_stand_in(cublasHandle_t handle, Op op_a, Op op_b,
                                     int m, int n, int k, const void *alpha,
                                     const void *a, cudaDataType of_a, int lda,
                                     const void *b, cudaDataType of_b, int ldb,
                                     const void *beta, void *c,
                                     cudaDataType of_c, int ldc,
                                     Computes computes, Algorithm algorithm) {
  return ::cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a,
                                      of_a, lda, 0, b, of_b, ldb, 0, beta, c,
                                      of_c, ldc, 0, 1, computes, algorithm);
}

template <class Op>
cublasStatus_t cublasSgemmEx_stand_in(cublasHandle_t handle, Op op_a, Op op_b,
                                      int m, int n, int k, const float *alpha,
                                      const void *a, cudaDataType of_a, int lda,
                                      const void *b, cudaDataType of_b, int ldb,
                                      const float *beta, void *c,
                                      cudaDataType of_c, int ldc) {
  return ::cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, of_a, lda, b,
                        of_b, ldb, beta, c, of_c, ldc, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT);
}

template <class Type>
cublasStatus_t
cublasAxpyEx_stand_in(cublasHandle_t handle, int n, const void *alpha,
                      Type of_alpha, const void *x, Type of_x, int incx,
                      void *y, Type of_y, int incy, Type computes) {
  using namespace ::clad::detail::blas;
  status done = CUBLAS_STATUS_SUCCESS;
  if (of_x == of_y && with_type(of_x, [&](auto tag) {
        using E = typename decltype(tag)::type;
        done = axpy(handle, n, (const factor_t<E> *)alpha, (const E *)x, incx,
                    (E *)y, incy);
      }))
    return done;
  return ::cublasAxpyEx(handle, n, alpha, of_alpha, x, of_x, incx, y, of_y,
                        incy, computes);
}

template <class Type>
cublasStatus_t cublasScalEx_stand_in(cublasHandle_t handle, int n,
                                     const void *alpha, Type of_alpha, void *x,
                                     Type of_x, int incx, Type computes) {
  using namespace ::clad::detail::blas;
  status done = CUBLAS_STATUS_SUCCESS;
  if (of_alpha == computes && with_type(of_x, [&](auto tag) {
        using E = typename decltype(tag)::type;
        done = scal(handle, n, (const factor_t<E> *)alpha, (E *)x, incx);
      }))
    return done;
  return ::cublasScalEx(handle, n, alpha, of_alpha, x, of_x, incx, computes);
}

template <class Type>
cublasStatus_t cublasDotEx_stand_in(cublasHandle_t handle, int n, const void *x,
                                    Type of_x, int incx, const void *y,
                                    Type of_y, int incy, void *result,
                                    Type of_result, Type computes) {
  using namespace ::clad::detail::blas;
  status done = CUBLAS_STATUS_SUCCESS;
  if (of_x == of_y && of_x == of_result && with_type(of_x, [&](auto tag) {
        using E = typename decltype(tag)::type;
        done =
            dot(handle, n, (const E *)x, incx, (const E *)y, incy, (E *)result);
      }))
    return done;
  return ::cublasDotEx(handle, n, x, of_x, incx, y, of_y, incy, result,
                       of_result, computes);
}

} // namespace clad::custom_derivatives

#endif // CLAD_LIBRARIES_BLAS_BLAS_CUH
