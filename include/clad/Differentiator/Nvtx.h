//===- Nvtx.h - Shows gradients in a profiler -------------------*- C++ -*-===//
//
// With this header in any file of a program, each gradient of a host function
// is an NVTX range, with ranges for its two sweeps and for each replay.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_NVTX_H
#define CLAD_DIFFERENTIATOR_NVTX_H

#include "clad/Runtime/Log/Progress.h"

#include <nvtx3/nvToolsExt.h>

namespace clad::detail {

inline const bool has_nvtx = [] {
  profiler = {[](const char *name) { nvtxRangePushA(name); },
              [] { nvtxRangePop(); }};
  return true;
}();

} // namespace clad::detail

#endif // CLAD_DIFFERENTIATOR_NVTX_H
