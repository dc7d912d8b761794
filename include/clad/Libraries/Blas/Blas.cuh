//===- Blas.cuh - The stand-ins of cuBLAS -----------------------*- C++ -*-===//
//
// A gradient runs and differentiates these in place of the functions of cuBLAS
// whose names they have, less the prefix, the precision and the version. Each
// routine is a launch, which the runtime hands back to cuBLAS.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_BLAS_CUH
#define CLAD_LIBRARIES_BLAS_BLAS_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Tangents.cuh"
#include "clad/Libraries/Untraced.cuh"

namespace clad::detail::untraced {

inline cudaStream_t stream_of(cublasHandle_t handle) {
  cudaStream_t stream = nullptr;
  cublasGetStream_v2(handle, &stream);
  return stream;
}

inline bool points_to_host(cublasHandle_t handle) {
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
  cublasGetPointerMode_v2(handle, &mode);
  return mode == CUBLAS_POINTER_MODE_HOST;
}

inline cublasMath_t math_mode_of(cublasHandle_t handle) {
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
  cublasGetMathMode(handle, &mode);
  return mode;
}

/// Tells the runtime of the routine, and gives the bits of the handle.
template <blas::routine R, class T>
unsigned long long enlist(cublasHandle_t handle) {
  library_routines()[reinterpret_cast<const void *>(blas::blas_kernel<R, T>)] =
      {blas::run<R, T>, blas::reverse<R, T>, blas::forward<R, T>};
  return reinterpret_cast<unsigned long long>(handle);
}

inline cublasHandle_t create_handle(cublasStatus_t *status) {
  cublasHandle_t handle = nullptr;
  *status = cublasCreate_v2(&handle);
  return handle;
}

inline cublasStatus_t as_status(cudaError_t error) {
  if (error == cudaSuccess)
    return CUBLAS_STATUS_SUCCESS;
  if (error == cudaErrorMemoryAllocation)
    return CUBLAS_STATUS_ALLOC_FAILED;
  return error == cudaErrorInvalidValue ? CUBLAS_STATUS_INVALID_VALUE
                                        : CUBLAS_STATUS_EXECUTION_FAILED;
}

} // namespace clad::detail::untraced

namespace clad::detail::blas {

/// The number at \p factor, wherever the handle expects that to be.
template <class T> T read(cublasHandle_t handle, const T *factor) {
  if (untraced::points_to_host(handle))
    return *factor;
  T value = 0;
  cudaStream_t stream = untraced::stream_of(handle);
  cudaMemcpyAsync(&value, factor, sizeof value, cudaMemcpyDefault, stream);
  cudaStreamSynchronize(stream);
  return value;
}

template <routine R, class T>
cudaError_t launch(cublasHandle_t handle, product<T> p) {
  p.handle = untraced::enlist<R, T>(handle);
  p.math = untraced::math_mode_of(handle);
  void *arguments[] = {&p};
  return cudaLaunchKernel((const void *)blas_kernel<R, T>,
                          unsigned(index{p.m} * p.n / block_size + 1),
                          block_size, arguments, 0,
                          untraced::stream_of(handle));
}

template <routine R, class T>
cublasStatus_t reduce(cublasHandle_t handle, int n, const T *x, int incx,
                      const T *y, int incy, T *result) {
  cudaStream_t stream = untraced::stream_of(handle);
  T *cell = nullptr;
  cudaError_t error = cudaMallocFromPoolAsync((void **)&cell, sizeof(T),
                                              untraced::memory_pool(), stream);
  if (error != cudaSuccess)
    return untraced::as_status(error);
  error = launch<R, T>(handle, {1, 0, x, y, cell, incx, incy, 1, 1, 1, n});
  if (error == cudaSuccess)
    error = cudaMemcpyAsync(result, cell, sizeof(T), cudaMemcpyDefault, stream);
  cudaFreeAsync(cell, stream);
  if (error == cudaSuccess && untraced::points_to_host(handle))
    error = cudaStreamSynchronize(stream);
  return untraced::as_status(error);
}

namespace on_host {

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a,
                    cublasOperation_t op_b, int m, int n, int k, const T *alpha,
                    const T *a, int lda, const T *b, int ldb, const T *beta,
                    T *c, int ldc) {
  return untraced::as_status(launch<routine::gemm, T>(
      handle, {read(handle, alpha), read(handle, beta), a, b, c, lda, ldb, ldc,
               m, n, k, op_a, op_b}));
}

template <class T>
cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n,
                    const T *alpha, const T *a, int lda, const T *x, int incx,
                    const T *beta, T *y, int incy) {
  // Unlike gemm, it does not scale y if the sums are empty.
  if (m == 0 || n == 0)
    return CUBLAS_STATUS_SUCCESS;
  bool is_plain = op == CUBLAS_OP_N;
  return untraced::as_status(launch<routine::gemv, T>(
      handle, {read(handle, alpha), read(handle, beta), a, x, y, lda, incx,
               incy, is_plain ? m : n, 1, is_plain ? n : m, op}));
}

template <class T>
cublasStatus_t dot(cublasHandle_t handle, int n, const T *x, int incx,
                   const T *y, int incy, T *result) {
  return reduce<routine::dot>(handle, n, x, incx, y, incy, result);
}

template <class T>
cublasStatus_t nrm2(cublasHandle_t handle, int n, const T *x, int incx,
                    T *result) {
  return reduce<routine::nrm2>(handle, incx > 0 ? n : 0, x, incx, x, incx,
                               result);
}

template <class T>
cublasStatus_t axpy(cublasHandle_t handle, int n, const T *alpha, const T *x,
                    int incx, T *y, int incy) {
  return untraced::as_status(
      launch<routine::axpy, T>(handle, {read(handle, alpha), 1, x, nullptr, y,
                                        incx, 0, incy, n > 0 ? n : 0, 1, 1}));
}

template <class T>
cublasStatus_t scal(cublasHandle_t handle, int n, const T *alpha, T *x,
                    int incx) {
  return untraced::as_status(launch<routine::scal, T>(
      handle, {0, read(handle, alpha), nullptr, nullptr, x, 0, 0, incx,
               n > 0 && incx > 0 ? n : 0, 1, 0}));
}

/// The object that holds the handle is then written by a plain store.
inline cublasStatus_t Create(cublasHandle_t *handle) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  *handle = untraced::create_handle(&status);
  return status;
}

inline cublasStatus_t SetMatrix(int rows, int columns, int bytes,
                                const void *from, int from_leading, void *to,
                                int to_leading) {
  if (rows < 0 || columns < 0 || bytes <= 0 || from_leading <= 0 ||
      to_leading <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  std::size_t size = bytes;
  bool is_dense = from_leading == rows && to_leading == rows;
  std::size_t width = size * rows * (is_dense ? columns : 1);
  return untraced::as_status(
      cudaMemcpy2D(to, size * to_leading, from, size * from_leading, width,
                   is_dense ? 1 : columns, cudaMemcpyDefault));
}

inline cublasStatus_t GetMatrix(int rows, int columns, int bytes,
                                const void *from, int from_leading, void *to,
                                int to_leading) {
  return SetMatrix(rows, columns, bytes, from, from_leading, to, to_leading);
}

inline cublasStatus_t SetVector(int n, int bytes, const void *from,
                                int from_step, void *to, int to_step) {
  return SetMatrix(1, n, bytes, from, from_step, to, to_step);
}

inline cublasStatus_t GetVector(int n, int bytes, const void *from,
                                int from_step, void *to, int to_step) {
  return SetMatrix(1, n, bytes, from, from_step, to, to_step);
}

} // namespace on_host
} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_BLAS_CUH
