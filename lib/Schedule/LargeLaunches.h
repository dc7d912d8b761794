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

namespace clad {

/// The extents of the block that the kernel's indices suggest, or 0.
BlockShape guessBlockShape(ir::Function &Kernel);

struct Coarsening {
  unsigned Axis = 0, Count = 1;
  /// The primal's extent along that axis, or 0 if it is unknown.
  int64_t Extent = 0;
  /// Whether the parts are neighbours along it, or else evenly spaced.
  bool AreAdjacent = false;
};

/// The share of the kernel's work that joined threads would do once for all, or
/// 0 if they cannot be joined.
double gainOfCoarsening(ir::Function &Kernel, unsigned Axis);

/// Has each thread do the work of several. The launcher then divides the block
/// along the axis, which must leave whole warps.
void coarsenThreads(ir::Function &Kernel, const Coarsening &How);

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
/// registers. Returns the bound and the least bound at which that pays.
std::optional<std::pair<Polynomial, Polynomial>>
cacheRowsInRegisters(ir::Function &Kernel, Indices &Index);

} // namespace clad

#endif // CLAD_SCHEDULE_LARGELAUNCHES_H
