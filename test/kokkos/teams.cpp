// Teams, with nested patterns, collectives and scratch memory.
// REQUIRES: kokkos
// RUN: %clad_kokkos %s -o %t && %t

#include "check.h"

using Kokkos::parallel_for;
using Kokkos::parallel_reduce;
using Kokkos::parallel_scan;
using Kokkos::PerTeam;
using Kokkos::PerThread;
using Kokkos::single;
using Kokkos::TeamThreadRange;
using Kokkos::TeamVectorRange;
using Kokkos::ThreadVectorRange;

using Teams = Kokkos::TeamPolicy<>;
using Member = Teams::member_type;
template <class T>
using Scratch = Kokkos::View<T *, Teams::execution_space::scratch_memory_space,
                             Kokkos::MemoryUnmanaged>;

/// The threads of a team, or 0 for AUTO, and the lanes of a thread.
int threads = 0, lanes = 1;

/// Kokkos's own scans over a team are right for no other shapes.
bool canScan() { return (threads & (threads - 1)) == 0 && lanes == 1; }

Teams league(int size) {
  return threads ? Teams(size, threads, lanes)
                 : Teams(size, Kokkos::AUTO, lanes);
}

double nested(Vector x, double a) {
  double total = 0;
  parallel_reduce(
      "rows", league(3),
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
        single(PerTeam(team), [&] { sum += sin(dot) / team.league_size(); });
      },
      total);
  return total;
}

double staged(Vector x, double a) {
  const int n = 12;
  parallel_for(
      league(2)
          .set_scratch_size(0, PerTeam(Scratch<double>::shmem_size(n) +
                                       Scratch<int>::shmem_size(n)))
          .set_scratch_size(1, PerTeam(Scratch<double>::shmem_size(n))),
      KOKKOS_LAMBDA(Member team) {
        Scratch<int> order(team.team_scratch(0), n);
        Scratch<double> tile(team.team_scratch(0), n);
        Scratch<double> sums(team.team_scratch(1), n);
        const int first = n * team.league_rank();
        parallel_for(TeamVectorRange(team, n), [&](int j) {
          tile(j) = exp(a * x(first + j));
          order(j) = n - 1 - j;
        });
        team.team_barrier();
        parallel_scan(TeamThreadRange(team, n),
                      [&](int j, double &sum, bool isFinal) {
                        sum += tile(j);
                        if (isFinal)
                          single(PerThread(team), [&] { sums(j) = sum; });
                      });
        team.team_barrier();
        parallel_for(TeamVectorRange(team, n),
                     [&](int j) { x(first + j) = tile(order(j)) / sums(j); });
      });
  return 0;
}

// Each thread works in scratch memory of its own.
double ownScratch(Vector x, double a) {
  const int n = 3;
  parallel_for(
      league(2).set_scratch_size(0, PerThread(Scratch<double>::shmem_size(n))),
      KOKKOS_LAMBDA(const Member &team) {
        Scratch<double> sums(team.thread_scratch(0), n);
        parallel_for(TeamThreadRange(team, 4), [&](int j) {
          const int first = n * (4 * team.league_rank() + j);
          parallel_scan(ThreadVectorRange(team, n),
                        [&](int k, double &sum, bool isFinal) {
                          sum += sin(a * x(first + k));
                          if (isFinal)
                            sums(k) = sum;
                        });
          single(PerThread(team), [] {});
          parallel_for(ThreadVectorRange(team, n),
                       [&](int k) { x(first + k) *= sums(n - 1 - k); });
        });
      });
  return 0;
}

// The result depends on the size of a team, also where Kokkos chooses it.
double collectives(Vector x, double a) {
  const bool scans = canScan();
  double total = 0;
  parallel_reduce(
      league(2),
      KOKKOS_LAMBDA(const Member &team, double &sum) {
        const int size = team.team_size();
        double own = a * x((team.league_rank() + 5 * team.team_rank()) % 24);
        double last = own, all = own * own, root = 0;
        team.team_broadcast(last, size - 1);
        team.team_reduce(Kokkos::Sum<double>(all));
        single(PerTeam(team), [&](double &r) { r = sqrt(all); }, root);
        const double before = scans ? team.team_scan(own) : 0;
        sum += (last * own + before / size) / root / sqrt(size);
      },
      total);
  return total;
}

double extremes(Vector x, double a) {
  using Least = Kokkos::MinLoc<double, int>;
  double most = 0;
  parallel_reduce(
      league(3),
      KOKKOS_LAMBDA(const Member &team, double &m) {
        Least::value_type least;
        parallel_reduce(
            TeamVectorRange(team, 8),
            [&](int j, Least::value_type &l) {
              const double v = x(8 * team.league_rank() + j);
              if (v < l.val)
                l.val = v, l.loc = j;
            },
            Least(least));
        m = fmax(m, least.val * x(least.loc) + a * a);
      },
      Kokkos::Max<double>(most));
  return most;
}

// A time loop, with teams and ranges.
double steps(Vector x, double a) {
  Vector next("next", 24);
  for (int step = 0; step < 4; ++step) {
    parallel_for(
        league(2), KOKKOS_LAMBDA(const Member &team) {
          parallel_for(TeamVectorRange(team, 12), [&](int j) {
            const int i = 12 * team.league_rank() + j;
            next(i) = x(i) + 0.2 * a * sin(x((i + 1) % 24) - x(i));
          });
        });
    parallel_for(24, KOKKOS_LAMBDA(int i) { x(i) = tanh(next(i)) + 0.5; });
  }
  return 0;
}

#if KOKKOS_VERSION >= 40300
double boxes(Vector x, double a) {
  double sum = 0, most = 0;
  parallel_reduce(
      league(2),
      KOKKOS_LAMBDA(const Member &team, double &s, double &m) {
        const int first = 12 * team.league_rank();
        double squares = 0, one = 0, two = 0;
        parallel_reduce(
            Kokkos::TeamVectorMDRange<Kokkos::Rank<2>, Member>(team, 3, 4),
            [&](int i, int j, double &q) {
              q += pow(x(first + 4 * i + j), 2 + i * a);
            },
            squares);
        parallel_reduce(
            TeamThreadRange(team, 12),
            [&](int j, double &p, double &q) {
              p += x(first + j);
              q += a / x(first + j);
            },
            one, two);
        single(PerTeam(team), [&] { s += log(squares); });
        m = fmax(m, one / two);
      },
      sum, Kokkos::Max<double>(most));
  return sum * most;
}
#endif

void checkAll() {
  CHECK_BOTH(nested, 24);
  if (canScan())
    CHECK_BOTH(staged, 24);
  CHECK_BOTH(collectives, 24);
  CHECK_BOTH(ownScratch, 24);
  CHECK_BOTH(extremes, 24);
  CHECK_BOTH(steps, 24);
#if KOKKOS_VERSION >= 40300
  CHECK_BOTH(boxes, 24);
#endif
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
#ifdef KOKKOS_ENABLE_CUDA
  const int shapes[][2] = {{0, 1},  {0, 8},  {1, 1}, {8, 2},
                           {64, 1}, {2, 32}, {5, 4}, {75, 1}};
#else
  const int shapes[][2] = {{0, 1}, {1, 4}};
#endif
  for (auto [size, length] : shapes) {
    threads = size;
    lanes = length;
    checkAll();
  }
  return failures;
}
