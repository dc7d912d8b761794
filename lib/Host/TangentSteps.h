//===- TangentSteps.h - Launches and copies in forward mode ---------------===//

#ifndef CLAD_HOST_TANGENTSTEPS_H
#define CLAD_HOST_TANGENTSTEPS_H

#include "Differentiator/Shadows.h"

namespace clad {

class RuleSites;

/// Gives each step among the operations \p Primal of the host program \p Entry
/// the text that hands it, with its tangents, to a
/// clad::detail::tangent_program. \p TangentOf gives the tangent of a number.
void describeTangentSteps(
    ir::Function &Entry, llvm::ArrayRef<ir::Op *> Primal, const PointsTo &Mem,
    const Activity &Act, Shadows &Shadow, const RuleSites &Rules,
    llvm::function_ref<ir::Value *(ir::Builder &, ir::Value *)> TangentOf);

} // namespace clad

#endif // CLAD_HOST_TANGENTSTEPS_H
