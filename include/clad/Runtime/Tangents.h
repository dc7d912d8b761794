//===- Tangents.h - What forward mode and its users call --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_TANGENTS_H
#define CLAD_RUNTIME_TANGENTS_H

#include "clad/Runtime/Scalars.h"

#ifndef __CUDACC_RTC__
#include "clad/Runtime/HostScratch.h"
#endif

namespace clad::detail {

#ifndef __CUDACC_RTC__
/// Hands over a block whose tangent is to be found from its address.
inline thread_local void *new_block;

/// The tangent of memory that was given none, which differs for each \p level.
inline void *tangent_in(host_scratch &scratch, const volatile void *pointer,
                        unsigned level) {
  if (pointer == new_block)
    scratch.note_block(pointer);
  return scratch.adjoint_of(pointer, level + 1);
}
#endif

/// Clears a new block for the tangent of one that the primal has allocated.
CLAD_DETAIL_INLINE void *zeroed(void *block, std::size_t bytes) {
  return block ? memset(block, 0, bytes) : nullptr;
}

/// Marks a value whose rounding counts in clad::estimate_error.
template <class T> CLAD_DETAIL_INLINE T rounding_of(T value, T) {
  return value;
}

/// The derivative of digamma of order \p n, which is at least 1.
template <class T> CLAD_DETAIL_INLINE T polygamma(T n, T x) {
  // It is (-1)^(n+1) n! times the sum of (x + k)^-(n+1) over all k >= 0. The
  // first terms are added, and the rest given by the Euler-Maclaurin formula.
  constexpr int most_terms = 1 << 20;
  T sum = 0;
  if (x < -most_terms)
    return not_a_number<T>();
  for (; x < 24 + n; x += 1)
    sum += std::pow(x, -n - 1);
  const T bernoulli[] = {T(1) / 6,   T(-1) / 30, T(1) / 42,
                         T(-1) / 30, T(5) / 66,  T(-691) / 2730};
  T power = std::pow(x, -n), k = 2;
  T term = power / (x * x) * (n + 1) / 2;
  sum += power / n + power / (2 * x);
  for (T b : bernoulli) {
    sum += b * term;
    term *= (n + k) * (n + k + 1) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  for (int factor = 2; factor <= n; ++factor)
    sum *= T(-factor);
  return sum;
}

/// Adds the Hessian by N inputs, or its diagonal, to \p result.
/// `add_row(i, reals, integers, row, row_of_integers)` takes zeros in its first
/// two arrays. It adds row i to the third, but to the fourth where an input is
/// an integer.
#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#pragma nv_exec_check_disable // A row runs on the side of its caller.
#endif
template <class T, long N, bool OnlyDiagonal, class R, class Row>
CLAD_DETAIL_INLINE void fill_hessian(R *result, Row add_row) {
  const T reals[N] = {};
  const long integers[N] = {};
  for (long i = 0; i < N; ++i) {
    T row[N] = {};
    long row_of_integers[N] = {};
    add_row(i, reals, integers, row, row_of_integers);
    for (long j = OnlyDiagonal ? i : 0; j < (OnlyDiagonal ? i + 1 : N); ++j)
      result[OnlyDiagonal ? i : i * N + j] += R(row[j] + T(row_of_integers[j]));
  }
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_TANGENTS_H
