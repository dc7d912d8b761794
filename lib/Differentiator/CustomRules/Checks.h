//===- Checks.h - Derivatives that a rule would lose ----------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_CHECKS_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_CHECKS_H

#include "Differentiator/CustomRules/Pullback.h"

#include "llvm/ADT/SetVector.h"

namespace clad::rules {

/// The variables that a function and its rules use by name.
class NamedVariables {
public:
  /// Adds those of \p F. What a pullback writes is no output of the call.
  void add(ir::Function &F, bool IsPullback);
  /// One through which a derivative would have to enter or leave \p Site.
  const ir::Global *findActive(const Call &Site, const PointsTo &Mem,
                               const Activity &Act) const;

private:
  llvm::SetVector<ir::Value *> Read, Written;
};

/// Whether no output of the function \p F depends differentiably on an input.
bool isInactive(ir::Function &F);

/// For each operand of \p Rule, whether a rule uses its derivative other than
/// by adding to it. The function then counts as writing that operand.
std::vector<bool> findChangedDerivatives(const ir::CustomRule &Rule);

/// Why the pullback of a kernel cannot follow the kernel's body in each thread,
/// or null if it can. \p Reads are the pullback's loads of the primal's memory.
const char *whyNotInOneLaunch(ir::Function &Kernel, const PointsTo &Mem,
                              const llvm::DenseSet<ir::Op *> &Reads);

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_CHECKS_H
