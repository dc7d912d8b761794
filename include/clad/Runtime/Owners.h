//===- Owners.h - Seeds of listed objects that change buffers ---*- C++ -*-===//
//
// The caller puts the seeds of an owner in the buffer that its adjoint has on
// entry. They are meant for the elements that the owner has at the end. So
// generated code reports each pointer that it replaces in a listed object, and
// after the forward sweep the seeds move to the adjoint of the last buffer.
//
// How many there are follows from the size of that buffer, if the call or CUDA
// allocated it, and otherwise from the elements that the call has touched. The
// integers beside the pointer tell whether the adjoint is as large.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_OWNERS_H
#define CLAD_RUNTIME_OWNERS_H

#include "clad/Runtime/Host/Cells.h"
#include "clad/Runtime/Launch/Ranges.h"
#include "clad/Runtime/Objects.h"

#include <cstring>
#include <map>
#include <utility>

namespace clad::detail {

/// A pointer to floating-point values that is a member of an object.
struct owned_buffer {
  /// The next pointer is its end, or it may be the end of the one before.
  enum neighbour : char { alone, has_end, may_be_end };
  struct integer {
    /// From the pointer.
    long long offset;
    unsigned bytes;
  };

  /// In an element of another buffer.
  std::size_t offset;
  neighbour kind;
  /// Whether the standard allocator has made it.
  bool is_heap_block;
  /// The members that may give its size.
  std::vector<integer> sizes;
  cell_layout element;
  /// The buffers of each element.
  std::vector<owned_buffer> inner;
};

/// How `owners` reaches derivatives. Host programs and Kokkos have their own.
class owned_memory {
public:
  virtual ~owned_memory() = default;

  /// The allocation around \p pointer, counted from there, if a device knows
  /// it.
  virtual byte_range allocation_of(const char *) { return {}; }
  /// Where the derivative of a buffer is, or null if it has none.
  virtual char *derivative_of(pointer_pair buffer) {
    return buffer.is_listed() ? buffer.shadow : nullptr;
  }
  /// Zeros, in memory that suits the derivative \p like.
  virtual char *zeros(std::size_t bytes, const char * /*like*/) {
    return spare_.emplace_back(bytes).data();
  }
  /// Adds the numbers at \p from to those at \p to, and clears them.
  virtual void move(char *to, char *from, std::size_t bytes,
                    const cell_layout &element) {
    for (std::size_t start = 0; start < bytes; start += element.bytes)
      for (const cell_run &run : element.runs)
        for (std::size_t i = 0, at = start + run.offset;
             run.kind != 'p' && i < run.count && at + run.bytes <= bytes;
             ++i, at += run.bytes)
          move_number(to + at, from + at, run.bytes);
  }
  /// Clears them if \p from is null.
  virtual void copy(char *to, const char *from, std::size_t bytes) {
    from ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
  }
  virtual void refuse(const char *why) { give_up(why); }

private:
  void move_number(char *to, char *from, unsigned bytes) {
    if (bytes == sizeof(float))
      add<float>(to, from);
    else if (bytes == sizeof(double))
      add<double>(to, from);
    else if (bytes == sizeof(long double))
      add<long double>(to, from);
    else if (!to[0] && !to[1])
      std::memcpy(to, from, bytes);
    else
      refuse("two listed objects of 16-bit values end with one buffer; copy "
             "the elements instead");
    std::memset(from, 0, bytes);
  }
  template <class T> static void add(char *to, const char *from) {
    T sum, term;
    std::memcpy(&sum, to, sizeof sum);
    std::memcpy(&term, from, sizeof term);
    sum += term;
    std::memcpy(to, &sum, sizeof sum);
  }

  std::vector<std::vector<char>> spare_;
};

class owners {
public:
  static owners *&current() {
    thread_local owners *innermost = nullptr;
    return innermost;
  }
  owners() : outer_(std::exchange(current(), this)) {}
  owners(const owners &) = delete;
  owners &operator=(const owners &) = delete;
  ~owners() { current() = outer_; }

  // What the forward sweep reports.

  /// A pointer or an integer is about to change.
  static void keep(const volatile void *primal, const volatile void *shadow,
                   unsigned bytes) {
    if (pointer_pair member(primal, shadow); member.is_listed())
      current()->entries_.try_emplace(member.shadow, read(member.primal, bytes),
                                      read(member.shadow, bytes));
  }
  static void replace(const volatile void *primal, const volatile void *shadow,
                      const owned_buffer &kind) {
    pointer_pair member(primal, shadow);
    keep(primal, shadow, sizeof(void *));
    if (!member.is_listed())
      return;
    replaced &known = current()->replaced_[member.shadow];
    if (!known.kind || known.kind->sizes.size() < kind.sizes.size())
      known = {member.primal, &kind};
  }
  static void allocated(const volatile void *block, std::size_t bytes) {
    char *start = pointer_pair(block, nullptr).primal;
    auto &all = current()->allocated_;
    all.erase(all.lower_bound(start), all.lower_bound(start + bytes));
    all[start] = bytes;
  }
  /// A block of the standard allocator is about to be freed.
  static void freed(const volatile void *block) {
    char *start = pointer_pair(block, nullptr).primal;
    if (start && !current()->allocated_.count(start))
      current()->freed_.try_emplace(start, malloc_usable_size(start));
  }
  static void touched(const volatile void *buffer, long long first,
                      long long last) {
    byte_range &known =
        current()->touched_[pointer_pair(buffer, nullptr).primal];
    known = known.hull({first, last});
  }

  /// Ends the forward sweep of a gradient.
  void move_seeds(owned_memory &&memory) {
    std::vector<transfer> all = plan(memory);
    // Buffers may have traded places, so all seeds are taken first.
    std::vector<char *> taken;
    for (const transfer &t : all) {
      taken.push_back(memory.zeros(t.bytes, t.given));
      memory.move(taken.back(), t.given, t.bytes, t.kind->element);
    }
    for (std::size_t i = 0; i < all.size(); ++i)
      if (all[i].last)
        memory.move(all[i].last, taken[i], all[i].bytes, all[i].kind->element);
  }

  /// Ends a call in forward mode. The tangent of a buffer that was reported as
  /// allocated goes with the call, so the caller's buffer takes its contents.
  void keep_tangents(owned_memory &&memory) {
    for (const auto &[shadow, r] : replaced_) {
      const member m{{r.primal, shadow}, shadow, *r.kind};
      char *last = pointer_at(r.primal);
      if (last && (room_of(last, memory).source == room::call ||
                   allocated_.count(last + memory.allocation_of(last).begin)))
        keep_tangent(m, memory);
    }
  }

private:
  struct replaced {
    char *primal = nullptr;
    const owned_buffer *kind = nullptr;
  };
  /// The derivative that the caller gave, and that of the last buffer.
  struct transfer {
    char *given, *last;
    std::size_t bytes;
    const owned_buffer *kind;
  };
  /// A pointer of an object. In an element of a buffer that was replaced, the
  /// caller's adjoint is elsewhere than the last.
  struct member {
    pointer_pair last;
    char *given;
    const owned_buffer &kind;
  };

  static long long read(const char *place, unsigned bytes) {
    long long bits = 0;
    std::memcpy(&bits, place, bytes);
    return bits;
  }
  static char *pointer_at(const char *place) {
    return reinterpret_cast<char *>(read(place, sizeof(void *)));
  }

  /// What the primal and the adjoint held on entry, in a member beside \p m.
  std::pair<long long, long long> on_entry(const member &m, long long offset,
                                           unsigned bytes) const {
    if (auto kept = entries_.find(m.given + offset); kept != entries_.end())
      return kept->second;
    long long given = read(m.given + offset, bytes);
    return {m.given == m.last.shadow ? read(m.last.primal + offset, bytes)
                                     : given,
            given};
  }
  pointer_pair first_buffer(const member &m, long long offset = 0) const {
    auto [primal, shadow] = on_entry(m, offset, sizeof(void *));
    return {reinterpret_cast<char *>(primal), reinterpret_cast<char *>(shadow)};
  }

  std::vector<transfer> plan(owned_memory &memory) {
    std::vector<member> members;
    for (const auto &[shadow, r] : replaced_) {
      member m{{r.primal, shadow}, shadow, *r.kind};
      if (pointer_pair first = first_buffer(m);
          first.primal && first.is_listed()) {
        members.push_back(m);
        first_buffers_[first.primal] = first.shadow;
      }
    }
    // An object in a buffer that was replaced may be gone. It is reached from
    // that buffer's owner, whose elements have more levels.
    std::vector<transfer> all;
    for (int level = most_levels; level >= 0; --level)
      for (const member &m : members)
        if (levels_of(m.kind) == level && !is_in_replaced_buffer(m.given))
          follow(m, memory, all);
    return all;
  }

  static constexpr int most_levels = 3;
  static int levels_of(const owned_buffer &kind) {
    int most = 0;
    for (const owned_buffer &inner : kind.inner)
      most = max(most, 1 + levels_of(inner));
    return most;
  }
  bool is_in_replaced_buffer(char *shadow) const {
    auto next = left_.upper_bound(shadow);
    return next != left_.begin() && shadow < std::prev(next)->second;
  }

  void follow(const member &m, owned_memory &memory,
              std::vector<transfer> &all) {
    constexpr std::size_t next = sizeof(void *);
    pointer_pair first = first_buffer(m),
                 last(pointer_at(m.last.primal), pointer_at(m.last.shadow));
    // A pointer may only have moved within its buffer.
    if (!first.shadow || first.shadow == last.shadow ||
        (last.is_listed() && m.given == m.last.shadow &&
         last.shadow - first.shadow == last.primal - first.primal &&
         !first_buffers_.count(last.primal) && !allocated_.count(last.primal)))
      return;
    byte_range seeds;
    if (m.kind.kind == owned_buffer::has_end) {
      char *end = first_buffer(m, next).shadow;
      left_[first.shadow] = end;
      seeds.end = min(end - first.shadow,
                      pointer_at(m.last.primal + next) - last.primal);
    } else if (last.primal) {
      seeds = span_of_seeds(m, first, last.primal, memory);
      left_[first.shadow] = first.shadow + seeds.end;
    }
    if (seeds.empty())
      return;
    char *target = memory.derivative_of(last);
    all.push_back({first.shadow + seeds.begin,
                   target ? target + seeds.begin : nullptr,
                   static_cast<std::size_t>(seeds.end - seeds.begin), &m.kind});
    if (m.kind.inner.empty() || !target ||
        !memory.allocation_of(target).empty())
      return;
    const auto step = static_cast<long long>(m.kind.element.bytes);
    for (long long at = 0; at + step <= seeds.end; at += step)
      for (const owned_buffer &inner : m.kind.inner)
        follow({pointer_pair(last.primal + at, target + at) +
                    static_cast<long long>(inner.offset),
                first.shadow + at + inner.offset, inner},
               memory, all);
  }

  void keep_tangent(const member &m, owned_memory &memory) const {
    constexpr std::size_t next = sizeof(void *);
    const pointer_pair first = first_buffer(m),
                       last(pointer_at(m.last.primal), pointer_at(m.given));
    const room space = room_of(last.primal, memory);
    long long bytes = 0, wanted = space.bytes - space.padding;
    if (m.kind.kind == owned_buffer::has_end) {
      bytes = wanted = pointer_at(m.last.primal + next) - last.primal;
      if (first_buffer(m, 2 * next).shadow - first.shadow < wanted)
        bytes = 0;
      char *const ends[] = {first.shadow + bytes,
                            first_buffer(m, 2 * next).shadow};
      std::memcpy(m.given + next, ends, sizeof ends);
    } else if (first.shadow) {
      bytes = span_of_seeds(m, first, last.primal, memory).end;
    }
    std::memcpy(m.given, &first.shadow, next);
    bool fits = bytes >= wanted && m.kind.inner.empty();
    for (const auto &[other, r] : replaced_)
      fits &= other == m.given || pointer_at(other) != first.shadow;
    if (fits) {
      if (bytes)
        memory.copy(first.shadow, memory.derivative_of(last), bytes);
      return;
    }
    for (auto [offset, size] : m.kind.sizes) {
      long long given = on_entry(m, offset, size).second;
      std::memcpy(m.given + offset, &given, size);
    }
    memory.refuse("a listed object ends with a new buffer, for which its "
                  "tangent has no room; give both their last size before the "
                  "call");
  }

  byte_range touched_in(char *buffer, long long step) const {
    auto found = touched_.find(buffer);
    if (found == touched_.end() || found->second.empty())
      return {};
    auto [first, last] = found->second;
    return {first - (first % step + step) % step,
            last + (step - last % step) % step};
  }

  /// The bytes from a pointer to the end of its allocation, or to the next
  /// buffer in that.
  struct room {
    enum source_kind : char { unknown, call, device } source = unknown;
    long long bytes = 0;
    /// How many of them may be no part of the buffer.
    long long padding = 0;
  };
  room room_of(char *buffer, owned_memory &memory) const {
    constexpr long long most_padding = 512;
    if (byte_range around = memory.allocation_of(buffer); !around.empty()) {
      auto next = first_buffers_.upper_bound(buffer);
      if (next != first_buffers_.end() && next->first - buffer < around.end)
        return {room::device, next->first - buffer, most_padding};
      return {room::device, around.end, around.begin ? most_padding : 0};
    }
    auto next = allocated_.upper_bound(buffer);
    if (next == allocated_.begin())
      return {};
    auto [start, bytes] = *std::prev(next);
    if (buffer > start + bytes)
      return {};
    return {room::call, start + bytes - buffer,
            buffer == start ? 0 : most_padding};
  }

  /// The integers beside a pointer: at the end, on entry, and in the adjoint.
  struct sizes {
    std::vector<long long> last, first, given;

    bool match() const { return last == first || last == given; }

    /// The elements that the adjoint has for the last buffer, if the product of
    /// some of the integers is a number of elements that \p fits. Otherwise -1.
    template <class Test> long long common_elements(Test fits) const {
      constexpr std::size_t most = 10;
      long long least = -1;
      for (unsigned set = 1; set < 1U << min(last.size(), most); ++set) {
        double wanted = 1, held = 1;
        for (std::size_t i = 0; set >> i; ++i) {
          if (set >> i & 1) {
            wanted *= double(last[i]);
            held *= double(given[i] ? given[i] : first[i]);
          }
        }
        auto common = static_cast<long long>(min(wanted, held));
        if (fits(wanted) && (least < 0 || common < least))
          least = common;
      }
      return least;
    }
  };
  sizes sizes_of(const member &m) const {
    sizes all;
    for (auto [offset, bytes] : m.kind.sizes) {
      auto [first, given] = on_entry(m, offset, bytes);
      all.last.push_back(read(m.last.primal + offset, bytes));
      all.first.push_back(first);
      all.given.push_back(given);
    }
    return all;
  }

  /// The bytes of the \p last buffer of \p m that the caller has seeds for.
  byte_range span_of_seeds(const member &m, pointer_pair first, char *last,
                           owned_memory &memory) const {
    const auto step = static_cast<long long>(m.kind.element.bytes);
    const sizes size = sizes_of(m);
    auto by_sizes = [&](long long bytes, long long padding) {
      return step * size.common_elements([&](double elements) {
        double spare = double(bytes) - elements * double(step);
        return elements > 0 && spare >= 0 && spare <= double(padding);
      });
    };
    room space = room_of(last, memory);
    const bool may_be_end = m.kind.kind == owned_buffer::may_be_end;
    if (space.source == room::call &&
        (!space.bytes || (space.padding && may_be_end)))
      return {};
    // Two buffers of one pool that trade places are equally large.
    if (room other = room_of(first.primal, memory);
        space.padding && other.source == room::device && size.match())
      space.bytes = min(space.bytes, other.bytes);
    byte_range wanted{0, space.bytes}, safe = touched_in(first.primal, step);
    auto freed = freed_.find(first.primal);
    if (space.source == room::unknown) {
      constexpr long long rounding_of_malloc = 24;
      if (m.kind.is_heap_block || freed != freed_.end())
        if (auto bytes = by_sizes(malloc_usable_size(last), rounding_of_malloc);
            bytes >= 0)
          return {0, bytes};
      wanted = touched_in(last, step);
      if (wanted.empty() && may_be_end)
        return {};
      if (size.match() && !size.last.empty())
        wanted = wanted.hull(safe);
    }

    const bool is_exact = !space.padding && !wanted.empty();
    if (byte_range given = memory.allocation_of(first.shadow);
        is_exact && !given.empty() && !given.begin)
      return {wanted.begin, min(wanted.end, given.end)};
    const bool has_grown = freed != freed_.end() &&
                           (size.last.empty() || size.last != size.given) &&
                           static_cast<long long>(freed->second) < wanted.end;
    if (is_exact && size.match() && !has_grown)
      return wanted;
    if (auto bytes = by_sizes(wanted.end, space.padding); bytes >= 0)
      return {0, bytes};
    if (is_exact && safe.holds(wanted))
      return wanted;
    memory.refuse("a listed object ends with another buffer, and the number of "
                  "its seeds is unknown; give it its last size before the "
                  "call, and write its elements in place");
    return {};
  }

  owners *outer_;
  /// By their places in the adjoint: what members held on entry, in the primal
  /// and in the adjoint, and the pointers among them.
  std::map<char *, std::pair<long long, long long>> entries_;
  std::map<char *, replaced> replaced_;
  /// By the start of a buffer.
  std::map<char *, std::size_t> allocated_, freed_;
  std::map<char *, byte_range> touched_;
  std::map<char *, char *> first_buffers_;
  /// The starts and ends of the caller's adjoint buffers that were replaced.
  std::map<char *, char *> left_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_OWNERS_H
