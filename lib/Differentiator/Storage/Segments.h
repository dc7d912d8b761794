//===- Segments.h - Cuts loops into segments that can be replayed ---------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_SEGMENTS_H
#define CLAD_DIFFERENTIATOR_STORAGE_SEGMENTS_H

#include "IR/IR.h"

namespace clad {

/// Splits the loop \p L into a loop over segments and one of \p Length
/// iterations. Returns the former.
ir::Op &stripMine(ir::Op &L, unsigned Length, bool HasState);

/// Leaves the first \p Head iterations to the loop \p L, and runs any more in
/// segments, whose number and length grow as the square root of the iterations.
void splitLongLoop(ir::Op &L, unsigned Head, bool HasState);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_SEGMENTS_H
