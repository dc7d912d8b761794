//===- Steps.h - What the log of a program holds ----------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_STEPS_H
#define CLAD_RUNTIME_LOG_STEPS_H

#include "clad/Runtime/Log/Versions.h"

#include <memory>

namespace clad::detail {

/// What a step does to one buffer.
struct access {
  buffer *target;
  bool reads = false, writes = false, writes_all = false;
  /// The same for steps that write the same bytes of it, or 0.
  unsigned long long pattern = 0;
  /// What its adjoint does to the primal's contents.
  bool needs = false, clobbers = false;
  /// Whether the step can save what it reads, and where it is to do so.
  bool can_capture = false;
  char *capture = nullptr;
  version *before = nullptr, *after = nullptr;
  /// Where the contents are while it runs again or is reversed.
  char *place = nullptr;
};

/// One operation of the host: a launch, a copy, a message, a parallel loop, or
/// a call that has a rule.
class step {
public:
  step() = default;
  step(const step &) = delete;
  step &operator=(const step &) = delete;
  virtual ~step() = default;

  /// Comes before repeat() and reverse(), which follow all earlier work.
  virtual log_status prepare() = 0;
  /// Does the primal's work again, in the places of the accesses.
  virtual log_status repeat() = 0;
  /// Whether reverse() has anything to do.
  virtual bool has_seed() const = 0;
  virtual log_status reverse() = 0;
  /// Whether that can do without log_backend::settle_adjoints().
  virtual bool knows_stale_adjoints() const { return false; }
  /// Where reverse() may touch the caller's adjoints.
  virtual std::vector<byte_range> listed_adjoints() const { return {}; }

  /// For a report.
  const char *name = "copies and calls";
  std::vector<access> accesses;
  /// What it leaves for its own reverse, if it is given a place for that.
  std::size_t record_bytes = 0;
  version *record = nullptr;
  char *record_place = nullptr;
  bool is_repeatable = true;
  /// It failed, and did nothing.
  bool is_void = false;
  /// Nothing will ask for its reverse.
  bool is_silent = false;

  access &touch(buffer &b) {
    for (access &a : accesses)
      if (a.target == &b)
        return a;
    accesses.push_back({&b});
    return accesses.back();
  }

protected:
  char *place_of(const buffer *b) const {
    for (const access &a : accesses)
      if (a.target == b)
        return a.place;
    return nullptr;
  }

  /// \p pointer into \p b, moved to the place of its contents if that has one.
  char *moved(const buffer *b, char *pointer) const {
    char *place = place_of(b);
    return place ? place + (pointer - b->base) : pointer;
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_STEPS_H
