//===- NarrowReals.h - Passes for reals of 16 bits ------------------------===//
//
// Such reals are only moved and converted: arithmetic and derivatives are in
// float. An adjoint in memory has the primal's layout, and so 16 bits a cell,
// which is too few for a sum. So an object to whose cells many terms may be
// added gets a zeroed *wide twin* with a float for each cell. Updates go to the
// twin, and what the adjoint holds is the sum of both. After a kernel, the
// launcher adds the twins of global memory to their adjoints.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_TRANSFORMS_NARROWREALS_H
#define CLAD_TRANSFORMS_NARROWREALS_H

#include "IR/IR.h"

namespace clad {

/// Where narrow reals are moved in wider words, such as those of a `float4`,
/// moves them one by one, so that they keep their derivatives.
void unpackNarrowMoves(ir::Function &Entry);

/// Leaves no Accumulate or Exchange of a narrow real. It must be the first pass
/// to see them.
void widenNarrowSums(ir::Function &Entry);

} // namespace clad

#endif // CLAD_TRANSFORMS_NARROWREALS_H
