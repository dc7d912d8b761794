//===- LoopForms.h - Rewrites loops so that they are cheap to reverse -----===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_LOOPFORMS_H
#define CLAD_DIFFERENTIATOR_STORAGE_LOOPFORMS_H

#include "IR/IR.h"

namespace clad {

/// Moves into locals the elements that are set before a loop and updated in it,
/// if nothing else in the loop may touch them. A sum in memory becomes a value.
void promoteLoopElements(ir::Function &Entry);

/// Runs only the last iteration of a counted loop that has no effects and in
/// which no iteration reads what an earlier one computed.
void keepLastIterations(ir::Function &Entry);

/// Where a loop keeps the best of its candidates, takes the result from the
/// winner, computed again after the loop.
void recomputeWinners(ir::Function &Entry);

/// Where a loop rescales a sum by its running maximum, finds the maximum first.
/// Without \p KeepsValues, the sum may be rounded otherwise.
bool separateRescaledSums(ir::Function &Entry, bool KeepsValues);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_LOOPFORMS_H
