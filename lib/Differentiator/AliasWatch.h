//===- AliasWatch.h - Makes a derivative check its aliases at run time ----===//
//
// clad/Runtime/AliasWatch.h is the other party.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ALIASWATCH_H
#define CLAD_DIFFERENTIATOR_ALIASWATCH_H

#include "Differentiator/Shadows.h"

namespace clad {

class RuleSites;

/// Has \p Entry stop if one of the flows of Analysis/ArgumentAliasing.h takes
/// place, and tells \p Launch of those of a kernel. The body must still be the
/// primal. \p Undoes is for `adjoint_only`.
void watchAliases(ir::Function &Entry, const PointsTo &Mem, const Activity &Act,
                  const RuleSites &Rules, Shadows &Shadow, LaunchFacts &Launch,
                  bool Undoes);

/// Has a gradient inside a kernel stop if threads give one adjoint to different
/// elements that they update in place.
void watchSharedAdjoints(ir::Function &Entry, const PointsTo &Mem,
                         const Activity &Act, const RuleSites &Rules,
                         Shadows &Shadow);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_ALIASWATCH_H
