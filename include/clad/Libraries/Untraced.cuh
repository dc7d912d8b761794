//===- Untraced.cuh - What the stand-ins of libraries share -----*- C++ -*-===//
//
// The plugin does not look into the functions of clad::detail::untraced, if
// they are in a system header. See lib/Frontend/Models/StandIns.h.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_UNTRACED_CUH
#define CLAD_LIBRARIES_UNTRACED_CUH
#pragma clang system_header

#include "clad/Runtime/Host/Pools.cuh"

namespace clad::detail::untraced {

/// For temporaries. If it is null, their allocation fails.
inline cudaMemPool_t memory_pool() {
  cudaMemPool_t pool = nullptr;
  pool_table::get().find(pool);
  return pool;
}

} // namespace clad::detail::untraced

#endif // CLAD_LIBRARIES_UNTRACED_CUH
