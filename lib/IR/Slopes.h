//===- Slopes.h - Values that say what their derivatives are --------------===//

#ifndef CLAD_IR_SLOPES_H
#define CLAD_IR_SLOPES_H

#include "IR/Builder.h"

namespace clad::ir {

/// `Condition ? A : Other`. Where \p IsTie, each gets half of the derivative.
inline Value *choose(Builder &B, Value *Condition, Value *IsTie, Value *A,
                     Value *Other) {
  return B.math("choose", {Condition, IsTie, A, Other}, "clad::detail::choose");
}

/// \p V with the derivatives of \p Formula, which is equal to it but for
/// rounding and special values.
inline Value *withSlopeOf(Builder &B, Value *V, Value *Formula) {
  return B.math("with_slope_of", {B.unary(Opcode::Detach, V), Formula},
                "clad::detail::with_slope_of");
}

inline bool isMath(const Op &O, std::initializer_list<llvm::StringRef> Rows) {
  return O.is(Opcode::Math) && llvm::is_contained(Rows, O.Text);
}

} // namespace clad::ir

#endif // CLAD_IR_SLOPES_H
