//===- Deterministic.h - Passes for the same bits in every run ------------===//

#ifndef CLAD_LEGALIZE_DETERMINISTIC_H
#define CLAD_LEGALIZE_DETERMINISTIC_H

#include "IR/IR.h"
#include "Support/Diagnostics.h"

namespace clad {

/// Where all threads of a block exchange one element, leaves that to the first,
/// so that it is not the fastest that gets the adjoint.
void electExchangers(ir::Function &Kernel);

/// Sends every atomic sum of reals through clad/Runtime/Device/ExactSums.cuh,
/// and has each later access of such an element mind what is pending. Warns of
/// atomics whose order still shows. It must be the last pass.
void sumExactly(ir::Function &Kernel, Diagnostics &Diags);

/// Whether \p Kernel, as the user wrote it, sums reals atomically.
bool sumsAtomically(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_LEGALIZE_DETERMINISTIC_H
