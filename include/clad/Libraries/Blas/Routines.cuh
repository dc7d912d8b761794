//===- Routines.cuh - The routines of cuBLAS --------------------*- C++ -*-===//
//
// Each has the parameters of its routine. The commonest go straight to a
// product if their elements are real, and the others are written in terms of
// views.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_ROUTINES_CUH
#define CLAD_LIBRARIES_BLAS_ROUTINES_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Algebra.cuh"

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

} // namespace clad::detail::untraced

namespace clad::detail::blas {

template <class E> using real_t = typename traits<E>::real;
template <class E> inline constexpr bool is_plain = std::is_floating_point_v<E>;
using status = cublasStatus_t;
using operation = cublasOperation_t;

/// One call, on numbers of the type R.
template <class R> struct invocation {
  session with;
  cudaStream_t stream = with.stream();

  explicit invocation(cublasHandle_t handle)
      : with(untraced::session_of(handle)) {}

  template <class S> number<R> read(const S *factor) const {
    if (with.mode == CUBLAS_POINTER_MODE_HOST)
      return traits<S>::load(*factor);
    S copy;
    cudaMemcpyAsync(&copy, factor, sizeof copy, cudaMemcpyDefault, stream);
    cudaStreamSynchronize(stream);
    return traits<S>::load(copy);
  }
  template <class E> void write(E *result, const E *on_device) const {
    cudaMemcpyAsync(result, on_device, sizeof(E), cudaMemcpyDefault, stream);
    if (with.mode == CUBLAS_POINTER_MODE_HOST)
      cudaStreamSynchronize(stream);
  }
  template <class To, class From> status assign(To to, From from) const {
    if (to.is_valid)
      blas::assign(stream, to, from);
    return to.is_valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
  }
  template <class S, class A, class B, class C>
  status multiply(const S *alpha, A a, B b, const S *beta, C c,
                  index batch = 1) const {
    return multiply_views(with, alpha ? read(alpha) : number<R>{1}, a, b,
                          beta ? read(beta) : number<R>{1}, c, batch);
  }
};

template <class T>
status multiply(cublasHandle_t handle, product p, const T *alpha, const T *a,
                const T *b, const T *beta, T *c) {
  int result = 0;
  p.with = untraced::session_of(handle);
  p.blas_multiply(alpha, a, b, beta, c, &result);
  return static_cast<status>(result);
}

template <class View> View transposed(View v) { return v.under(CUBLAS_OP_T); }

template <class E>
auto triangle(E *a, int n, int lda, cublasFillMode_t fill, operation op,
              cublasDiagType_t diagonal) {
  return matrix_view(a, n, n, lda)
      .as(diagonal == CUBLAS_DIAG_UNIT ? shape::unit_triangular
                                       : shape::triangular,
          fill)
      .under(op);
}

//===--- Level 1 ----------------------------------------------------------===//

template <class E>
status copy(cublasHandle_t handle, int n, const E *x, int incx, E *y,
            int incy) {
  invocation<real_t<E>> call(handle);
  if (incx != 1 || incy != 1 || n <= 0)
    return call.assign(vector_view(y, n, incy), vector_view(x, n, incx));
  return cudaMemcpyAsync(y, x, n * sizeof(E), cudaMemcpyDefault, call.stream)
             ? CUBLAS_STATUS_EXECUTION_FAILED
             : CUBLAS_STATUS_SUCCESS;
}

/// (x, y) = (a x + b y, c x + d y)
template <class View> struct plane_map {
  View x, y;
  typename View::real a, b, c, d;
  __device__ void operator()(index, index i, index) const {
    typename View::value u = x(0, i, 0), v = y(0, i, 0);
    x.assign(0, i, 0,
             scaled<View::parts>({a}, u) + scaled<View::parts>({b}, v));
    y.assign(0, i, 0,
             scaled<View::parts>({c}, u) + scaled<View::parts>({d}, v));
  }
};

template <class E, class R = real_t<E>>
status map_plane(cudaStream_t stream, int n, E *x, int incx, E *y, int incy,
                 R a, R b, R c, R d) {
  for_each_element(stream, n, 1, 1,
                   plane_map<view<strided<E>>>{vector_view(x, n, incx),
                                               vector_view(y, n, incy), a, b, c,
                                               d});
  return CUBLAS_STATUS_SUCCESS;
}

template <class E>
status swap(cublasHandle_t handle, int n, E *x, int incx, E *y, int incy) {
  return map_plane<E, real_t<E>>(untraced::session_of(handle).stream(), n, x,
                                 incx, y, incy, 0, 1, 1, 0);
}

template <class E, class R>
status rot(cublasHandle_t handle, int n, E *x, int incx, E *y, int incy,
           const R *cosine, const R *sine) {
  invocation<R> call(handle);
  R c = call.read(cosine).re, s = call.read(sine).re;
  return map_plane(call.stream, n, x, incx, y, incy, c, s, -s, c);
}

template <class E, class S>
status axpy(cublasHandle_t handle, int n, const S *alpha, const E *x, int incx,
            E *y, int incy) {
  if constexpr (is_plain<E>) {
    return multiply<E>(handle, {{}, routine::axpy, n, 1, 1, incx, 0, incy},
                       alpha, x, nullptr, nullptr, y);
  } else {
    invocation<real_t<E>> call(handle);
    auto to = vector_view(y, n, incy);
    return call.assign(
        to, combination(call.read(alpha), vector_view(x, n, incx), {1}, to));
  }
}

template <class E, class S>
status scal(cublasHandle_t handle, int n, const S *alpha, E *x, int incx) {
  n = incx > 0 ? n : 0;
  if constexpr (is_plain<E>) {
    return multiply<E>(handle, {{}, routine::scal, n, 1, 0, 0, 0, incx},
                       nullptr, nullptr, nullptr, alpha, x);
  } else {
    invocation<real_t<E>> call(handle);
    auto to = vector_view(x, n, incx);
    return call.assign(to, multiple<real_t<E>, traits<E>::parts, decltype(to)>{
                               call.read(alpha), to});
  }
}

template <operation Op = CUBLAS_OP_T, class E>
status dot(cublasHandle_t handle, int n, const E *x, int incx, const E *y,
           int incy, E *result) {
  if constexpr (is_plain<E>) {
    return multiply<E>(handle, {{}, routine::dot, 1, 1, n, incx, incy, 1},
                       nullptr, x, y, nullptr, result);
  } else {
    invocation<real_t<E>> call(handle);
    pooled<E> total(1, call.stream);
    status done = multiply_views<real_t<E>>(
        call.with, {1}, vector_view(x, n, incx).under(Op),
        vector_view(y, n, incy), {0}, vector_view(total.get(), 1, 1));
    call.write(result, total.get());
    return done;
  }
}

template <class E, class R>
status nrm2(cublasHandle_t handle, int n, const E *x, int incx, R *result) {
  n = incx > 0 ? n : 0;
  if constexpr (is_plain<E>) {
    return multiply<E>(handle, {{}, routine::nrm2, 1, 1, n, incx, 0, 1},
                       nullptr, x, nullptr, nullptr, result);
  } else {
    dense<R, 2> parts(untraced::session_of(handle).stream(), n, 1, 1,
                      vector_view(x, n, incx));
    return blas::nrm2<R, R>(handle, 2 * n, parts.matrix.data, 1, result);
  }
}

/// The first column has the sizes of the parts, and the second ones.
template <class View> struct magnitudes {
  View x;
  __device__ typename View::value operator()(index, index i, index j) const {
    typename View::value z = x(0, i, 0);
    return {j ? 1 : fabs(z.re) + (View::parts == 2 ? fabs(z.im) : 0)};
  }
};

template <class E, class R>
status asum(cublasHandle_t handle, int n, const E *x, int incx, R *result) {
  n = incx > 0 && n > 0 ? n : 0;
  dense<R, 1> terms(
      untraced::session_of(handle).stream(), n, 2, 1,
      magnitudes<view<strided<const E>>>{vector_view(x, n, incx)});
  return blas::dot<CUBLAS_OP_T, R>(handle, n, terms.matrix.data, 1,
                                   terms.matrix.data + n, 1, result);
}

//===--- Level 2 ----------------------------------------------------------===//

template <class E, class Matrices, class Vectors, class Results>
status gemv_of(cublasHandle_t handle, operation op, int m, int n,
               const E *alpha, Matrices a, int lda, Vectors x, int incx,
               const E *beta, Results y, int incy, int batch) {
  if (m == 0 || n == 0)
    return CUBLAS_STATUS_SUCCESS;
  auto left = batch_view(a, m, n, lda).under(op);
  return invocation<real_t<E>>(handle).multiply(
      alpha, left, vectors_view(x, left.columns(), incx), beta,
      vectors_view(y, left.rows(), incy), batch);
}

template <class E>
status gemv(cublasHandle_t handle, operation op, int m, int n, const E *alpha,
            const E *a, int lda, const E *x, int incx, const E *beta, E *y,
            int incy) {
  if constexpr (is_plain<E>) {
    // Unlike gemm, it does not scale y if the sums are empty.
    if (m == 0 || n == 0)
      return CUBLAS_STATUS_SUCCESS;
    bool is_upright = op == CUBLAS_OP_N;
    return multiply<E>(handle,
                       {{},
                        routine::gemv,
                        is_upright ? m : n,
                        1,
                        is_upright ? n : m,
                        lda,
                        incx,
                        incy,
                        op},
                       alpha, a, x, beta, y);
  } else {
    return gemv_of(handle, op, m, n, alpha, strided<const E>{a}, lda,
                   strided<const E>{x}, incx, beta, strided<E>{y}, incy, 1);
  }
}

template <class E>
status gemv_strided(cublasHandle_t handle, operation op, int m, int n,
                    const E *alpha, const E *a, int lda, index stride_a,
                    const E *x, int incx, index stride_x, const E *beta, E *y,
                    int incy, index stride_y, int batch) {
  return gemv_of(handle, op, m, n, alpha, strided<const E>{a, stride_a}, lda,
                 strided<const E>{x, stride_x}, incx, beta,
                 strided<E>{y, stride_y}, incy, batch);
}

template <class E>
status gemv_listed(cublasHandle_t handle, operation op, int m, int n,
                   const E *alpha, const E *const *a, int lda,
                   const E *const *x, int incx, const E *beta, E *const *y,
                   int incy, int batch) {
  return gemv_of(handle, op, m, n, alpha, listed<const E>{a}, lda,
                 listed<const E>{x}, incx, beta, listed<E>{y}, incy, batch);
}

template <operation Op = CUBLAS_OP_T, class E>
status ger(cublasHandle_t handle, int m, int n, const E *alpha, const E *x,
           int incx, const E *y, int incy, E *a, int lda) {
  return invocation<real_t<E>>(handle).template multiply<E>(
      alpha, vector_view(x, m, incx), vector_view(y, n, incy).under(Op),
      nullptr, matrix_view(a, m, n, lda));
}

constexpr operation mirror_of(shape kind) {
  return kind == shape::hermitian ? CUBLAS_OP_C : CUBLAS_OP_T;
}

template <shape Kind = shape::symmetric, class E>
status symv(cublasHandle_t handle, cublasFillMode_t fill, int n, const E *alpha,
            const E *a, int lda, const E *x, int incx, const E *beta, E *y,
            int incy) {
  return invocation<real_t<E>>(handle).multiply(
      alpha, matrix_view(a, n, n, lda).as(Kind, fill), vector_view(x, n, incx),
      beta, vector_view(y, n, incy));
}

template <shape Kind = shape::symmetric, class E, class S>
status syr(cublasHandle_t handle, cublasFillMode_t fill, int n, const S *alpha,
           const E *x, int incx, E *a, int lda) {
  auto v = vector_view(x, n, incx);
  return invocation<real_t<E>>(handle).template multiply<S>(
      alpha, v, v.under(mirror_of(Kind)), nullptr,
      matrix_view(a, n, n, lda).as(Kind, fill));
}

/// C = alpha (A B' + B A') + beta C
template <class E, class A, class C>
status add_both_ways(cublasHandle_t handle, const E *alpha, A a, A b,
                     const E *beta, C c) {
  invocation<real_t<E>> call(handle);
  status done = call.multiply(alpha, a, transposed(b), beta, c);
  return done ? done
              : call.template multiply<E>(alpha, b, transposed(a), nullptr, c);
}

template <class E>
status syr2(cublasHandle_t handle, cublasFillMode_t fill, int n, const E *alpha,
            const E *x, int incx, const E *y, int incy, E *a, int lda) {
  return add_both_ways<E>(handle, alpha, vector_view(x, n, incx),
                          vector_view(y, n, incy), nullptr,
                          matrix_view(a, n, n, lda).as(shape::symmetric, fill));
}

template <class E>
status trmv(cublasHandle_t handle, cublasFillMode_t fill, operation op,
            cublasDiagType_t diagonal, int n, const E *a, int lda, E *x,
            int incx) {
  auto v = vector_view(x, n, incx);
  return multiply_views<real_t<E>>(untraced::session_of(handle), {1},
                                   triangle(a, n, lda, fill, op, diagonal), v,
                                   {0}, v);
}

template <class E>
status trsv(cublasHandle_t handle, cublasFillMode_t fill, operation op,
            cublasDiagType_t diagonal, int n, const E *a, int lda, E *x,
            int incx) {
  return solve_views<real_t<E>>(untraced::session_of(handle), {1},
                                triangle(a, n, lda, fill, op, diagonal),
                                vector_view(x, n, incx));
}

//===--- Level 3 ----------------------------------------------------------===//

template <class S, class Inputs, class Results>
status gemm_of(cublasHandle_t handle, operation op_a, operation op_b, int m,
               int n, int k, const S *alpha, Inputs a, int lda, Inputs b,
               int ldb, const S *beta, Results c, int ldc, int batch) {
  using E = typename Inputs::element;
  invocation<real_t<E>> call(handle);
  // The tensor cores keep all that 16 bits have.
  if constexpr (sizeof(E) == 2)
    call.with.math = CUBLAS_TF32_TENSOR_OP_MATH;
  return call.multiply(alpha, batch_view(a, m, k, lda, op_a),
                       batch_view(b, k, n, ldb, op_b), beta,
                       batch_view(c, m, n, ldc), batch);
}

template <class E, class Out, class S>
status gemm_strided(cublasHandle_t handle, operation op_a, operation op_b,
                    int m, int n, int k, const S *alpha, const E *a, int lda,
                    index stride_a, const E *b, int ldb, index stride_b,
                    const S *beta, Out *c, int ldc, index stride_c, int batch) {
  if constexpr (is_plain<E>) {
    product p = {{}, routine::gemm, m, n, k, lda, ldb, ldc, op_a, op_b, batch};
    if (batch == 1 ||
        (batch > 1 && stride_a == lda * p.columns_of_a() &&
         stride_b == ldb * p.columns_of_b() && stride_c == index{ldc} * n))
      return multiply<E>(handle, p, alpha, a, b, beta, c);
  }
  return gemm_of(handle, op_a, op_b, m, n, k, alpha,
                 strided<const E>{a, stride_a}, lda,
                 strided<const E>{b, stride_b}, ldb, beta,
                 strided<Out>{c, stride_c}, ldc, batch);
}

template <class E>
status gemm(cublasHandle_t handle, operation op_a, operation op_b, int m, int n,
            int k, const E *alpha, const E *a, int lda, const E *b, int ldb,
            const E *beta, E *c, int ldc) {
  if constexpr (is_plain<E>)
    return multiply<E>(handle,
                       {{}, routine::gemm, m, n, k, lda, ldb, ldc, op_a, op_b},
                       alpha, a, b, beta, c);
  else
    return gemm_strided(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb,
                        0, beta, c, ldc, 0, 1);
}

template <class E>
status gemm_listed(cublasHandle_t handle, operation op_a, operation op_b, int m,
                   int n, int k, const E *alpha, const E *const *a, int lda,
                   const E *const *b, int ldb, const E *beta, E *const *c,
                   int ldc, int batch) {
  return gemm_of(handle, op_a, op_b, m, n, k, alpha, listed<const E>{a}, lda,
                 listed<const E>{b}, ldb, beta, listed<E>{c}, ldc, batch);
}

/// A product from the right is the transpose of one from the left.
template <class View> View on(cublasSideMode_t side, View v) {
  return v.under(side == CUBLAS_SIDE_LEFT ? CUBLAS_OP_N : CUBLAS_OP_T);
}

template <shape Kind = shape::symmetric, class E>
status symm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
            int m, int n, const E *alpha, const E *a, int lda, const E *b,
            int ldb, const E *beta, E *c, int ldc) {
  int order = side == CUBLAS_SIDE_LEFT ? m : n;
  return invocation<real_t<E>>(handle).multiply(
      alpha, on(side, matrix_view(a, order, order, lda).as(Kind, fill)),
      on(side, matrix_view(b, m, n, ldb)), beta,
      on(side, matrix_view(c, m, n, ldc)));
}

template <shape Kind = shape::symmetric, class E, class S>
status syrk(cublasHandle_t handle, cublasFillMode_t fill, operation op, int n,
            int k, const S *alpha, const E *a, int lda, const S *beta, E *c,
            int ldc) {
  auto left = matrix_view(a, n, k, lda, op);
  return invocation<real_t<E>>(handle).multiply(
      alpha, left, left.under(mirror_of(Kind)), beta,
      matrix_view(c, n, n, ldc).as(Kind, fill));
}

template <class E>
status syr2k(cublasHandle_t handle, cublasFillMode_t fill, operation op, int n,
             int k, const E *alpha, const E *a, int lda, const E *b, int ldb,
             const E *beta, E *c, int ldc) {
  return add_both_ways(handle, alpha, matrix_view(a, n, k, lda, op),
                       matrix_view(b, n, k, ldb, op), beta,
                       matrix_view(c, n, n, ldc).as(shape::symmetric, fill));
}

template <class E>
status trmm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
            operation op, cublasDiagType_t diagonal, int m, int n,
            const E *alpha, const E *a, int lda, const E *b, int ldb, E *c,
            int ldc) {
  invocation<real_t<E>> call(handle);
  int order = side == CUBLAS_SIDE_LEFT ? m : n;
  return multiply_views(call.with, call.read(alpha),
                        on(side, triangle(a, order, lda, fill, op, diagonal)),
                        on(side, matrix_view(b, m, n, ldb)), {0},
                        on(side, matrix_view(c, m, n, ldc)));
}

template <class E>
status trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
            operation op, cublasDiagType_t diagonal, int m, int n,
            const E *alpha, const E *a, int lda, E *b, int ldb) {
  invocation<real_t<E>> call(handle);
  int order = side == CUBLAS_SIDE_LEFT ? m : n;
  return solve_views(call.with, call.read(alpha),
                     on(side, triangle(a, order, lda, fill, op, diagonal)),
                     on(side, matrix_view(b, m, n, ldb)));
}

// A matrix whose factor is 0 may be null.
template <class E>
status geam(cublasHandle_t handle, operation op_a, operation op_b, int m, int n,
            const E *alpha, const E *a, int lda, const E *beta, const E *b,
            int ldb, E *c, int ldc) {
  invocation<real_t<E>> call(handle);
  auto operand_of = [&](const E *data, int leading, operation op) {
    return data ? matrix_view(data, m, n, leading, op)
                : matrix_view<const E>(c, m, n, ldc);
  };
  return call.assign(matrix_view(c, m, n, ldc),
                     combination(call.read(alpha), operand_of(a, lda, op_a),
                                 call.read(beta), operand_of(b, ldb, op_b)));
}

template <class View> struct scaled_rows {
  View a, x;
  __device__ auto operator()(index, index i, index j) const {
    return times<View::parts>(x(0, i, 0), a(0, i, j));
  }
};

template <class E>
status dgmm(cublasHandle_t handle, cublasSideMode_t side, int m, int n,
            const E *a, int lda, const E *x, int incx, E *c, int ldc) {
  auto left = on(side, matrix_view(a, m, n, lda));
  return invocation<real_t<E>>(handle).assign(
      on(side, matrix_view(c, m, n, ldc)),
      scaled_rows<decltype(left)>{left, vector_view(x, left.rows(), incx)});
}

//===--- Between host and device ------------------------------------------===//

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

#endif // CLAD_LIBRARIES_BLAS_ROUTINES_CUH
