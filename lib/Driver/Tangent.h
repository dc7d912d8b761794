//===- Tangent.h - The passes around forward mode, in order ---------------===//

#ifndef CLAD_DRIVER_TANGENT_H
#define CLAD_DRIVER_TANGENT_H

#include "Analysis/LaunchFacts.h"
#include "Driver/Gradient.h"
#include "Driver/PassRunner.h"

namespace clad {

/// Brings a prepared primal into the form that is best given tangents.
/// A kernel of a host program, or the body of a parallel loop, \p IsStep.
void tidyPrimal(ir::Function &F, PassRunner &Passes, bool IsStep = false);

/// Optimises `Request.Primal`, which has been given its tangents, and writes it
/// out in the form of a gradient.
std::optional<GradientSource> finishTangent(const GradientRequest &Request,
                                            const LaunchFacts &Launch,
                                            PassRunner &Passes);

/// The tangent of a kernel that a host program launches.
std::optional<GradientSource> runTangentPipeline(GradientRequest Request,
                                                 const Options &Opts,
                                                 Diagnostics &Diags,
                                                 LaunchFacts Known);

} // namespace clad

#endif // CLAD_DRIVER_TANGENT_H
