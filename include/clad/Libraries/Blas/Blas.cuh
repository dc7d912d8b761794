//===- Blas.cuh - cuBLAS, as a header of rules ------------------*- C++ -*-===//
//
// Each routine has a stand-in, which notes the state of the handle and calls
// one function that has ordinary rules. The compiler knows nothing of cuBLAS.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_BLAS_CUH
#define CLAD_LIBRARIES_BLAS_BLAS_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Derivatives.cuh"

namespace clad::detail::untraced {

inline blas::session session_of(cublasHandle_t handle) {
  cudaStream_t stream = nullptr;
  blas::session now = {reinterpret_cast<std::uintptr_t>(handle)};
  cublasGetStream_v2(handle, &stream);
  cublasGetMathMode(handle, &now.math);
  cublasGetPointerMode_v2(handle, &now.mode);
  now.stream_bits = reinterpret_cast<std::uintptr_t>(stream);
  return now;
}

inline cublasHandle_t create_handle(cublasStatus_t *status) {
  cublasHandle_t handle = nullptr;
  *status = cublasCreate_v2(&handle);
  return handle;
}

} // namespace clad::detail::untraced

namespace clad::detail::blas {

template <class T>
cublasStatus_t multiply(cublasHandle_t handle, product p, const T *alpha,
                        const T *a, const T *b, const T *beta, T *c) {
  int status = 0;
  p.with = untraced::session_of(handle);
  p.blas_multiply(alpha, a, b, beta, c, &status);
  return static_cast<cublasStatus_t>(status);
}

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a,
                    cublasOperation_t op_b, int m, int n, int k, const T *alpha,
                    const T *a, int lda, const T *b, int ldb, const T *beta,
                    T *c, int ldc) {
  return multiply<T>(handle,
                     {{}, routine::gemm, m, n, k, lda, ldb, ldc, op_a, op_b},
                     alpha, a, b, beta, c);
}

template <class T>
cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n,
                    const T *alpha, const T *a, int lda, const T *x, int incx,
                    const T *beta, T *y, int incy) {
  // Unlike gemm, it does not scale y if the sums are empty.
  if (m == 0 || n == 0)
    return CUBLAS_STATUS_SUCCESS;
  bool is_plain = op == CUBLAS_OP_N;
  return multiply<T>(handle,
                     {{},
                      routine::gemv,
                      is_plain ? m : n,
                      1,
                      is_plain ? n : m,
                      lda,
                      incx,
                      incy,
                      op},
                     alpha, a, x, beta, y);
}

template <class T>
cublasStatus_t dot(cublasHandle_t handle, int n, const T *x, int incx,
                   const T *y, int incy, T *result) {
  return multiply<T>(handle, {{}, routine::dot, 1, 1, n, incx, incy, 1},
                     nullptr, x, y, nullptr, result);
}

template <class T>
cublasStatus_t nrm2(cublasHandle_t handle, int n, const T *x, int incx,
                    T *result) {
  return multiply<T>(handle,
                     {{}, routine::nrm2, 1, 1, incx > 0 ? n : 0, incx, 0, 1},
                     nullptr, x, nullptr, nullptr, result);
}

template <class T>
cublasStatus_t axpy(cublasHandle_t handle, int n, const T *alpha, const T *x,
                    int incx, T *y, int incy) {
  return multiply<T>(handle, {{}, routine::axpy, n, 1, 1, incx, 0, incy}, alpha,
                     x, nullptr, nullptr, y);
}

template <class T>
cublasStatus_t scal(cublasHandle_t handle, int n, const T *alpha, T *x,
                    int incx) {
  return multiply<T>(handle,
                     {{}, routine::scal, incx > 0 ? n : 0, 1, 0, 0, 0, incx},
                     nullptr, nullptr, nullptr, alpha, x);
}

inline cublasStatus_t copy_matrix(int rows, int columns, int bytes,
                                  const void *from, int from_leading, void *to,
                                  int to_leading) {
  if (rows < 0 || columns < 0 || bytes <= 0 || from_leading <= 0 ||
      to_leading <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  std::size_t size = bytes;
  bool is_dense = from_leading == rows && to_leading == rows;
  std::size_t width = size * rows * (is_dense ? columns : 1);
  return cudaMemcpy2D(to, size * to_leading, from, size * from_leading, width,
                      is_dense ? 1 : columns, cudaMemcpyDefault)
             ? CUBLAS_STATUS_MAPPING_ERROR
             : CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t copy_vector(int n, int bytes, const void *from,
                                  int from_step, void *to, int to_step) {
  return copy_matrix(1, n, bytes, from, from_step, to, to_step);
}

} // namespace clad::detail::blas

namespace clad::custom_derivatives {

#define CLAD_DETAIL_STAND_IN(name, function)                                   \
  template <class... A> cublasStatus_t name##_stand_in(A... arguments) {       \
    return ::clad::detail::blas::function(arguments...);                       \
  }
#define CLAD_DETAIL_ROUTINE(name)                                              \
  CLAD_DETAIL_STAND_IN(cublasS##name##_v2, name)                               \
  CLAD_DETAIL_STAND_IN(cublasD##name##_v2, name)

CLAD_DETAIL_ROUTINE(gemm)
CLAD_DETAIL_ROUTINE(gemv)
CLAD_DETAIL_ROUTINE(dot)
CLAD_DETAIL_ROUTINE(nrm2)
CLAD_DETAIL_ROUTINE(axpy)
CLAD_DETAIL_ROUTINE(scal)
CLAD_DETAIL_STAND_IN(cublasSetMatrix, copy_matrix)
CLAD_DETAIL_STAND_IN(cublasGetMatrix, copy_matrix)
CLAD_DETAIL_STAND_IN(cublasSetVector, copy_vector)
CLAD_DETAIL_STAND_IN(cublasGetVector, copy_vector)

#undef CLAD_DETAIL_ROUTINE
#undef CLAD_DETAIL_STAND_IN

/// The object that holds the handle is then written by a plain store.
inline cublasStatus_t cublasCreate_v2_stand_in(cublasHandle_t *handle) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  *handle = ::clad::detail::untraced::create_handle(&status);
  return status;
}

namespace class_functions {

template <class T>
void blas_multiply_effects(effects &call,
                           const ::clad::detail::blas::product *p,
                           const T *alpha, const T *a, const T *b,
                           const T *beta, T *c, int *status) {
  call.on(p->with.stream()).repeatable().writes(status, 1);
  call.reads(alpha, 1).needs(alpha).reads(beta, 1).needs(beta);
  call.reads(a, p->of_a().span()).reads(b, p->of_b().span());
  call.writes(c, p->of_c().span());
  if (!p->reduces())
    call.reads(c, p->of_c().span());
  bool is_norm = p->kind == ::clad::detail::blas::routine::nrm2;
  if (call.is_varied(alpha) || call.is_varied(is_norm ? a : b))
    call.needs(a);
  if (call.is_varied(alpha) || call.is_varied(a))
    call.needs(b);
  if (call.is_varied(beta))
    call.needs(c);
}

template <class T>
void blas_multiply_pullback(const ::clad::detail::blas::product *p,
                            const T *alpha, const T *a, const T *b,
                            const T *beta, T *c, int *,
                            ::clad::detail::blas::product *, T *d_alpha, T *d_a,
                            T *d_b, T *d_beta, T *d_c, int *) {
  ::clad::detail::blas::derivative<T>(*p, {alpha, a, b, beta, c},
                                      {d_alpha, d_a, d_b, d_beta, d_c})
      .pull_back();
}

template <class T>
void blas_multiply_pushforward(const ::clad::detail::blas::product *p,
                               const T *alpha, const T *a, const T *b,
                               const T *beta, T *c, int *status,
                               const ::clad::detail::blas::product *,
                               T *d_alpha, T *d_a, T *d_b, T *d_beta, T *d_c,
                               int *) {
  ::clad::detail::blas::derivative<T>(*p, {alpha, a, b, beta, c},
                                      {d_alpha, d_a, d_b, d_beta, d_c})
      .push_forward();
  p->blas_multiply(alpha, a, b, beta, c, status);
}

} // namespace class_functions
} // namespace clad::custom_derivatives

#endif // CLAD_LIBRARIES_BLAS_BLAS_CUH
