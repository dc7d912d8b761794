//===- Seeds.h - Seeds of owners whose buffers change ---------------------===//

#ifndef CLAD_DIFFERENTIATOR_SEEDS_H
#define CLAD_DIFFERENTIATOR_SEEDS_H

#include "Analysis/Memory.h"

namespace clad {

class Shadows;

/// The caller puts the seeds of a std::vector or a Kokkos::View in the buffer
/// that its adjoint has on entry. They are meant for the elements that it has
/// at the end. So where \p Entry may change the size or the buffer of a listed
/// one, this sets them aside, and hands them out at the start of \p Reverse.
void carrySeeds(ir::Function &Entry, ir::Block &Reverse, const Memory &Mem,
                const Shadows &Shadow);

/// Has the tangent of such a View end with a buffer of its own.
void keepTangents(ir::Function &Entry, const Memory &Mem,
                  const Shadows &Shadow);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_SEEDS_H
