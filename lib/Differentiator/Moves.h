//===- Moves.h - Bytes that are only moved carry their derivative ---------===//
//
// Programs copy floating-point values as `int4`, as words or as bytes. Beside
// each such copy goes a *phantom*: a load and a store of the true type. It is
// differentiated like any other copy, and then removed, so the primal still
// moves its bytes as it did. Where a word is smaller than a value, the first
// word of each value brings the phantom of the whole.
//
// A phantom does no harm in a part of a pool that holds integers, since their
// derivatives are 0.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_MOVES_H
#define CLAD_DIFFERENTIATOR_MOVES_H

#include "Analysis/Activity.h"

namespace clad {

/// Gives each store that gets a phantom the role Moved, and the phantom's type
/// as its Ty. It must come just before the analysis of activity. \p Mem stays
/// true.
void addPhantoms(ir::Function &Entry, const PointsTo &Mem);

/// Leaves ordinary IR, once the phantoms have been differentiated.
void removePhantoms(ir::Function &Entry, const PointsTo &Mem,
                    const Activity &Act);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_MOVES_H
