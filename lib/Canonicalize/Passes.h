//===- Passes.h - Passes that simplify a program --------------------------===//
//
// Unless it says otherwise, a pass changes the given function and all that it
// calls, and takes that function to be the entry of the program.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_CANONICALIZE_PASSES_H
#define CLAD_CANONICALIZE_PASSES_H

#include "IR/IR.h"

namespace clad {

/// Inlines every call but those to recursive functions and to large ones with
/// several callers, and promotes and simplifies each function on the way.
/// Launches of kernels that become known are bound.
void inlineCalls(ir::Function &Entry);

/// Adds \p Call to the chain of calls of each operation in \p B.
void placeWithin(ir::Block &B, ir::Op &Call);

/// Turns a Detach of a pointer into one of each number that is loaded or stored
/// through it. It stays on the operands of Externals, and wherever the pointer
/// is stored or meets an unmarked one.
void resolveDetachedPointers(ir::Function &Entry);

/// Makes the Externals of a block that throws or exits harmless, as no reverse
/// sweep follows them.
void excuseExits(ir::Function &Entry);

/// Turns the locals of this one function that are only loaded and stored, at
/// constant offsets, into values. Returns whether there were any.
bool promoteLocals(ir::Function &F);

/// Folds and merges operations and branches, and takes invariants out of loops,
/// in this one function. It knows nothing of memory.
void simplify(ir::Function &F);

/// Removes operations, results, carried values, parameters of callees and tape
/// records that nothing observable needs.
void eliminateDeadCode(ir::Function &Entry);

/// Replaces loads by the values last stored or loaded there, and removes stores
/// that change nothing or are overwritten.
void forwardMemory(ir::Function &Entry);

/// Turns counted While loops into For loops.
void raiseLoops(ir::Function &Entry);

/// Unrolls short loops whose variable indexes a local array, so that the array
/// can become values.
void unrollArrayLoops(ir::Function &Entry);

/// Replaces each extent of the block and the grid by that of \p Shape, unless
/// that is 0, and bounds the kernel to a block that is known.
void fixShape(ir::Function &Kernel, llvm::ArrayRef<int64_t> Shape);

/// For the block and the grid, 1 for the extents in y and z if \p Kernel uses
/// those axes only in a thread's rank, and elsewhere ignores them. Otherwise 0.
std::array<int64_t, 6> findUnusedAxes(ir::Function &Kernel);

/// Replaces \p For, whose iterations are constant, by that many copies of its
/// body.
void unrollLoop(ir::Op &For);

/// Runs the passes that tidy up after any other.
void cleanUp(ir::Function &Entry);

} // namespace clad

#endif // CLAD_CANONICALIZE_PASSES_H
