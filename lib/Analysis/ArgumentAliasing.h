//===- ArgumentAliasing.h - One element under two names -------------------===//
//
// Derivatives follow the pointer through which an element is used. So they are
// lost if a function writes through one and reads through another, unless the
// two share an adjoint. This finds where that may happen, and
// clad/Runtime/AliasWatch.h where it does.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_ARGUMENTALIASING_H
#define CLAD_ANALYSIS_ARGUMENTALIASING_H

#include "Analysis/Activity.h"

namespace clad {

/// Two objects, of which the second may be read after the first is written.
struct AliasFlow {
  unsigned Written, Read;
  /// The read stands after the write, and not only in a later iteration.
  bool IsDirect = false;
  /// Other threads may read it, as a barrier stands between the two.
  bool CrossesBarrier = false;
  /// No watch can see the write or the read, and they are likely to meet if the
  /// two pointers are equal.
  bool IsHidden = false;
  /// The write is an atomic that `adjoint_only` does not make in that memory.
  bool IsDropped = false;
};

/// Whether a watch can see the access \p O.
using WatchTest = llvm::function_ref<bool(ir::Op &O)>;

std::vector<AliasFlow> findAliasFlows(ir::Function &Entry, const PointsTo &Mem,
                                      const Activity &Act, bool DropsAtomics,
                                      WatchTest CanWatch);

/// Whether \p O writes a floating-point value that may have a derivative.
bool writesVaried(const ir::Op &O, const Activity &Act);
/// Whether an output may depend on a floating-point value that \p O reads.
bool readsUseful(const ir::Op &O, const PointsTo &Mem, const Activity &Act);

} // namespace clad

#endif // CLAD_ANALYSIS_ARGUMENTALIASING_H
