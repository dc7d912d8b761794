//===- Forward.h - Carries tangents beside the values ---------------------===//

#ifndef CLAD_DIFFERENTIATOR_FORWARD_H
#define CLAD_DIFFERENTIATOR_FORWARD_H

#include "Analysis/LaunchFacts.h"
#include "IR/Builder.h"

namespace clad {

/// Where the tangents of a program's inputs come from.
struct Direction {
  /// For each parameter, whether the caller passes its tangent, which is laid
  /// out as an adjoint is. A launched kernel takes those of numbers as doubles,
  /// after all the others.
  std::vector<bool> Selected;
  /// A parameter whose tangent is 1, if any.
  ir::Value *Unit = nullptr;
  /// How many times the program has been given tangents before.
  unsigned Level = 0;
  /// Whether the other ranks compute one tangent too, and nothing more.
  bool PassesMessages = false;
  /// Whether this is a host program whose steps are calls for now. Its aliases
  /// are checked by the gradient that is taken next.
  bool IsPlain = false;
};

/// Makes \p Entry and its callees compute the tangent of each active value and
/// element, and returns those of the values that \p Entry yields. What it adds
/// is ordinary IR, which can be differentiated again.
ir::Values pushTangents(ir::Function &Entry, const Direction &Along,
                        LaunchFacts &Launch, Diagnostics &Diags);

/// Makes the tangents of the shared variables of \p Kernel ordinary ones, and
/// returns whether the static ones fit. That of dynamic memory starts at the
/// byte that \p Half gives.
bool adoptSharedTangents(ir::Function &Kernel,
                         llvm::function_ref<ir::Value *(ir::Builder &)> Half);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_FORWARD_H
