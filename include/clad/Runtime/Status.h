//===- Status.h - The status of a gradient that uses no GPU -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_STATUS_H
#define CLAD_RUNTIME_STATUS_H

namespace clad::detail {

/// The runtime sets it as this thread's gradient returns, and `evaluate` takes
/// it.
inline int &host_status() {
  thread_local int status = 0;
  return status;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_STATUS_H
