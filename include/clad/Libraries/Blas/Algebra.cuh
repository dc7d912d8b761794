//===- Algebra.cuh - Products and triangular solves of views ----*- C++ -*-===//

#ifndef CLAD_LIBRARIES_BLAS_ALGEBRA_CUH
#define CLAD_LIBRARIES_BLAS_ALGEBRA_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Derivatives.cuh"
#include "clad/Libraries/Blas/Views.cuh"

namespace clad::detail::blas {

/// X = A \ B in place, for dense reals. A is a triangle with a diagonal of
/// ones.
struct substitution {
  session with;
  int n, columns;
  bool is_upper;

  template <class T>
  cublasStatus_t run(const T *a, T *b, cublasOperation_t op) const {
    const T one = 1;
    return call<T>(cublasStrsm_v2, cublasDtrsm_v2, with.own(), CUBLAS_SIDE_LEFT,
                   is_upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER,
                   op, CUBLAS_DIAG_UNIT, n, columns, &one, a, n, b, n);
  }
  /// C -= A op(B), which is n by \p width.
  template <class T>
  void subtract(int width, int depth, const T *a, const T *b,
                cublasOperation_t op, T *c) const {
    const T one = 1, minus_one = -1;
    elementwise<T>::require(
        product{with, routine::gemm, n, width, depth, n, n, n, CUBLAS_OP_N, op}
            .run(with.own(), &minus_one, a, b, &one, c));
  }

  template <class T> void blas_substitute(const T *a, T *b) const {
    elementwise<T>::require(run(a, b, CUBLAS_OP_N));
  }
};

inline session own_work(session with) {
  with.handle = 0;
  with.mode = CUBLAS_POINTER_MODE_HOST;
  return with;
}

/// C = alpha A B + beta C
template <class R, class A, class B, class C>
cublasStatus_t multiply_views(session with, number<R> alpha, A a, B b,
                              number<R> beta, C c, index batch = 1) {
  constexpr int parts = C::parts;
  if (!a.is_valid || !b.is_valid || !c.is_valid || batch < 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  index m = c.rows(), n = c.columns(), k = a.columns();
  if (m == 0 || n == 0 || batch == 0)
    return CUBLAS_STATUS_SUCCESS;
  cudaStream_t stream = with.stream();
  dense<R, parts, true> left(stream, m, k, batch, a);
  dense<R, parts> right(stream, k, n, batch, b), result(stream, m, n, batch);
  int rows = parts * m, depth = parts * k, status = 0;
  const R one = 1, zero = 0;
  const product p = {
      own_work(with), routine::gemm,     rows, int(n),      depth,
      rows,           depth ? depth : 1, rows, CUBLAS_OP_N, CUBLAS_OP_N,
      int(batch)};
  p.blas_multiply<R>(&one, left.matrix.data, right.matrix.data, &zero,
                     result.matrix.data, &status);
  blas::assign(stream, c, combination(alpha, result.matrix, beta, c), batch);
  return static_cast<cublasStatus_t>(status);
}

/// The rows of a matrix over the diagonal of A.
template <class A, class M, bool IsA> struct over_diagonal {
  A a;
  M m;
  __device__ typename A::value operator()(index batch, index i, index j) const {
    if (IsA && (i == j || !a.stores(i, j)))
      return {i == j ? 1.f : 0.f};
    return over<A::parts>(m(batch, i, j), a(batch, i, i));
  }
};

/// B = alpha (A \ B), where A is a triangle.
template <class R, class A, class B>
cublasStatus_t solve_views(session with, number<R> alpha, A a, B b) {
  constexpr int parts = B::parts;
  if (!a.is_valid || !b.is_valid)
    return CUBLAS_STATUS_INVALID_VALUE;
  index n = b.rows(), columns = b.columns();
  if (n == 0 || columns == 0)
    return CUBLAS_STATUS_SUCCESS;
  cudaStream_t stream = with.stream();
  dense<R, parts, true> left(stream, n, n, 1, over_diagonal<A, A, true>{a, a});
  dense<R, parts> right(stream, n, columns, 1,
                        over_diagonal<A, B, false>{a, b});
  const substitution s = {own_work(with), int(parts * n), int(columns),
                          a.is_upper};
  s.blas_substitute<R>(left.matrix.data, right.matrix.data);
  blas::assign(stream, b,
               multiple<R, parts, packed<R, parts>>{alpha, right.matrix});
  return CUBLAS_STATUS_SUCCESS;
}

} // namespace clad::detail::blas

namespace clad::custom_derivatives::class_functions {

template <class T>
void blas_substitute_effects(effects &call,
                             const ::clad::detail::blas::substitution *s,
                             const T *a, T *b) {
  std::size_t n = s->n;
  call.on(s->with.stream()).repeatable();
  call.reads(a, n * n).needs(a).updates(b, n * s->columns);
  if (call.is_varied(a))
    call.needs_result(b);
}

// The elements of A that are not read are constants, whose adjoints go nowhere.
template <class T>
void blas_substitute_pullback(const ::clad::detail::blas::substitution *s,
                              const T *a, T *b,
                              ::clad::detail::blas::substitution *, T *d_a,
                              T *d_b) {
  if (!d_b)
    return;
  ::clad::detail::linear::elementwise<T>::require(s->run(a, d_b, CUBLAS_OP_T));
  if (d_a)
    s->subtract<T>(s->n, s->columns, d_b, b, CUBLAS_OP_T, d_a);
}

template <class T>
void blas_substitute_pushforward(const ::clad::detail::blas::substitution *s,
                                 const T *a, T *b,
                                 const ::clad::detail::blas::substitution *,
                                 T *d_a, T *d_b) {
  s->blas_substitute(a, b);
  if (d_a && d_b)
    s->subtract<T>(s->columns, s->n, d_a, b, CUBLAS_OP_N, d_b);
  if (d_b)
    s->blas_substitute(a, d_b);
}

} // namespace clad::custom_derivatives::class_functions

#endif // CLAD_LIBRARIES_BLAS_ALGEBRA_CUH
