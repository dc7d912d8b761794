//===- TangentProgram.cuh - A host program in forward mode ------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_TANGENTPROGRAM_CUH
#define CLAD_RUNTIME_HOST_TANGENTPROGRAM_CUH

#include "clad/Runtime/Host/Interface.cuh"

#ifndef CLAD_DETAIL_IS_COMPILED
#include "clad/Runtime/Host/Forward.cuh"
#endif

namespace clad::detail {
/// The plugin looks for this name.
inline constexpr bool tangent_runtime_is_included = true;
} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TANGENTPROGRAM_CUH
