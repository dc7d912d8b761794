//===- Preaccumulation.h - Carries a small Jacobian forwards --------------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_PREACCUMULATION_H
#define CLAD_DIFFERENTIATOR_STORAGE_PREACCUMULATION_H

#include "Analysis/Activity.h"

namespace clad {

/// The partial derivative of a loop's result by a value from before the loop.
struct JacobianEntry {
  ir::Value *Output, *Input, *Slope;
};

/// Makes the loop \p L compute its own Jacobian, so that it needs no reverse
/// and no tape. It must be a long recurrence without effects, with few inputs
/// and a small state, and its partial derivatives must be finite wherever its
/// values are. Otherwise nothing changes, and the result is empty.
std::vector<JacobianEntry> preaccumulate(ir::Op &L, const PointsTo &Mem,
                                         const Activity &Act);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_PREACCUMULATION_H
