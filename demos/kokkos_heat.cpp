// Recovers the initial temperature of a plate from its temperature later on,
// with Kokkos. The solver below is all that is differentiated.
//
//   clad-kokkos-demo [POINTS_A_SIDE...]

#include "clad/Differentiator/KokkosBuiltins.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Field = Kokkos::View<double **>;
using Box = Kokkos::MDRangePolicy<Kokkos::Rank<2>>;

/// Half the squared distance from \p seen, after some steps from \p initial.
/// The edges stay at 0, and \p u and \p v are room to work in.
double misfit(const Field &initial, const Field &seen, Field u, Field v,
              double rate, int steps) {
  const int n = initial.extent_int(0);
  const Box inside({1, 1}, {n - 1, n - 1});
  Kokkos::parallel_for(
      "start", inside,
      KOKKOS_LAMBDA(int i, int j) { u(i, j) = initial(i, j); });
  for (int step = 0; step < steps; ++step) {
    Kokkos::parallel_for(
        "diffuse", inside, KOKKOS_LAMBDA(int i, int j) {
          v(i, j) = u(i, j) + rate * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) +
                                      u(i, j + 1) - 4 * u(i, j));
        });
    std::swap(u, v);
  }
  double total = 0;
  Kokkos::parallel_reduce(
      "misfit", inside,
      KOKKOS_LAMBDA(int i, int j, double &sum) {
        const double gap = u(i, j) - seen(i, j);
        sum += 0.5 * gap * gap;
      },
      total);
  return total;
}

namespace {

constexpr double Rate = 0.2;
constexpr int Steps = 100;

struct Plate {
  explicit Plate(int n)
      : all({0, 0}, {n, n}), initial("initial", n, n), seen("seen", n, n),
        u("u", n, n), v("v", n, n), slope(clad::zero_like(initial)) {}

  double value() const { return misfit(initial, seen, u, v, Rate, Steps); }

  /// Also sets `slope`.
  double valueAndGradient() {
    clad::zero_init(slope);
    return clad::gradient(misfit, "initial")
        .evaluate(initial, seen, u, v, Rate, Steps, &slope)
        .value;
  }

  void move(const Field &along, double by) const {
    const Field to = initial;
    Kokkos::parallel_for(
        all, KOKKOS_LAMBDA(int i, int j) { to(i, j) += by * along(i, j); });
  }

  Box all;
  Field initial, seen, u, v, slope;
};

void addBump(const Field &field, double x, double y) {
  const int n = field.extent_int(0);
  Kokkos::parallel_for(
      Box({0, 0}, {n, n}), KOKKOS_LAMBDA(int i, int j) {
        const double dx = 1.0 * i / n - x, dy = 1.0 * j / n - y;
        field(i, j) += std::exp(-30 * (dx * dx + dy * dy));
      });
}

/// Compares the slope along a bump with a central difference, which is exact
/// for this quadratic.
bool isRight(Plate &plate) {
  const Field along = clad::zero_like(plate.initial), slope = plate.slope;
  addBump(along, 0.3, 0.55);
  plate.valueAndGradient();
  double got = 0;
  Kokkos::parallel_reduce(
      plate.all,
      KOKKOS_LAMBDA(int i, int j, double &sum) {
        sum += slope(i, j) * along(i, j);
      },
      got);
  plate.move(along, 1);
  const double above = plate.value();
  plate.move(along, -2);
  const double wanted = (above - plate.value()) / 2;
  plate.move(along, 1);
  return std::fabs(got - wanted) <= 1e-9 * std::fabs(wanted);
}

template <class Work> double medianMilliseconds(Work work) {
  std::vector<double> times(11);
  for (double &time : times) {
    Kokkos::fence();
    const Kokkos::Timer timer;
    work();
    Kokkos::fence();
    time = 1e3 * timer.seconds();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

} // namespace

int main(int argc, char **argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<int> sizes = {100};
  if (argc > 1)
    sizes.clear();
  for (int i = 1; i < argc; ++i)
    sizes.push_back(std::max(std::atoi(argv[i]), 8));

  std::printf("%d steps on %s\n", Steps, Kokkos::DefaultExecutionSpace::name());
  for (int n : sizes) {
    Plate plate(n);
    addBump(plate.seen, 0.5, 0.5);
    if (!isRight(plate)) {
      std::printf("the gradient disagrees with central differences\n");
      return 1;
    }
    const double primal = medianMilliseconds([&] { plate.value(); });
    const double both = medianMilliseconds([&] { plate.valueAndGradient(); });
    const double first = plate.value();
    for (int descent = 0; descent < 10; ++descent) {
      plate.valueAndGradient();
      plate.move(plate.slope, -1);
    }
    std::printf("%5d x %-5d checked; misfit %.3g -> %.3g; value %.3f ms, with "
                "gradient %.3f ms, ratio %.2f\n",
                n, n, first, plate.value(), primal, both, both / primal);
  }
}
