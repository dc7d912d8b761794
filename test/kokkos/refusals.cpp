// What cannot be differentiated is an error at the user's line, but only if
// derivatives reach it.
// REQUIRES: kokkos
// RUN: %clad_kokkos -fsyntax-only -Xclang -verify -Xclang -verify-ignore-unexpected=note,warning -ferror-limit=0 %s

#include "check.h"

using Kokkos::parallel_for;

struct Moments {
  using value_type = double[];
  int value_count;
  Vector v;
  KOKKOS_FUNCTION void operator()(int i, int j, value_type sums) const {
    sums[j] += v(i);
  }
};

void arrays(Vector x, Vector unrelated) {
  auto square = [](const Vector &v) {
    // expected-error@+1 {{a reduction into an array is supported over one index}}
    Kokkos::parallel_reduce(Box({0, 0}, {4, 2}), Moments{2, v}, v);
  };
  square(unrelated);
  square(x);
}

void order(Vector x, Vector y) {
  parallel_for(
      4, KOKKOS_LAMBDA(int i) {
        // expected-error@+1 {{depends on the order in which threads arrive}}
        y(i) = Kokkos::atomic_fetch_add(&y(4), x(i));
      });
}

void tickets(Vector x, Kokkos::View<int> next) {
  parallel_for(
      4, KOKKOS_LAMBDA(int i) {
        // expected-error@+1 {{its gradient would run it again}}
        x(4 + Kokkos::atomic_fetch_add(&next(), 1)) = x(i);
      });
}

void nested(Kokkos::View<Vector *> rows) {
  // expected-error@+1 {{its body finds or stores a View or a pointer in memory}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { rows(i)(0) *= rows(i)(1); });
}

double notASum(Vector x) {
  double most = 0;
  // expected-error@+1 {{its body does more than add to the sum}}
  Kokkos::parallel_reduce(
      4, KOKKOS_LAMBDA(int i, double &m) { m = m > x(i) ? m : x(i); }, most);
  return most;
}

void plainPointer(double *x) {
  // expected-error@+1 {{through a pointer of unknown extent}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { x[i] *= x[i]; });
}

struct Shared {
  Vector x;
  double last = 0;
  void run() {
    // expected-error@+1 {{changes an object that it shares}}
    parallel_for(4, [this](int i) { last = x(i); });
  }
};

void packs(Vector x) {
  Kokkos::View<char *> bytes("bytes", 32);
  // expected-error@+1 {{keeps floating-point values in memory of integers or bytes}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { ((double *)bytes.data())[i] = x(i); });
}

void copiesBytes(Vector x) {
  Kokkos::View<char *> from("from", 32), to("to", 32);
  Kokkos::deep_copy(Vector((double *)from.data(), 4), x);
  // expected-error@+1 {{rebuilt from the bits}}
  Kokkos::deep_copy(to, from);
  Kokkos::deep_copy(x, Vector((double *)to.data(), 4));
}

void overwrite(Vector x) {
  // expected-error@+1 {{'adjoint_only' cannot undo this write}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { x(i) *= x(i); });
}

// expected-error@+1 {{cannot be taken of a function with parallel loops}}
double rounded(double a) {
  double total = 0;
  Kokkos::parallel_reduce(4, KOKKOS_LAMBDA(int, double &s) { s += a; }, total);
  return total;
}

void request() {
  clad::gradient(arrays, "x");
  clad::gradient(order);
  clad::gradient(tickets, "x");
  clad::gradient(nested);
  clad::gradient(notASum);
  clad::gradient(plainPointer);
  clad::gradient(packs);
  clad::gradient(copiesBytes);
  clad::gradient(&Shared::run);
  clad::gradient<clad::opts::adjoint_only>(overwrite);
  clad::estimate_error(rounded);
}
