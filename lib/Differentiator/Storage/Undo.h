//===- Undo.h - Takes back the primal's writes in the reverse sweep -------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_UNDO_H
#define CLAD_DIFFERENTIATOR_STORAGE_UNDO_H

#include "Differentiator/Reverse.h"

namespace clad {

/// Makes the reverse sweep put back what one Store overwrites.
void undoStore(const Sweeps::Write &W, Ownership &Owners);

/// Leaves the caller's memory as it was: a write that nothing reads is deleted,
/// and any other is undone. An atomic cannot be, so it is made on a copy.
/// \p Mem is the analysis that the sweeps were made
/// with.
void preserveCallerMemory(Sweeps &S, const PointsTo &Mem, Ownership &Owners,
                          LaunchFacts &Launch, Diagnostics &Diags);

/// Chooses the local and shared arrays that are read more often than written,
/// and undoes their writes, so that the reverse sweep can load from them
/// instead of saving each loaded value. Returns their roots.
llvm::DenseSet<ir::Value *> restoreArrays(Sweeps &S, const PointsTo &Mem,
                                          Ownership &Owners);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_UNDO_H
