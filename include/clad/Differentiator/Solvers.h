//===- Solvers.h - Marks for solvers ----------------------------*- C++ -*-===//
//
// A marked solution has its implicit derivative, whatever iterations found it.
// docs/guides/solvers.md describes these.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_SOLVERS_H
#define CLAD_DIFFERENTIATOR_SOLVERS_H
#pragma clang system_header

#include "clad/Differentiator/Differentiator.h"
#include "clad/Libraries/Solvers/Implicit.h"
#include "clad/Libraries/Solvers/Small.h"

namespace clad {

namespace solvers {

inline constexpr double default_tolerance = 1e-3;

template <class F>
using if_callable = std::enable_if_t<!std::is_arithmetic_v<F>>;

template <class Step, class T> void take_step(Step *step, T *next, const T *x) {
  (*step)(next, x);
}

/// Solves with the Jacobian of `step(x) - x` by iterating the derivative of
/// that step.
template <class T, class Step> struct iteration {
  Step *step;
  space<T> vectors;

  void operator()(T *result, const T *side, const T *x, bool is_transposed,
                  double tolerance) const {
    constexpr int most_stalls = 50;
    const double enough = 8 * std::numeric_limits<T>::epsilon();
    vector<T> term = vectors.zeros(), next = vectors.zeros(),
              value = vectors.zeros();
    vectors.combine(0, term.get(), -1, side);
    double size = vectors.norm(side), least = size,
           target = size * std::max(enough, tolerance * tolerance * tolerance);
    for (int stalls = 0; size > target && stalls < most_stalls; ++stalls) {
      vectors.combine(1, result, 1, term.get());
      vectors.combine(0, next.get());
      if (is_transposed
              ? clad::gradient(take_step<Step, T>, "next, x")
                    .evaluate(step, value.get(), x, term.get(), next.get())
                    .status
              : clad::jacobian_vector_product(take_step<Step, T>, "next, x")
                    .evaluate(step, value.get(), x, next.get(), term.get())
                    .status)
        return;
      vectors.combine(0, term.get(), 1, next.get());
      size = vectors.norm(term.get());
      stalls = size < least ? 0 : stalls;
      least = std::min(least, size);
    }
  }
};

} // namespace solvers

/// Calls `solve(x, b)`, which solves A x = b for \p n unknowns. `apply(y, x)`
/// computes y = A x, and \p solve_transposed solves with the transpose.
template <class T, class Apply, class Solve, class Transposed,
          class = solvers::if_callable<Transposed>>
void linear_solve(T *x, const T *b, std::size_t n, Apply apply, Solve solve,
                  Transposed solve_transposed,
                  double tolerance = solvers::default_tolerance) {
  detail::untraced::run_solver(&solve, x, b);
  if (detail::untraced::derivative_order())
    solvers::mark(
        solvers::equation::linear, x, b, n, apply,
        [&](T *result, const T *side, const T *, bool is_transposed, double) {
          is_transposed ? (void)solve_transposed(result, side)
                        : (void)solve(result, side);
        },
        tolerance);
}

/// The same for a symmetric A.
template <class T, class Apply, class Solve>
void linear_solve(T *x, const T *b, std::size_t n, Apply apply, Solve solve,
                  double tolerance = solvers::default_tolerance) {
  clad::linear_solve(x, b, n, apply, solve, solve, tolerance);
}

/// Calls `solve(x)`, which makes \p x a fixed point of `step(next, x)`.
template <class T, class Step, class Solve>
void fixed_point(T *x, std::size_t n, Step step, Solve solve,
                 double tolerance = solvers::default_tolerance) {
  detail::untraced::run_solver(&solve, x);
  // Its requests must be seen before any rule is looked for.
  if (false)
    (void)&solvers::iteration<T, Step>::operator();
  if (detail::untraced::derivative_order())
    solvers::mark<T>(solvers::equation::fixed_point, x, nullptr, n, step,
                     solvers::iteration<T, Step>{
                         &step, {n, detail::untraced::is_on_device(x)}},
                     tolerance);
}

/// Calls `solve(x)`, which makes \p x a root of `residual(r, x)`.
/// `solve_jacobian(step, side, x, is_transposed)` solves with the Jacobian.
template <class T, class Residual, class Solve, class Jacobian>
void root(T *x, std::size_t n, Residual residual, Solve solve,
          Jacobian solve_jacobian,
          double tolerance = solvers::default_tolerance) {
  detail::untraced::run_solver(&solve, x);
  if (detail::untraced::derivative_order())
    solvers::mark<T>(
        solvers::equation::root, x, nullptr, n, residual,
        [&](T *result, const T *side, const T *at, bool is_transposed, double) {
          solve_jacobian(result, side, at, is_transposed);
        },
        tolerance);
}

// These work in kernels too, and come after the loop that has found x.

/// Says that `residual(r, x)` gives zeros.
template <class Residual, class T, int N>
CUDA_HOST_DEVICE void root(Residual residual, T (&x)[N],
                           double tolerance = solvers::default_tolerance) {
  if (detail::untraced::derivative_order())
    solvers::mark_root<N>([&](const T *at, T *left) { residual(left, at); }, x,
                          tolerance);
}

/// Gives \p x, at which `f(x)` is 0.
template <class F, class T,
          class = std::enable_if_t<std::is_floating_point_v<T>>>
CUDA_HOST_DEVICE T root(F f, T x,
                        double tolerance = solvers::default_tolerance) {
  T unknowns[] = {x};
  clad::root([&](T *left, const T *at) { *left = f(*at); }, unknowns,
             tolerance);
  return unknowns[0];
}

/// Says that `step(next, x)` gives \p x again.
template <class Step, class T, int N>
CUDA_HOST_DEVICE void
fixed_point(Step step, T (&x)[N],
            double tolerance = solvers::default_tolerance) {
  clad::root(
      [&](T *left, const T *at) {
        step(left, at);
        for (int i = 0; i < N; ++i)
          left[i] -= at[i];
      },
      x, tolerance);
}

/// Gives \p x, which is `step(x)`.
template <class Step, class T,
          class = std::enable_if_t<std::is_floating_point_v<T>>>
CUDA_HOST_DEVICE T fixed_point(Step step, T x,
                               double tolerance = solvers::default_tolerance) {
  return clad::root([&](T at) { return step(at) - at; }, x, tolerance);
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_SOLVERS_H
