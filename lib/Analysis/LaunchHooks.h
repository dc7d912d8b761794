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

/// Which of the primal's blocks this one runs: the first, the end, or the step.
inline constexpr llvm::StringLiteral BlockRangeHook = "block range";

/// How many elements of type Ty this block's copy of an adjoint lies from the
/// first copy. Imm is the position of that parameter.
inline constexpr llvm::StringLiteral ReplicaHook = "replica";

/// Not a value, but the call that clears the shared copy of a replicable
/// adjoint. Imm is the number of that adjoint.
inline constexpr llvm::StringLiteral TableHook = "table";

/// Where the room that the launcher provides for each thread starts in dynamic
/// shared memory, in units of 16 bytes. Imm is the bytes that a thread needs.
inline constexpr llvm::StringLiteral RoomHook = "room";

/// The thread's place in its warp.
inline constexpr llvm::StringLiteral LaneHook = "lane";

/// Whether this is the second launch, which clears the seeds.
inline constexpr llvm::StringLiteral SecondLaunchHook = "second launch";

/// The Spelling of the calls into clad/Runtime/ExactSums.cuh, which are not
/// pure. Imm is 1 if the cell may be in shared memory.
inline constexpr llvm::StringLiteral ExactHook = "exact sum";

/// The Spelling of the calls into clad/Runtime/Neighbours.cuh. They are not
/// pure, but do not depend on which block makes them.
inline constexpr llvm::StringLiteral HandOverHook = "hand over";

/// A Scratch that is the wide twin of an adjoint of narrow reals, whose type is
/// Ty. Text has the source and the offset of a clad::detail::plan::wide_sum.
inline constexpr llvm::StringLiteral WideHook = "wide";

/// How many bytes after the adjoint of dynamic shared memory its wide twin is.
inline constexpr llvm::StringLiteral WideSharedHook = "wide shared";

} // namespace clad

#endif // CLAD_ANALYSIS_LAUNCHHOOKS_H
