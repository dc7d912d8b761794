//===- LargeLaunches.h - Passes that pay only in a large launch -----------===//
//
// They make the third kernel of a gradient, which may have another shape than
// the primal, and may be launched twice. A pass that returns false has changed
// nothing.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_SCHEDULE_LARGELAUNCHES_H
#define CLAD_SCHEDULE_LARGELAUNCHES_H

#include "Analysis/Indices.h"
#include "Analysis/OneThread.h"
#include "Support/Options.h"

namespace clad {

/// The third kernel of a gradient, and what it needs beyond the tuned one.
struct LargeKernel {
  ir::Function *Kernel = nullptr;
  /// The extents of the primal's block, or 0 for any.
  std::array<int64_t, 3> Shape = {};
  int64_t LeastThreads = 0;
  /// How many of the primal's threads each is, and along which axis.
  unsigned Joined = 1, JoinedAxis = 0;
  /// Whether the axes before that one must hold whole warps.
  bool NeedsWholeRows = false;
  bool ClearsLater = false;
  /// A number and its least value, in the variables of Index.
  std::optional<std::pair<Polynomial, Polynomial>> AtLeast;
  std::unique_ptr<Indices> Index;
};

bool mayHaveLargeKernel(ir::Function &Kernel, const Options &Opts);

/// The extents of the block that the kernel's indices suggest, or 0.
BlockShape guessBlockShape(ir::Function &Kernel);

/// Has each thread do the work of two or four, if they share enough of it.
bool coarsenThreads(ir::Function &Kernel, LargeKernel &Large);

/// Makes one update of those that a thread makes to the same element, even
/// under different conditions.
void mergeUpdates(ir::Function &Kernel);

/// Turns the atomic updates of shared memory into plain ones, with barriers
/// between those that could meet, in a block of this shape.
bool colourConflicts(ir::Function &Kernel, const BlockShape &Shape);

/// Has the owner of each element of a stencil compute what its neighbours would
/// add to it. Sets \p ClearsLater if a second launch must clear the seeds.
bool gatherStencils(ir::Function &Kernel, const BlockShape &Shape,
                    bool &ClearsLater);

/// Where several loops pass over one row, keeps the row and its adjoint in
/// registers. Notes the least length at which that pays.
bool cacheRowsInRegisters(ir::Function &Kernel, LargeKernel &Large);

} // namespace clad

#endif // CLAD_SCHEDULE_LARGELAUNCHES_H
