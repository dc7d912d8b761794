//===- Partials.h - The derivative of each scalar operation ---------------===//

#ifndef CLAD_DIFFERENTIATOR_PARTIALS_H
#define CLAD_DIFFERENTIATOR_PARTIALS_H

#include "IR/Builder.h"

namespace clad {

/// How a partial derivative behaves where values are not finite.
enum class Slope : uint8_t {
  /// A finite constant.
  Constant,
  /// 0 for some operands and a constant for the others.
  Masking,
  /// Finite wherever the operands and the result are.
  Regular,
  /// May be infinite or NaN although what depends on the result is finite.
  Singular
};

Slope slopeOf(const ir::Op &O, unsigned Operand);

/// Builds \p D times the partial derivative of the pure operation \p O by one
/// of its operands. A scalar is its own transpose, so this serves both modes.
ir::Value *applyPartial(ir::Builder &B, const ir::Op &O, unsigned Operand,
                        ir::Value *D);

/// The type of the derivative of \p V. An integer's is real.
const ir::Type *derivativeType(ir::Module &M, ir::Value *V);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_PARTIALS_H
