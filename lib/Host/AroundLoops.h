//===- AroundLoops.h - Improves the host's code around parallel loops -----===//

#ifndef CLAD_HOST_AROUNDLOOPS_H
#define CLAD_HOST_AROUNDLOOPS_H

#include "IR/IR.h"

namespace clad {

/// Takes the paths through Kokkos's classes out of the names of values.
void shortenNames(ir::Function &Entry);

/// Removes the counting of references that nothing can miss.
void cancelCounts(ir::Block &B);

/// If the loop around \p Step only sums these \p Results of it, fetches their
/// totals from the runtime after that loop instead. Returns the runtime's
/// number for them, or null. The results must then become 0.
ir::Value *deferSums(ir::Op &Step, llvm::ArrayRef<unsigned> Results);

} // namespace clad

#endif // CLAD_HOST_AROUNDLOOPS_H
