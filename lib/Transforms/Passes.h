//===- Passes.h - Transformations that keep a program's meaning -----------===//
//
// Unless it says otherwise, a pass changes the given function and all that it
// calls, and takes that function to be the entry of the program.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_TRANSFORMS_PASSES_H
#define CLAD_TRANSFORMS_PASSES_H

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

/// Rewrites idioms that hide a derivative in integers: a compare-and-swap
/// loop that adds, a shuffle of a real's bits, and a pointer that is rounded as
/// an integer.
void recogniseIdioms(ir::Function &Entry);

/// Copies each by-value record of a kernel that may be written into a local,
/// and passes shared variables to the callees that name them.
void localiseStorage(ir::Function &Entry);

/// Makes every thread of a block reach each barrier, and every lane of a warp
/// each warp collective, with a full mask. A thread that the primal would not
/// send there takes part without effect. Collectives must be in the entry.
void convergeCollectives(ir::Function &Kernel);

/// Replaces each extent of the block and the grid by that of \p Shape, unless
/// that is 0, and bounds the kernel to a block that is known.
void fixShape(ir::Function &Kernel, llvm::ArrayRef<int64_t> Shape);

/// Splits the loop \p L into a loop over segments and one of \p Length trips.
/// Returns the former.
ir::Op &stripMine(ir::Op &L, unsigned Length);

/// Leaves the first \p Head trips to the loop \p L, and runs any more in
/// segments, whose number and length grow as the square root of the trips.
void splitLongLoop(ir::Op &L, unsigned Head);

/// Replaces \p For, whose trips are constant, by that many copies of its body.
void unrollLoop(ir::Op &For);

/// Sums in a register the contributions to one cell that a thread makes in
/// turn, and marks those that a whole block makes as Sharing::Block.
void sumInRegisters(ir::Function &Entry);

/// Makes each block of a kernel that ends in block sums do the work of several,
/// so that it sums once for all of them. The launcher then shrinks the grid.
void loopOverBlocks(ir::Function &Kernel);

/// Unrolls the short loops whose trips update the cells of a stencil, so that
/// gatherNeighbours sees them together.
void unrollNeighbourhoods(ir::Function &Kernel);

/// Where neighbouring threads add to each other's cells in global memory, has
/// each collect what is due to its own, and make one update.
void gatherNeighbours(ir::Function &Kernel);

/// Where the threads along an axis add to one shared cell in each trip of a
/// loop, has each take some trips and sum over the threads instead.
void interchangeLoops(ir::Function &Kernel, bool MayRotate = false);

/// Where the lanes of a warp add to one cell in each trip of a loop, has each
/// start at another trip, and pass its sum on.
void rotateLoops(ir::Function &Kernel);

/// Copies the seed of a sum tree or a shuffle sum to all, in one step.
void broadcastSeeds(ir::Function &Kernel);

/// Starts the loads of a small kernel ahead of its barriers.
void loadAheadOfBarriers(ir::Function &Kernel);

/// Runs the arithmetic of a loop that has effects without its gates, a stretch
/// at a time, and again with them only if that gives a NaN.
void ungateStretches(ir::Function &Kernel);

/// Marks the adjoint parameters to which the kernel only adds atomically, so
/// that the launcher can give each block one of several copies.
void replicateAdjoints(ir::Function &Kernel);

/// Does as loopOverBlocks to a small kernel without loops that adds to cells
/// which depend on data.
void loopOverLookups(ir::Function &Kernel);

/// In a kernel that loops over blocks, lets the launcher send such updates of a
/// replicated adjoint to a copy in shared memory.
void shareTables(ir::Function &Kernel);

/// In a loop where both the rows and the columns of a block add to common
/// shared cells, starts each thread at another trip, so that they seldom meet.
void staggerTrips(ir::Function &Kernel);

/// Brings together the warp sums for cells at fixed distances from each other.
void joinWarpSums(ir::Function &Kernel);

/// Runs each loop without effects first without its gates, and again with them
/// only if that gives a NaN.
void ungateLoops(ir::Function &Kernel);

/// Reduces a loop that only fills the same shared cells to its last trip.
void skipOverwrittenTrips(ir::Function &Kernel);

/// Turns owned Accumulates and Exchanges into loads and stores.
void lowerOwnedUpdates(ir::Function &Entry);

/// Starts loads of global memory early, and clears adjoints late.
void scheduleMemory(ir::Function &Kernel);

/// Removes plain barriers that separate no conflicting accesses.
void removeBarriers(ir::Function &Kernel);

/// Computes the sine and cosine of one angle together.
void pairSinCos(ir::Function &Kernel);

/// Runs the passes that tidy up after any other.
void cleanUp(ir::Function &Entry);

} // namespace clad

#endif // CLAD_TRANSFORMS_PASSES_H
