//===- OpenLog.h - A log that a library adds steps to -----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_OPENLOG_H
#define CLAD_RUNTIME_LOG_OPENLOG_H

#include "clad/Runtime/Log/History.h"

namespace clad::detail {

/// That of a host program, or one of the library's own.
class open_log {
public:
  open_log() = default;
  open_log(const open_log &) = delete;
  open_log &operator=(const open_log &) = delete;
  virtual ~open_log() = default;

  virtual history &steps() = 0;
  virtual buffer_list &buffers() = 0;
  virtual log_backend &memory() = 0;
  /// The allocation that holds \p pointer, which may be a loose one.
  virtual known_allocation &allocation_of(const char *pointer) = 0;

  /// The library has allocated memory, perhaps where other memory was.
  virtual void adopt(char *, std::size_t /*bytes*/) {}

  /// A step is about to be queued on a stream of CUDA's, or to run on the host.
  virtual void enter_stream(void *, bool /*is_primal*/) {}
  virtual void enter_host() {}

  /// After a failure, which this reports, nothing is logged or reversed.
  virtual bool check(log_status) = 0;
  virtual bool has_failed() const = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LOG_OPENLOG_H
