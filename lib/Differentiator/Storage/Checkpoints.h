//===- Checkpoints.h - Which loops are to take less of the tape -----------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_CHECKPOINTS_H
#define CLAD_DIFFERENTIATOR_STORAGE_CHECKPOINTS_H

#include "Differentiator/Storage/Storage.h"

namespace clad {

struct Checkpoint {
  /// Of the loop, in a walk of the primal.
  unsigned Position;
  /// Of the segments that are replayed in registers, or 0.
  unsigned Length;
  /// Whether it is to be replayed from the tape beyond its first iterations.
  bool MayBeLong;
  /// Whether it has effects; see LoopState.h.
  bool HasState = false;
};

std::vector<ir::Op *> loopsOf(ir::Function &F);

/// Only a first attempt at the gradient tells which loops would be taped.
class CheckpointChooser {
public:
  /// The primal is about to be differentiated in place.
  CheckpointChooser(std::vector<ir::Op *> OfPrimal, const PointsTo &Mem);

  /// Once dead code has gone from the gradient \p F.
  std::vector<Checkpoint> choose(ir::Function &F,
                                 llvm::ArrayRef<TapedLoop> Taped) const;

private:
  struct LoopFacts {
    /// How many iterations could be replayed as one unrolled segment.
    unsigned LongestSegment = 0;
    double CostOfIteration = 0;
    bool MayBeLong = false, HasState = false;
    /// What a thread would save of that for each segment.
    uint64_t StateBytes = 0;
  };
  static LoopFacts factsOf(ir::Op &L, const PointsTo &Mem);

  std::vector<ir::Op *> Loops;
  llvm::SmallVector<LoopFacts> Facts;
};

/// Splits the loops of another copy of that primal into segments.
void placeCheckpoints(ir::Function &F, std::vector<Checkpoint> Checkpoints);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_CHECKPOINTS_H
