//===- Output.h - Runs the pipeline, and has its result written -----------===//

#ifndef CLAD_DRIVER_OUTPUT_H
#define CLAD_DRIVER_OUTPUT_H

#include "Driver/Gradient.h"
#include "Driver/PassRunner.h"

namespace clad {

/// The gradient of one function or kernel, whose `Request.Primal` is prepared.
/// \p Known is what its host program knows of a launched kernel.
std::optional<GradientSource> writeGradient(const GradientRequest &Request,
                                            const Options &Opts,
                                            Diagnostics &Diags,
                                            const LaunchFacts &Known = {});

/// `Request.Primal`, which has been given its tangents, in the form of a
/// gradient.
std::optional<GradientSource> writeTangent(const GradientRequest &Request,
                                           PassRunner &Passes);

/// The tangent of a kernel that a host program launches.
std::optional<GradientSource> writeLaunchedTangent(GradientRequest Request,
                                                   const Options &Opts,
                                                   Diagnostics &Diags,
                                                   const LaunchFacts &Known);

} // namespace clad

#endif // CLAD_DRIVER_OUTPUT_H
