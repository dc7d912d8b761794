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

#ifndef CLAD_RULES_SITES_H
#define CLAD_RULES_SITES_H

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

/// Drops the rules of host functions that give the GPU work, as the runtime has
/// to see their steps. It must come before inlining.
void dropDeviceRules(ir::Function &Entry, Diagnostics &Diags);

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

  /// Settles which rules run, and reports those that cannot. \p Undoes says
  /// that the caller's memory need not end as the primal leaves it.
  void choose(const Memory &Mem, const Activity &Act, bool Undoes = false);
  /// Hands each `_pushforward` and `_reverse_forw` its shadows.
  void bind(Shadows &Shadow);

  // The reverse sweep.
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
  void checkBarriers(rules::Site &S) const;
  bool keepLateReads(rules::Site &S);

  ir::Function &Entry;
  Mode Kind;
  Diagnostics &Diags;
  const Memory *Mem = nullptr;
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

#endif // CLAD_RULES_SITES_H
