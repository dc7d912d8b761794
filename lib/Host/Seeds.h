//===- Seeds.h - Seeds of owners whose buffers change ---------------------===//

#ifndef CLAD_HOST_SEEDS_H
#define CLAD_HOST_SEEDS_H

#include "Analysis/PointsTo.h"

namespace clad {

class Shadows;

/// The adjoint of a std::vector or a Kokkos::View may have the size that its
/// primal has at the end, and not on entry. So where \p Entry may change the
/// size or the buffer of a listed one, this sets the seeds aside, gives the
/// adjoint the primal's size, and hands them out at the start of \p Reverse.
/// Owners.h sees to all other objects.
void carrySeeds(ir::Function &Entry, ir::Block &Reverse, const PointsTo &Mem,
                const Shadows &Shadow);

/// Has the tangent of such a View end with a buffer of its own.
void keepTangents(ir::Function &Entry, const PointsTo &Mem,
                  const Shadows &Shadow);

} // namespace clad

#endif // CLAD_HOST_SEEDS_H
