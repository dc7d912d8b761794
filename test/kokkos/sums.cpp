// Sums into arrays, and through a ScatterView.
// REQUIRES: kokkos
// RUN: %clad_kokkos %s -o %t && %t

#include "check.h"

#include <Kokkos_ScatterView.hpp>

using Kokkos::parallel_for;
using Kokkos::parallel_reduce;

struct Moments {
  using value_type = double[];
  int value_count;
  Vector x;
  double a;

  KOKKOS_FUNCTION void operator()(int i, value_type sums) const {
    for (int j = 0; j < value_count; ++j)
      sums[j] += pow(x(i), j + a);
  }
};

#if KOKKOS_VERSION < 30700
using Joined = volatile double;
#else
using Joined = double;
#endif

struct Products : Moments {
  KOKKOS_FUNCTION void operator()(int i, value_type products) const {
    products[i % value_count] *= x(i) / 2 + a * a;
  }
  KOKKOS_FUNCTION void init(value_type products) const {
    for (int j = 0; j < value_count; ++j)
      products[j] = 1;
  }
  KOKKOS_FUNCTION void join(Joined *to, const Joined *from) const {
    for (int j = 0; j < value_count; ++j)
      to[j] = to[j] * from[j];
  }
};

double arrays(Vector x, double a) {
  double sums[3];
  parallel_reduce(x.extent(0), Moments{3, x, a}, sums);
  Kokkos::View<double *, Kokkos::HostSpace> products("products", 2);
  parallel_reduce(Kokkos::RangePolicy<>(1, 40), Products{{2, x, a}}, products);
  return sums[0] * sums[1] / sums[2] + products(0) * products(1);
}

template <class Scatter> double scattered(Vector x, double a) {
  Vector bins("bins", 5);
  Scatter sums(bins);
  for (int pass = 1; pass <= 2; ++pass) {
    sums.reset_except(bins);
    parallel_for(
        x.extent(0), KOKKOS_LAMBDA(int i) {
          auto access = sums.access();
          access(i * pass % 5) += a * x(i) * x(i);
          access(0) -= x(i);
        });
    Kokkos::Experimental::contribute(bins, sums);
  }
  auto host = valuesOf(bins);
  return host[0] * host[1] + host[4];
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
#ifndef KOKKOS_ENABLE_CUDA
  namespace sv = Kokkos::Experimental;
  using Copies = sv::ScatterView<double *, Kokkos::LayoutRight,
                                 Kokkos::DefaultExecutionSpace, sv::ScatterSum,
                                 sv::ScatterDuplicated, sv::ScatterNonAtomic>;
  CHECK_BOTH(scattered<Copies>, 30);
#endif
  CHECK_BOTH(arrays, 300);
  CHECK_BOTH(scattered<Kokkos::Experimental::ScatterView<double *>>, 30);
  return failures;
}
