//===- ReverseMode.cpp - Turns a function into its gradient ---------------===//

#include "Differentiator/ReverseMode.h"

#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/Moves.h"
#include "Differentiator/Storage/Undo.h"

namespace clad {

using namespace ir;

ReversedFunction reverseMode(Function &F, const std::vector<bool> &Selected,
                             bool AdjointOnly, LaunchFacts &Launch,
                             const Options &Opts, Diagnostics &Diags) {
  // Rules add loops, which another copy of the primal does not have.
  std::vector<Op *> Loops = loopsOf(F);
  RuleSites Rules(F, RuleSites::Reverse, Diags);
  ReversedFunction R;
  PointsTo &Mem = *(R.Mem = std::make_unique<PointsTo>(F));
  addPhantoms(F, Mem);
  Activity &Act = *(R.Act = std::make_unique<Activity>(F, Mem, Selected));
  Rules.choose(Mem, Act, AdjointOnly);
  // That has been done, and more exactly, for a program and its kernels
  // together.
  if (!F.UsesDevice)
    Act.diagnose(Diags);
  if (Diags.hasErrors())
    return R;
  Ownership &Owners =
      *(R.Owners = std::make_unique<Ownership>(F, Mem, Act, Opts));
  if (F.IsKernel)
    Launch.describe(F, Mem, Act);
  R.Loops.emplace(std::move(Loops), Mem);

  Sweeps S = reverseSweep(F, Selected, Mem, Act, Owners, Rules, Launch,
                          AdjointOnly, Opts, Diags);
  if (AdjointOnly)
    preserveCallerMemory(S, Mem, Owners, Launch, Diags);
  if (Diags.hasErrors())
    return R;
  Rules.finishSweep(S);
  llvm::DenseSet<Value *> Restored;
  if (Opts.Recompute)
    Restored = restoreArrays(S, Mem, Owners);
  R.Taped = planStorage(S, Restored, Opts);
  F.DiscardsPrimal = F.Original != nullptr;
  return R;
}

} // namespace clad
