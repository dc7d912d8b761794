// Compares both modes with central differences, on whichever back end Kokkos
// was built with.

#ifndef CLAD_TEST_KOKKOS_CHECK_H
#define CLAD_TEST_KOKKOS_CHECK_H

#include "clad/Differentiator/KokkosBuiltins.h"

#include <cmath>
#include <cstdio>
#include <vector>

using Vector = Kokkos::View<double *>;
using Matrix = Kokkos::View<double **>;
using Box = Kokkos::MDRangePolicy<Kokkos::Rank<2>>;

inline int failures = 0;

inline void expect(const char *what, double got, double wanted) {
  if (std::fabs(got - wanted) <= 1e-6 * (1 + std::fabs(wanted)))
    return;
  std::printf("%s: got %.12g, wanted %.12g\n", what, got, wanted);
  ++failures;
}

inline Vector vectorOf(const std::vector<double> &values) {
  Vector view("values", values.size());
  Kokkos::deep_copy(view, Kokkos::View<const double *, Kokkos::HostSpace>(
                              values.data(), values.size()));
  return view;
}

template <class View> std::vector<double> valuesOf(const View &view) {
  auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
  return {host.data(), host.data() + host.span()};
}

inline std::vector<double> samples(int count, double phase) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = 1 + 0.5 * std::sin(1.7 * i + phase);
  return values;
}

/// For `double f(Vector x, double a)`, which may overwrite x. The objective is
/// its result plus a weighted sum of what it leaves there.
template <class F, class Reverse, class Forward>
void check(const char *name, F f, Reverse reverse, Forward forward, int size) {
  const double a = 0.7, step = 1e-6;
  const auto x = samples(size, 0), weights = samples(size, 1),
             along = samples(size, 2);
  auto dot = [](const auto &p, const auto &q) {
    double sum = 0;
    for (std::size_t i = 0; i < p.size(); ++i)
      sum += p[i] * q[i];
    return sum;
  };
  auto objective = [&](int moved, double by) {
    std::vector<double> start = x;
    if (moved < size)
      start[moved] += by;
    Vector view = vectorOf(start);
    double result = f(view, moved == size ? a + by : a);
    return result + dot(weights, valuesOf(view));
  };

  Vector view = vectorOf(x), adjoint = vectorOf(weights);
  double dA = 0;
  double value = reverse.evaluate(view, a, &adjoint, &dA).value;
  expect(name, value + dot(weights, valuesOf(view)), objective(0, 0));
  expect(name, view.use_count(), 1);
  std::vector<double> gradient = valuesOf(adjoint);
  gradient.push_back(dA);
  for (int i = 0; i <= size; i += size - i > 50 ? 17 : 1)
    expect(name, gradient[i],
           (objective(i, step) - objective(i, -step)) / (2 * step));

  Vector tangent = vectorOf(along);
  double vA = 0.3;
  double slope = forward.execute(vectorOf(x), a, &tangent, &vA);
  expect(name, slope + dot(weights, valuesOf(tangent)),
         dot(along, gradient) + vA * dA);
}

#define CHECK_BOTH(f, size)                                                    \
  check(#f, f, clad::gradient(f), clad::jacobian_vector_product(f), size)

#endif // CLAD_TEST_KOKKOS_CHECK_H
