// Each refusal goes away when its advice is followed.
// REQUIRES: kokkos
// RUN: %clad_kokkos %refused %s
// RUN: %clad_kokkos %s -o %t && %t

#include "check.h"

#include <Kokkos_Sort.hpp>

using Kokkos::parallel_for;
using Kokkos::parallel_reduce;

struct Moments {
  using value_type = double[];
  int value_count;
  Vector v;
  KOKKOS_FUNCTION void operator()(int i, int j, value_type sums) const {
    sums[j] += v(i) * v(j);
  }
  KOKKOS_FUNCTION void operator()(int i, value_type sums) const {
    (*this)(i / 2, i % 2, sums);
  }
};
double arrays(Vector x, double a) {
  double sums[2];
#ifdef REFUSED
  // expected-error@+1 {{use a RangePolicy}}
  parallel_reduce(Box({0, 0}, {4, 2}), Moments{2, x}, sums);
#else
  parallel_reduce(Kokkos::RangePolicy<>(0, 8), Moments{2, x}, sums);
#endif
  return a * sums[0] * sums[1];
}

double largest(Vector x, double a) {
  double most = 0;
  auto body = KOKKOS_LAMBDA(int i, double &m) { m = m > x(i) ? m : x(i); };
#ifdef REFUSED
  // expected-error@+1 {{pass a reducer, such as Kokkos::Max}}
  parallel_reduce(4, body, most);
#else
  parallel_reduce(4, body, Kokkos::Max<double>(most));
#endif
  return a * most;
}

double atomicLargest(Vector x, double a) {
#ifdef REFUSED
  parallel_for(
      3, KOKKOS_LAMBDA(int i) {
        // expected-error@+1 {{use a reduction}}
        Kokkos::atomic_fetch_max(&x(3), x(i));
      });
  return 0;
#else
  return largest(x, a);
#endif
}

double ofRows(Vector x, double a) {
#ifdef REFUSED
  Kokkos::View<Vector *, Kokkos::HostSpace> rows("rows", 1);
  rows(0) = x;
  // expected-error@+1 {{capture that View itself}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { rows(0)(i) *= a; });
#else
  parallel_for(4, KOKKOS_LAMBDA(int i) { x(i) *= a; });
#endif
  return 0;
}

#ifdef REFUSED
void plainPointer(double *x) {
  // expected-error@+1 {{capture a View instead}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { x[i] *= x[i]; });
}
#else
void plainPointer(double *x) {
  Vector view(x, 4);
  parallel_for(4, KOKKOS_LAMBDA(int i) { view(i) *= view(i); });
}
#endif
double wrapped(Vector x, double) { return plainPointer(x.data()), 0; }

struct Keeper {
  Vector x;
#ifdef REFUSED
  double last = 0;
  double run() {
    // expected-error@+1 {{keep what it writes in a View}}
    parallel_for(1, [this](int) { last = x(0); });
    return last;
  }
#else
  Vector last{"last", 1};
  double run() {
    Vector from = x, to = last;
    parallel_for(1, KOKKOS_LAMBDA(int) { to(0) = from(0); });
    return valuesOf(last)[0];
  }
#endif
};
double keeps(Vector x, double a) { return a * Keeper{x}.run(); }

double packs(Vector x, double a) {
  Kokkos::View<char *> bytes("bytes", 32);
#ifdef REFUSED
  // expected-error@+1 {{make an unmanaged View of floating-point values outside the loop}}
  parallel_for(4, KOKKOS_LAMBDA(int i) { ((double *)bytes.data())[i] = x(i); });
#else
  Vector reals((double *)bytes.data(), 4);
  parallel_for(4, KOKKOS_LAMBDA(int i) { reals(i) = x(i); });
  parallel_for(4, KOKKOS_LAMBDA(int i) { x(i) = a * reals(3 - i); });
#endif
  return 0;
}

double allocates(Vector x, double a) {
#ifndef REFUSED
  Vector own("own", 4);
#endif
  // expected-error@+1 {{do that outside it}}
  parallel_for(
      4, KOKKOS_LAMBDA(int i) {
#ifdef REFUSED
        Vector own("own", 4);
#endif
        own(i) = a * x(i);
        x(i) *= own(i);
      });
  return 0;
}

double sorts(Vector x, double a) {
#ifdef REFUSED
  Kokkos::sort(x); // expected-error {{such as indices}}
#else
  // Each key is a rank, and then an index.
  Kokkos::View<int *> keys("keys", 4);
  parallel_for(
      4, KOKKOS_LAMBDA(int i) { keys(i) = int(1000 * x(i) + 0.5) * 4 + i; });
  Kokkos::sort(keys);
  Vector sorted("sorted", 4);
  parallel_for(4, KOKKOS_LAMBDA(int i) { sorted(i) = a * x(keys(i) % 4); });
  Kokkos::deep_copy(x, sorted);
#endif
  return 0;
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
#ifdef REFUSED
  clad::gradient(arrays);
  clad::gradient(largest);
  clad::gradient(atomicLargest);
  clad::gradient(ofRows);
  clad::gradient(plainPointer);
  clad::gradient(&Keeper::run);
  clad::gradient(packs);
  clad::gradient(allocates);
  clad::gradient(sorts);
#else
  CHECK_BOTH(arrays, 4);
  CHECK_BOTH(largest, 4);
  CHECK_BOTH(atomicLargest, 4);
  CHECK_BOTH(ofRows, 4);
  CHECK_BOTH(wrapped, 4);
  CHECK_BOTH(keeps, 4);
  CHECK_BOTH(packs, 4);
  CHECK_BOTH(allocates, 4);
  CHECK_BOTH(sorts, 4);
#endif
  return failures;
}
