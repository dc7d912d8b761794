//===- Program.cuh - The runtime of a host program's gradient ---*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_PROGRAM_CUH
#define CLAD_RUNTIME_HOST_PROGRAM_CUH

#include "clad/Runtime/Host/Interface.cuh"

#ifndef CLAD_DETAIL_IS_COMPILED
#include "clad/Runtime/Host/Reverse.cuh"
#endif

namespace clad::detail {
/// The plugin looks for this name.
inline constexpr bool program_runtime_is_included = true;
} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_PROGRAM_CUH
