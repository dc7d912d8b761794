// Loops, reductions and scans, under each kind of policy and functor.
// REQUIRES: kokkos
// RUN: %clad_kokkos %s -o %t && %t

#include "check.h"

using Kokkos::parallel_for;
using Kokkos::parallel_reduce;
using Kokkos::parallel_scan;

struct Solver {
  struct Step {};
  struct Norm {};
  Vector u, next;
  double rate;

  KOKKOS_FUNCTION void operator()(Step, int i) const {
    next(i) = u(i) + rate * u(i) * (u(i - 1) - 2 * u(i) + u(i + 1));
  }
  KOKKOS_FUNCTION void operator()(Norm, int i, double &sum) const {
    sum += u(i) * u(i);
  }

  double run(int steps) {
    const int n = u.extent_int(0);
    for (int t = 0; t < steps; ++t) {
      parallel_for("step", Kokkos::RangePolicy<Step>(1, n - 1), *this);
      std::swap(u, next);
    }
    double norm = 0;
    parallel_reduce("norm", Kokkos::RangePolicy<Norm>(0, n), *this, norm);
    return norm;
  }
};

double timeLoop(Vector x, double a) {
  return Solver{x, Vector("next", x.extent(0)), 0.1 * a}.run(x.extent_int(0));
}

double byValue(Solver solver) { return solver.run(1); }

double extremes(Vector x, double a) {
  double least = 0, most = 0;
  parallel_reduce(
      x.extent(0),
      KOKKOS_LAMBDA(int i, double &m) { m = std::fmin(m, x(i) + a * x(0)); },
      Kokkos::Min<double>(least));
  parallel_reduce(
      Box({1, 2}, {3, 100}),
      KOKKOS_LAMBDA(int i, int j, double &m) {
        if (x(i) * x(j) > m)
          m = x(i) * x(j);
      },
      Kokkos::Max<double>(most));
  return least * most;
}

struct Product {
  using value_type = double;
  Vector x;
  KOKKOS_FUNCTION void operator()(int i, double &p) const { p *= x(i); }
  KOKKOS_FUNCTION void init(double &p) const { p = 1; }
#if KOKKOS_VERSION < 30700
  void join(volatile double &p, const volatile double &q) const { p = p * q; }
#else
  KOKKOS_FUNCTION void join(double &p, const double &q) const { p *= q; }
#endif
};

double results(Vector x, double a) {
  double product = 0, sum = 0, most = 0;
  int count = 0;
  parallel_reduce(x.extent(0), Product{x}, product);
  parallel_reduce(
      x.extent(0),
      KOKKOS_LAMBDA(int i, double &s, double &m) {
        s += a * x(i);
        m = std::fmax(m, x(i) * x(i));
      },
      sum, Kokkos::Max<double>(most));
  parallel_reduce(
      x.extent(0), KOKKOS_LAMBDA(int i, int &n) { n += x(i) > 1.1; }, count);
  Kokkos::View<double> total("total");
  parallel_reduce(
      x.extent(0), KOKKOS_LAMBDA(int i, double &s) { s += x(i) * sum; }, total);
  parallel_for(x.extent(0), KOKKOS_LAMBDA(int i) { x(i) /= total(); });
  return product * most * count;
}

double scans(Vector x, double a) {
  double total = 0;
  parallel_scan(
      "in place", Kokkos::RangePolicy<>(1, x.extent(0)),
      KOKKOS_LAMBDA(int i, double &partial, bool isFinal) {
        const double term = a * x(i) * x(i);
        if (isFinal)
          x(i) = std::sin(0.01 * partial);
        partial += term;
      },
      total);
  return 0.01 * total;
}

// Each iteration has a tape, and gathers by indices that come from memory.
double recurrences(Vector x, double a) {
  const int n = x.extent_int(0);
  Kokkos::View<int *> from("from", n);
  Vector y("y", n);
  parallel_for(n, KOKKOS_LAMBDA(int i) { from(i) = i * i % n; });
  parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        double s = x(i);
        for (int k = 0; k <= i; ++k)
          s = std::sin(s * x(from(k))) + a;
        y(i) = s;
      });
  Kokkos::deep_copy(x, y);
  return 0;
}

double scale = 0;

// What only a back end on the host allows.
double onHost(double a, const double *weights) {
  using Range = Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>;
  Kokkos::View<double *, Kokkos::HostSpace> v("v", 3);
  double squares[3] = {}, total = 0;
  scale = a * a;
  parallel_for(Range(0, 3), [&](int i) {
    v(i) = a * weights[i];
    squares[i] = v(i) * v(i);
  });
  a = 0;
  parallel_reduce(
      Range(0, 3), [&](int i, double &s) { s += scale * squares[i]; }, total);
  return total;
}

void checkOtherRequests() {
  // It is a^4 times the sum of the squares of the weights.
  const double weights[] = {1, 2, 3};
  double dA = 0, dWeights[3] = {};
  clad::gradient(onHost).execute(2, weights, &dA, dWeights);
  expect("d_a", dA, 4 * 8 * 14);
  expect("d_weights", dWeights[2], 16 * 6);
  expect("first", clad::differentiate(onHost, "a").execute(2, weights), dA);
  expect("second", clad::differentiate<2>(onHost, "a").execute(2, weights),
         12 * 4 * 14);

  // The copy swaps its Views, but the seeds stay with the caller's.
  Solver solver{vectorOf({1, 2, 4}), Vector("next", 3), 0.5};
  Solver adjoint{vectorOf({0, 0, 0}), vectorOf({0, 1, 0}), 0};
  clad::gradient(byValue).execute(solver, &adjoint);
  expect("d_rate", adjoint.rate, (2 * 3 + 1) * 2);
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  CHECK_BOTH(timeLoop, 9);
  CHECK_BOTH(extremes, 300);
  CHECK_BOTH(results, 20);
  CHECK_BOTH(scans, 300);
  CHECK_BOTH(recurrences, 7);
  checkOtherRequests();
  return failures;
}
