//===- Pipeline.h - The passes that make one gradient, in order -----------===//

#ifndef CLAD_DRIVER_PIPELINE_H
#define CLAD_DRIVER_PIPELINE_H

#include "Analysis/LaunchFacts.h"
#include "Driver/Gradient.h"

namespace clad {

class PassRunner;

/// Runs the passes of Kinks.h that come before either mode.
void defineKinks(ir::Function &F, PassRunner &Passes, bool IsStep);

/// A copy of \p Primal with its callees inlined, fit for runPipeline().
ir::Function &preparePrimal(ir::Function &Primal, const Options &Opts,
                            Diagnostics &Diags);

/// The gradient of one function or kernel, whose `Request.Primal` is prepared.
/// \p Known is what its host program knows of a launched kernel.
std::optional<GradientSource> runPipeline(const GradientRequest &Request,
                                          const Options &Opts,
                                          Diagnostics &Diags,
                                          const LaunchFacts &Known = {});

/// The same as IR, for the body of a parallel loop.
ir::Function *differentiateBody(const GradientRequest &Request,
                                const Options &Opts, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_DRIVER_PIPELINE_H
