//===- Passes.h - Passes that make a program differentiable ---------------===//

#ifndef CLAD_LEGALIZE_PASSES_H
#define CLAD_LEGALIZE_PASSES_H

#include "IR/IR.h"

namespace clad {

/// Rewrites idioms that hide a derivative in integers: a compare-and-swap
/// loop that adds, a shuffle of a real's bits, a mask that picks a real or
/// changes its sign, and a pointer that is rounded as an integer.
void recogniseIdioms(ir::Function &Entry);

/// Rewrites \p Bitcast, if the bits of its real are those of others, chosen and
/// signed by masks.
void recogniseMasks(ir::Op &Bitcast);

/// Finds the atomics that leave one of their reals in an element, as a maximum
/// does, and adds a store that stands for their derivative.
void recogniseContests(ir::Function &Entry);

/// Makes atomic sums of what \p Kernel adds under a lock.
void sumUnderLocks(ir::Function &Kernel);

/// These have \p Kernel run twice if its derivative must know which atomics
/// won, or if its last block finishes a reduction. They return whether they
/// did.
bool awaitWinners(ir::Function &Kernel, const std::vector<bool> &Selected);
bool awaitLastBlock(ir::Function &Kernel, const std::vector<bool> &Selected);

/// The operand of \p V if it is a Bitcast, conversions between integers aside.
ir::Value *bitsOf(ir::Value *V);

/// Copies each by-value record of a kernel that may be written into a local,
/// and passes shared variables to the callees that name them.
void localiseStorage(ir::Function &Entry);

/// Makes every thread of a block reach each barrier, and every lane of a warp
/// each warp collective, with a full mask. A thread that the primal would not
/// send there takes part without effect. Collectives must be in the entry.
void convergeCollectives(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_LEGALIZE_PASSES_H
