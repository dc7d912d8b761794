//===- Rounding.h - Marks where a program rounds --------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ROUNDING_H
#define CLAD_DIFFERENTIATOR_ROUNDING_H

#include "IR/IR.h"

namespace clad {

/// Gives \p Entry one more parameter, whose adjoint is the sum of
/// `|v * adjoint of v| * epsilon` over the varied reals `v` that it is given or
/// has to round. To first order, that bounds the rounding error of its result.
void markRoundings(ir::Function &Entry, const std::vector<bool> &Selected);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_ROUNDING_H
