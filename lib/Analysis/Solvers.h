//===- Solvers.h - Loops that run until they converge ---------------------===//
//
// The derivative of such a loop's iterations need not be near that of what they
// converge to. docs/guides/solvers.md lists the forms that are known here.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_SOLVERS_H
#define CLAD_ANALYSIS_SOLVERS_H

#include "Analysis/Activity.h"

namespace clad {

/// Reports \p Loop if it bisects, or is a Krylov method with a tolerance.
void diagnoseSolver(ir::Op &Loop, const Activity &Act, Diagnostics &Diags);

/// What a loop that starts from a guess must do for its derivative to converge.
enum class WarmStart : uint8_t {
  No,
  /// Newton's method has the right derivative after one step near the root. It
  /// may take that in the first iteration, or only test the guess there.
  OneIteration,
  TwoIterations,
  /// Any other must reduce its residual by far.
  Contraction
};
WarmStart classifyWarmStart(ir::Op &While, const PointsTo &Mem,
                            const Activity &Act);

/// Makes the derivative fail at run time, unless \p While does that.
void checkWarmStart(ir::Op &While, WarmStart Kind);

/// Both, for each loop. Returns whether it added a check.
bool checkWarmStarts(ir::Function &Entry, const std::vector<bool> &Selected);

} // namespace clad

#endif // CLAD_ANALYSIS_SOLVERS_H
