//===- Buffers.h - The memory that steps touch ------------------*- C++ -*-===//
//
// A *buffer* is a range of bytes that is saved, moved and given an adjoint as a
// whole. It is all of an allocation, unless steps are known to touch only small
// parts of that. Buffers do not overlap: when a step needs a range that spans
// several, they end, and a merged one takes their place.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_BUFFERS_H
#define CLAD_RUNTIME_LOG_BUFFERS_H

#include "clad/Runtime/Log/Backend.h"
#include "clad/Runtime/Log/Roots.h"

#include <deque>

namespace clad::detail {

struct version;

/// As CUDA numbers them.
enum class memory_kind : char { pageable, pinned, device, managed };

/// An allocation of CUDA's, or a variable of the device. Or else it is *loose*:
/// all memory of one kind whose allocations are not known.
struct known_allocation {
  char *base;
  std::size_t bytes;
  memory_kind kind;
  /// Where its past contents go, and an adjoint that is device memory.
  int device;

  /// Whether this call allocated it, and whether nobody else will know of it.
  bool is_new = false, is_private = false;
  /// Whether what lies in no buffer has never been written.
  bool is_undefined = false;
  /// Whether it is memory of this call's own that we did not allocate.
  bool is_local = false;
  /// The primal has freed it, and we have not put that off.
  bool is_freed = false, is_gone = false;

  root_table roots{range()};
  /// By their starts. There is no other if one is \c whole.
  std::map<char *, buffer *> buffers = {};
  buffer *whole = nullptr;
  /// Managed memory that mirrors all of it, as host code may go anywhere.
  char *adjoint = nullptr;

  byte_range range() const { return byte_range::at(base, bytes); }
  bool is_loose() const { return !base; }
  bool holds(const char *pointer) const {
    return pointer >= base && pointer < base + bytes;
  }
  /// Whether it may hold bytes that are not the primal's, and that change.
  bool is_shared() const { return !is_new && !is_local && roots.is_pool(); }
};

struct buffer {
  known_allocation *parent;
  char *base;
  std::size_t bytes;

  /// The adjoint that we supply, unless the buffer is pinned or merged.
  char *adjoint = nullptr;
  bool expects_adjoint = false;
  /// Whether generated code has a pointer to that.
  bool is_adjoint_held = false;
  /// Whether it may have held something that depends on a selected input.
  bool is_varied = parent->kind != memory_kind::device;
  /// Whether kernels find it without being told, so that it cannot be moved.
  /// Such a buffer is whole.
  bool is_fixed = false;
  bool has_copied_pointers = false;
  /// Whether it starts as fresh memory.
  bool is_undefined = parent->is_undefined;

  buffer *merged_into = nullptr;
  /// How many merges in a row have led to it.
  unsigned generation = 0;

  /// See History.h.
  version *latest = nullptr, *at_home = nullptr;
  long long first_step = -1;
  bool is_written = false;
  /// Whether its last needed version was used by one step, and then
  /// overwritten.
  bool is_streamed = false;
  unsigned frames = 0;

  /// The first kernel that has read it, and under which name.
  const char *reader = "a copy or a call", *parameter = "a buffer";
  bool has_reader = false;
  /// See Demand.h.
  bool is_irreplaceable = !is_undefined, is_used = false, is_state = false;

  /// See Host/DeviceMemory.cuh.
  version *original = nullptr;
  char *changes = nullptr;
  bool has_unmarked_changes = false;

  /// Counts the writes, by steps and by others.
  unsigned long long writes = 0;
  /// The shadows that have been put into its adjoint, by their place.
  std::map<char *, char *> links = {};

  byte_range range() const { return byte_range::at(base, bytes); }
  void note_write() {
    ++writes;
    // Host code may put shadows into the adjoint of other memory.
    if (parent->kind == memory_kind::device)
      links.clear();
  }
  /// The buffer that has its adjoint.
  buffer &outermost() {
    if (merged_into)
      merged_into = &merged_into->outermost();
    return merged_into ? *merged_into : *this;
  }
};

class buffer_list {
public:
  explicit buffer_list(log_backend &memory) : backend_(memory) {}
  buffer_list(const buffer_list &) = delete;
  buffer_list &operator=(const buffer_list &) = delete;

  /// Freed ones too, and merged ones.
  std::deque<known_allocation> allocations;
  std::deque<buffer> all;
  /// Those that have been merged, in order.
  std::vector<buffer *> ended;

  known_allocation *known(const void *pointer) const {
    const auto *address = static_cast<const char *>(pointer);
    auto next = live_.upper_bound(address);
    known_allocation *below =
        next == live_.begin() ? nullptr : std::prev(next)->second;
    return below && below->holds(address) ? below : nullptr;
  }

  known_allocation &add(char *start, std::size_t bytes, memory_kind kind,
                        int device) {
    allocations.push_back({start, bytes, kind, device});
    // Code that we cannot see may have freed what was here.
    while (known_allocation *stale = known(start))
      remove(*stale);
    live_.erase(live_.lower_bound(start), live_.lower_bound(start + bytes));
    return *(live_[start] = &allocations.back());
  }

  known_allocation &loose(memory_kind kind) {
    auto found = loose_.find(kind);
    if (found == loose_.end()) {
      found =
          loose_
              .emplace(kind, known_allocation{nullptr, byte_range::unbounded,
                                              kind, 0})
              .first;
      found->second.is_local = true;
    }
    return found->second;
  }

  /// Visits the buffers of \p a that overlap \p range. Each may be dropped.
  template <class Visit>
  static void for_each_in(known_allocation &a, byte_range range, Visit visit) {
    for (auto i = first_in(a, range);
         i != a.buffers.end() && i->second->range().overlaps(range);)
      visit(*i++->second);
  }
  template <class Visit> void for_each_loose(byte_range range, Visit visit) {
    for (auto &[kind, a] : loose_)
      for_each_in(a, range, visit);
  }
  /// The memory of a loose buffer may be freed.
  static void drop(buffer &b) { b.parent->buffers.erase(b.base); }

  void remove(known_allocation &a) {
    a.is_freed = a.is_gone = true;
    live_.erase(a.base);
    for (auto [start, b] : a.buffers) {
      b->at_home = nullptr;
      if (b->expects_adjoint)
        backend_.forget_adjoint(b->bytes);
    }
  }

  /// The buffer that holds what \p a has of \p range, which is something.
  buffer &cover(known_allocation &a, byte_range range) {
    return a.whole ? *a.whole : cover_part(a, range.clipped(a.range()));
  }
  buffer &whole(known_allocation &a) { return cover(a, a.range()); }

  /// All of \p a, for a kernel that finds it by itself.
  buffer &fix(known_allocation &a) {
    buffer *b = &whole(a);
    // Its changes so far are not marked, so those versions must not come home.
    if (!b->is_fixed && b->is_written && a.is_shared())
      b = &merge(a, a.range());
    b->has_unmarked_changes |= !b->is_fixed && b->is_written;
    b->is_fixed = true;
    return *b;
  }

  void expect_adjoint(buffer &b, pointer_pair pointer) {
    if (pointer.shadow == pointer.primal &&
        b.parent->kind != memory_kind::pinned &&
        !std::exchange(b.expects_adjoint, true))
      backend_.expect_adjoint(b.bytes);
  }

private:
  using place = std::map<char *, buffer *>::iterator;

  /// The first buffer of \p a that ends after \p range begins.
  static place first_in(known_allocation &a, byte_range range) {
    auto next = a.buffers.upper_bound(address(range.begin));
    return next != a.buffers.begin() &&
                   std::prev(next)->second->range().end > range.begin
               ? std::prev(next)
               : next;
  }

  buffer &cover_part(known_allocation &a, byte_range range) {
    // A buffer that keeps growing does so by doubling.
    constexpr unsigned exact_merges = 4;
    byte_range wanted = range;
    if (auto i = first_in(a, range);
        i != a.buffers.end() && i->second->range().overlaps(range)) {
      byte_range held = i->second->range();
      if (held.holds(range))
        return *i->second;
      long long step = a.is_loose() || i->second->generation < exact_merges
                           ? 0
                           : held.size();
      wanted = range.hull(held + (range.end > held.end ? step : -step));
    }
    return merge(a, wanted.clipped(a.range()));
  }

  /// Makes a buffer of \p range and of all that overlap it.
  buffer &merge(known_allocation &a, byte_range range) {
    auto first = first_in(a, range), last = first;
    for (; last != a.buffers.end() && last->second->range().overlaps(range);
         ++last)
      range = range.hull(last->second->range());
    if (2 * range.size() > a.bytes) {
      range = a.range();
      first = a.buffers.begin();
      last = a.buffers.end();
    }
    all.push_back({&a, address(range.begin), range.size()});
    buffer &b = all.back();
    bool expects_adjoint = false;
    for (auto i = first; i != last; ++i) {
      buffer &old = *i->second;
      old.merged_into = &b;
      ended.push_back(&old);
      b.generation = std::max(b.generation, old.generation + 1);
      b.is_undefined &= old.is_undefined && !old.is_written;
      b.is_varied |= old.is_varied;
      b.has_copied_pointers |= old.has_copied_pointers;
      if (b.first_step < 0 ||
          (old.first_step >= 0 && old.first_step < b.first_step))
        b.first_step = old.first_step;
      if (old.expects_adjoint)
        backend_.forget_adjoint(old.bytes);
      expects_adjoint |= old.expects_adjoint;
      backend_.merge_adjoints(old, b);
    }
    if (expects_adjoint)
      expect_adjoint(b, {b.base, b.base});
    a.buffers.erase(first, last);
    a.whole = b.bytes == a.bytes ? &b : nullptr;
    return *(a.buffers[b.base] = &b);
  }

  log_backend &backend_;
  std::map<const char *, known_allocation *> live_;
  std::map<memory_kind, known_allocation> loose_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_BUFFERS_H
