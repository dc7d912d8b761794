//===- Twin.h - Kernels that save what their gradients need ---------------===//
//
// To save a buffer before it is overwritten takes a read, a write and a call. A
// kernel's twin runs in its place, and does better. A minimum cut between the
// buffers that a time loop overwrites and the values that the reverse sweep
// uses says how. The twin copies a buffer that is in the cut while that is in
// the cache. It stores the values in the cut as a *record* for each thread,
// which the gradient loads in place of the buffers that they came from.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_TWIN_H
#define CLAD_HOST_TWIN_H

#include "Analysis/LaunchFacts.h"

namespace clad {

/// Whether \p Kernel is simple enough for what follows.
bool canSaveAsItRuns(ir::Function &Kernel);

struct SavedSet {
  ir::Values Recorded;
  /// The positions of the arguments whose buffers are kept whole.
  std::set<unsigned> Buffers;
};

/// The kinks of \p Kernel must have been resolved. \p Overwritten has the
/// positions of the arguments whose contents do not last.
SavedSet chooseWhatToSave(ir::Function &Kernel,
                          const std::vector<bool> &Selected,
                          const std::set<unsigned> &Overwritten);

/// Has \p Kernel take the values \p Recorded from one more parameter. Returns a
/// copy that stores them there, unless it is null.
ir::Function &splitAtRecord(ir::Function &Kernel, const ir::Values &Recorded,
                            LaunchFacts &Facts);

/// The results of the atomics by which threads take slots, if \p Kernel has no
/// other order among its threads. These are always worth recording.
ir::Values slotsTakenBy(ir::Function &Kernel);

/// For each of \p Buffers that \p Twin only reads, gives it the three
/// parameters of clad::detail::save_share. Returns whether there were any.
bool addCaptures(ir::Function &Twin, const std::set<unsigned> &Buffers,
                 KernelUses &Uses);

} // namespace clad

#endif // CLAD_HOST_TWIN_H
