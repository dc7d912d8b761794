//===- Bodies.h - Copies of wrappers and rules, and what they do ----------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_BODIES_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_BODIES_H

#include "Analysis/PointsTo.h"
#include "IR/Builder.h"
#include "IR/CustomRule.h"

namespace clad::rules {

using ValueSet = llvm::DenseSet<ir::Value *>;

/// Makes an ordinary function of \p Wrapper.
void forgetRule(ir::Function &Wrapper);
/// A private copy of \p F with its calls inlined. Those that have rules are
/// inlined too, unless \p KeepsRules.
ir::Function &inlinedCopy(ir::Function &F, bool KeepsRules = false);
/// Sets IsCovered on all that \p F does.
void cover(ir::Function &F);
/// Moves the body of \p F to \p B, and returns its results.
ir::Values spliceCall(ir::Builder &B, ir::Function &F,
                      llvm::ArrayRef<ir::Value *> Arguments);
/// Whether \p Ty holds a pointer to floating-point values.
bool leadsToReals(const ir::Type *Ty);

/// What a call does to the memory behind one of its operands.
struct OperandUse {
  /// Sizes and pointers in a record do not count as read.
  bool IsRead = false, IsWritten = false;
  /// What it held before is of no interest, so a pullback sees the results.
  bool IsOutput = false;
  /// The pointers in it change.
  bool IsReshaped = false;
};

struct CallEffects {
  /// \p Call is a wrapper or a `_reverse_forw`, with its calls inlined.
  CallEffects(ir::Function &Call, const ir::CustomRule &Rule);

  /// One for each operand, and one for the state.
  std::vector<OperandUse> Operands;
  ValueSet WrittenVariables;
  bool WritesReals = false;
  /// The loads and stores with which a container of the caller's takes its
  /// elements along to a larger buffer. No pullback can know of those.
  llvm::SmallVector<ir::Op *> Relocations;
};

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_BODIES_H
