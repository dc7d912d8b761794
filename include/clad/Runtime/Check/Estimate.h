//===- Estimate.h - How far finite differences can be trusted ---*- C++ -*-===//
//
// A central difference is wrong by truncation, which falls with the step; by
// noise, which rises as the step falls; and by half the jump of a kink that the
// step spans. Steps that shrink by a fixed ratio show all three, so no one has
// to choose a step or say how noisy the function is.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_CHECK_ESTIMATE_H
#define CLAD_RUNTIME_CHECK_ESTIMATE_H

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace clad::detail::checking {

/// It is no power of 2, which would make the steps round alike.
inline constexpr double step_ratio = 3.7;
inline constexpr unsigned most_steps = 11;

/// It holds under -ffast-math too.
inline bool is_finite(double value) {
  std::uint64_t copied;
  std::memcpy(&copied, &value, sizeof copied);
  const volatile std::uint64_t bits = copied;
  return (bits >> 52 & 0x7ff) != 0x7ff;
}

/// What one step shows. All but the step are slopes.
struct difference {
  double step;
  /// The central difference less what the gradient predicts.
  double residual;
  /// Half of the forward difference less the backward one.
  double bend;
  /// What the rounding of the results alone may cause.
  double rounding;
  /// The size of the terms of the difference.
  double size;
};

struct estimate {
  double residual = 0, uncertainty = 0;
};

/// The best of \p count differences, at least three, from large steps to small.
inline estimate best_of(const difference *ladder, unsigned count) {
  auto change = [&](unsigned k) {
    return std::abs(ladder[k].residual - ladder[k + 1].residual);
  };
  // Curvature makes the bend fall with the step. A kink or noise does not.
  auto kink = [&](unsigned k) {
    return std::abs(step_ratio * ladder[k + 1].bend - ladder[k].bend) /
           (step_ratio - 1);
  };
  // Once the changes stop falling, they are noise.
  unsigned turn = 0;
  while (turn + 2 < count && change(turn + 1) < change(turn))
    ++turn;
  double noise = 0;
  for (unsigned k = turn; k + 1 < count; ++k)
    noise = std::max(noise, (change(k) + kink(k)) * ladder[k + 1].step);

  constexpr double margin = 4;
  estimate best;
  for (unsigned k = 0; k <= turn; ++k) {
    double uncertainty = margin * (change(k) + kink(k) + ladder[k].rounding +
                                   noise / ladder[k].step);
    if (k == 0 || uncertainty < best.uncertainty)
      best = {ladder[k].residual, uncertainty};
  }

  // Large steps may skip whole periods of a wave, and agree by chance.
  const double far = std::abs(best.residual);
  for (unsigned k = turn + 1; k + 1 < count; ++k)
    if (std::max({std::abs(ladder[k].residual),
                  std::abs(ladder[k + 1].residual), ladder[k].rounding}) <
        far / 2)
      best.uncertainty = std::max(best.uncertainty, far);
  return best;
}

} // namespace clad::detail::checking

#endif // CLAD_RUNTIME_CHECK_ESTIMATE_H
