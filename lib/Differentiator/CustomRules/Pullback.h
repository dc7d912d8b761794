//===- Pullback.h - Splits a pullback between the two sweeps --------------===//
//
// A pullback must see memory as it was at the call. So its loads of primal
// memory move to the forward sweep, with all that depends on the primal alone:
// that is its early part. Storage planning then hands their values to the late
// part, like any others: it loads them again, or saves them.
//
// A loop of the late part that has early loads gets a copy in the forward sweep
// that runs backwards. It is then the reverse of that copy, as the tape needs:
//
//   pullback:  for i in 0..n: d_x[i] += d * w[i]
//   forward:   for i in n..0: t = w[i]
//   reverse:   for i in 0..n: d_x[i] += d * t
//
// Note [Twins]. A pointer into an adjoint is computed from a derivative
// parameter just as its twin is from the primal one. The early part computes
// the twin, and the late part uses the shadow of that. The twin also tells the
// analyses which elements the rule differentiates by. An update of an element
// that turns out to have no adjoint is dropped.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_PULLBACK_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_PULLBACK_H

#include "Analysis/Ownership.h"
#include "Differentiator/Adjoints.h"
#include "Differentiator/CustomRules/Bodies.h"
#include "Differentiator/CustomRules/Model.h"

#include "llvm/ADT/MapVector.h"

namespace clad {
class DeviceSteps;
class Shadows;
struct Sweeps;
} // namespace clad

namespace clad::rules {

/// A call of a wrapper, as both kinds of site see it.
struct Call {
  const ir::CustomRule &Rule;
  ir::Location Loc;
  /// And then the state, if there is one.
  ir::Values Operands;
  /// Which of them are marked non-differentiable.
  std::vector<bool> IsConstant;
  Model Flow;
  /// For each operand, if they are known; see Host/Flows.h.
  llvm::SmallVector<int64_t, 0> Flows = {};
  /// Why the rule cannot be used, if it cannot. That matters if it is active.
  std::string Obstacle = {};

  /// What operand \p I is declared to point to.
  const ir::Type *pointee(unsigned I) const;
  void demand(ir::Builder &B, unsigned I, bool MayChange = true);
};

/// What the reverse sweep has to offer.
struct ReverseTools {
  const PointsTo &Mem;
  const Activity &Act;
  Ownership &Owners;
  Shadows &Shadow;
  DeviceSteps &Steps;
  Sweeps &Result;
};

class SplitPullback {
public:
  /// Takes over \p F, which is normalised. Its early part goes to \p Before and
  /// \p After, which are on either side of the primal.
  SplitPullback(ir::Function &F, Call &Site, const CallEffects &Primal,
                ir::Builder &Before, ir::Builder &After);

  /// The operation of the forward sweep whose reverse is the pullback.
  ir::Op *anchor() const { return Anchor; }
  /// Each reads, in the forward sweep, what the late part reads by itself.
  llvm::ArrayRef<ir::Op *> lateReads() const { return LateReads; }
  /// The loads that have moved to the forward sweep.
  llvm::DenseSet<ir::Op *> earlyReads() const;
  bool runs(const PointsTo &Mem, const Activity &Act) const;
  /// Sets the site's obstacle if threads could race on an adjoint.
  void checkRaces(const PointsTo &Mem) const;
  /// Builds the late part. \p Result is the call's, if that is a number.
  void reverse(ir::Builder &B, Adjoints &Sums, ir::Value *Result,
               ReverseTools &Tools);

private:
  /// What the late part does with an operand.
  struct LateUse {
    bool IsRead = false, IsWritten = false;
    /// Its adjoint is used in ways that cannot be followed.
    bool IsDemanded = false;
    bool IsAdjointStored = false;
  };
  /// An access of a number in an adjoint, and what the analyses see of it.
  struct Access {
    ir::Op *Modelled = nullptr;
    /// An early twin of a pointer into the same object.
    ir::Value *Origin = nullptr;
  };

  void classify();
  void classify(ir::Block &B, bool IsEarly);
  bool isEarly(ir::Value *V) const { return !V->block() || Early.contains(V); }
  bool canHoist(ir::Op &O) const;
  void noteLate(ir::Op &O);
  void noteLateAccess(ir::Op &O);
  /// Visits the operands to whose memory, or adjoints, \p Objects belong.
  void forEachOperand(const ObjectSet &Objects,
                      llvm::function_ref<void(unsigned, bool)> Visit) const;
  bool makeCopies();
  bool readsResults(ir::Op &O) const;
  bool readsOverwritten(ir::Op &O) const;
  void hoist(ir::Block &From, ir::Builder &To);
  void model(ir::Op &O, ir::Builder &B);
  void place(ir::Builder &Before, ir::Builder &After);
  void applyAccess(ir::Op &O, const Access &A, ReverseTools &Tools) const;

  ir::Function &F;
  Call &Site;
  const CallEffects &Primal;
  /// For each parameter of F, the operand that it belongs to and its argument.
  llvm::SmallVector<std::pair<unsigned, ir::Value *>> Arguments;
  ir::Value *Seed = nullptr;

  /// Of F alone.
  std::unique_ptr<PointsTo> Own;
  ValueSet Twins, Early;
  llvm::DenseSet<ir::Op *> Hoisted, Mirrored;
  std::vector<LateUse> Late;
  llvm::MapVector<ir::Op *, Access> Accesses;
  /// The operands of late operations that are early twins.
  llvm::SmallVector<std::pair<ir::Op *, unsigned>> TwinUses;

  ir::Op *Anchor = nullptr;
  llvm::SmallVector<ir::Op *> LateReads;
  /// A branch or loop of the forward sweep, and that of the late part.
  llvm::SmallVector<std::pair<ir::Op *, ir::Op *>> Pairs;
  bool Cooperates = false;
};

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_PULLBACK_H
