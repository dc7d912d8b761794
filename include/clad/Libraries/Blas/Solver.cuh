//===- Solver.cuh - LU and Cholesky factors of cuSOLVER ---------*- C++ -*-===//
//
// The library computes the factors of a copy. Their slopes are those of one
// step of Newton's method from there, which is linear in the matrix:
//
//   P A = L U    E = L \ P A / U     dL = L lower(E)    dU = upper(E) U
//   A = L L'     E = L \ A / L'      dL = L (lower(E) + diagonal(E) / 2)
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_SOLVER_CUH
#define CLAD_LIBRARIES_BLAS_SOLVER_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Blas.cuh"

namespace clad::detail::untraced {

inline blas::session session_of(cusolverDnHandle_t handle) {
  cudaStream_t stream = nullptr;
  cusolverDnGetStream(handle, &stream);
  return {0, reinterpret_cast<std::uintptr_t>(stream), CUBLAS_DEFAULT_MATH,
          CUBLAS_POINTER_MODE_HOST};
}

template <class Factorise, class E, class Pivot>
cusolverStatus_t factorise(const Factorise &run, E *copy, Pivot *, int *) {
  return run(copy);
}

} // namespace clad::detail::untraced

namespace clad::detail::blas {

template <class M> struct constants {
  M m;
  __device__ auto operator()(index batch, index i, index j) const {
    auto z = m(batch, i, j);
    return decltype(z){untraced::constant(z.re), untraced::constant(z.im)};
  }
};
template <class M> struct with_slopes {
  M values, slopes;
  __device__ auto operator()(index batch, index i, index j) const {
    auto z = values(batch, i, j), d = slopes(batch, i, j);
    return decltype(z){untraced::with_slope_of(z.re, d.re),
                       untraced::with_slope_of(z.im, d.im)};
  }
};
template <class M> struct reordered {
  M m;
  const int *order;
  __device__ auto operator()(index batch, index i, index j) const {
    return m(batch, order[i], j);
  }
};
template <class M> struct halved_diagonal : M {
  __device__ typename M::value operator()(index batch, index i, index j) const {
    typename M::value z = M::operator()(batch, i, j);
    return {i == j ? z.re / 2 : z.re, i == j ? 0 : z.im};
  }
};

/// The row that the exchanges bring to each place, or take from there.
template <class Pivot>
__global__ void exchange_rows(int *order, const Pivot *pivots, int n,
                              bool undoes) {
  for (int i = 0; i < n; ++i)
    order[i] = i;
  for (int step = 0; pivots && step < n; ++step) {
    int i = undoes ? n - 1 - step : step, other = pivots[i] - 1, row = order[i];
    order[i] = order[other];
    order[other] = row;
  }
}

template <class To, class From, class Pivot>
void permute_rows(cudaStream_t stream, To to, From from, const Pivot *pivots,
                  bool undoes) {
  pooled<int> order(to.rows(), stream);
  exchange_rows<<<1, 1, 0, stream>>>(order.get(), pivots, to.rows(), undoes);
  dense<typename To::real, To::parts> copy(stream, to.rows(), to.columns(), 1,
                                           reordered<From>{from, order.get()});
  blas::assign(stream, to, copy.matrix);
}

template <class E> struct square : pooled<E> {
  view<strided<E>> all;
  square(int n, cudaStream_t stream)
      : pooled<E>(index{n} * n, stream),
        all(matrix_view(this->get(), n, n, n)) {}
};

inline constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER,
                                  upper = CUBLAS_FILL_MODE_UPPER;

/// \p run factorises the matrix that it is given, whose columns have no gaps.
template <class E, class Pivot, class Run>
cusolverStatus_t factorise_lu(cusolverDnHandle_t handle, int n, E *a, int lda,
                              Pivot *pivots, int *info, Run run) {
  using View = view<strided<E>>;
  session with = untraced::session_of(handle);
  cudaStream_t stream = with.stream();
  View given = matrix_view(a, n, n, lda);
  square<E> factors(n, stream), error(n, stream), slopes(n, stream);
  blas::assign(stream, factors.all, constants<View>{given});
  if (cusolverStatus_t done =
          untraced::factorise(run, factors.get(), pivots, info))
    return done;
  View l = factors.all.as(shape::unit_triangular, lower),
       u = factors.all.as(shape::triangular, upper);
  permute_rows(stream, error.all, given, pivots, false);
  solve_views<real_t<E>>(with, {1}, l, error.all);
  solve_views<real_t<E>>(with, {1}, transposed(u), transposed(error.all));
  multiply_views<real_t<E>>(with, {1}, l,
                            error.all.as(shape::unit_triangular, lower), {0},
                            slopes.all);
  multiply_views<real_t<E>>(with, {1}, error.all.as(shape::triangular, upper),
                            u, {0}, slopes.all.as(shape::triangular, upper));
  blas::assign(stream, given, with_slopes<View>{factors.all, slopes.all});
  return CUSOLVER_STATUS_SUCCESS;
}

/// The lower triangle that \p v has, or that its adjoint has.
template <class View> View as_lower(View v, shape kind, cublasFillMode_t fill) {
  return v.as(kind, fill).under(fill == lower ? CUBLAS_OP_N : CUBLAS_OP_C);
}

template <class E, class Run>
cusolverStatus_t factorise_cholesky(cusolverDnHandle_t handle,
                                    cublasFillMode_t fill, int n, E *a, int lda,
                                    int *info, Run run) {
  using View = view<strided<E>>;
  session with = untraced::session_of(handle);
  cudaStream_t stream = with.stream();
  View given = matrix_view(a, n, n, lda).as(shape::hermitian, fill);
  square<E> factor(n, stream), error(n, stream), slopes(n, stream);
  blas::assign(stream, factor.all, constants<View>{given});
  if (cusolverStatus_t done =
          untraced::factorise(run, factor.get(), (int *)nullptr, info))
    return done;
  View l = as_lower(factor.all, shape::triangular, fill);
  blas::assign(stream, error.all, given);
  solve_views<real_t<E>>(with, {1}, l, error.all);
  solve_views<real_t<E>>(with, {1}, l, error.all.under(CUBLAS_OP_C));
  multiply_views<real_t<E>>(
      with, {1}, l,
      halved_diagonal<View>{error.all.as(shape::triangular, lower)}, {0},
      slopes.all);
  blas::assign(stream, as_lower(given, shape::triangular, fill),
               with_slopes<View>{l, slopes.all});
  return CUSOLVER_STATUS_SUCCESS;
}

inline cusolverStatus_t finish_solve(cudaStream_t stream, bool has_failed,
                                     int *info) {
  cudaMemsetAsync(info, 0, sizeof *info, stream);
  return has_failed ? CUSOLVER_STATUS_INVALID_VALUE : CUSOLVER_STATUS_SUCCESS;
}

template <class E, class Pivot>
cusolverStatus_t getrs(cusolverDnHandle_t handle, operation op, int n,
                       int columns, const E *a, int lda, const Pivot *pivots,
                       E *b, int ldb, int *info) {
  session with = untraced::session_of(handle);
  auto x = matrix_view(b, n, columns, ldb);
  bool is_upright = op == CUBLAS_OP_N, has_failed = !x.is_valid;
  for (int step = 0; step < 3 && n > 0 && !has_failed; ++step) {
    int part = is_upright ? step : 2 - step;
    if (part == 0)
      permute_rows(with.stream(), x, x, pivots, !is_upright);
    else
      has_failed = solve_views<real_t<E>>(
          with, {1},
          triangle(a, n, lda, part == 1 ? lower : upper, op,
                   part == 1 ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT),
          x);
  }
  return finish_solve(with.stream(), has_failed, info);
}

template <class E>
cusolverStatus_t potrs(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                       int columns, const E *a, int lda, E *b, int ldb,
                       int *info) {
  session with = untraced::session_of(handle);
  auto l = as_lower(matrix_view(a, n, n, lda), shape::triangular, fill);
  auto x = matrix_view(b, n, columns, ldb);
  return finish_solve(
      with.stream(),
      solve_views<real_t<E>>(with, {1}, l, x) ||
          solve_views<real_t<E>>(with, {1}, l.under(CUBLAS_OP_C), x),
      info);
}

} // namespace clad::detail::blas

namespace clad::custom_derivatives {

#define CLAD_DETAIL_FACTORS(letter)                                            \
  CLAD_DETAIL_SET_UP(cusolverDn##letter##getrf_bufferSize)                     \
  CLAD_DETAIL_SET_UP(cusolverDn##letter##potrf_bufferSize)                     \
  CLAD_DETAIL_STAND_IN(cusolverDn##letter##getrs, blas::getrs)                 \
  CLAD_DETAIL_STAND_IN(cusolverDn##letter##potrs, blas::potrs)                 \
  template <class E>                                                           \
  cusolverStatus_t cusolverDn##letter##getrf_stand_in(                         \
      cusolverDnHandle_t handle, int m, int n, E *a, int lda, E *work,         \
      int *pivots, int *info) {                                                \
    if (m != n)                                                                \
      ::clad::detail::untraced::refuse(                                        \
          "getrf has derivatives only for a square matrix");                   \
    if (m != n || n <= 0 || lda < n)                                           \
      return ::clad::detail::untraced::factorise(                              \
          [=](E *all) {                                                        \
            return ::cusolverDn##letter##getrf(handle, m, n, all, lda, work,   \
                                               pivots, info);                  \
          },                                                                   \
          a, pivots, info);                                                    \
    return ::clad::detail::blas::factorise_lu(                                 \
        handle, n, a, lda, pivots, info, [=](E *copy) {                        \
          return ::cusolverDn##letter##getrf(handle, n, n, copy, n, work,      \
                                             pivots, info);                    \
        });                                                                    \
  }                                                                            \
  template <class E>                                                           \
  cusolverStatus_t cusolverDn##letter##potrf_stand_in(                         \
      cusolverDnHandle_t handle, cublasFillMode_t fill, int n, E *a, int lda,  \
      E *work, int size, int *info) {                                          \
    if (n < 0 || lda < n)                                                      \
      return CUSOLVER_STATUS_INVALID_VALUE;                                    \
    return ::clad::detail::blas::factorise_cholesky(                           \
        handle, fill, n, a, lda, info, [=](E *copy) {                          \
          return ::cusolverDn##letter##potrf(handle, fill, n, copy, n ? n : 1, \
                                             work, size, info);                \
        });                                                                    \
  }

// clang-format off
CLAD_DETAIL_SET_UP(cusolverDnCreate)
CLAD_DETAIL_SET_UP(cusolverDnCreateParams)
CLAD_DETAIL_SET_UP(cusolverDnXgetrf_bufferSize)
CLAD_DETAIL_SET_UP(cusolverDnXpotrf_bufferSize)
CLAD_DETAIL_DESTROY(cusolverDnDestroy)
CLAD_DETAIL_DESTROY(cusolverDnDestroyParams)
CLAD_DETAIL_FACTORS(S)
CLAD_DETAIL_FACTORS(D)
CLAD_DETAIL_FACTORS(C)
CLAD_DETAIL_FACTORS(Z)
#undef CLAD_DETAIL_FACTORS
// clang-format on

template <class Type>
cusolverStatus_t
cusolverDnXgetrf_stand_in(cusolverDnHandle_t handle,
                          cusolverDnParams_t settings, int64_t m, int64_t n,
                          Type type, void *a, int64_t lda, int64_t *pivots,
                          Type computes, void *on_device, size_t device_bytes,
                          void *on_host, size_t host_bytes, int *info) {
  using namespace ::clad::detail;
  cusolverStatus_t done = CUSOLVER_STATUS_INVALID_VALUE;
  if (m != n)
    untraced::refuse("getrf has derivatives only for a square matrix");
  blas::with_type<false>(type, [&](auto tag) {
    using E = typename decltype(tag)::type;
    auto run = [=](E *matrix) {
      return ::cusolverDnXgetrf(
          handle, settings, m, n, type, matrix, m == n && n ? n : lda, pivots,
          computes, on_device, device_bytes, on_host, host_bytes, info);
    };
    if (lda >= m)
      done = m == n && n > 0
                 ? blas::factorise_lu(handle, n, (E *)a, lda, pivots, info, run)
                 : untraced::factorise(run, (E *)a, pivots, info);
  });
  return done;
}

template <class Type>
cusolverStatus_t
cusolverDnXpotrf_stand_in(cusolverDnHandle_t handle,
                          cusolverDnParams_t settings, cublasFillMode_t fill,
                          int64_t n, Type type, void *a, int64_t lda,
                          Type computes, void *on_device, size_t device_bytes,
                          void *on_host, size_t host_bytes, int *info) {
  using namespace ::clad::detail::blas;
  cusolverStatus_t done = CUSOLVER_STATUS_INVALID_VALUE;
  with_type<false>(type, [&](auto tag) {
    using E = typename decltype(tag)::type;
    if (n >= 0 && lda >= n)
      done =
          factorise_cholesky(handle, fill, n, (E *)a, lda, info, [=](E *copy) {
            return ::cusolverDnXpotrf(handle, settings, fill, n, type, copy,
                                      n ? n : 1, computes, on_device,
                                      device_bytes, on_host, host_bytes, info);
          });
  });
  return done;
}

template <class Type>
cusolverStatus_t cusolverDnXgetrs_stand_in(
    cusolverDnHandle_t handle, cusolverDnParams_t, cublasOperation_t op,
    int64_t n, int64_t columns, Type type, const void *a, int64_t lda,
    const int64_t *pivots, Type, void *b, int64_t ldb, int *info) {
  using namespace ::clad::detail::blas;
  cusolverStatus_t done = CUSOLVER_STATUS_INVALID_VALUE;
  with_type<false>(type, [&](auto tag) {
    using E = typename decltype(tag)::type;
    done = getrs(handle, op, n, columns, (const E *)a, lda, pivots, (E *)b, ldb,
                 info);
  });
  return done;
}

template <class Type>
cusolverStatus_t
cusolverDnXpotrs_stand_in(cusolverDnHandle_t handle, cusolverDnParams_t,
                          cublasFillMode_t fill, int64_t n, int64_t columns,
                          Type type, const void *a, int64_t lda, Type, void *b,
                          int64_t ldb, int *info) {
  using namespace ::clad::detail::blas;
  cusolverStatus_t done = CUSOLVER_STATUS_INVALID_VALUE;
  with_type<false>(type, [&](auto tag) {
    using E = typename decltype(tag)::type;
    done =
        potrs(handle, fill, n, columns, (const E *)a, lda, (E *)b, ldb, info);
  });
  return done;
}

} // namespace clad::custom_derivatives

#endif // CLAD_LIBRARIES_BLAS_SOLVER_CUH
