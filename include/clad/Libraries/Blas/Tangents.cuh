//===- Tangents.cuh - Products in forward mode, by cuBLAS -------*- C++ -*-===//
//
// primal:  C = alpha A B + beta C
// tangent: d_C = beta d_C + d_beta C + alpha (d_A B + A d_B) + d_alpha A B
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_BLAS_TANGENTS_CUH
#define CLAD_LIBRARIES_BLAS_TANGENTS_CUH
#pragma clang system_header

#include "clad/Libraries/Blas/Calls.cuh"
#include "clad/Libraries/Untraced.cuh"

namespace clad::detail::blas {

/// Sets the tangent of `dot` or `nrm2`, whose value \p p has been computed.
template <routine R, class T>
cudaError_t reduce_tangents(const product<T> &p, const product<T> &d,
                            cudaStream_t stream) {
  CLAD_DETAIL_TRY(cudaMemsetAsync(d.c, 0, sizeof(T), stream));
  if (p.k <= 0)
    return cudaSuccess;
  T *parts = nullptr;
  CLAD_DETAIL_TRY(cudaMallocFromPoolAsync(&parts, block_size * sizeof(T),
                                          untraced::memory_pool(), stream));
  layout of_a = column(p.k, p.lda), of_b = column(p.k, p.ldb);
  cudaError_t status = cudaSuccess;
  if (d.a)
    status = add_inner_product<T>(
        stream, parts, p.k, p.k, 1, {d.a, of_a},
        {p.b, of_b, R == routine::nrm2 ? p.c : nullptr}, d.c);
  if (d.b && R == routine::dot && status == cudaSuccess)
    status = add_inner_product<T>(stream, parts, p.k, p.k, 1, {d.b, of_b},
                                  {p.a, of_a}, d.c);
  cudaFreeAsync(parts, stream);
  return status;
}

/// Updates the tangent of any other routine, which is yet to change C.
template <routine R, class T>
cudaError_t multiply_tangents(cublasHandle_t handle, const product<T> &p,
                              const product<T> &d, cudaStream_t stream) {
  if (p.m <= 0 || p.n <= 0)
    return cudaSuccess;
  layout of_c = p.template layout_of_c<R>();
  if (p.beta != 1 || d.beta != 0)
    CLAD_DETAIL_TRY(launch_over(stream, combine<T>, p.m, index{p.m} * p.n,
                                p.beta, d.c, of_c, d.beta,
                                operand<T>{p.c, of_c}));
  auto add = [&](T alpha, const T *a, const T *b) {
    product<T> term = p;
    term.alpha = alpha, term.beta = 1, term.a = a, term.b = b, term.c = d.c;
    return alpha == 0 || p.k <= 0 ? cudaSuccess
                                  : multiply_with<R>(handle, term);
  };
  if (d.a)
    CLAD_DETAIL_TRY(add(p.alpha, d.a, p.b));
  if (d.b)
    CLAD_DETAIL_TRY(add(p.alpha, p.a, d.b));
  return add(d.alpha, p.a, p.b);
}

template <routine R, class T>
cudaError_t forward(const unsigned long long *arguments, void *const *tangents,
                    cudaStream_t stream) {
  const product<T> p = unpack<T>(arguments);
  auto number = [&](int i) { return T(*static_cast<double *>(tangents[i])); };
  auto buffer = [&](int i) { return static_cast<T *>(tangents[i]); };
  const product<T> d = {number(0), number(1), buffer(2), buffer(3), buffer(4)};
  auto handle = reinterpret_cast<cublasHandle_t>(p.handle);
  constexpr bool reduces = R == routine::dot || R == routine::nrm2;
  if (d.c && !reduces)
    CLAD_DETAIL_TRY(multiply_tangents<R>(handle, p, d, stream));
  CLAD_DETAIL_TRY(multiply_with<R>(handle, p));
  return d.c && reduces ? reduce_tangents<R>(p, d, stream) : cudaSuccess;
}

} // namespace clad::detail::blas

#endif // CLAD_LIBRARIES_BLAS_TANGENTS_CUH
