//===- Optimise.h - The passes that follow differentiation ----------------===//

#ifndef CLAD_DRIVER_OPTIMISE_H
#define CLAD_DRIVER_OPTIMISE_H

#include "Driver/PassRunner.h"

namespace clad {

/// Chooses how the gradient \p F makes its updates, and schedules it.
void optimiseGradient(ir::Function &F, PassRunner &Passes);

// Its three stages, between which the kernel for large launches has more.
void sumUpdates(ir::Function &F, PassRunner &Passes);
void shareOutWork(ir::Function &F, PassRunner &Passes);
void finishKernel(ir::Function &F, PassRunner &Passes, bool HandsOver);

} // namespace clad

#endif // CLAD_DRIVER_OPTIMISE_H
