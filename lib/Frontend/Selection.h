//===- Selection.h - What a request differentiates by ---------------------===//

#ifndef CLAD_FRONTEND_SELECTION_H
#define CLAD_FRONTEND_SELECTION_H

#include "Differentiator/Inputs.h"
#include "Frontend/Request.h"
#include "Frontend/Types.h"

namespace clad::frontend {

/// Parameters are counted with the object first.
struct Selection {
  /// Of the generated function: `f_grad`, `f_grad_0_2`, `f_darg0` and so on.
  std::string Name;
  /// Whether it takes the adjoint or the tangent of each parameter.
  std::vector<bool> Selected;
  /// The `selected` of a clad::detail::gradient_info.
  std::string Slots;
  /// The numbers, if they are named one by one.
  std::vector<Input> Inputs = {};
  /// Of a Jacobian: whether each parameter has columns.
  std::vector<bool> HasColumns = {};
};

/// Reads the spec of \p R, or reports what is wrong with the request.
std::optional<Selection> select(const Request &R, Types &Lowered,
                                Diagnostics &Diags);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_SELECTION_H
