// Checks the gradient of a function that all ranks call against differences.
//
// With seeds on all of its array, the ranks together must get the gradient of
//   the sum over the ranks of (the result + seeds . array after the call).
#ifndef CLAD_TEST_DISTRIBUTED_RANKS_H
#define CLAD_TEST_DISTRIBUTED_RANKS_H

#include "clad/Differentiator/Differentiator.h"

#include <cmath>
#include <cstdio>
#include <mpi.h>
#include <numeric>
#include <random>
#include <vector>

using Reals = std::vector<double>;

inline int rank, ranks, left, right;

struct World {
  World(int &argc, char **&argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;
  }
  World(const World &) = delete;
  World &operator=(const World &) = delete;
  ~World() { MPI_Finalize(); }
};

inline void require(bool holds, const char *name, const char *what) {
  if (holds)
    return;
  std::printf("FAIL on rank %d of %d: %s: %s\n", rank, ranks, name, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

inline double total(double own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

inline double dot(const Reals &a, const Reals &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

inline Reals drawn(size_t count) {
  static std::mt19937 source(rank);
  Reals values(count);
  for (double &value : values)
    value = std::uniform_real_distribution(0.5, 1.5)(source);
  return values;
}

/// \p primal takes the array, and \p gradient takes it and its adjoint.
template <class Primal, class Gradient>
void check(const char *name, size_t count, Primal primal, Gradient gradient,
           bool restores = false) {
  const Reals start = drawn(count), seeds = drawn(count);
  Reals expected = start, values = start, slopes = seeds;
  double result = primal(expected);
  double found = gradient(values, slopes);
  require(restores || std::abs(found - result) <= 1e-12 * std::abs(result),
          name, "the result differs");
  for (size_t i = 0; i < count; ++i)
    require(std::abs(values[i] - (restores ? start : expected)[i]) < 1e-12,
            name, "the array differs");

  for (int trial = 0; trial < 2; ++trial) {
    constexpr double h = 1e-6;
    Reals direction = drawn(count);
    auto objective = [&](double step) {
      for (size_t i = 0; i < count; ++i)
        values[i] = start[i] + step * direction[i];
      double own = primal(values);
      return total(own + dot(seeds, values));
    };
    double above = objective(h), slope = (above - objective(-h)) / (2 * h);
    double claimed = total(dot(slopes, direction));
    if (!(std::abs(claimed - slope) < 1e-7 * std::abs(slope))) {
      std::printf("%.12g, where differences give %.12g\n", claimed, slope);
      require(false, name, "the gradient is wrong");
    }
  }
}

/// \p tangent takes an array and its tangent, and gives that of the result.
template <class Primal, class Tangent>
void checkTangent(const char *name, size_t count, Primal primal,
                  Tangent tangent) {
  constexpr double h = 1e-6;
  const Reals start = drawn(count), seeds = drawn(count),
              direction = drawn(count);
  auto objective = [&](double step) {
    Reals values = start;
    for (size_t i = 0; i < count; ++i)
      values[i] += step * direction[i];
    double own = primal(values);
    return own + dot(seeds, values);
  };
  double above = objective(h), slope = (above - objective(-h)) / (2 * h);
  Reals values = start, slopes = direction;
  double claimed = tangent(values, slopes);
  claimed += dot(seeds, slopes);
  require(std::abs(claimed - slope) < 1e-7 * (1 + std::abs(slope)), name,
          "the tangent is wrong");
}

#endif // CLAD_TEST_DISTRIBUTED_RANKS_H
