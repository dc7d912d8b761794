//===- Roots.h - The tensors that one allocation holds ----------*- C++ -*-===//
//
// A *root* is a pointer that reached the runtime with a shadow. A kernel may
// also find a pointer in a table, or name a variable, and that has none. It may
// lead into a listed tensor, as the pointer to a row of a matrix does, or to a
// neighbour in a pool, whose adjoint the caller has not given. Nothing says how
// long a tensor is, so this is decided after the forward sweep, from what was
// done through each root.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_ROOTS_H
#define CLAD_RUNTIME_LOG_ROOTS_H

#include "clad/Runtime/Host/Cells.h"
#include "clad/Runtime/Launch/Ranges.h"

#include <map>
#include <set>

namespace clad::detail {

class root_table {
public:
  struct root {
    char *shadow;
    /// The allocation that the shadow leads into.
    byte_range room = {};
    /// What steps have touched through it, as far as they could tell.
    byte_range reach = {};
    bool is_used = false, is_written = false, is_unbounded = false;
  };

  explicit root_table(byte_range extent) : extent_(extent) {}

  /// The listed adjoints that start in this allocation.
  std::set<const char *> adjoints;

  bool has_listed() const { return has_listed_; }
  /// Whether there is a sign that it holds more than one tensor.
  bool is_pool() const { return has_inner_pointer_ || !adjoints.empty(); }

  /// Whether all roots have their adjoints at the same distance.
  bool has_one_shift() const {
    return std::all_of(roots_.begin(), roots_.end(), [&](const named_root &r) {
      return shift_of(r) == shift_of(*roots_.begin());
    });
  }

  /// Returns whether a listed shadow is new.
  bool bind(pointer_pair pointer, root *&entry) {
    has_inner_pointer_ |= !is_start(pointer.primal);
    has_listed_ |= pointer.is_listed();
    entry =
        &roots_.try_emplace(pointer.primal, root{pointer.primal}).first->second;
    return pointer.is_listed() &&
           std::exchange(entry->shadow, pointer.shadow) != pointer.shadow;
  }

  /// A kernel finds \p pointer by itself.
  void note_found(char *pointer, bool is_written) {
    has_inner_pointer_ |= !is_start(pointer);
    found_[pointer].is_written |= is_written;
  }

  bool is_root(char *pointer) const { return roots_.count(pointer); }

  /// The shadow of a found pointer is known for sure only after settle().
  pointer_pair with_shadow(char *pointer) const {
    if (auto exact = roots_.find(pointer); exact != roots_.end())
      return {pointer, exact->second.shadow};
    auto known = found_.find(pointer);
    return {pointer, known != found_.end() && known->second.shadow
                         ? known->second.shadow
                         : pointer};
  }

  /// Gives each found pointer its shadow, and calls \p visit with the two.
  /// Returns false if it cannot tell for one of them.
  template <class Visit> bool settle(Visit visit) {
    for (auto &[pointer, entry] : found_) {
      char *shadow = has_listed_ && !is_root(pointer)
                         ? deduce(pointer, entry.is_written)
                     : is_root(pointer) ? with_shadow(pointer).shadow
                                        : pointer;
      // Forward mode has used the earlier answer.
      if (!shadow || (entry.shadow && entry.shadow != shadow))
        return false;
      entry.shadow = shadow;
      visit(with_shadow(pointer));
    }
    return true;
  }

private:
  struct found {
    bool is_written = false;
    char *shadow = nullptr;
  };
  using named_root = std::pair<char *const, root>;

  bool is_start(const char *pointer) const {
    return byte_range::at(pointer, 1).begin == extent_.begin;
  }
  static std::ptrdiff_t shift_of(const named_root &r) {
    return r.second.shadow - r.first;
  }

  /// Whether the adjoint of \p r lies in an allocation that is laid out as this
  /// one, and nothing contradicts that it is meant for all of it.
  bool is_mirrored_by(const named_root &r) const {
    return has_one_shift() && adjoints.empty() &&
           r.second.room.holds(extent_ + shift_of(r)) &&
           (is_start(r.first) ||
            r.second.room.begin == extent_.begin + shift_of(r));
  }

  char *deduce(char *pointer, bool is_written) const {
    byte_range place = byte_range::at(pointer, 1);
    auto above = roots_.upper_bound(pointer);
    const named_root &nearest =
        above == roots_.begin() ? *above : *std::prev(above);
    if (!nearest.second.reach.overlaps(place))
      for (const named_root &r : roots_)
        if (shift_of(r) && r.second.reach.overlaps(place))
          return pointer + shift_of(r);

    const auto &[start, r] = nearest;
    char *shadow = pointer + shift_of(nearest);
    if (shadow == pointer || r.reach.overlaps(place))
      return shadow;
    // No tensor holds an adjoint, or is longer than its own.
    auto adjoint = adjoints.upper_bound(start);
    if ((adjoint != adjoints.end() && *adjoint <= pointer) ||
        !r.room.overlaps(place + shift_of(nearest)))
      return pointer;
    bool is_mirrored = is_mirrored_by(nearest);
    // Steps that are given a tensor do not look for its other parts in a table.
    if (r.is_used && !found_.count(start) &&
        ((is_written && !r.is_written) ||
         (!r.is_unbounded && !(is_mirrored && roots_.size() == 1))))
      return pointer;
    if (is_mirrored)
      return shadow;
    return pointer < start ? pointer : nullptr;
  }

  byte_range extent_;
  std::map<char *, root> roots_;
  std::map<char *, found> found_;
  bool has_listed_ = false, has_inner_pointer_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_ROOTS_H
