//===- Implicit.h - The derivative of a solution ----------------*- C++ -*-===//
//
// The solver runs as it is, and gives an x at which R(x) = 0. The derivative is
// that of one step of Newton's method from there, x - J \ R(x), with x held
// constant. So R alone is differentiated, and J is solved with once.
//
// The rules below come in three phases, around two evaluations of R. What they
// check is exact. In reverse, the adjoint that is left for the first x is the
// residual of the transposed system. Forwards, so is the tangent of the second
// R. A `token` carries the norm to compare that with.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_SOLVERS_IMPLICIT_H
#define CLAD_LIBRARIES_SOLVERS_IMPLICIT_H
#pragma clang system_header

#include "clad/Libraries/Solvers/Vectors.h"

#include <cstdio>
#include <limits>

namespace clad::solvers {

enum class equation {
  /// R = f(x) - b
  linear,
  /// R = f(x) - x
  fixed_point,
  /// R = f(x)
  root
};
enum class phase { start, correct, verify };

/// \p Solver solves with J, or with its transpose.
template <class T, class Solver> struct system {
  equation kind;
  space<T> vectors;
  double tolerance;
  Solver *solver;

  void check(const char *what, double left, double scale) const {
    if (left <= tolerance * scale)
      return;
    thread_local char why[256];
    std::snprintf(why, sizeof why,
                  "%s of a marked solve leaves a relative residual of %.3g, "
                  "where %.3g is allowed; converge further, and pass a solver "
                  "for the transpose if the matrix is not symmetric",
                  what, left / scale, tolerance);
    detail::fail_derivative(why);
  }

  /// \p side = J \ side. The solver is given one of the norm \p usual, since
  /// its tolerance may be absolute.
  void solve(T *side, const T *x, bool is_transposed, double usual) const {
    double size = vectors.norm(side);
    if (size == 0)
      return;
    usual = usual > 0 ? usual : 1;
    vector<T> result = vectors.zeros();
    vectors.combine(usual / size, side);
    (*solver)(result.get(), side, x, is_transposed, tolerance);
    vectors.combine(0, side, size / usual, result.get());
  }

  void residual(T *to, const T *x, const T *b, const T *f) const {
    vectors.combine(0, to, 1, f);
    vectors.combine(1, to, -1, kind == equation::fixed_point ? x : b);
  }

  /// Checks the solution, and gives the size of a usual right side.
  double inspect(const T *x, const T *b, const T *f) const {
    vector<T> left = vectors.zeros();
    residual(left.get(), x, b, f);
    double scale = vectors.norm(kind == equation::linear ? b : x);
    if (kind == equation::root)
      solve(left.get(), x, false, 1);
    if (kind != equation::linear || scale == 0)
      scale += std::sqrt(std::numeric_limits<T>::epsilon());
    check("the solution", vectors.norm(left.get()), scale);
    return kind == equation::linear ? scale : 1;
  }

  void pull_back(phase now, const T *x, const T *b, const T *f, T *d_x, T *d_b,
                 T *d_f, double *d_token) const {
    double seed = vectors.norm(d_x);
    if (now == phase::start) {
      if (d_token && *d_token != 0)
        check("the adjoint", seed, detail::exchange(d_token, 0.));
      return vectors.combine(0, d_x);
    }
    if (now == phase::verify || seed == 0)
      return;
    vector<T> pulled = vectors.zeros();
    vectors.combine(0, pulled.get(), 1, d_x);
    solve(pulled.get(), x, true, inspect(x, b, f));
    vectors.combine(1, d_f, -1, pulled.get());
    vectors.combine(1, kind == equation::fixed_point ? d_x : d_b, 1,
                    pulled.get());
    if (d_token)
      *d_token = seed;
  }

  void push_forward(phase now, const T *x, const T *b, const T *f, T *d_x,
                    const T *d_b, const T *d_f, double *d_token) const {
    if (now == phase::start)
      return vectors.combine(0, d_x);
    vector<T> side = vectors.zeros();
    residual(side.get(), d_x, d_b, d_f);
    double size = vectors.norm(side.get());
    if (now == phase::verify) {
      if (d_token && *d_token != 0)
        check("the tangent", size, detail::exchange(d_token, 0.));
      return;
    }
    if (size != 0)
      solve(side.get(), x, false, inspect(x, b, f));
    vectors.combine(0, d_x, -1, side.get());
    if (d_token)
      *d_token = size;
  }
};

struct marker {
  /// It does nothing but have rules.
  template <class System, class T>
  static void solution_is(CLAD_NONDIFFERENTIABLE const System *, phase, T *,
                          const T *, const T *, double *) {}
};

/// \p evaluate computes f(x).
template <class T, class Evaluate, class Solver>
void mark(equation kind, T *x, const T *b, std::size_t n, Evaluate &evaluate,
          Solver solver, double tolerance) {
  const system<T, Solver> s = {
      kind, {n, detail::untraced::is_on_device(x)}, tolerance, &solver};
  vector<T> f = s.vectors.zeros();
  double token = 0;
  marker::solution_is<system<T, Solver>, T>(&s, phase::start, x, b, f.get(),
                                            &token);
  evaluate(f.get(), static_cast<const T *>(x));
  marker::solution_is<system<T, Solver>, T>(&s, phase::correct, x, b, f.get(),
                                            &token);
  vector<T> again = s.vectors.zeros();
  evaluate(again.get(), static_cast<const T *>(x));
  marker::solution_is<system<T, Solver>, T>(&s, phase::verify, x, b,
                                            again.get(), &token);
}

} // namespace clad::solvers

namespace clad::detail::untraced {

template <class System, class... A>
void pull_back_solution(const System *s, A... arguments) {
  s->pull_back(arguments...);
}
template <class System, class... A>
void push_solution_forward(const System *s, A... arguments) {
  s->push_forward(arguments...);
}

} // namespace clad::detail::untraced

namespace clad::custom_derivatives::class_functions {

template <class System, class T>
void solution_is_effects(effects &call, const System *s,
                         ::clad::solvers::phase now, T *x, const T *b,
                         const T *f, double *token) {
  std::size_t n = s->vectors.n;
  call.updates(x, n).reads(b, n).reads(f, n).updates(token, 1);
  if (now == ::clad::solvers::phase::correct)
    call.needs(x).needs(b).needs(f).needs_all();
}

template <class System, class T>
void solution_is_pullback(const System *s, ::clad::solvers::phase now, T *x,
                          const T *b, const T *f, double *,
                          ::clad::solvers::phase *, T *d_x, T *d_b, T *d_f,
                          double *d_token) {
  ::clad::detail::untraced::pull_back_solution(
      s, now, static_cast<const T *>(x), b, f, d_x, d_b, d_f, d_token);
}

template <class System, class T>
void solution_is_pushforward(const System *s, ::clad::solvers::phase now, T *x,
                             const T *b, const T *f, double *, const System *,
                             ::clad::solvers::phase, T *d_x, const T *d_b,
                             const T *d_f, double *d_token) {
  ::clad::detail::untraced::push_solution_forward(
      s, now, static_cast<const T *>(x), b, f, d_x, d_b, d_f, d_token);
}

} // namespace clad::custom_derivatives::class_functions

#endif // CLAD_LIBRARIES_SOLVERS_IMPLICIT_H
