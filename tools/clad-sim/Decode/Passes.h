//===- Passes.h - Preparing decoded code to run ---------------------------===//

#ifndef CLAD_SIM_DECODE_PASSES_H
#define CLAD_SIM_DECODE_PASSES_H

#include "Decode/Instruction.h"

namespace clad::sim {

/// Replaces each branch target T by \p NewIndex[T].
void retarget(Function &F, const std::vector<uint32_t> &NewIndex);

/// Adds a branch wherever control falls into a branch target, so that lanes
/// enter a basic block only along an Edge.
void closeBlocks(Function &F);
bool endsBlock(const Instruction &I);

/// Decides where divergent lanes meet again. Needs closed blocks.
///
/// A warp always runs the lanes that wait at the lowest rank. Blocks are ranked
/// in topological order with each loop kept together, and a back edge ranks
/// after its whole loop. So no lanes pass a join, start another iteration or
/// leave a loop behind while others could still catch up with them. Where the
/// order is free, as between the two sides of a branch, \p Choices picks.
void rankBlocks(Function &F, Chooser Choices);

/// Maps registers to rows, reusing the rows of those that live within one basic
/// block, which keeps a warp's registers in the cache. Needs closed blocks.
void packRegisters(Function &F, const std::vector<bool> &IsPredicate);

} // namespace clad::sim

#endif // CLAD_SIM_DECODE_PASSES_H
