//===- Pipeline.cpp - The order of the passes -----------------------------===//
//
// Passes.def says what each does, and which option turns it off.
//
//===----------------------------------------------------------------------===//

#include "Driver/Pipeline.h"

#include "Canonicalize/Limits.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/InKernel.h"
#include "Driver/Refusals.h"
#include "Host/ParallelLoops.h"

#include "llvm/Support/SaveAndRestore.h"

namespace clad {

using namespace ir;

// --- Before either mode ------------------------------------------------------

/// Makes plain code of the derivatives that have been inlined into \p F.
static void openNested(Function &F, PassRunner &Passes) {
  if (Passes.run(Pass::OpenUpdates, F))
    Passes.run(Pass::Inline, F);
}

Function &preparePrimal(Function &Primal, const Options &Opts,
                        Diagnostics &Diags) {
  // A copy, so that the entry is not also a callee of a recursion.
  Function &F = *cloneFunction(Primal);
  PassRunner Passes(Opts, Diags);
  Passes.check("lowering", F);
  checkLimits(F, Diags);
  prepareRules(F);
  Passes.run({Pass::Inline, Pass::ResolveIndirectCalls}, F);
  openNested(F, Passes);
  if (F.IsInKernel)
    refuseCooperation(F, Diags);
  Passes.run({Pass::UnbindTextures, Pass::ExcuseExits, Pass::ResolveDetached,
              Pass::UnpackNarrowMoves, Pass::LocaliseStorage},
             F);
  bindParallelLoops(F, Passes);
  return F;
}

Function &prepareLaunched(Function &Launched, PassRunner &Passes) {
  Function &Inlined = *cloneFunction(Launched);
  Passes.run(Pass::Inline, Inlined);
  Function &F = *cloneProgram(Inlined);
  openNested(F, Passes);
  Passes.run({Pass::UnbindTextures, Pass::ResolveDetached,
              Pass::LocaliseStorage, Pass::CleanUp, Pass::UnpackNarrowMoves,
              Pass::Idioms, Pass::CleanUp},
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

void prepareForRecords(Function &F, PassRunner &Passes) {
  Passes.IsStep = true;
  canonicalize(F, Passes);
  Passes.run({Pass::UnrollArrayLoops, Pass::CleanUp}, F);
  defineKinks(F, Passes);
}

// --- Forward mode ------------------------------------------------------------

void prepareTangent(Function &F, PassRunner &Passes) {
  canonicalize(F, Passes);
  if (Passes.run(Pass::AwaitWinners, F))
    Passes.run(Pass::CleanUp, F);
  defineKinks(F, Passes);
}

static void scheduleTangent(Function &F, PassRunner &Passes) {
  Passes.run({Pass::LowerOwnedUpdates, Pass::CleanUp, Pass::ShareOutIterations},
             F);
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

/// Leaves as few updates as a thread can make by itself.
static void sumUpdates(Function &F, PassRunner &Passes, bool Unrolls = true) {
  Passes.run(Pass::CleanUp, F);
  if (Unrolls)
    Passes.run(Pass::UnrollNeighbourhoods, F);
  Passes.run(
      {Pass::ShareReciprocals, Pass::SumInRegisters, Pass::MarkFirstAndLast},
      F);
  if (Passes.run(Pass::FuseUpdates, F))
    Passes.run({Pass::CleanUp, Pass::MarkFirstAndLast}, F);
  Passes.run(
      {Pass::KeepBackwardContract, Pass::OfferShortcuts, Pass::WidenNarrowSums},
      F);
}

static void shareOutWork(Function &F, PassRunner &Passes) {
  Passes.run({Pass::UnrollSeedLoops, Pass::ShareOutIterations,
              Pass::LowerOwnedUpdates, Pass::CleanUp},
             F);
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
              Pass::KeepLanesInStep, Pass::JoinWarpSums, Pass::ShareTables,
              Pass::JoinVectors, Pass::TakeShortcuts},
             F);
}

static void assumeShape(Function &F, PassRunner &Passes) {
  Passes.Current.Shape = guessBlockShape(F);
  for (auto [Extent, Fixed] : llvm::zip(Passes.Current.Shape, Passes.Shape))
    Fixed = Extent = Fixed ? Fixed : Extent;
  Passes.run({Pass::FixShape, Pass::CleanUp}, F);
}

// Each of these makes an alternative of a copy of the tuned kernel, or returns
// false.

/// The updates of \p F have not been summed yet.
static bool withOwners(Function &F, PassRunner &Passes) {
  sumUpdates(F, Passes, /*Unrolls=*/false);
  Passes.run({Pass::LowerOwnedUpdates, Pass::CleanUp}, F);
  if (!Passes.run(Pass::SplitOffOwners, F) &&
      !Passes.run(Pass::RelayToOwners, F))
    return false;
  Passes.run(
      {Pass::CleanUp, Pass::UngateLoops, Pass::CleanUp, Pass::JoinVectors},
      *Passes.Current.Owners);
  shareOutWork(F, Passes);
  finishKernel(F, Passes, /*HandsOver=*/true);
  return Passes.run(Pass::AttachOwners, F);
}

template <Pass Caching> static bool withRows(Function &F, PassRunner &Passes) {
  assumeShape(F, Passes);
  if (!Passes.run(Caching, F))
    return false;
  shareOutWork(F, Passes);
  finishKernel(F, Passes, /*HandsOver=*/true);
  return true;
}

static bool withFilters(Function &F, PassRunner &Passes) {
  if (!Passes.run(Pass::TransposeFilters, F))
    return false;
  Passes.run(Pass::CleanUp, F);
  shareOutWork(F, Passes);
  finishKernel(F, Passes, /*HandsOver=*/true);
  return true;
}

static bool withSharedWork(Function &F, PassRunner &Passes) {
  assumeShape(F, Passes);

  shareOutWork(F, Passes);
  Passes.run({Pass::FixShape, Pass::CleanUp}, F);
  bool Gathers = Passes.run(Pass::GatherStencils, F);
  bool Colours = Passes.run(Pass::ColourConflicts, F);
  if (Colours)
    Passes.run(Pass::LowerOwnedUpdates, F);
  bool Coarsens = !Gathers && Passes.run(Pass::CoarsenThreads, F);
  if (!Gathers && !Colours && !Coarsens)
    return false;
  Passes.run(Pass::CleanUp, F);
  finishKernel(F, Passes, /*HandsOver=*/!Gathers && !Coarsens);
  return true;
}

static bool withCoarseGather(Function &F, PassRunner &Passes) {
  assumeShape(F, Passes);
  shareOutWork(F, Passes);
  Passes.run({Pass::FixShape, Pass::CleanUp}, F);
  if (!Passes.run(Pass::GatherStencils, F) || !Passes.run(Pass::CleanUp, F) ||
      !Passes.run(Pass::CoarsenThreads, F))
    return false;
  Passes.run(Pass::CleanUp, F);
  finishKernel(F, Passes, /*HandsOver=*/false);
  return true;
}

static bool withFewRegisters(Function &F, PassRunner &Passes) {
  return Passes.run(Pass::LimitRegisters, F);
}

static bool hasRoomForAlternative(const PassRunner &Passes) {
  return FirstAlternative + Passes.Alternatives.size() < CautiousVariant;
}

/// Keeps the alternative that \p Make makes of \p Kernel, if there is room for
/// it.
static bool tryAlternative(Function &Kernel, PassRunner &Passes,
                           bool Make(Function &, PassRunner &)) {
  if (!hasRoomForAlternative(Passes) || Passes.Diags.hasErrors() ||
      !mayHaveAlternatives(Kernel))
    return false;
  llvm::SaveAndRestore Tuned(Passes.Current);
  llvm::SaveAndRestore Shape(Passes.Shape);
  // The launcher has checked what the tuned kernel needs.
  Passes.Current.Needs = {};
  Passes.Current.Kernel = cloneFunction(Kernel);
  if (!Make(*Passes.Current.Kernel, Passes))
    return false;
  if (Passes.Opts.AssumeLarge) {
    Passes.Current.LeastThreads = 0;
    Passes.Current.IsGuess &= !Passes.Current.HasOwners;
  }
  Passes.Alternatives.push_back(Passes.Current);
  return true;
}

static void schedule(Function &F, PassRunner &Passes, bool WantsAlternatives) {
  auto Try = [&](auto Make) {
    return WantsAlternatives && tryAlternative(F, Passes, Make);
  };
  auto IsRepeated = [](Op &O) {
    return O.is(Opcode::Accumulate) && isInLoop(O);
  };
  // A guess gets only what room the others leave.
  std::optional<Variant> Guess;
  if (F.any(IsRepeated) && Try(withOwners) &&
      Passes.Alternatives.back().IsGuess) {
    Guess = Passes.Alternatives.back();
    Passes.Alternatives.pop_back();
  }
  sumUpdates(F, Passes);
  if (Try(withRows<Pass::CacheRows>))
    Try(withRows<Pass::CacheShortRows>);
  Try(withFilters);
  if (Try(withSharedWork) && Passes.Alternatives.back().Kernel->IsGathered &&
      !Passes.Alternatives.back().HasSecondLaunch)
    Try(withCoarseGather);
  if (Guess && hasRoomForAlternative(Passes))
    Passes.Alternatives.push_back(*Guess);
  shareOutWork(F, Passes);
  if (F.IsKernel)
    finishKernel(F, Passes, /*HandsOver=*/true);
  Try(withFewRegisters);
}

// --- Reverse mode ------------------------------------------------------------

static Function &differentiate(Function &F, PassRunner &Passes) {
  Passes.run({Pass::Reverse, Pass::DropSlopes}, F);
  // Before dead code goes, or updates through such a pointer would seem dead.
  refuseEscapingLocals(F, Passes.Diags);
  Passes.run(Pass::DeadCode, F);
  return F;
}

static void assumeOneDimension(Function &F, PassRunner &Passes) {
  std::array<int64_t, 6> Unused = findUnusedAxes(F);
  if (!llvm::is_contained(Unused, 1))
    return;
  for (auto [Extent, Assumed] : llvm::zip(Passes.Launch.Shape, Unused))
    Extent = Extent ? Extent : Assumed;
  llvm::copy(Passes.Launch.Shape, Passes.Shape.begin());
  Passes.run({Pass::FixShape, Pass::CleanUp}, F);
}

void reverseForNesting(Function &F, PassRunner &Passes) {
  canonicalize(F, Passes);
  Passes.run({Pass::UnrollArrayLoops, Pass::CleanUp}, F);
  defineKinks(F, Passes);
  Passes.run(
      {Pass::Reverse, Pass::DeadCode, Pass::OpenReverseSweep, Pass::CleanUp},
      F);
}

Function *reversePipeline(Function &Primal, PassRunner &Passes, bool IsTuned,
                          bool WantsAlternatives) {
  const Options &Opts = Passes.Opts;
  Diagnostics &Diags = Passes.Diags;
  if (Diags.hasErrors())
    return nullptr;
  Function &F = *cloneProgram(Primal);
  F.HasDistinctArguments = IsTuned;
  Passes.Current = {};
  Passes.Current.Needs.IsCautious = F.IsCautious;
  if (IsTuned)
    for (auto [Position, Constant] : Passes.Launch.Constants)
      F.Body->Args[Position]->replaceWith(Constant);
  Passes.IsStep = F.Original;
  canonicalize(F, Passes);
  Passes.run({Pass::AssumeWholeWarps, Pass::UnrollArrayLoops,
              Pass::CheckWarmStarts, Pass::CleanUp},
             F);
  if (IsTuned)
    Passes.run(Pass::CheckBackward, F);
  if (IsTuned)
    assumeOneDimension(F, Passes);
  Passes.run(Pass::SumUnderLocks, F);
  if (Passes.run(Pass::AwaitWinners, F) || Passes.run(Pass::AwaitLastBlock, F))
    Passes.run(Pass::CleanUp, F);
  if (Passes.run(Pass::ForwardTiles, F))
    Passes.run({Pass::CleanUp, Pass::RemoveBarriers}, F);
  if (!F.UsesDevice && Passes.run(Pass::PromoteLoopElements, F))
    Passes.run({Pass::KeepLastIterations, Pass::CleanUp}, F);
  for (Pass Next : {Pass::ForwardRows, Pass::SeparateRescaledSums})
    if (F.isOnDevice() && Passes.run(Next, F))
      Passes.run(Pass::CleanUp, F);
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
  Passes.Current.Kernel = G;
  if (!Diags.hasErrors())
    Passes.Current.Needs.merge(Passes.Reversed.Owners->conditions());
  schedule(*G, Passes, WantsAlternatives && !F.IsRunTwice);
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
