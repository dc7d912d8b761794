//===- Demand.h - A memory budget that is sure to do ------------*- C++ -*-===//
//
// With one checkpoint, the log keeps only what cannot be computed again, and
// needs a few places for each buffer that changes while it replays the rest.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_DEMAND_H
#define CLAD_RUNTIME_LOG_DEMAND_H

#include "clad/Runtime/Log/Steps.h"

namespace clad::detail {

class least_demand {
public:
  void add(const step &s) {
    for (const access &a : s.accesses) {
      a.target->is_used |=
          a.reads || a.needs || (a.writes && !a.writes_all && s.is_repeatable);
      if (a.writes)
        overwrite(*a.target, !s.is_repeatable);
    }
    kept_ += s.is_repeatable ? 0 : s.record_bytes;
    record_ = std::max(record_, s.record_bytes);
  }

  /// \p b gets new contents, or is freed.
  void overwrite(buffer &b, bool is_irreplaceable = true) {
    if (std::exchange(b.is_used, false) && b.is_irreplaceable)
      kept_ += b.bytes;
    b.is_irreplaceable = is_irreplaceable;
    if (!std::exchange(b.is_state, true))
      most_state_ = std::max(most_state_, state_ += b.bytes);
    if (b.parent->is_freed)
      state_ -= std::exchange(b.is_state, false) ? b.bytes : 0;
  }

  /// Without the adjoints.
  std::size_t bytes() const {
    // What a step reads and what it writes, a frame, and the final result.
    constexpr std::size_t places = 4;
    return kept_ + places * most_state_ + record_;
  }

private:
  std::size_t kept_ = 0, state_ = 0, most_state_ = 0, record_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_DEMAND_H
