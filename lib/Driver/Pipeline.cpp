//===- Pipeline.cpp - The order of the passes -----------------------------===//
//
// Passes.def says what each does, and which option turns it off.
//
//===----------------------------------------------------------------------===//

#include "Driver/Pipeline.h"

#include "Canonicalize/Limits.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/InKernel.h"
#include "Driver/Refusals.h"
#include "Host/ParallelLoops.h"

namespace clad {

using namespace ir;

// --- Before either mode ------------------------------------------------------

Function &preparePrimal(Function &Primal, const Options &Opts,
                        Diagnostics &Diags) {
  // A copy, so that the entry is not also a callee of a recursion.
  Function &F = *cloneFunction(Primal);
  PassRunner Passes(Opts, Diags);
  Passes.check("lowering", F);
  checkLimits(F, Diags);
  prepareRules(F);
  Passes.run({Pass::Inline, Pass::ResolveIndirectCalls}, F);
  if (F.IsInKernel)
    refuseCooperation(F, Diags);
  Passes.run({Pass::ExcuseExits, Pass::ResolveDetached, Pass::UnpackNarrowMoves,
              Pass::LocaliseStorage},
             F);
  bindParallelLoops(F, Passes);
  return F;
}

Function &prepareLaunched(Function &Launched, PassRunner &Passes) {
  Function &Inlined = *cloneFunction(Launched);
  Passes.run(Pass::Inline, Inlined);
  Function &F = *cloneProgram(Inlined);
  Passes.run({Pass::ResolveDetached, Pass::LocaliseStorage, Pass::CleanUp,
              Pass::UnpackNarrowMoves, Pass::Idioms, Pass::CleanUp},
             F);
  return F;
}

static void canonicalize(Function &F, PassRunner &Passes) {
  refuseCollectivesInCallees(F, Passes.Diags);
  Passes.run({Pass::CleanUp, Pass::Idioms, Pass::RaiseLoops, Pass::CleanUp}, F);
}

static void defineKinks(Function &F, PassRunner &Passes) {
  Passes.run({Pass::ResolveKinks, Pass::FlattenNorms, Pass::CleanUp}, F);
}

// --- Forward mode ------------------------------------------------------------

void prepareTangent(Function &F, PassRunner &Passes) {
  canonicalize(F, Passes);
  defineKinks(F, Passes);
}

static void scheduleTangent(Function &F, PassRunner &Passes) {
  Passes.run({Pass::LowerOwnedUpdates, Pass::CleanUp}, F);
  if (F.HasDistinctArguments && Passes.run(Pass::UngateLoops, F))
    Passes.run(Pass::CleanUp, F);
  if (F.isOnDevice())
    Passes.run(Pass::PairSinCos, F);
  if (F.IsKernel)
    Passes.run(Pass::SumExactly, F);
}

Function *finishTangent(Function &F, PassRunner &Passes) {
  Passes.check("forward", F);
  Passes.run({Pass::DropRules, Pass::DropSlopes}, F);
  if (F.IsKernel)
    Passes.run({Pass::CleanUp, Pass::Converge}, F);
  Function *General =
      F.IsKernel && !Passes.Diags.hasErrors() ? cloneProgram(F) : nullptr;
  F.HasDistinctArguments = F.IsKernel;
  scheduleTangent(F, Passes);
  if (General)
    scheduleTangent(*General, Passes);
  return General;
}

// --- Scheduling a gradient ---------------------------------------------------

static void sumUpdates(Function &F, PassRunner &Passes) {
  Passes.run({Pass::WidenNarrowSums, Pass::CleanUp, Pass::UnrollNeighbourhoods,
              Pass::SumInRegisters},
             F);
}

static void shareOutWork(Function &F, PassRunner &Passes) {
  Passes.run({Pass::LowerOwnedUpdates, Pass::CleanUp}, F);
  if (F.IsKernel)
    Passes.run({Pass::SkipOverwrittenIterations, Pass::BroadcastSeeds,
                Pass::InterchangeLoops, Pass::CleanUp},
               F);
}

static void finishKernel(Function &F, PassRunner &Passes, bool HandsOver) {
  // Interchange and rotation leave loops without effects, which can be ungated.
  Passes.run({Pass::RotateLoops, Pass::UngateLoops, Pass::CleanUp}, F);
  if (Passes.run(Pass::RemoveBarriers, F))
    Passes.run(Pass::CleanUp, F);
  // No cleaning up from here on, since that would move operations again.
  Passes.run({Pass::PairSinCos, Pass::ScheduleMemory, Pass::LoadAheadOfBarriers,
              Pass::UngateStretches},
             F);
  if (HandsOver)
    Passes.run(Pass::GatherNeighbours, F);
  Passes.run({Pass::LoopOverBlocks, Pass::LoopOverLookups,
              Pass::ReplicateAdjoints, Pass::StaggerIterations,
              Pass::JoinWarpSums, Pass::ShareTables},
             F);
}

/// Sets `Passes.Large`, if one of its passes applies.
static void scheduleLarge(Function &Kernel, PassRunner &Passes) {
  // The threads that pay for a second launch.
  constexpr int64_t LaunchThreads = 1 << 23;
  if (Passes.Diags.hasErrors() || !mayHaveLargeKernel(Kernel, Passes.Opts))
    return;
  Function &F = *cloneFunction(Kernel);
  LargeKernel &Large = Passes.Large;
  Large.Shape = guessBlockShape(F);
  for (auto [Extent, Fixed] : llvm::zip(Large.Shape, Passes.Shape))
    Fixed = Extent = Fixed ? Fixed : Extent;

  sumUpdates(F, Passes);
  Passes.run({Pass::FixShape, Pass::CleanUp}, F);
  bool CachesRows = Passes.run(Pass::CacheRows, F);
  shareOutWork(F, Passes);
  Passes.run({Pass::FixShape, Pass::CleanUp}, F);
  bool Gathers = !CachesRows && Passes.run(Pass::GatherStencils, F);
  if (Large.ClearsLater)
    Large.LeastThreads = LaunchThreads;
  bool Colours = Passes.run(Pass::ColourConflicts, F);
  if (Colours)
    Passes.run(Pass::LowerOwnedUpdates, F);
  bool Coarsens =
      !CachesRows && !Gathers && Passes.run(Pass::CoarsenThreads, F);
  if (!CachesRows && !Gathers && !Colours && !Coarsens)
    return;
  Passes.run(Pass::CleanUp, F);
  finishKernel(F, Passes, /*HandsOver=*/!Gathers && !Coarsens);
  if (Passes.Opts.AssumeLarge)
    Large.LeastThreads = 0;
  Large.Kernel = &F;
}

// --- Reverse mode ------------------------------------------------------------

static Function &differentiate(Function &F, PassRunner &Passes) {
  Passes.run({Pass::Reverse, Pass::DropSlopes}, F);
  // Before dead code goes, or updates through such a pointer would seem dead.
  refuseEscapingLocals(F, Passes.Diags);
  Passes.run(Pass::DeadCode, F);
  return F;
}

Function *reversePipeline(Function &Primal, PassRunner &Passes, bool IsTuned,
                          bool WantsLarge) {
  const Options &Opts = Passes.Opts;
  Diagnostics &Diags = Passes.Diags;
  if (Diags.hasErrors())
    return nullptr;
  Function &F = *cloneProgram(Primal);
  F.HasDistinctArguments = IsTuned;
  if (IsTuned)
    for (auto [Position, Constant] : Passes.Launch.Constants)
      F.Body->Args[Position]->replaceWith(Constant);
  Passes.IsStep = F.Original;
  canonicalize(F, Passes);
  Passes.run({Pass::UnrollArrayLoops, Pass::CleanUp}, F);
  if (!F.UsesDevice && Passes.run(Pass::PromoteLoopElements, F))
    Passes.run({Pass::KeepLastIterations, Pass::CleanUp}, F);
  defineKinks(F, Passes);
  if (F.isOnDevice() && Passes.run(Pass::RecomputeWinners, F))
    Passes.run(Pass::CleanUp, F);
  if (F.IsInKernel)
    Passes.run(Pass::DetachUnlistedInputs, F);
  if (F.IsKernel)
    Passes.run({Pass::Converge, Pass::CleanUp}, F);

  Function *G = &differentiate(*cloneProgram(F), Passes);
  if ((IsTuned || F.IsInKernel) && Opts.Checkpoints && Opts.Recompute &&
      Opts.Arrays && !Diags.hasErrors()) {
    Passes.Checkpoints =
        Passes.Reversed.Loops->choose(*G, Passes.Reversed.Taped);
    if (!Passes.Checkpoints.empty()) {
      Passes.run({Pass::StripMine, Pass::CleanUp}, F);
      G = &differentiate(F, Passes);
    }
  }

  if (F.IsKernel)
    Passes.run(Pass::ElectExchangers, *G);
  if (IsTuned) {
    llvm::copy(Passes.Launch.Shape, Passes.Shape.begin());
    Passes.run(Pass::FixShape, *G);
  }
  if (WantsLarge)
    scheduleLarge(*G, Passes);
  sumUpdates(*G, Passes);
  shareOutWork(*G, Passes);
  if (F.IsKernel)
    finishKernel(*G, Passes, /*HandsOver=*/true);
  if (F.IsInKernel) {
    checkGradientInKernel(*G, Opts, Diags);
    Passes.run({Pass::PairSinCos, Pass::MarkCrowded}, *G);
  }
  if (F.Original && !Diags.hasErrors()) {
    // It runs apart from its primal.
    refuseUnrepeatable(*G, Diags);
    Passes.Launch.Uses.addGradient(*G, Passes.Selected);
    Passes.Launch.requestCopies(*G);
  }
  return Diags.hasErrors() ? nullptr : G;
}

} // namespace clad
