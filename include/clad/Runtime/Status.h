//===- Status.h - Passing errors on -----------------------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_STATUS_H
#define CLAD_RUNTIME_STATUS_H

/// Returns the status of \p call, unless that is success.
#define CLAD_DETAIL_TRY(call)                                                  \
  do {                                                                         \
    if (auto clad_status = (call))                                             \
      return clad_status;                                                      \
  } while (false)

namespace clad::detail {

/// The status of a derivative that uses no GPU. The runtime sets it as this
/// thread's call returns, and `evaluate` takes it.
inline int &host_status() {
  thread_local int status = 0;
  return status;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_STATUS_H
