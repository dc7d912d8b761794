//===- Forward.h - Carries tangents beside the values ---------------------===//

#ifndef CLAD_DIFFERENTIATOR_FORWARD_H
#define CLAD_DIFFERENTIATOR_FORWARD_H

#include "Analysis/LaunchFacts.h"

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
};

/// Makes \p Entry and its callees compute the tangent of each active value and
/// element, and returns those of the values that \p Entry yields. What it adds
/// is ordinary IR, which can be differentiated again.
ir::Values pushTangents(ir::Function &Entry, const Direction &Along,
                        LaunchFacts &Launch, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_FORWARD_H
