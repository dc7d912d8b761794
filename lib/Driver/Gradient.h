//===- Gradient.h - From the IR of a function to the C++ of its gradient --===//

#ifndef CLAD_DRIVER_GRADIENT_H
#define CLAD_DRIVER_GRADIENT_H

#include "IR/IR.h"
#include "Support/Diagnostics.h"
#include "Support/Options.h"

namespace clad {

/// Which pass over a CUDA file this is.
enum class CompilerPass : uint8_t {
  Host,
  /// A host pass that follows the device's, which has said all of kernels.
  HostAfterDevice,
  Device
};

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
  CompilerPass Side = CompilerPass::Host;
  /// Tells this request from the others of the file, in every pass.
  std::string Identity = {};
  /// Whether the device pass is likely to see other host code than is run.
  bool HostCodeMayDiffer = false;
  /// Of the host code, if the passes may see it differently, and otherwise 0.
  uint32_t Fingerprint = 0;
  /// Whether generateKernels is to make tangents.
  bool IsForward = false;
};

/// C++ definitions, to be put in a namespace of their own. For a host function:
///
///   Result Name(parameters..., adjoints...[, clad::detail::device_program &]);
///
/// with the types that ir::spell gives. An adjoint is a pointer: of the
/// parameter's type without const if that is a pointer, else to its type.
/// For a kernel, the parts of a clad::detail::kernel_entry:
///
///   __global__ void Name(...), and one for each of VariantSuffixes;
///   __device__ clad::detail::kernel_plan Name_plan;
///
/// Each pass defines its own side only. The other gets empty stand-ins.
struct GradientSource {
  std::string Definitions;
  /// What is shown to the user: all of it, and the part that this pass
  /// compiles.
  std::string Readable, Dumped;
  /// Whether it takes a device_program, which `__clad_declare` must have seen.
  bool UsesDevice = false;

  void append(const GradientSource &Other) {
    Definitions += Other.Definitions;
    Readable += Other.Readable;
    Dumped += Other.Dumped;
  }
};

/// Whether the prepared host function \p Primal is a host program.
bool usesDevice(ir::Function &Primal);

/// The device pass finds the kernels of parallel loops in the host's own text.
bool needsHostCode(const GradientRequest &Request);

/// What comes before the derivative of the prepared host program
/// `Request.Primal`.
GradientSource generateKernels(const GradientRequest &Request,
                               const Options &Opts, Diagnostics &Diags);

/// Differentiates the request, or reports why it cannot.
std::optional<GradientSource> generateGradient(const GradientRequest &Request,
                                               const Options &Opts,
                                               Diagnostics &Diags);

/// Definitions with the same names and signatures as a kernel's, but empty.
/// They are all that the host pass of a CUDA compilation needs, and they depend
/// on the primal's parameters alone.
std::string generateKernelStubs(const GradientRequest &Request);

} // namespace clad

#endif // CLAD_DRIVER_GRADIENT_H
