//===- ParallelSteps.h - Parallel loops in both modes ---------------------===//
//
// The tangent of an ir::ParallelLoop is another, with the tangent of its body.
// Its reverse runs the gradient of its body, which Host/ParallelLoops.h makes
// once the host's gradient is complete.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_PARALLELSTEPS_H
#define CLAD_HOST_PARALLELSTEPS_H

#include "Differentiator/Adjoints.h"
#include "Differentiator/Shadows.h"
#include "IR/ParallelLoop.h"

namespace clad {

/// Drops the arguments that the body of \p Loop does not use, and notes what it
/// does with the others.
void describeLoop(ir::Op &Loop);

/// Makes \p Body one that is differentiated as a launched kernel is: by itself,
/// with other threads at work, and for the sake of its adjoints alone.
void markAsIteration(ir::Function &Body);

/// These take an operation for which ir::isParallelStep holds.
class ParallelSteps {
public:
  ParallelSteps(const PointsTo &Mem, const Activity &Act, Shadows &Shadow)
      : Mem(Mem), Act(Act), Shadow(Shadow) {}

  void reverse(ir::Op &Step, ir::Builder &B, Adjoints &Sums);
  /// Gives the tangent of each result, or null.
  ir::Values forward(ir::Op &Step,
                     llvm::function_ref<ir::Value *(ir::Value *)> TangentOf,
                     Diagnostics &Diags);

private:
  bool isActive(ir::Value *V) const;
  /// Which parameters of the body have derivatives; empty if no output does.
  std::vector<bool> selection(ir::Op &Loop) const;
  ir::Value *shadowOf(ir::Value *Pointer, ir::Op &Step);

  const PointsTo &Mem;
  const Activity &Act;
  Shadows &Shadow;
};

} // namespace clad

#endif // CLAD_HOST_PARALLELSTEPS_H
