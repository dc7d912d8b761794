//===- Uniformity.h - Between which threads a value may differ ------------===//

#ifndef CLAD_ANALYSIS_UNIFORMITY_H
#define CLAD_ANALYSIS_UNIFORMITY_H

#include "Analysis/PointsTo.h"

namespace clad {

/// Compares threads that are at the same iteration of every enclosing loop.
class Uniformity {
public:
  enum Difference : unsigned {
    /// Between any two lanes.
    Lanes = 1,
    /// Between lanes, but probably not neighbours: `threadIdx.y`, `i / 8`.
    Runs = 2,
    Warps = 4,
    Blocks = 8,
    WithinWarp = Lanes | Runs,
    WithinBlock = WithinWarp | Warps,
    Anything = WithinBlock | Blocks
  };

  /// With \p ArithmeticOnly, a value counts as uniform only if speculatable
  /// operations make it from the arguments, so that a thread can compute it
  /// even where the primal would not have sent it.
  Uniformity(ir::Function &Kernel, const PointsTo &Mem,
             bool ArithmeticOnly = false);

  /// A set of Differences.
  unsigned of(ir::Value *V) const;
  /// How the branch taken, or the number of iterations, of \p O may differ.
  unsigned ofControl(ir::Op &O) const;

private:
  void raise(ir::Value *V, unsigned Bits);
  unsigned transfer(ir::Op &O) const;

  const PointsTo &Mem;
  bool ArithmeticOnly;
  llvm::DenseMap<ir::Value *, unsigned> Known;
  bool Changed = false;
};

} // namespace clad

#endif // CLAD_ANALYSIS_UNIFORMITY_H
