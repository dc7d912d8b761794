//===- NarrowReals.h - Passes for reals of 16 bits ------------------------===//
//
// Such reals are only moved and converted: arithmetic and derivatives are in
// float. An adjoint in memory has the primal's layout, and so 16 bits an
// element, which is too few for a sum and too narrow a range for a derivative
// that is still on its way. So updates go to a float beside the element, and
// the adjoint is the sum of both. The two are added when the gradient ends.
//
// If every access to an object knows that it is one, its floats are an array,
// the *wide twin*. Otherwise they are found from the element's address: among a
// kernel's exact sums, or in a table of the thread's own.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LEGALIZE_NARROWREALS_H
#define CLAD_LEGALIZE_NARROWREALS_H

#include "IR/IR.h"
#include "Support/Diagnostics.h"

namespace clad {

/// Where narrow reals are moved in wider words, such as those of a `float4`,
/// moves them one by one, so that they keep their derivatives.
void unpackNarrowMoves(ir::Function &Entry);

/// Leaves no Accumulate or Exchange of a narrow real. It must be the first pass
/// to see them.
void widenNarrowSums(ir::Function &Entry, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_LEGALIZE_NARROWREALS_H
