// Recovers the initial temperature of a plate from its temperature later on,
// with Kokkos. The solver below is all that is differentiated.
//
//   clad-kokkos-demo [--tiled] [POINTS_A_SIDE...]
//
// --tiled gives the loops tiles of 64 by 4, which suit a GPU better than
// Kokkos's own.

#include "clad/Differentiator/KokkosBuiltins.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

using Field = Kokkos::View<double **>;
using Box = Kokkos::MDRangePolicy<Kokkos::Rank<2>>;

/// Half the squared distance from \p seen, after some steps from \p initial.
/// What is not \p inside stays 0, and \p u and \p v are room to work in.
double misfit(const Field &initial, const Field &seen, Field u, Field v,
              const Box &inside, double rate, int steps) {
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
  Plate(int n, bool isTiled)
      : all({0, 0}, {n, n}),
        inside({1, 1}, {n - 1, n - 1}, {isTiled ? 64 : 0, isTiled ? 4 : 0}),
        initial("initial", n, n), seen("seen", n, n), u("u", n, n),
        v("v", n, n), slope(clad::zero_like(initial)) {}

  double value(double rate = Rate) const {
    return misfit(initial, seen, u, v, inside, rate, Steps);
  }

  /// Also sets `slope`.
  double valueAndGradient() {
    clad::zero_init(slope);
    return clad::gradient(misfit, "initial")
        .evaluate(initial, seen, u, v, inside, Rate, Steps, &slope)
        .value;
  }

  /// The derivative by the rate. It sets `slope` too.
  double byRateToo() {
    double dRate = 0;
    clad::zero_init(slope);
    clad::gradient(misfit, "initial, rate")
        .execute(initial, seen, u, v, inside, Rate, Steps, &slope, &dRate);
    return dRate;
  }

  void move(const Field &along, double by) const {
    const Field to = initial;
    Kokkos::parallel_for(
        all, KOKKOS_LAMBDA(int i, int j) { to(i, j) += by * along(i, j); });
  }

  Box all, inside;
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

/// Compares the slope along a bump, and that by the rate, with central
/// differences. The former is exact, as the misfit is quadratic.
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
  const double step = 1e-3;
  const double byRate =
      (plate.value(Rate + step) - plate.value(Rate - step)) / (2 * step);
  const double gotByRate = plate.byRateToo();
  plate.move(along, 1);
  return std::fabs(got - wanted) <= 1e-9 * std::fabs(wanted) &&
         std::fabs(gotByRate - byRate) <= 1e-4 * std::fabs(byRate);
}

/// The median milliseconds of each of \p work. They take turns, so that a
/// change in the machine's speed meets all alike.
template <class... Work> auto medians(Work... work) {
  std::array<std::vector<double>, sizeof...(Work)> times;
  auto time = [](auto &one) {
    Kokkos::fence();
    const Kokkos::Timer timer;
    one();
    Kokkos::fence();
    return 1e3 * timer.seconds();
  };
  for (const Kokkos::Timer total;
       times[0].size() < 5 || total.seconds() < 0.4;) {
    auto next = times.begin();
    (next++->push_back(time(work)), ...);
  }
  std::array<double, sizeof...(Work)> middle;
  for (std::size_t i = 0; i < middle.size(); ++i) {
    std::sort(times[i].begin(), times[i].end());
    middle[i] = times[i][times[i].size() / 2];
  }
  return middle;
}

} // namespace

int main(int argc, char **argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<int> sizes;
  bool isTiled = false;
  for (int i = 1; i < argc; ++i) {
    if (std::string(argv[i]) == "--tiled") {
      isTiled = true;
      continue;
    }
    sizes.push_back(static_cast<int>(std::strtol(argv[i], nullptr, 10)));
    if (sizes.back() < 32) {
      std::fprintf(stderr,
                   "usage: %s [--tiled] [POINTS_A_SIDE (32 or more)...]\n",
                   argv[0]);
      return 2;
    }
  }
  if (sizes.empty())
    sizes = {100};

  std::printf("%d steps on %s; times in ms, and their ratios to the value's\n"
              "points  value  with gradient   by the rate too  misfit\n",
              Steps, Kokkos::DefaultExecutionSpace::name());
  for (int n : sizes) {
    Plate plate(n, isTiled);
    addBump(plate.seen, 0.5, 0.5);
    if (!isRight(plate)) {
      std::printf("the gradient disagrees with central differences\n");
      return 1;
    }
    const auto [primal, both, all] =
        medians([&] { plate.value(); }, [&] { plate.valueAndGradient(); },
                [&] { plate.byRateToo(); });
    const double first = plate.value();
    for (int descent = 0; descent < 5; ++descent) {
      plate.valueAndGradient();
      plate.move(plate.slope, -1);
    }
    std::printf("%4d^2 %6.2f %7.2f (%.2f) %10.2f (%.2f)  %.3g -> %.3g\n", n,
                primal, both, both / primal, all, all / primal, first,
                plate.value());
  }
}
