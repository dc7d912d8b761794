//===- HostWatch.h - The watch of a plain host function ---------*- C++ -*-===//
//
// AliasWatch.h says what a watch is for.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOSTWATCH_H
#define CLAD_RUNTIME_HOSTWATCH_H

#include "clad/Runtime/AliasWatch.h"

#include <vector>

namespace clad::detail {

[[noreturn]] inline void stop_at_names(const char *written, const char *read) {
  std::fprintf(stderr,
               "clad: one buffer is passed in both '%s' and '%s', and "
               "derivatives pass between them; list both, and give them one "
               "adjoint or tangent\n",
               written, read);
  std::abort();
}

/// The last write of each element that has been written.
class write_marks {
public:
  struct writer {
    long long distance;
    write_kind kind;
    const char *name;
  };

  /// Marks the elements from \p first up to \p end.
  void set(long long first, long long end, const writer &by) {
    constexpr std::size_t recent = 16;
    std::size_t number = writers_.size(),
                least = number > recent ? number - recent : 0;
    while (number > least && !(writers_[number - 1].distance == by.distance &&
                               writers_[number - 1].kind == by.kind))
      --number;
    if (number == least) {
      writers_.push_back(by);
      number = writers_.size();
    }
    while (first < end) {
      if (2 * used_ >= pages_.size())
        grow();
      page &p = slot(first / page::size);
      used_ += p.number < 0;
      p.number = first / page::size;
      for (; first < end && first / page::size == p.number; ++first)
        p.marks[first % page::size] = static_cast<unsigned>(number);
    }
  }

  const writer *get(long long element) {
    unsigned number =
        used_ ? slot(element / page::size).marks[element % page::size] : 0;
    return number ? &writers_[number - 1] : nullptr;
  }

private:
  struct page {
    static constexpr long long size = 32;
    long long number = -1;
    /// 0, or 1 more than the index of a writer.
    unsigned marks[size] = {};
  };

  page &slot(long long number) {
    constexpr unsigned long long scatter = 0x9e3779b97f4a7c15;
    for (std::size_t i = number * scatter >> 32;; ++i)
      if (page &p = pages_[i & (pages_.size() - 1)];
          p.number == number || p.number < 0)
        return p;
  }

  void grow() {
    std::vector<page> old(pages_.empty() ? 8 : 2 * pages_.size());
    old.swap(pages_);
    for (const page &p : old)
      if (p.number >= 0)
        slot(p.number) = p;
  }

  std::vector<writer> writers_;
  /// A hash table.
  std::vector<page> pages_;
  std::size_t used_ = 0;
};

/// Each of the groups of writes keeps its bounds, and its last run of adjacent
/// elements. So a sweep over distinct arrays costs a few comparisons, and marks
/// are set only where a run breaks off or two names meet.
template <unsigned Groups, unsigned ElementBytes> class host_watch {
public:
  bool is_on() const { return true; }

  template <unsigned Group, write_kind Kind>
  void write(const volatile void *primal, const volatile void *shadow,
             unsigned bytes, const char *name) {
    long long address = number_of(primal),
              distance = number_of(shadow) - address;
    group &own = groups_[Group];
    bool is_alone = own.by.name && own.by.distance == distance;
    for (unsigned i = 0; i < Groups; ++i)
      is_alone &= i == Group || !groups_[i].all.holds(address);
    if (is_alone && address + bytes >= own.run.begin && address <= own.run.end)
      own.run.add(address, bytes);
    else
      start_run(own, address, bytes, {distance, Kind, name});
    own.all.add(address, bytes);
  }

  void read(const volatile void *primal, const volatile void *shadow,
            unsigned bytes, bool is_useful, const char *name) {
    long long address = number_of(primal),
              distance = number_of(shadow) - address;
    for (const group &g : groups_)
      if (g.all.holds(address) &&
          (g.is_mixed ||
           is_lost(g.by.kind, g.by.distance, distance, is_useful)))
        return check(address, bytes, distance, is_useful, name);
  }

private:
  struct span {
    long long begin = __LONG_LONG_MAX__, end = 0;

    bool holds(long long address) const {
      return address >= begin && address < end;
    }
    void add(long long address, unsigned bytes) {
      begin = begin < address ? begin : address;
      end = end > address + bytes ? end : address + bytes;
    }
  };
  struct group {
    span all, run;
    write_marks::writer by = {};
    /// Whether its writes have had several distances.
    bool is_mixed = false;
  };

  void end_run(group &g) {
    if (g.run.end)
      marks_.set(g.run.begin / ElementBytes, g.run.end / ElementBytes, g.by);
    g.run = {};
  }

  __attribute__((noinline)) void start_run(group &own, long long address,
                                           unsigned bytes,
                                           const write_marks::writer &by) {
    for (group &g : groups_)
      if (&g == &own || g.run.holds(address))
        end_run(g);
    own.is_mixed |= own.by.name && own.by.distance != by.distance;
    own.by = by;
    own.run.add(address, bytes);
  }

  __attribute__((noinline)) void check(long long address, unsigned bytes,
                                       long long distance, bool is_useful,
                                       const char *name) {
    for (long long at = address; at < address + bytes; at += ElementBytes) {
      const write_marks::writer *by = marks_.get(at / ElementBytes);
      for (const group &g : groups_)
        by = g.run.holds(at) ? &g.by : by;
      if (!by || !is_lost(by->kind, by->distance, distance, is_useful))
        continue;
      if (by->kind != write_kind::dropped)
        stop_at_names(by->name, name);
      std::fprintf(stderr,
                   "clad: the result of an atomic on '%s' is read through "
                   "'%s'; request the gradient without adjoint_only\n",
                   by->name, name);
      std::abort();
    }
  }

  group groups_[Groups];
  write_marks marks_;
};

/// The pointer that lies \p offset bytes into \p record, if there is a record.
inline const void *pointer_in(const volatile void *record, std::size_t offset) {
  const void *found = nullptr;
  if (record)
    std::memcpy(&found,
                static_cast<const char *>(const_cast<const void *>(record)) +
                    offset,
                sizeof found);
  return found;
}

struct named_buffer {
  const char *name;
  /// The derivative is null unless the caller passes one.
  const volatile void *primal, *derivative;
};

/// For accesses that no watch sees, such as those of a custom derivative:
/// derivatives pass from \p written to \p read if they are one buffer.
inline void check_names(const named_buffer &written, const named_buffer &read) {
  if (written.primal && written.primal == read.primal &&
      !(written.derivative && written.derivative == read.derivative))
    stop_at_names(written.name, read.name);
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOSTWATCH_H
