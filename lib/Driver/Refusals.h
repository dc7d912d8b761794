//===- Refusals.h - Checks between the passes -----------------------------===//

#ifndef CLAD_DRIVER_REFUSALS_H
#define CLAD_DRIVER_REFUSALS_H

#include "IR/IR.h"
#include "Support/Diagnostics.h"
#include "Support/Options.h"

namespace clad {

void refuseCollectivesInCallees(ir::Function &Entry, Diagnostics &Diags);

/// Each half of a callee has locals of its own, so the tape cannot carry a
/// pointer to one.
void refuseEscapingLocals(ir::Function &Entry, Diagnostics &Diags);

void refuseUnrepeatable(ir::Function &Kernel, Diagnostics &Diags);

void checkGradientInKernel(ir::Function &Entry, const Options &Opts,
                           Diagnostics &Diags);

} // namespace clad

#endif // CLAD_DRIVER_REFUSALS_H
