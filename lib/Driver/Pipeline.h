//===- Pipeline.h - From the IR of a function to the C++ of its gradient --===//

#ifndef CLAD_DRIVER_PIPELINE_H
#define CLAD_DRIVER_PIPELINE_H

#include "Support/Diagnostics.h"
#include "Support/Options.h"

namespace clad {

struct GradientRequest {
  /// A kernel or a host function. The pipeline changes it and its callees.
  ///
  /// A host function takes `this`, references and records as pointers, and
  /// yields at most one scalar, whose seed is 1. If it returns a record, it
  /// takes the address for it as one more parameter, which is not selected.
  ir::Function *Primal = nullptr;
  /// For each parameter, whether the caller passes an adjoint.
  std::vector<bool> Selected;
  /// The name of the function to generate.
  std::string Name;
  bool AdjointOnly = false;
};

/// C++ definitions, to be put in a namespace of their own. For a host function:
///
///   void Name(parameters..., adjoints...);
///
/// with the types that ir::spell gives. An adjoint is a pointer: of the
/// parameter's type without const if that is a pointer, else to its type.
/// For a kernel, the three parts of a clad::detail::kernel_entry:
///
///   __global__ void Name(...), Name_general(...);
///   __device__ clad::detail::kernel_plan Name_plan;
struct GradientSource {
  std::string Definitions;
  /// The part of that which is shown to the user.
  std::string Readable;
};

/// Differentiates the request, or reports why it cannot.
std::optional<GradientSource> generateGradient(const GradientRequest &Request,
                                               const Options &Opts,
                                               Diagnostics &Diags);

/// Definitions with the same names and signatures as a kernel's, but empty.
/// They are all that the host pass of a CUDA compilation needs, and they depend
/// on the primal's parameters alone.
std::string generateKernelStubs(const GradientRequest &Request);

} // namespace clad

#endif // CLAD_DRIVER_PIPELINE_H
