//===- Backend.h - The kind of memory that a log works in -------*- C++ -*-===//
//
// The log itself knows nothing of CUDA. Host/DeviceMemory.cuh is its back end
// in a host program, and Libraries/Kokkos/Memory.h in a function of parallel
// loops.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LOG_BACKEND_H
#define CLAD_RUNTIME_LOG_BACKEND_H

#include "clad/Runtime/Log/Budget.h"
#include "clad/Runtime/Status.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <type_traits>

namespace clad::detail {

struct buffer;
class step;

/// Success, or an error with the number that CUDA has for it.
class log_status {
public:
  enum error {
    invalid = 1,
    no_memory = 2,
    /// No call of CUDA that we make gives this.
    over_budget = 708
  };

  log_status() = default;
  template <class Code, std::enable_if_t<std::is_enum_v<Code>, int> = 0>
  log_status(Code code) : code_(code) {}
  template <class Code, std::enable_if_t<std::is_enum_v<Code>, int> = 0>
  operator Code() const {
    return static_cast<Code>(code_);
  }
  explicit operator bool() const { return code_; }
  bool is(error code) const { return code_ == code; }

private:
  int code_ = 0;
};

class log_backend {
public:
  log_backend() = default;
  log_backend(const log_backend &) = delete;
  log_backend &operator=(const log_backend &) = delete;
  virtual ~log_backend() = default;

  /// A slot can stand in for the buffer \p like.
  virtual log_status allocate(char *&slot, const buffer &like) = 0;
  virtual void release(char *&slot, const buffer &like) = 0;
  virtual log_status copy(char *to, const char *from, const buffer &like) = 0;

  /// Notes the bytes of a buffer in a pool that differ from \p original.
  virtual log_status mark_changes(buffer &, const char * /*original*/) {
    return {};
  }
  /// Copies the contents of \p slot into the user's memory.
  virtual log_status bring_home(buffer &, const char *slot) = 0;
  virtual log_status reverse(step &) = 0;

  /// Runs \p work, whose time is in \p milliseconds after finish_timing().
  virtual log_status time(const std::function<log_status()> &work,
                          double &milliseconds) {
    auto start = std::chrono::steady_clock::now();
    log_status status = work();
    milliseconds += std::chrono::duration<double, std::milli>(
                        std::chrono::steady_clock::now() - start)
                        .count();
    return status;
  }
  virtual log_status finish_timing() { return {}; }

  // A slot that is *away* is in slower memory, which the limit does not count.

  /// How many more bytes may go there, and the most that have.
  virtual std::size_t room_away() { return 0; }
  virtual std::size_t bytes_away() const { return 0; }
  /// Returns whether \p slot has been moved there. It is then only read.
  virtual bool send_away(char *& /*slot*/, const buffer & /*like*/) {
    return false;
  }
  /// Starts to bring such a slot back, and returns whether there is room to.
  virtual bool prefetch(char * /*slot*/) { return false; }
  /// Where a step can read it.
  virtual log_status fetch(char *slot, char *&place) {
    place = slot;
    return {};
  }

  /// Comes before a step that reads adjoints as they lie in memory.
  virtual log_status settle_adjoints() { return {}; }

  /// The first buffer has become a part of the second.
  virtual void merge_adjoints(buffer &, buffer &) {}
  /// The reverse sweep has passed the first step that touched the buffer.
  virtual void retire(buffer &) {}

  /// The reverse sweep will need an adjoint of this size, until it is
  /// forgotten.
  void expect_adjoint(std::size_t bytes) {
    expected_ += bytes;
    reserved_ = std::max(reserved_, expected_);
  }
  void forget_adjoint(std::size_t bytes) { expected_ -= bytes; }
  std::size_t adjoint_bytes() const { return reserved_; }
  bool has_budget() const { return budget_; }
  bool has_room_for_adjoints() const {
    return !budget_ || reserved_ <= budget_;
  }

  /// The most bytes that saved buffers may take.
  std::size_t limit() {
    std::size_t total = budget_ ? budget_ : available();
    return (total - std::min(total, reserved_)) / (budget_ ? 1 : 2);
  }
  /// Raises that limit, if the user did not set it and it can be raised.
  bool stretch() { return !budget_ && find_more(); }

  /// A limit that would do for the steps so far.
  std::size_t enough = 0;

  /// Why the last failure happened, if its status does not say.
  std::string cause;
  log_status refuse(std::string why) {
    cause = std::move(why);
    return log_status::invalid;
  }
  /// Sets the cause if the budget is too small, and gives the status to report.
  log_status explain(log_status status) {
    if (!status.is(log_status::over_budget))
      return status;
    cause =
        (budget_ ? "the memory budget of " + std::to_string(budget_) + " bytes"
                 : "the free memory") +
        " is too small for the adjoints and the buffers that must be kept; " +
        std::to_string(reserved_ + enough) +
        " bytes would do for clad::set_memory_budget";
    return log_status::no_memory;
  }

private:
  /// The bytes that were free when the call began.
  virtual std::size_t available() = 0;
  virtual bool find_more() { return false; }

  std::size_t budget_ = memory_budget(), expected_ = 0, reserved_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_BACKEND_H
