//===- Status.h - Passing errors on -----------------------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_STATUS_H
#define CLAD_RUNTIME_STATUS_H

#include "clad/Runtime/Objects.h"

/// Returns the status of \p call, unless that is success.
#define CLAD_DETAIL_TRY(call)                                                  \
  do {                                                                         \
    if (auto clad_status = (call))                                             \
      return clad_status;                                                      \
  } while (false)

namespace clad::detail {

#ifndef __CUDACC_RTC__
/// The status of a derivative that uses no GPU. The runtime sets it as this
/// thread's call returns, and `evaluate` takes it.
inline int &host_status() {
  thread_local int status = 0;
  return status;
}
#endif

/// The derivative that is running will not be right. A kernel stops, and host
/// code goes on to its end.
CLAD_DETAIL_INLINE void fail_derivative(const char *why) {
#ifdef __CUDA_ARCH__
  give_up(why);
#else
  if (!exchange(&host_status(), 1))
    std::fprintf(stderr, "clad: there is no derivative: %s\n", why);
#endif
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_STATUS_H
