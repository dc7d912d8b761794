//===- SharedLayout.h - Room for a gradient kernel in shared memory -------===//
//
// The general kernel declares exactly the primal's static shared memory, so
// that it launches wherever the primal does. Its adjoints go in extra room that
// the launcher provides. The tuned kernel declares them too, if they fit.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_SHAREDLAYOUT_H
#define CLAD_ANALYSIS_SHAREDLAYOUT_H

#include "IR/IR.h"

namespace clad {

struct SharedLayout {
  explicit SharedLayout(ir::Function &Kernel);

  /// The addresses of the shared variables that the kernel uses, adjoints too.
  ir::Values Variables;
  /// Where each adjoint that is not declared starts in the extra room.
  llvm::DenseMap<ir::Value *, uint64_t> Offsets;
  /// How much of the extra room the adjoints of static variables take.
  uint64_t ExtraBytes = 0;
  uint64_t DeclaredBytes = 0;
  /// Whether the adjoint of dynamic shared memory follows them.
  bool MirrorsDynamic = false;
};

/// How many block-wide sums, each with scratch of its own, \p Kernel can
/// afford.
unsigned roomForBlockSums(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_ANALYSIS_SHAREDLAYOUT_H
