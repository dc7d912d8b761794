//===- HiddenFlows.h - Derivatives that pass where we cannot follow -------===//
//
// Unknown code reaches more than its operands: files and strings, what lies
// behind a handle, the private state of its own file, and the variables that
// other files can name. A value may leave by one call and return by another.
//
// Such code is harmless as long as no varied value comes back to a useful one,
// so logging is.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_HIDDENFLOWS_H
#define CLAD_ANALYSIS_HIDDENFLOWS_H

#include "Analysis/PointsTo.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

class Activity;

struct HiddenFlows {
  /// Calls that would lose a derivative. Each reason completes "cannot
  /// differentiate".
  llvm::DenseMap<ir::Op *, std::string> Refused;
  /// Calls that lose one only if they change one of these host variables,
  /// which is for the run time to tell.
  llvm::MapVector<ir::Op *, ir::Values> Watched;
};

HiddenFlows findHiddenFlows(ir::Function &Entry, const PointsTo &Mem,
                            const Activity &Act);

} // namespace clad

#endif // CLAD_ANALYSIS_HIDDENFLOWS_H
