//===- Small.h - Roots that one thread finds --------------------*- C++ -*-===//
//
// The derivative is that of steps of Newton's method from the root, with the
// Jacobian held constant. Each step makes one more order right.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_SOLVERS_SMALL_H
#define CLAD_LIBRARIES_SOLVERS_SMALL_H
#pragma clang system_header

#include "clad/Libraries/Intrinsics.h"

#include <cmath>

namespace clad::solvers {

/// Inverts \p a in place, by elimination with pivots.
template <class T, int N> CUDA_HOST_DEVICE void invert(T (&a)[N][N]) {
  T inverse[N][N] = {};
  for (int i = 0; i < N; ++i)
    inverse[i][i] = 1;
  for (int k = 0; k < N; ++k) {
    for (int i = k + 1; i < N; ++i) {
      bool is_larger = std::fabs(a[i][k]) > std::fabs(a[k][k]);
      for (int j = 0; j < N && is_larger; ++j) {
        a[i][j] = detail::exchange(&a[k][j], a[i][j]);
        inverse[i][j] = detail::exchange(&inverse[k][j], inverse[i][j]);
      }
    }
    for (int i = 0; i < N; ++i) {
      T factor = i == k ? 0 : a[i][k] / a[k][k];
      for (int j = 0; j < N; ++j) {
        a[i][j] -= factor * a[k][j];
        inverse[i][j] -= factor * inverse[k][j];
      }
    }
  }
  for (int i = 0; i < N; ++i) {
    T diagonal = a[i][i];
    for (int j = 0; j < N; ++j)
      a[i][j] = inverse[i][j] / diagonal;
  }
}

/// \p f takes the unknowns, and then the place for the residuals.
template <int N, class F, class T>
CUDA_HOST_DEVICE void mark_root(F f, T *x, double tolerance) {
  using namespace detail::untraced;
  constexpr T smallest = sizeof(T) == sizeof(float) ? 3e-4 : 1e-8;
  T inverse[N][N], at[N], residual[N], size = smallest;
  for (int i = 0; i < N; ++i) {
    at[i] = constant(x[i]);
    size += std::fabs(at[i]);
  }
  for (int j = 0; j < N; ++j) {
    T along[N], column[N] = {};
    for (int i = 0; i < N; ++i)
      along[i] = i == j;
    push_forward<F, T>(&f, at, residual, along, column);
    for (int i = 0; i < N; ++i)
      inverse[i][j] = constant(column[i]);
  }
  invert(inverse);
  for (int order = 0; order < derivative_order(); ++order) {
    T left[N];
    f(static_cast<const T *>(at), left);
    for (int i = 0; i < N; ++i) {
      T step = 0;
      for (int j = 0; j < N; ++j)
        step += inverse[i][j] * left[j];
      if (!(std::fabs(constant(step)) <= tolerance * size))
        refuse(
            "a marked root or fixed point has not converged, or is singular");
      at[i] = with_slope_of(at[i], at[i] - step);
    }
  }
  for (int i = 0; i < N; ++i)
    x[i] = at[i];
}

} // namespace clad::solvers

#endif // CLAD_LIBRARIES_SOLVERS_SMALL_H
