//===- LaunchHooks.h - Values that a kernel takes from its launcher -------===//
//
// They are pure Externals with these texts. The plan finds them by their
// Spelling, and tells the launcher what the kernel expects.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_LAUNCHHOOKS_H
#define CLAD_ANALYSIS_LAUNCHHOOKS_H

#include "llvm/ADT/StringRef.h"

namespace clad {

/// The primal's `gridDim.x`, in a kernel that loops over blocks.
inline constexpr llvm::StringLiteral PrimalBlocksHook = "primal blocks";

/// How many elements of type Ty this block's copy of an adjoint lies from the
/// first copy. Imm is the position of that parameter.
inline constexpr llvm::StringLiteral ReplicaHook = "replica";

} // namespace clad

#endif // CLAD_ANALYSIS_LAUNCHHOOKS_H
