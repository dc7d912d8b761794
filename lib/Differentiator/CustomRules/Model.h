//===- Model.h - What the analyses see in place of a rule -----------------===//
//
// A rule's derivatives take other ways than its function's values, if that has
// a body at all. So the analyses ignore the function, which is "covered", and
// see ordinary loads and stores instead: each input is stored to one local, the
// hub, and each output is loaded from it. They never run.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_MODEL_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_MODEL_H

#include "Analysis/Activity.h"
#include "IR/Builder.h"

namespace clad::rules {

class Model {
public:
  /// Declares the hub.
  explicit Model(ir::Builder &B);

  void addInput(ir::Builder &B, ir::Value *Number);
  /// These return the access of the element at \p Pointer.
  ir::Op *addInput(ir::Builder &B, ir::Value *Pointer, const ir::Type *Ty);
  /// If it is not \p Overwritten, other threads may add to the element too.
  ir::Op *addOutput(ir::Builder &B, ir::Value *Pointer, const ir::Type *Ty,
                    bool Overwritten = false);
  /// \p Number, as an output. It is that again after erase().
  ir::Value *addOutput(ir::Builder &B, ir::Value *Number);
  /// Makes all reals that \p Pointer leads to both inputs and outputs. They
  /// then have derivatives in memory if, and only if, the hub is active. \p Ty
  /// is what it is declared to point to. Unless \p MayChange, they are inputs
  /// alone.
  void demand(ir::Builder &B, ir::Value *Pointer, const ir::Type *Ty,
              bool MayChange = true);
  /// Joins the hub to \p Junction, a variable that stands for all the memory
  /// behind descriptors, and that to each buffer that \p Entry is given or gets
  /// from CUDA.
  void reachAll(ir::Builder &B, ir::Value *Junction, ir::Function &Entry);
  /// Some element of the buffer at \p Pointer, which may be another in each
  /// thread.
  ir::Value *anywhereIn(ir::Builder &B, ir::Value *Pointer);

  bool isActive(const PointsTo &Mem, const Activity &Act) const {
    return Act.hasActiveElement(Mem.targets(Hub), false);
  }
  bool isVaried(const PointsTo &Mem, const Activity &Act) const {
    return Act.isVaried(Mem.targets(Hub));
  }
  bool isUseful(const PointsTo &Mem, const Activity &Act) const {
    return Act.isUseful(Mem.targets(Hub));
  }
  const llvm::DenseSet<ir::Op *> &ops() const { return Ops; }
  void erase();

private:
  ir::Op *add(ir::Op *O);
  ir::Value *fromHub(ir::Builder &B, const ir::Type *Ty);
  void demandParts(ir::Builder &B, ir::Value *Pointer, const ir::Type *Ty,
                   bool MayChange,
                   llvm::SmallVectorImpl<const ir::Type *> &Path);

  llvm::DenseSet<ir::Op *> Ops;
  ir::Value *Hub;
  llvm::SmallVector<ir::Op *, 1> Results;
};

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_MODEL_H
