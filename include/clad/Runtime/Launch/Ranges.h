//===- Ranges.h - The bytes that a launch touches ---------------*- C++ -*-===//
//
// A plan starts with formulas in the launch's shape and arguments. They are
// evaluated in interval arithmetic, so one pass bounds an address over all
// threads and iterations.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_RANGES_H
#define CLAD_RUNTIME_LAUNCH_RANGES_H

#include "clad/Runtime/Launch/Intervals.h"

#include <cstring>
#include <vector>

namespace clad::detail {

/// The bytes from `begin` up to but not including `end`: offsets, or addresses.
struct byte_range {
  /// Stands for no bound. It is larger than any address, and safe to add.
  static constexpr long long unbounded = interval::far;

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
  /// \p shift is a number or a pointer.
  template <class T> footprint operator+(T shift) const {
    return {read + shift, written + shift, period, phase + shift};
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
    long long count = *word++;
    memory &last = recall(word, count);
    // A time loop makes the same launches again and again.
    bool differs = last.values.empty();
    last.values.resize(count);
    for (long long i = 0; i < count; ++i, word += 4) {
      auto kind = static_cast<plan::formula>(word[0]);
      interval &known = last.values[i];
      values_[i] = differs || kind <= plan::coordinate
                       ? evaluate(kind, word[1], word[2], word[3])
                       : known;
      differs |= values_[i].low != known.low || values_[i].high != known.high;
      known = values_[i];
    }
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
  /// Tests the condition at \p word, and moves that past it.
  bool meets(const long long *&word) const {
    auto kind = static_cast<plan::condition>(*word++);
    long long count = *word++;
    const long long *formulas = word;
    word += count;
    return is_met(kind, count, [&](long long i) { return value(formulas[i]); });
  }
  unsigned extent(long long axis) const { return extents_[axis]; }
  /// What follows the ranges in the plan.
  const long long *instructions() const { return instructions_; }

private:
  static constexpr long long far = interval::far, row_words = 6;

  struct memory {
    std::vector<long long> rows;
    std::vector<interval> values;
  };
  /// It has the values of the last launch with these formulas, or none.
  static memory &recall(const long long *rows, long long count) {
    constexpr std::size_t entries = 61;
    thread_local memory known[entries];
    memory &found = known[reinterpret_cast<std::size_t>(rows) % entries];
    if (!std::equal(rows, rows + 4 * count, found.rows.begin(),
                    found.rows.end()))
      found = {{rows, rows + 4 * count}, {}};
    return found;
  }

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
    default:
      return combine(kind, values_[a], values_[b], c);
    }
  }

  void *const *arguments_;
  unsigned extents_[6];
  const long long *footprints_, *instructions_;
  interval values_[plan::max_formulas];
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_RANGES_H
