//===- FiniteChecks.h - Finds where an adjoint stops being finite ---------===//

#ifndef CLAD_DIFFERENTIATOR_FINITECHECKS_H
#define CLAD_DIFFERENTIATOR_FINITECHECKS_H

#include "IR/Builder.h"

namespace clad {

/// Has the gradient of \p Entry report it if \p Adjoint, which comes from
/// reversing \p O, is the first NaN or infinity.
void checkFinite(ir::Builder &B, ir::Value *Adjoint, ir::Op &O,
                 const ir::Function &Entry);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_FINITECHECKS_H
