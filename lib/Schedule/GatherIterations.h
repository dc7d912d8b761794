//===- GatherIterations.h - The reverse of a stencil without atomics ------===//
//
// Iteration i of the gradient of a stencil adds to the elements of its
// neighbours, `d_u[i + s] += term_s(i)`. Instead, each point p can collect what
// is due to it, `d_u[p] += the sum of term_s(p - s)`, by running a slice of the
// body for each shift s. The neighbours read each other's seeds, so all that
// the body does besides, such as clearing those, is left to a second loop.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_SCHEDULE_GATHERITERATIONS_H
#define CLAD_SCHEDULE_GATHERITERATIONS_H

#include "Analysis/Iterations.h"

namespace clad {

/// The element of a point: the position of a parameter, and a Stencil::First.
using PointElement = std::pair<unsigned, std::vector<Polynomial>>;

struct GatheredBody {
  /// Runs at each point that an iteration reaches. After the body's parameters
  /// it takes whether Conditions hold; the point's element if that is still to
  /// be cleared, or else null; and the loop's lower and upper bounds.
  ir::Function *Gather;
  /// Then runs for each iteration. It adds to no sum.
  ir::Function *Rest;
  /// For each dimension, the least and the greatest shift.
  llvm::SmallVector<std::pair<int64_t, int64_t>> Shifts;
  /// Under these, no two points are the same element.
  std::vector<std::vector<Axis>> Conditions;
  /// Whether the first index runs along memory, and not the last.
  bool IsFirstFastest;
  /// If Gather adds to one element and Rest only clears one, those two. In a
  /// time loop the next Gather can then do the work of this Rest.
  llvm::SmallVector<PointElement, 2> AddedAndCleared;
};

/// Splits the gradient \p Body of a parallel loop, whose pointers must not
/// overlap, if that is likely to be faster. \p Body stays as it is. With \p
/// HasSums, the address of its sums follows the indices.
std::optional<GatheredBody> gatherIterations(ir::Function &Body, unsigned Rank,
                                             bool HasSums);

} // namespace clad

#endif // CLAD_SCHEDULE_GATHERITERATIONS_H
