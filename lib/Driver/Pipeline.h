//===- Pipeline.h - The order of the passes -------------------------------===//

#ifndef CLAD_DRIVER_PIPELINE_H
#define CLAD_DRIVER_PIPELINE_H

#include "Driver/PassRunner.h"

namespace clad {

/// A copy of \p Primal with its callees inlined.
ir::Function &preparePrimal(ir::Function &Primal, const Options &Opts,
                            Diagnostics &Diags);
/// The same for a kernel that a host program launches.
ir::Function &prepareLaunched(ir::Function &Launched, PassRunner &Passes);

/// Brings a prepared primal into the form that is best given tangents.
void prepareTangent(ir::Function &F, PassRunner &Passes);
/// Optimises \p F, which has been given its tangents. Returns its general form
/// if it is a kernel, and then it is the tuned one itself.
ir::Function *finishTangent(ir::Function &F, PassRunner &Passes);

/// The gradient of a prepared primal. That of a kernel \p IsTuned if it may
/// assume what launches usually meet. `Passes.Current` describes it, and
/// `Passes.Alternatives` has the others, if they are wanted.
ir::Function *reversePipeline(ir::Function &Primal, PassRunner &Passes,
                              bool IsTuned = false,
                              bool WantsAlternatives = false);

/// Turns the prepared \p F into its gradient, in IR that can be differentiated.
void reverseForNesting(ir::Function &F, PassRunner &Passes);

/// Gives a kernel of a host program the values that its reverse sweep will use.
void prepareForRecords(ir::Function &F, PassRunner &Passes);

} // namespace clad

#endif // CLAD_DRIVER_PIPELINE_H
