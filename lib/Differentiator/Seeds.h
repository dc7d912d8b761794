//===- Seeds.h - Seeds of vectors whose buffers change --------------------===//

#ifndef CLAD_DIFFERENTIATOR_SEEDS_H
#define CLAD_DIFFERENTIATOR_SEEDS_H

#include "Analysis/Memory.h"

namespace clad {

class Shadows;

/// The caller puts the seeds of a std::vector in the buffer that its adjoint
/// has on entry. They are meant for the elements that it has at the end. So
/// where
/// \p Entry may change the size or the buffer of a listed vector, this sets
/// them aside for the forward sweep, and hands them out at the start of \p
/// Reverse.
void carrySeeds(ir::Function &Entry, ir::Block &Reverse, const Memory &Mem,
                const Shadows &Shadow);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_SEEDS_H
