//===- Derivatives.cuh - The derivatives of a product -----------*- C++ -*-===//
//
// primal:  C = alpha A B + beta C
// adjoint: d_alpha += <d_C, A B>      d_A += alpha d_C B'
//          d_beta  += <d_C, C>        d_B += alpha A' d_C       d_C *= beta
// tangent: d_C = beta d_C + d_beta C + alpha (d_A B + A d_B) + d_alpha A B
//
// cuBLAS has no elementwise operations on a matrix with gaps, so those are
// ours.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_DERIVATIVES_CUH
#define CLAD_LIBRARIES_BLAS_DERIVATIVES_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Product.cuh"

namespace clad::detail::blas {

/// The arguments of a product, or their derivatives.
template <class T> struct factors {
  T *alpha, *a, *b, *beta, *c;
};

template <class T> class derivative : elementwise<T> {
  using base = elementwise<T>;
  using base::add, base::allocate, base::inner, base::read, base::require,
      base::scale, base::stream, base::write;

public:
  derivative(const product &p, factors<const T> x, factors<T> d)
      : base{p.with.stream(), p.with.mode == CUBLAS_POINTER_MODE_HOST}, p(p),
        x(x), d(d) {}

  void pull_back() {
    if (!d.c || !of_c.span())
      return;
    if (p.reduces())
      return pull_back_number(read(d.c));
    T alpha = read(x.alpha), beta = read(x.beta);
    if (d.beta)
      add(d.beta, inner({d.c, of_c}, {x.c, of_c}));
    if (d.alpha && p.k > 0)
      add(d.alpha, slope_of_alpha());
    if (p.kind == routine::axpy)
      add_vector(p.m, alpha, d.c, p.ldc, d.a, p.lda);
    else if (p.k > 0)
      p.kind == routine::gemm ? pull_back_matrices(alpha)
                              : pull_back_vector(alpha);
    if (beta != 1)
      scale(beta, d.c, of_c, 0, {});
  }

  /// Comes before the product.
  void push_forward() {
    if (!d.c || !of_c.span())
      return;
    if (p.reduces())
      return write(d.c, push_forward_number());
    T alpha = read(x.alpha), beta = read(x.beta),
      d_beta = d.beta ? read(d.beta) : 0;
    if (beta != 1 || d_beta != 0)
      scale(beta, d.c, of_c, d_beta, {x.c, of_c});
    if (d.a)
      add_product(p, alpha, d.a, x.b, d.c);
    if (d.b)
      add_product(p, alpha, x.a, d.b, d.c);
    if (d.alpha)
      add_product(p, read(d.alpha), x.a, x.b, d.c);
  }

private:
  /// C += alpha A B, in the shape \p form.
  void add_product(const product &form, T alpha, const T *a, const T *b,
                   T *c) const {
    const T one = 1;
    if (c && alpha != 0 && form.k > 0)
      require(form.run(handle, &alpha, a, b, &one, c));
  }

  /// to += factor * from. Without an increment, one element takes it all.
  void add_vector(int length, T factor, const T *from, int from_step, T *to,
                  int to_step) const {
    if (to && to_step == 0 && factor != 0)
      scale(1, to, column(1, 1),
            factor * inner({from, column(length, from_step)}, {}), {});
    else
      add_product({{}, routine::axpy, length, 1, 1, from_step, 0, to_step},
                  factor, from, nullptr, to);
  }

  /// It is computed again, so that the result need not be kept.
  T norm() const {
    T result = 0;
    require(p.run<T>(handle, nullptr, x.a, nullptr, nullptr, &result));
    return result;
  }

  void pull_back_number(T seed) const {
    write(d.c, 0);
    if (seed == 0 || !p.of_a().span())
      return;
    if (p.kind == routine::dot) {
      add_vector(p.k, seed, x.b, p.ldb, d.a, p.lda);
      add_vector(p.k, seed, x.a, p.lda, d.b, p.ldb);
    } else if (d.a) {
      scale(1, d.a, p.of_a(), seed, {x.a, p.of_a(), norm()});
    }
  }
  T push_forward_number() const {
    if (p.kind == routine::nrm2)
      return d.a ? inner({d.a, p.of_a()}, {x.a, p.of_a(), norm()}) : 0;
    return (d.a ? inner({d.a, p.of_a()}, {x.b, p.of_b()}) : 0) +
           (d.b ? inner({d.b, p.of_b()}, {x.a, p.of_a()}) : 0);
  }

  T slope_of_alpha() const {
    if (p.kind == routine::axpy)
      return inner({d.c, of_c}, {x.a, p.of_a()});
    const T one = 1, zero = 0;
    product dense = p;
    dense.ldc = p.kind == routine::gemm ? p.m : 1;
    T *plain = allocate(of_c.count());
    if (!plain)
      return 0;
    require(dense.run(handle, &one, x.a, x.b, &zero, plain));
    T slope = inner({d.c, of_c}, {plain, dense.of_c()});
    cudaFreeAsync(plain, stream);
    return slope;
  }

  static cublasOperation_t flipped(cublasOperation_t op) {
    return op == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  struct factor {
    const T *data;
    int leading;
    cublasOperation_t op;

    factor transposed() const { return {data, leading, flipped(op)}; }
  };

  /// op(to) += alpha U V, which is \p rows by \p columns.
  void add_matrices(T alpha, T *to, int leading, cublasOperation_t op, int rows,
                    int columns, int depth, factor u, factor v) const {
    if (op != CUBLAS_OP_N)
      return add_matrices(alpha, to, leading, CUBLAS_OP_N, columns, rows, depth,
                          v.transposed(), u.transposed());
    add_product({{},
                 routine::gemm,
                 rows,
                 columns,
                 depth,
                 u.leading,
                 v.leading,
                 leading,
                 u.op,
                 v.op,
                 p.batch},
                alpha, u.data, v.data, to);
  }

  void pull_back_matrices(T alpha) const {
    factor seeds = {d.c, p.ldc, CUBLAS_OP_N};
    add_matrices(alpha, d.a, p.lda, p.op_a, p.m, p.k, p.n, seeds,
                 {x.b, p.ldb, flipped(p.op_b)});
    add_matrices(alpha, d.b, p.ldb, p.op_b, p.k, p.n, p.m,
                 {x.a, p.lda, flipped(p.op_a)}, seeds);
  }

  void pull_back_vector(T alpha) const {
    const T *seeds = d.c;
    if (d.a && p.op_a == CUBLAS_OP_N)
      require(call<T>(cublasSger_v2, cublasDger_v2, handle, p.m, p.k, &alpha,
                      seeds, p.ldc, x.b, p.ldb, d.a, p.lda));
    else if (d.a)
      require(call<T>(cublasSger_v2, cublasDger_v2, handle, p.k, p.m, &alpha,
                      x.b, p.ldb, seeds, p.ldc, d.a, p.lda));
    add_product(
        {{}, routine::gemv, p.k, 1, p.m, p.lda, p.ldc, p.ldb, flipped(p.op_a)},
        alpha, x.a, seeds, d.b);
  }

  const product &p;
  const factors<const T> x;
  const factors<T> d;
  const layout of_c = p.of_c();
  cublasHandle_t handle = p.with.own();
};

} // namespace clad::detail::blas

namespace clad::custom_derivatives::class_functions {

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

} // namespace clad::custom_derivatives::class_functions

#endif // CLAD_LIBRARIES_BLAS_DERIVATIVES_CUH
