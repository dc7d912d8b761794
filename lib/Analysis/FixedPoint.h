//===- FixedPoint.h - Sums of floating-point values that use integers -----===//
//
// A value that is made an integer has derivative 0, which is what an index or a
// count needs. But a program may also scale its terms, sum them as integers so
// that their order does not matter, and scale the sum back. It means a sum of
// floating-point values, and 0 would be a wrong answer.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_FIXEDPOINT_H
#define CLAD_ANALYSIS_FIXEDPOINT_H

#include "Analysis/PointsTo.h"

namespace clad {

class Activity;

/// The additions of such sums that have varied terms and a useful result.
llvm::DenseSet<ir::Op *> findFixedPointSums(llvm::ArrayRef<ir::Op *> Ops,
                                            const PointsTo &Mem,
                                            const Activity &Act);

} // namespace clad

#endif // CLAD_ANALYSIS_FIXEDPOINT_H
