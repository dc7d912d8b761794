//===- Derivative.h - From the IR of a function to any of its derivatives -===//

#ifndef CLAD_DRIVER_DERIVATIVE_H
#define CLAD_DRIVER_DERIVATIVE_H

#include "Differentiator/Inputs.h"
#include "Driver/Gradient.h"
#include "Support/Mode.h"

namespace clad {

struct DerivativeRequest : GradientRequest {
  Mode Kind = Mode::Gradient;
  unsigned Order = 1;
  /// What a Derivative, a Vector or a Hessian is taken by. A Vector without any
  /// is computed as a gradient.
  std::vector<Input> Inputs = {};
  /// Whether the last parameter is the address of a Derivative's result.
  bool ReturnsRecord = false;
  /// Whether the result stays IR; see deriveForNesting.
  bool IsNested = false;
};

/// Gives what GradientSource describes, but after the primal's parameters come:
///
///   Derivative, JacobianProduct   a tangent for each selected parameter
///   Vector                        an adjoint for each
///   Jacobian                      an undo_log, and a tangent for each
///   Hessian                       see clad::detail::fill_hessian
///   Error                         a 0, an adjoint for each, and the error's
///   sum HessianProduct                a tangent for each, a product for each,
///   and
///                                 an adjoint for each
///
/// The first two give the derivative in place of the result. Where a gradient
/// takes a device_program, they take a tangent_program.
std::optional<GradientSource>
generateDerivative(const DerivativeRequest &Request, const Options &Opts,
                   Diagnostics &Diags);

/// The same as IR that another derivative can inline. Null if the mode has no
/// such form, or the function needs a runtime or scratch memory.
ir::Function *deriveForNesting(const DerivativeRequest &Request,
                               const Options &Opts);

/// As generateKernelStubs.
std::string generateDerivativeStubs(const DerivativeRequest &Request);

/// The type in which the Hessian of \p Primal is computed.
const ir::Type *hessianType(ir::Function &Primal);

} // namespace clad

#endif // CLAD_DRIVER_DERIVATIVE_H
