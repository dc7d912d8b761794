// Teams with nested patterns and scratch memory, and sums into arrays.
// REQUIRES: kokkos
// RUN: %clad_kokkos %s -o %t && %t

#include "check.h"

#include <Kokkos_ScatterView.hpp>

using Kokkos::parallel_for;
using Kokkos::parallel_reduce;
using Kokkos::TeamThreadRange;
using Kokkos::ThreadVectorRange;

// Teams on a GPU are refused.
#ifndef KOKKOS_ENABLE_CUDA
using Teams = Kokkos::TeamPolicy<>;
using Member = Teams::member_type;
template <class T>
using Scratch = Kokkos::View<T *, Teams::execution_space::scratch_memory_space,
                             Kokkos::MemoryUnmanaged>;

double nested(Vector x, double a) {
  double total = 0;
  parallel_reduce(
      "rows", Teams(3, Kokkos::AUTO),
      KOKKOS_LAMBDA(const Member &team, double &sum) {
        const int row = 8 * team.league_rank();
        double dot = 0;
        parallel_reduce(
            TeamThreadRange(team, 1, 4),
            [&](int j, double &inner) {
              double most = 0;
              parallel_reduce(
                  ThreadVectorRange(team, 2),
                  [&](int k, double &m) { m = fmax(m, x(row + 2 * j + k)); },
                  Kokkos::Max<double>(most));
              inner += a * most * x(row + j);
            },
            dot);
        Kokkos::single(Kokkos::PerTeam(team),
                       [&] { sum += sin(dot) / team.league_size(); });
      },
      total);
  return total;
}

double staged(Vector x, double a) {
  const int n = 6;
  parallel_for(
      Teams(4, 1).set_scratch_size(
          0, Kokkos::PerTeam(2 * Scratch<double>::shmem_size(n) +
                             Scratch<int>::shmem_size(n))),
      KOKKOS_LAMBDA(Member team) {
        Scratch<double> tile(team.team_scratch(0), n);
        Scratch<int> order(team.team_scratch(0), n);
        Scratch<double> sums(team.team_scratch(0), n);
        const int first = n * team.league_rank() + team.team_rank();
        parallel_for(TeamThreadRange(team, n), [&](int j) {
          tile(j) = exp(a * x(first + j));
          order(j) = n - 1 - j;
        });
        team.team_barrier();
        Kokkos::parallel_scan(ThreadVectorRange(team, n),
                              [&](int j, double &sum, bool isFinal) {
                                sum += tile(j);
                                if (isFinal)
                                  sums(j) = sum;
                              });
        parallel_for(TeamThreadRange(team, n),
                     [&](int j) { x(first + j) = tile(order(j)) / sums(j); });
      });
  return 0;
}
#endif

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
  CHECK_BOTH(nested, 24);
  CHECK_BOTH(staged, 24);
  namespace sv = Kokkos::Experimental;
  using Copies = sv::ScatterView<double *, Kokkos::LayoutRight,
                                 Teams::execution_space, sv::ScatterSum,
                                 sv::ScatterDuplicated, sv::ScatterNonAtomic>;
  CHECK_BOTH(scattered<Copies>, 30);
#endif
  CHECK_BOTH(arrays, 300);
  CHECK_BOTH(scattered<Kokkos::Experimental::ScatterView<double *>>, 30);
  return failures;
}
