//===- Nested.h - Gradients as plain code ---------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_NESTED_H
#define CLAD_DIFFERENTIATOR_NESTED_H

#include "IR/IR.h"

namespace clad {

/// Replaces the reversed loops and the tape of a gradient with plain code.
void openReverseSweep(ir::Function &Gradient);

/// The same for its updates, once it is known what they point to. Returns
/// whether there were any.
bool openUpdates(ir::Function &Entry);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_NESTED_H
