//===- Sites.h - The calls of a program that have custom derivatives ------===//
//
// IR/CustomRule.h says what the front end makes of such a call, Model.h what
// the analyses see of it, and Pullback.h how a pullback is applied.
//
// A `_pushforward` or a `_reverse_forw` replaces its call, if that is active.
// It works on derivatives in memory alone: numbers go in and out through
// locals. So all that it needs of the differentiation is the shadows of its
// operands.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_SITES_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_SITES_H

#include "Analysis/Activity.h"
#include "IR/Builder.h"

#include <memory>

namespace clad {

class Adjoints;
class DeviceSteps;
class Ownership;
class Shadows;
struct Sweeps;

namespace rules {
class Preserver;
struct ReverseTools;
struct Site;
} // namespace rules

/// Has each wrapper write the operands whose derivatives its rules change, so
/// that no value is carried past the call. It must come before inlining.
void prepareRules(ir::Function &Entry);

/// Inlines the wrappers that are left once nothing more is differentiated.
void dropRules(ir::Function &Entry);

/// The methods are to be called in the order in which they stand here.
class RuleSites {
public:
  /// Either is for an analysis alone, and models whichever rule there is.
  enum Mode : uint8_t { Reverse, Forward, Either };

  /// Replaces each call of a wrapper by its covered body and a model of its
  /// rule. It must come just before the analyses, with no pass in between.
  RuleSites(ir::Function &Entry, Mode Kind, Diagnostics &Diags);
  RuleSites(const RuleSites &) = delete;
  ~RuleSites();

  /// Reports the derivatives that would have to pass through a call, and that
  /// its rule does not know of. It is a part of choose(), except in a host
  /// program, whose analysis with its kernels is more exact.
  void diagnose(const PointsTo &Mem, const Activity &Act,
                Diagnostics &To) const;
  /// Settles which rules run, and reports those that cannot. \p Undoes says
  /// that the caller's memory need not end as the primal leaves it.
  void choose(const PointsTo &Mem, const Activity &Act, bool Undoes = false);
  /// Hands each `_pushforward` and `_reverse_forw` its shadows.
  void bind(Shadows &Shadow);

  // The reverse sweep.
  /// Whether \p O is only there for the analyses.
  bool isModel(ir::Op &O) const;
  void startSweep(Ownership &Owners, Shadows &Shadow, DeviceSteps &Steps,
                  Sweeps &Result);
  /// Adds to the reverse of \p O, and returns whether that is all of it.
  bool reverse(ir::Op &O, ir::Builder &B, Adjoints &Sums);
  /// Whether a rule stores the shadow of the pointer that \p Store stores.
  bool storesShadow(ir::Op &Store) const { return Replaced.contains(&Store); }
  /// Whether a pullback needs the shadow that \p Store overwrites.
  bool restoresShadow(ir::Op &Store) const;
  /// Removes the models.
  void finishSweep(Sweeps &Result);

  /// Leaves ordinary IR.
  void uncover();

private:
  void visit(ir::Function &F, llvm::DenseSet<ir::Function *> &Seen);
  /// Returns false if the body is to be differentiated instead.
  bool expand(ir::Op &Call);
  rules::Site &addSite(ir::Op &Call, ir::Builder &B);
  void expandPushforward(ir::Op &Call);
  /// Makes it an error if derivatives pass through \p Call.
  void refuse(ir::Op &Call, std::string Why);
  void checkBarriers(rules::Site &S) const;
  std::vector<ir::Op *> writes() const;
  void checkPullback(rules::Site &S);

  ir::Function &Entry;
  Mode Kind;
  /// See Model::reachAll.
  ir::Value *Junction = nullptr;
  Diagnostics &Diags;
  const PointsTo *Mem = nullptr;
  const Activity *Act = nullptr;
  std::vector<std::unique_ptr<rules::Site>> Sites;
  /// The operations of the forward sweep that are no part of the primal.
  llvm::DenseMap<ir::Op *, rules::Site *> Added;
  /// Those of each `_reverse_forw`.
  llvm::DenseSet<ir::Op *> Replaced;
  std::unique_ptr<rules::Preserver> Kept;
  std::unique_ptr<rules::ReverseTools> Tools;
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_SITES_H
