//===- SpinSynchronisation.h - Waits without barriers ---------------------===//

#ifndef CLAD_ANALYSIS_SPINSYNCHRONISATION_H
#define CLAD_ANALYSIS_SPINSYNCHRONISATION_H

#include "Analysis/PointsTo.h"

namespace clad {

/// Whether \p O is a load in a `while` loop that does nothing but wait.
bool isSpinning(const ir::Op &O);

/// Whether some of the device \p Functions may look at a flag, a counter or a
/// lock, and some may make their writes visible through one.
bool maySynchroniseByFlags(llvm::ArrayRef<ir::Function *> Functions,
                           const PointsTo &Mem);

} // namespace clad

#endif // CLAD_ANALYSIS_SPINSYNCHRONISATION_H
