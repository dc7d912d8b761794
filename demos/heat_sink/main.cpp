// Finds where a limited amount of metal cools a plate best. The gradient passes
// through two other files and a solve by conjugate gradients.
//
//   heat_sink [--tiny] PICTURE
#include "../png.h"
#include "plate.h"
#include "vectors.h"

#include "clad/Differentiator/Differentiator.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

constexpr double kShareOfMetal = 0.35, kLargestMove = 0.15;

/// The optimality criterion: cells that gain more than a price get denser. The
/// price is found by bisection, so that all of the metal is used.
static std::vector<double> improved(const std::vector<double> &density,
                                    const std::vector<double> &slope) {
  std::vector<double> next(density.size());
  for (double low = 1e-12, high = 1e12; high > 1.0001 * low;) {
    double price = std::sqrt(low * high);
    for (size_t i = 0; i < next.size(); ++i)
      next[i] =
          std::clamp(density[i] * std::sqrt(std::max(-slope[i], 0.) / price),
                     std::max(density[i] - kLargestMove, 1e-3),
                     std::min(density[i] + kLargestMove, 1.));
    bool is_too_much = std::accumulate(next.begin(), next.end(), 0.) >
                       kShareOfMetal * static_cast<double>(next.size());
    (is_too_much ? low : high) = price;
  }
  return next;
}

int main(int argc, char **argv) {
  bool is_tiny = argc == 3 && std::string(argv[1]) == "--tiny";
  if (argc != 2 + is_tiny) {
    std::fputs("usage: heat_sink [--tiny] PICTURE\n", stderr);
    return 2;
  }
  const int side = is_tiny ? 12 : 192, n = side * side,
            iterations = is_tiny ? 8 : 60;
  std::vector<double> density(n, kShareOfMetal);
  DeviceVector temperature(n);
  auto gradient = clad::gradient(mean_temperature, "density");
  double first = 0, last = 0;
  for (int i = 1; i <= iterations; ++i) {
    std::vector<double> slope(n);
    auto [value, status] =
        gradient.evaluate(density.data(), temperature, side, slope.data());
    if (status != 0)
      return 1;
    last = value;
    first = i == 1 ? value : first;
    std::printf("\riteration %d/%d: mean temperature %8.4f", i, iterations,
                value);
    std::fflush(stdout);
    density = improved(density, slope);
  }
  std::printf("\nthe design runs %.1f times cooler than an even plate\n",
              first / last);

  auto pixel = [&](int x, int y) {
    auto grey = static_cast<uint8_t>(255 * (1 - density[y * side + x]));
    return png::Colour{grey, grey, grey};
  };
  if (!png::write(argv[argc - 1], side, side, pixel))
    return std::perror(argv[argc - 1]), 1;
  std::printf("wrote %s\n", argv[argc - 1]);
}
