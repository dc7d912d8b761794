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

/// Copies each by-value record of a kernel that may be written into a local,
/// and passes shared variables to the callees that name them.
void localiseStorage(ir::Function &Entry);

/// Makes every thread of a block reach each barrier, and every lane of a warp
/// each warp collective, with a full mask. A thread that the primal would not
/// send there takes part without effect. Collectives must be in the entry.
void convergeCollectives(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_LEGALIZE_PASSES_H
