//===- PullbackForm.h - Brings a pullback into a form that can be split ---===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_PULLBACKFORM_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_PULLBACKFORM_H

#include "Differentiator/CustomRules/Bodies.h"

namespace clad::rules {

/// The pointers of the rule \p F that lead from its derivative parameters, by
/// arithmetic, loads and choices, into adjoints.
ValueSet findTwins(ir::Function &F);

/// A private copy of \p Pullback, without calls where possible, in which:
///  - an addition to an adjoint is an Accumulate;
///  - the sizes in an adjoint record are read from the primal's;
///  - loops are counted, and their inductions have closed forms.
/// Null if it replaces the buffer of an adjoint, which is not its to manage.
ir::Function *normalisedPullback(ir::Function &Pullback);

/// Makes \p F work on a local copy of the object at its parameter \p Param.
/// That is a part of the object of type \p Ty at the parameter \p Whole.
void copyOperand(ir::Function &F, ir::Value *Param, ir::Value *Whole,
                 const ir::Type *Ty);
/// Makes \p F work on a local in place of the adjoint at its parameter \p
/// Param. Unless the call \p Writes the object, that starts as zeros and is
/// added to the adjoint in the end.
void copyAdjoint(ir::Function &F, ir::Value *Param, bool Writes);

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_PULLBACKFORM_H
