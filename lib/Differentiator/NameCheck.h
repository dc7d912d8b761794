//===- NameCheck.h - Tests a host function's arguments at run time --------===//

#ifndef CLAD_DIFFERENTIATOR_NAMECHECK_H
#define CLAD_DIFFERENTIATOR_NAMECHECK_H

#include "Differentiator/Shadows.h"

namespace clad {

/// Has the host function \p Entry stop at once if it is given one buffer in two
/// arguments that Analysis/SecondNames.h finds. Its body must be the primal.
void checkNames(ir::Function &Entry, const Memory &Mem, const Activity &Act,
                const Shadows &Shadow);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_NAMECHECK_H
