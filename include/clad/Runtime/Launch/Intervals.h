//===- Intervals.h - The arithmetic of a plan -------------------*- C++ -*-===//
//
// The compiler runs it too, on a made-up launch.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_INTERVALS_H
#define CLAD_RUNTIME_LAUNCH_INTERVALS_H

#include "clad/Runtime/Launch/Plan.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>

namespace clad::detail {

/// The integers from `low` to `high`, both included.
struct interval {
  static constexpr long long far = 1LL << 61;

  long long low, high;

  static interval everything() { return {-far, far}; }
  static interval nothing() { return {far, -far}; }
  bool empty() const { return low > high; }
  bool is_exact() const { return low == high; }
  long long size() const {
    return empty() ? 0 : std::min(high - low + 1, +far);
  }
  interval hull(interval other) const {
    if (empty() || other.empty())
      return empty() ? other : *this;
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  interval meet(interval other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }

  /// Arithmetic on the ends, of which a far one stays far.
  static long long sum(long long a, long long b, long long open) {
    return a == open || b == open ? open : std::clamp(a + b, -far, +far);
  }
  static long long product(long long a, long long b) {
    long long result = 0;
    if (__builtin_mul_overflow(a, b, &result))
      return (a < 0) == (b < 0) ? far : -far;
    return std::clamp(result, -far, +far);
  }
  /// \p b is positive, and \p rounding is -1 for down, 0 or 1 for up.
  static long long quotient(long long a, long long b, long long rounding) {
    if (a == far || a == -far)
      return a;
    return a / b + (a % b * rounding > 0 ? rounding : 0);
  }
};

/// The hull of \p f, which is monotonic in each operand.
template <class F> interval at_corners(interval x, interval y, F f) {
  auto [low, high] = std::minmax(
      {f(x.low, y.low), f(x.low, y.high), f(x.high, y.low), f(x.high, y.high)});
  return {low, high};
}

/// Sets all bits below the highest.
inline long long filled(long long n) {
  return n ? std::min<long long>(INT64_MAX >> (__builtin_clzll(n) - 1),
                                 +interval::far)
           : 0;
}

/// The part of \p x that may be at least \p gap below, or above, \p y.
inline interval compared(interval x, interval y, bool is_below, bool is_strict,
                         bool is_unsigned) {
  constexpr long long far = interval::far;
  long long gap = is_strict;
  // As unsigned, a negative number is above everything.
  if (is_unsigned && (is_below ? y : x).low < 0)
    return x;
  if (!is_below)
    return x.meet({interval::sum(y.low, gap, -far), far});
  return x.meet({is_unsigned && y.high <= INT32_MAX ? 0 : -far,
                 interval::sum(y.high, -gap, far)});
}

/// The formula \p kind, whose operands are formulas and \p c.
inline interval combine(plan::formula kind, interval x, interval y,
                        long long c) {
  if (kind == plan::either)
    return x.hull(y);
  if (kind == plan::count && x.empty())
    return {0, 0};
  if (x.empty() || y.empty())
    return interval::nothing();
  constexpr long long far = interval::far;
  switch (kind) {
  case plan::count:
    return {x.size(), x.size()};
  case plan::add:
    return {interval::sum(x.low, y.low, -far),
            interval::sum(x.high, y.high, far)};
  case plan::multiply:
    return at_corners(x, y, interval::product);
  case plan::divide:
    return y.low < 1 ? interval::everything()
                     : at_corners(
                           x, y,
                           [c](long long a, long long b) {
                             return interval::quotient(a, b, c);
                           });
  case plan::unscale:
    return {interval::quotient(x.low, y.low, 1),
            interval::quotient(x.high, y.low, -1)};
  case plan::modulo:
    if (y.low < 0 || y.high == far)
      return x.hull({0, 0});
    if (x.low == x.high && y.low == y.high && x.low >= 0 && y.low > 0)
      return {x.low % y.low, x.low % y.low};
    return x.low < 0 ? interval{1 - y.high, y.high - 1}
                     : interval{0, std::min(x.high, y.high - 1)};
  case plan::power_of_two:
    return {1LL << std::clamp(x.low, 0LL, 61LL),
            1LL << std::clamp(x.high, 0LL, 61LL)};
  case plan::bitwise_and:
    return x.low < 0 && y.low < 0
               ? interval::everything()
               : interval{0, std::min(x.low < 0 ? far : x.high,
                                      y.low < 0 ? far : y.high)};
  case plan::bitwise_or:
    return x.low < 0 || y.low < 0
               ? interval::everything()
               : interval{0, std::min({x.high | filled(y.high),
                                       y.high | filled(x.high), +far})};
  case plan::common_divisor: {
    bool is_exact = x.low == x.high && y.low == y.high;
    long long n = is_exact ? std::gcd(x.low, y.low) : 1;
    return {n, n};
  }
  case plan::minimum:
    return {std::min(x.low, y.low), std::min(x.high, y.high)};
  case plan::maximum:
    return {std::max(x.low, y.low), std::max(x.high, y.high)};
  case plan::wrapped:
    return x.low < y.low || x.high > y.high ? y : x;
  case plan::if_less:
  case plan::if_at_most:
    return compared(x, y, true, kind == plan::if_less, c != 0);
  case plan::if_greater:
  case plan::if_at_least:
    return compared(x, y, false, kind == plan::if_greater, c != 0);
  case plan::if_equal:
    return x.meet(y);
  default:
    if (y.low != y.high)
      return x;
    return {x.low + (x.low == y.low), x.high - (x.high == y.low)};
  }
}

/// As with the digits of a number, each stride must exceed all that the smaller
/// ones can add up to.
template <class Operand> bool is_one_to_one(long long count, Operand operand) {
  for (long long i = 0; i < count; i += 2) {
    if (operand(i + 1).size() < 2)
      continue;
    long long stride = std::abs(operand(i).low), span = 0;
    for (long long j = 0; j < count; j += 2)
      if (long long other = std::abs(operand(j).low); j != i && other <= stride)
        span = interval::sum(
            span,
            interval::product(other, std::max(operand(j + 1).size() - 1, 0LL)),
            interval::far);
    if (!operand(i).is_exact() || stride <= span)
      return false;
  }
  return true;
}

/// \p operand gives the value of each of the \p count formulas.
template <class Operand>
bool is_met(plan::condition kind, long long count, Operand operand) {
  interval x = operand(0), y = operand(1);
  switch (kind) {
  case plan::divisible:
    return x.is_exact() && y.is_exact() && y.low != 0 && x.low % y.low == 0;
  case plan::at_least:
    return x.low >= y.high;
  case plan::equal:
    return x.is_exact() && y.is_exact() && x.low == y.low;
  case plan::apart:
    return x.meet(y).empty();
  default:
    return is_one_to_one(count, operand);
  }
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_INTERVALS_H
