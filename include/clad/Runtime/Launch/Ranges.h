//===- Ranges.h - The bytes that a launch touches ---------------*- C++ -*-===//
//
// A plan starts with formulas in the launch's shape and arguments. They are
// evaluated in interval arithmetic, so one pass bounds an address over all
// threads and iterations.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_RANGES_H
#define CLAD_RUNTIME_LAUNCH_RANGES_H

#include "clad/Runtime/Launch/Plan.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

namespace clad::detail {

/// The bytes from `begin` up to but not including `end`: offsets, or addresses.
struct byte_range {
  /// Stands for no bound. It is larger than any address, and safe to add.
  static constexpr long long unbounded = 1LL << 61;

  long long begin = 0, end = 0;

  static byte_range at(const volatile void *start, std::size_t bytes) {
    return byte_range{0, static_cast<long long>(bytes)} + start;
  }

  bool empty() const { return begin >= end; }
  bool is_bounded() const { return begin > -unbounded && end < unbounded; }
  std::size_t size() const { return empty() ? 0 : end - begin; }
  bool holds(byte_range part) const {
    return begin <= part.begin && part.end <= end;
  }
  bool overlaps(byte_range other) const { return !clipped(other).empty(); }
  byte_range clipped(byte_range to) const {
    return {std::max(begin, to.begin), std::min(end, to.end)};
  }
  byte_range hull(byte_range other) const {
    if (empty() || other.empty())
      return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  /// An open end stays open.
  byte_range operator+(long long offset) const {
    return {begin > -unbounded ? begin + offset : begin,
            end < unbounded ? end + offset : end};
  }
  /// The addresses at these offsets from \p pointer.
  byte_range operator+(const volatile void *pointer) const {
    return *this + reinterpret_cast<long long>(pointer);
  }
};

/// Adds \p more to \p list, joined with all that it overlaps there.
inline void join(std::vector<byte_range> &list, byte_range more) {
  for (std::size_t i = list.size(); i-- > 0;) {
    if (list[i].overlaps(more)) {
      more = more.hull(list[i]);
      list[i] = list.back();
      list.pop_back();
    }
  }
  if (!more.empty())
    list.push_back(more);
}

/// What a kernel may touch through one pointer. An atomic reads and writes.
struct footprint {
  byte_range read, written;
  /// Each such byte is one of `phase`, plus a multiple of `period`.
  long long period = 1;
  byte_range phase = {0, 1};

  byte_range touched() const { return read.hull(written); }
  footprint operator+(const volatile void *pointer) const {
    return {read + pointer, written + pointer, period, phase + pointer};
  }
  /// Whether the strides alone keep the two apart, as with the real and the
  /// imaginary parts of one array. Both must count from the same address.
  bool interleaves(const footprint &other) const {
    long long common = std::gcd(period, other.period);
    if (!common || !phase.is_bounded() || !other.phase.is_bounded())
      return false;
    long long gap =
        ((other.phase.begin - phase.begin) % common + common) % common;
    return gap >= phase.end - phase.begin &&
           gap + other.phase.end - other.phase.begin <= common;
  }
};

/// The integers from `low` to `high`, both included.
struct interval {
  static constexpr long long far = byte_range::unbounded;

  long long low, high;

  static interval everything() { return {-far, far}; }
  static interval nothing() { return {far, -far}; }
  bool empty() const { return low > high; }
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

/// The values of a plan's formulas in one launch.
class launch_ranges {
public:
  /// Each of \p arguments is the address of one of the kernel's.
  template <class Extents>
  launch_ranges(const kernel_plan &kernel, Extents grid, Extents block,
                void *const *arguments)
      : arguments_(arguments),
        extents_{block.x, block.y, block.z, grid.x, grid.y, grid.z} {
    const long long *word = kernel.code;
    for (long long i = 0, count = *word++; i < count; ++i, word += 4)
      values_[i] = evaluate(static_cast<plan::formula>(word[0]), word[1],
                            word[2], word[3]);
    footprints_ = word + 1;
    instructions_ = footprints_ + row_words * *word;
  }

  /// Counts from the pointer that lies \p offset bytes into an argument. The
  /// ranges hold all that is touched, and may hold more.
  footprint of(long long argument, long long offset = 0) const {
    for (const long long *row = footprints_; row != instructions_;
         row += row_words)
      if (row[0] == argument && row[1] == offset)
        return {bytes(row[2]), bytes(row[3]), exact(row[4], 1), bytes(row[5])};
    return {};
  }

  interval value(long long formula) const { return values_[formula]; }
  unsigned extent(long long axis) const { return extents_[axis]; }
  /// What follows the ranges in the plan.
  const long long *instructions() const { return instructions_; }

private:
  static constexpr long long far = interval::far, row_words = 6;

  long long exact(long long formula, long long otherwise) const {
    interval x = values_[formula];
    return x.low == x.high ? x.low : otherwise;
  }
  byte_range bytes(long long formula) const {
    interval x = values_[formula];
    return x.empty() ? byte_range()
                     : byte_range{x.low, interval::sum(x.high, 1, far)};
  }

  interval argument(long long position, long long offset,
                    long long bytes) const {
    unsigned long long bits = 0;
    std::memcpy(&bits, static_cast<char *>(arguments_[position]) + offset,
                std::abs(bytes));
    int unused = 64 - 8 * static_cast<int>(std::abs(bytes));
    long long as_signed = static_cast<long long>(bits << unused) >> unused;
    if (as_signed <= -far || as_signed >= far || (bytes == 8 && as_signed < 0))
      return interval::everything();
    auto number = bytes < 0 ? as_signed : static_cast<long long>(bits);
    // A large unsigned number may be added in order to subtract.
    return {bytes == 4 ? as_signed : number, number};
  }

  interval evaluate(plan::formula kind, long long a, long long b,
                    long long c) const {
    switch (kind) {
    case plan::between:
      return {a, b};
    case plan::argument:
      return argument(a, b, c);
    case plan::dimension:
      return {extents_[a], extents_[a]};
    case plan::coordinate:
      return {0, extents_[a] - 1LL};
    case plan::either:
      return values_[a].hull(values_[b]);
    default:
      return values_[a].empty() || values_[b].empty()
                 ? interval::nothing()
                 : combine(kind, values_[a], values_[b], c);
    }
  }

  /// The hull of \p f, which is monotonic in each operand.
  template <class F> static interval at_corners(interval x, interval y, F f) {
    auto [low, high] = std::minmax({f(x.low, y.low), f(x.low, y.high),
                                    f(x.high, y.low), f(x.high, y.high)});
    return {low, high};
  }

  /// Sets all bits below the highest.
  static long long filled(long long n) {
    return n ? std::min<long long>(INT64_MAX >> (__builtin_clzll(n) - 1), +far)
             : 0;
  }

  /// The part of \p x that may be at least \p gap below, or above, \p y.
  static interval compared(interval x, interval y, bool is_below,
                           bool is_strict, bool is_unsigned) {
    long long gap = is_strict;
    // As unsigned, a negative number is above everything.
    if (is_unsigned && (is_below ? y : x).low < 0)
      return x;
    if (!is_below)
      return x.meet({interval::sum(y.low, gap, -far), far});
    return x.meet({is_unsigned && y.high <= INT32_MAX ? 0 : -far,
                   interval::sum(y.high, -gap, far)});
  }

  static interval combine(plan::formula kind, interval x, interval y,
                          long long c) {
    switch (kind) {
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

  void *const *arguments_;
  unsigned extents_[6];
  const long long *footprints_, *instructions_;
  interval values_[plan::max_formulas];
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_RANGES_H
