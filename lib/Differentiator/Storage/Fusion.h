//===- Fusion.h - Reverses branches and loops as they run -----------------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_FUSION_H
#define CLAD_DIFFERENTIATOR_STORAGE_FUSION_H

#include "Differentiator/Reverse.h"

namespace clad {

/// Fills `S.Fused`, and moves into the forward sweep what their reverses must
/// follow.
void findFused(Sweeps &S, Ownership &Owners, const Options &Opts);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_FUSION_H
