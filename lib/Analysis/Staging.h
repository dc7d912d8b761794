//===- Staging.h - Loops that fill the same tile in every iteration -------===//

#ifndef CLAD_ANALYSIS_STAGING_H
#define CLAD_ANALYSIS_STAGING_H

#include "Analysis/PointsTo.h"
#include "IR/Builder.h"

namespace clad {

/// Whether a thread makes \p Store to the same elements in every iteration of
/// \p For.
bool storesToSameElements(ir::Op &Store, ir::Op &For);

/// Given all the stores to a shared array, none of whose elements two threads
/// store in one phase, finds the outermost loop around them if each overwrites
/// what it stored itself an iteration earlier, and that can be computed again.
ir::Op *findStagingLoop(llvm::ArrayRef<ir::Op *> Stores, const PointsTo &Mem);

/// Builds what such a \p Store stored an iteration of \p For earlier. In the
/// first iteration, where the array was uninitialised, it is what it stores
/// now.
ir::Value *storedBefore(ir::Op &Store, ir::Op &For, ir::Builder &B);

} // namespace clad

#endif // CLAD_ANALYSIS_STAGING_H
