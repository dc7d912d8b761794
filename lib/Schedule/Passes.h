//===- Passes.h - Passes that make a gradient fast ------------------------===//

#ifndef CLAD_SCHEDULE_PASSES_H
#define CLAD_SCHEDULE_PASSES_H

#include "IR/IR.h"

namespace clad {

/// Sums in a register the contributions to one element that a thread makes in
/// turn, and marks those that a whole block makes as Sharing::Block.
void sumInRegisters(ir::Function &Entry);

/// Where several loops add to one row, leaves all the terms to the last.
/// Returns whether there were any.
bool fuseUpdates(ir::Function &Kernel);

/// Brings together the accesses to one aligned vector, which are then made as
/// one.
void joinVectors(ir::Function &Kernel, bool JoinsSums);

/// Makes each block of a kernel that ends in block sums do the work of several,
/// so that it sums once for all of them. The launcher then shrinks the grid.
void loopOverBlocks(ir::Function &Kernel);

/// Unrolls the short loops whose iterations update the elements of a stencil,
/// so that gatherNeighbours sees them together.
void unrollNeighbourhoods(ir::Function &Kernel);

/// Where neighbouring threads add to each other's elements in global memory,
/// has each collect what is due to its own, and make one update.
void gatherNeighbours(ir::Function &Kernel);

/// Where the threads along an axis add to one shared element in each iteration
/// of a loop, has each take some iterations and sum over the threads instead.
void interchangeLoops(ir::Function &Kernel, bool MayRotate = false);

/// Where the lanes of a warp add to one element in each iteration of a loop,
/// has each start at another iteration, and pass its sum on.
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

/// Does as loopOverBlocks to a small kernel without loops that adds to elements
/// which depend on data.
void loopOverLookups(ir::Function &Kernel);

/// In a kernel that loops over blocks, lets the launcher send such updates of a
/// replicated adjoint to a copy in shared memory.
void shareTables(ir::Function &Kernel);

/// In a loop where both the rows and the columns of a block add to common
/// shared elements, starts each thread at another iteration, so that they
/// seldom meet.
void staggerIterations(ir::Function &Kernel);

/// Has the lanes of a warp come to the warp sums of a loop together.
void keepLanesInStep(ir::Function &Kernel);

/// Brings together the warp sums for elements at fixed distances from each
/// other.
void joinWarpSums(ir::Function &Kernel);

/// Runs each loop without effects first without its gates, and again with them
/// only if that gives a NaN.
void ungateLoops(ir::Function &Kernel);

/// Reduces a loop that only fills the same shared elements to its last
/// iteration.
void skipOverwrittenIterations(ir::Function &Kernel);

/// Turns owned Accumulates and Exchanges into loads and stores.
void lowerOwnedUpdates(ir::Function &Entry, bool MayUseAtomics);

/// Starts loads of global memory early, and clears adjoints late.
void scheduleMemory(ir::Function &Kernel);

/// On a GPU, a store to an element whose load is still in flight is several
/// times slower. A test of what was loaded makes the clearing of a seed wait.
void clearAfterLoads(ir::Function &Body);

/// Unrolls the short loops that take seeds, so that their loads can start
/// together.
void unrollSeedLoops(ir::Function &Kernel);

/// Multiplies adjoints by the reciprocal of a divisor that a loop leaves alone.
void shareReciprocals(ir::Function &Kernel);

/// Removes plain barriers that separate no conflicting accesses.
void removeBarriers(ir::Function &Kernel);

/// Cuts long code that has far too many live values into functions. No analysis
/// may follow.
void splitIntoStages(ir::Function &Kernel);
/// Whether \p Kernel is such code, and nothing else.
bool isAllStages(ir::Function &Kernel);

/// Computes the sine and cosine of one angle together.
void pairSinCos(ir::Function &Kernel);

/// Has OpenMP run the parallel loops of the host function \p F, and their
/// reverses, where iterations hand nothing but sums to each other.
void shareOutIterations(ir::Function &F);

} // namespace clad

#endif // CLAD_SCHEDULE_PASSES_H
