//===- HostOperation.h - Rules that run as written, beside the GPU --------===//
//
// A rule of a host program may launch kernels, allocate, copy and call
// libraries. Nothing of it is differentiated or split. The call becomes an
// operation in the log of clad::detail::device_program, which is told what it
// reads and writes, and what its pullback needs. In the reverse sweep the
// runtime puts those buffers back, and finds their adjoints.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_HOSTOPERATION_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_HOSTOPERATION_H

#include "Differentiator/CustomRules/Pullback.h"

namespace clad::rules {

class Preserver;

inline constexpr const char *Reshapes =
    "it uses the GPU, and an object gets another buffer in the function or "
    "the rule; give the rule to a function of the buffers themselves";

/// Whether a host program must use the rule \p F of \p Site in this
/// way: code that is not lowered may take memory of the GPU.
bool needsRuntime(const Call &Site, ir::Function &F);

/// A private copy of \p F in which each launch is a call of its kernel.
ir::Function &withKernelsInlined(ir::Function &F);

/// Tells the runtime of a call that has an `_effects`, in forward mode.
void beginTangent(ir::Builder &B, const Call &Site,
                  llvm::ArrayRef<ir::Value *> Derivatives);
/// The derivative of operand \p I that a rule can be given in the forward
/// sweep. It lasts until finishRule.
ir::Value *completeDerivative(ir::Builder &B, Call &Site, unsigned I,
                              ir::Value *Shadow);
void finishRule(ir::Builder &B, llvm::ArrayRef<ir::Value *> Shadows);

class HostOperation {
public:
  /// \p Before and \p After are on either side of the primal.
  HostOperation(Call &Site, const CallEffects &Primal, ir::Builder &Before,
                ir::Builder &After);

  /// The operation of the forward sweep whose reverse is the pullback.
  ir::Op *anchor() const { return Begin; }
  /// Keeps the host's memory that the pullback reads, as far as it can.
  void keepHostMemory(Preserver &Kept, const PointsTo &Mem,
                      llvm::ArrayRef<ir::Op *> Writes);
  /// Describes the operands to the runtime.
  void bind(const Activity &Act, Shadows &Shadow);
  /// \p Result is the call's, if that is a number.
  void reverse(ir::Builder &B, Adjoints &Sums, ir::Value *Result,
               ReverseTools &Tools);
  /// For a call that no derivative passes through.
  void erase();

private:
  ir::Value *shadowOf(unsigned I, const Activity &Act, Shadows &Shadow) const;

  Call &Site;
  /// For each operand, its flags as a clad::detail::rule_operand.
  std::vector<unsigned> Uses;
  ir::Op *Begin, *End;
};

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_HOSTOPERATION_H
