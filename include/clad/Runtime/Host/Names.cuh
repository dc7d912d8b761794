//===- Names.cuh - One buffer under two names -------------------*- C++ -*-===//
//
// The compiler takes the caller's pointers to lead to different buffers. If one
// buffer is written under one name and then read under another, derivatives
// pass only if both names are active and have the same adjoint. That is so for
// two scratch buffers, whose adjoints are found from their addresses. Any other
// such read is refused.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_NAMES_CUH
#define CLAD_RUNTIME_HOST_NAMES_CUH

#include "clad/Runtime/Host/Cells.h"
#include "clad/Runtime/Launch/Plan.h"
#include "clad/Runtime/Launch/Ranges.h"

#include <map>

namespace clad::detail {

/// What the compiler has found of the memory behind a name; see
/// lib/Host/Flows.h.
namespace flow {
enum : unsigned {
  /// It may be the caller's.
  outside = 1,
  varied = 2,
  useful = 4,
  active = 8,
  /// The same four, so many bits higher, are of what its pointers lead to.
  beyond = 4
};
} // namespace flow

/// What a copy touches.
inline footprint rows_at(const char *start, std::size_t pitch,
                         std::size_t width, std::size_t height,
                         bool is_written) {
  byte_range all = byte_range::at(start, (height - 1) * pitch + width);
  footprint rows = {is_written ? byte_range() : all,
                    is_written ? all : byte_range()};
  if (height > 1) {
    rows.period = static_cast<long long>(pitch);
    rows.phase = byte_range::at(start, width);
  }
  return rows;
}

/// The start of the memory behind the argument \p bits, whose use has \p flags.
/// Null for a CUDA array.
inline char *hidden_pointer(unsigned long long bits, long long flags) {
  cudaResourceDesc source = {};
  if (flags & plan::use::address)
    return address(static_cast<long long>(bits));
  if (cudaGetTextureObjectResourceDesc(&source, bits) != cudaSuccess)
    cudaGetLastError();
  return static_cast<char *>(
      source.resType == cudaResourceTypeLinear    ? source.res.linear.devPtr
      : source.resType == cudaResourceTypePitch2D ? source.res.pitch2D.devPtr
                                                  : nullptr);
}

class name_check {
public:
  static constexpr const char *problem =
      "uses a buffer that was written under another name, which derivatives "
      "do not follow; use one name, or list both and give them one adjoint "
      "or tangent";

  static constexpr const char *lost_output =
      "a listed output is overwritten under another name; use one name, or "
      "list both and give them one adjoint or tangent";

  static constexpr const char *hidden =
      "reads differentiated memory through a texture or an integer, which "
      "derivatives do not follow; pass it a pointer";

  /// Whether no derivative would have to pass through a read at \p pointer, by
  /// code that has no adjoint there.
  bool is_constant(char *pointer) {
    return can_read({{byte_range::at(pointer, 1), {}},
                     0,
                     flow::outside | flow::useful,
                     false});
  }

  /// The step at hand touches \p bytes through \p pointer, whose shadow is null
  /// if it is not known yet. A range that leaves \p extent is not known either,
  /// and the byte at the pointer stands for it.
  void add(footprint bytes, pointer_pair pointer, unsigned flows,
           byte_range extent = {0, byte_range::unbounded}) {
    if (!(flows & flow::outside))
      return;
    bool is_known = extent.holds(bytes.touched());
    if (!is_known) {
      byte_range start = byte_range::at(pointer.primal, 1);
      bytes = {bytes.read.empty() ? byte_range() : start,
               bytes.written.empty() ? byte_range() : start};
    }
    pending_.push_back(
        {bytes, pointer.shadow ? pointer.shadow - pointer.primal : any_shift,
         flows, is_known});
  }
  void drop_step() { pending_.clear(); }

  /// Returns whether derivatives reach all that the step reads.
  bool end_step() {
    bool is_sound = std::all_of(pending_.begin(), pending_.end(),
                                [&](const use &u) { return can_read(u); });
    for (const use &u : pending_)
      if (!u.bytes.written.empty())
        write(u);
    pending_.clear();
    return is_sound;
  }

  /// The same for host code, of which only the pointer is known.
  bool host_uses(pointer_pair pointer, unsigned flows, bool writes) {
    add(rows_at(pointer.primal, 0, 1, 1, writes), pointer, flows, {});
    return end_step();
  }
  /// The same for a loop, by its first, second and last access of so many
  /// \p bytes. That is 0 if it makes none.
  bool host_uses(pointer_pair pointer, unsigned flows, bool writes,
                 const volatile void *first, const volatile void *second,
                 const volatile void *last, std::size_t bytes) {
    if (!bytes)
      return true;
    footprint loop;
    byte_range one = byte_range::at(first, bytes),
               other = byte_range::at(last, bytes);
    (writes ? loop.written : loop.read) = one.hull(other);
    long long period = std::gcd(byte_range::at(second, 1).begin - one.begin,
                                other.begin - one.begin);
    if (period > static_cast<long long>(bytes)) {
      loop.period = period;
      loop.phase = one;
    }
    add(loop, pointer, flows);
    return end_step();
  }

  /// Whether the seeds of each listed output are still for what it holds.
  bool keeps_outputs() const {
    return std::none_of(writes_.begin(), writes_.end(),
                        [](const auto &w) { return w.second.hides_listed; });
  }

  /// The memory is freed.
  void forget(byte_range range) {
    split_at(range.begin);
    split_at(range.end);
    writes_.erase(writes_.lower_bound(range.begin),
                  writes_.lower_bound(range.end));
  }

private:
  static constexpr long long any_shift = byte_range::unbounded;

  struct use {
    footprint bytes;
    /// From the primal to its adjoint, or 0 if that is ours.
    long long shift;
    unsigned flows;
    bool is_known;
    /// Of a write: whether it took the place of a derivative that it does not
    /// clear, and whether that was a listed one.
    bool hides = false, hides_listed = false;

    bool is_listed() const { return shift != 0 && shift != any_shift; }
    bool shares_adjoint(const use &other) const {
      return (flows & other.flows & flow::active) &&
             (shift == other.shift || shift == any_shift ||
              other.shift == any_shift);
    }
  };
  using write_map = std::map<long long, use>;

  /// The first write that ends after \p start.
  write_map::iterator first_after(long long start) {
    auto next = writes_.upper_bound(start);
    return next != writes_.begin() &&
                   std::prev(next)->second.bytes.written.end > start
               ? std::prev(next)
               : next;
  }

  bool can_read(const use &r) {
    if (r.bytes.read.empty() || !(r.flows & (flow::useful | flow::active)))
      return true;
    for (auto i = first_after(r.bytes.read.begin);
         i != writes_.end() && i->first < r.bytes.read.end; ++i) {
      const use &w = i->second;
      if (!r.shares_adjoint(w) && !r.bytes.interleaves(w.bytes) &&
          ((w.flows & flow::varied) ||
           ((r.flows & flow::active) && (r.is_listed() || w.hides))))
        return false;
    }
    return true;
  }

  void split_at(long long place) {
    auto i = first_after(place);
    if (i == writes_.end() || i->first >= place)
      return;
    use upper = i->second;
    i->second.bytes.written.end = upper.bytes.written.begin = place;
    writes_.emplace_hint(std::next(i), place, upper);
  }

  void write(use w) {
    byte_range &range = w.bytes.written;
    auto first = first_after(range.begin);
    bool meets = first != writes_.end() && first->first < range.end;
    if (meets && !w.is_known)
      range = first->second.bytes.written;
    for (auto i = first; i != writes_.end() && i->first < range.end; ++i) {
      const use &old = i->second;
      if (w.bytes.interleaves(old.bytes))
        continue;
      bool is_hidden = (old.flows & flow::active) && !w.shares_adjoint(old);
      w.hides |= !(w.flows & flow::active) && (old.hides || is_hidden);
      w.hides_listed |=
          old.hides_listed ? !w.is_listed() : is_hidden && old.is_listed();
    }
    if (meets && first->first == range.begin &&
        first->second.bytes.written.end == range.end) {
      first->second = w;
      return;
    }
    forget(range);
    auto next = writes_.lower_bound(range.begin);
    if (next != writes_.begin() && continues(std::prev(next)->second, w))
      std::prev(next)->second.bytes.written.end = range.end;
    else
      writes_.emplace_hint(next, range.begin, w);
  }

  /// Host code may fill a buffer one element at a time.
  static bool continues(const use &a, const use &b) {
    return a.bytes.written.end == b.bytes.written.begin && a.shift == b.shift &&
           a.flows == b.flows && a.bytes.period == 1 && b.bytes.period == 1 &&
           a.hides == b.hides && a.hides_listed == b.hides_listed;
  }

  std::vector<use> pending_;
  /// The last write of each byte, by where its range starts.
  write_map writes_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_NAMES_CUH
