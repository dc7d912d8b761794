//===- Optimise.cpp - The passes that follow differentiation --------------===//

#include "Driver/Optimise.h"

#include "Canonicalize/Passes.h"
#include "Legalize/NarrowReals.h"
#include "Schedule/Passes.h"

namespace clad {
using namespace ir;

void sumUpdates(Function &F, PassRunner &Passes) {
  const Options &Opts = Passes.Opts;
  Passes.pass(
      "widen-narrow-sums",
      [&](Function &Entry) { widenNarrowSums(Entry, Passes.Diags); }, F);
  Passes.pass("clean-up", cleanUp, F);
  if (Opts.Gather)
    Passes.pass("unroll-neighbourhoods", unrollNeighbourhoods, F);
  if (Opts.Sums)
    Passes.pass("sum-in-registers", sumInRegisters, F);
}

void shareOutWork(Function &F, PassRunner &Passes) {
  const Options &Opts = Passes.Opts;
  Passes.pass("lower-owned-updates", lowerOwnedUpdates, F);
  Passes.pass("clean-up", cleanUp, F);
  if (!F.IsKernel)
    return;
  if (Opts.Recompute)
    Passes.pass("skip-overwritten-iterations", skipOverwrittenIterations, F);
  if (Opts.Broadcast)
    Passes.pass("broadcast-seeds", broadcastSeeds, F);
  if (Opts.Interchange)
    Passes.pass(
        "interchange-loops",
        [&](Function &Kernel) { interchangeLoops(Kernel, Opts.Rotate); }, F);
  Passes.pass("clean-up", cleanUp, F);
}

void finishKernel(Function &F, PassRunner &Passes, bool HandsOver) {
  const Options &Opts = Passes.Opts;
  if (Opts.Rotate)
    Passes.pass("rotate-loops", rotateLoops, F);
  // Interchange and rotation leave loops without effects.
  if (Opts.Ungate)
    Passes.pass("ungate-loops", ungateLoops, F);
  Passes.pass("clean-up", cleanUp, F);
  if (Opts.Schedule) {
    Passes.pass("remove-barriers", removeBarriers, F);
    Passes.pass("clean-up", cleanUp, F);
    Passes.pass("pair-sin-cos", pairSinCos, F);
    // No cleaning up from here on, since that would move operations again.
    Passes.pass("schedule-memory", scheduleMemory, F);
    Passes.pass("load-ahead-of-barriers", loadAheadOfBarriers, F);
  }
  if (Opts.Ungate)
    Passes.pass("ungate-stretches", ungateStretches, F);
  // These group their terms by the lanes that happen to run together, or add in
  // the runtime.
  bool MayRegroup = !Opts.Deterministic;
  if (Opts.Gather && HandsOver && MayRegroup)
    Passes.pass("gather-neighbours", gatherNeighbours, F);
  if (Opts.Sums)
    Passes.pass("loop-over-blocks", loopOverBlocks, F);
  if (Opts.Sums && MayRegroup) {
    if (Opts.Tables)
      Passes.pass("loop-over-lookups", loopOverLookups, F);
    Passes.pass("replicate-adjoints", replicateAdjoints, F);
    Passes.pass("stagger-iterations", staggerIterations, F);
    Passes.pass("join-warp-sums", joinWarpSums, F);
    if (Opts.Tables)
      Passes.pass("share-tables", shareTables, F);
  }
}

void optimiseGradient(Function &F, PassRunner &Passes) {
  sumUpdates(F, Passes);
  shareOutWork(F, Passes);
  if (F.IsKernel)
    finishKernel(F, Passes, /*HandsOver=*/true);
}

} // namespace clad
