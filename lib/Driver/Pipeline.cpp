//===- Pipeline.cpp - The passes that make one gradient, in order ---------===//

#include "Driver/Pipeline.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Canonicalize/IndirectCalls.h"
#include "Canonicalize/Limits.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/InKernel.h"
#include "Differentiator/Kinks/Kinks.h"
#include "Differentiator/Moves.h"
#include "Differentiator/Shadows.h"
#include "Differentiator/Storage/LoopForms.h"
#include "Differentiator/Storage/Pressure.h"
#include "Differentiator/Storage/Segments.h"
#include "Differentiator/Storage/Storage.h"
#include "Differentiator/Storage/Undo.h"
#include "Driver/Large.h"
#include "Driver/Optimise.h"
#include "Driver/Remarks.h"
#include "Emit/Emit.h"
#include "Host/ParallelLoops.h"
#include "Legalize/Deterministic.h"
#include "Legalize/NarrowReals.h"
#include "Legalize/Passes.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// A gradient, with the analyses that its launch conditions refer to.
struct Variant {
  Function *Entry = nullptr;
  std::unique_ptr<PointsTo> Mem;
  std::unique_ptr<Activity> Act;
  std::unique_ptr<Ownership> Owners;
  std::optional<emit::LargeKernel> Large = std::nullopt;
};

/// How a loop of the primal is to take less of the tape.
struct Checkpoint {
  /// In a walk.
  unsigned Position;
  /// Of the segments that are replayed in registers, or 0.
  unsigned Length;
  /// Whether it is to be replayed from the tape beyond its first iterations.
  bool MayBeLong;
};

constexpr unsigned TapedIterations = 128;
/// What an iteration on the tape costs besides its bytes, in the units of
/// Cost.h.
constexpr double SlackOfReplay = 64;

std::vector<Op *> loopsOf(Function &F) {
  std::vector<Op *> Loops;
  F.Body->walk([&](Op &O) {
    if (O.isLoop())
      Loops.push_back(&O);
  });
  return Loops;
}

/// The records of a segment must fit in registers.
constexpr uint64_t SegmentBytes = 256, ShortestSegment = 4;

/// What the choice of checkpoints must know of a loop.
struct LoopFacts {
  /// How many iterations could be replayed as one unrolled segment.
  unsigned LongestSegment = 0;
  double CostOfIteration = 0;
  bool MayBeLong = false;
};

LoopFacts factsOf(Op &L, const PointsTo &Mem) {
  constexpr unsigned MostOps = 400, Longest = 16;
  if (!Mem.effectsOf(L).isRepeatable() || L.any([&](Op &O) {
        return O.is(Opcode::Call) ||
               (O.is(Opcode::Load) && Mem.aliasesOf(Mem.targets(O.operand(0)))
                                          .intersects(Mem.total().Writes));
      }))
    return {};
  unsigned Size = sizeOf(*L.Regions[0]);
  bool IsInnermost = !L.any([&](Op &O) { return &O != &L && O.isLoop(); });
  return {IsInnermost ? std::min(MostOps / Size, Longest) : 0,
          costOf(*L.Regions[0]),
          Size <= MostOps &&
              maxIterations(L).value_or(UINT64_MAX) > 2 * TapedIterations};
}

/// A segment is unrolled twice, and many of them take ptxas minutes. So only
/// the most deeply nested loops keep theirs.
void limitUnrolling(std::vector<Checkpoint> &Checkpoints,
                    llvm::ArrayRef<Op *> Loops) {
  constexpr unsigned MostUnrolled = 8;
  auto DepthOf = [&](const Checkpoint &C) {
    unsigned Depth = 0;
    for (Op *O = Loops[C.Position]; O; O = O->parentOp())
      Depth += O->isLoop();
    return Depth;
  };
  llvm::sort(Checkpoints, [&](auto &A, auto &B) {
    return std::pair(DepthOf(A), A.Position) >
           std::pair(DepthOf(B), B.Position);
  });
  unsigned Unrolled = 0;
  for (Checkpoint &C : Checkpoints)
    if (C.Length && ++Unrolled > MostUnrolled)
      C.Length = 0;
}

class Pipeline : PassRunner {
public:
  Pipeline(const GradientRequest &Request, const Options &Opts,
           Diagnostics &Diags, LaunchFacts Known)
      : PassRunner(Opts, Diags), Request(Request), Launch(std::move(Known)) {}

  std::optional<GradientSource> run() {
    Function &Primal = *Request.Primal;
    refuseCollectivesInCallees(Primal);
    // The host pass only shows the gradient of a kernel.
    bool IsShown =
        Primal.IsKernel && Request.Side == CompilerPass::HostAfterDevice;
    Variant General = IsShown ? Variant() : variant(Primal, false);
    Variant Tuned = Primal.IsKernel ? variant(Primal, true) : Variant();
    if (Diags.hasErrors())
      return std::nullopt;

    emit::Preamble Before;
    Function &Shown = *(Primal.IsKernel ? Tuned : General).Entry;
    Shown.Name = Request.Name;
    if (Primal.isOnDevice() && !IsShown)
      remarkOn(Shown, nullptr, Opts, Diags);
    if (Tuned.Large)
      remarkOn(*Tuned.Large->Kernel, &*Tuned.Large, Opts, Diags);
    // The analyses do not see through what this leaves.
    if (Opts.Deterministic && Primal.IsKernel)
      for (Function *Kernel : {General.Entry, Tuned.Entry,
                               Tuned.Large ? Tuned.Large->Kernel : nullptr})
        if (Kernel)
          pass(
              "sum-exactly", [&](Function &F) { sumExactly(F, Diags); },
              *Kernel);
    std::string Rest;
    if (Primal.IsKernel && !IsShown) {
      General.Entry->Name = Request.Name + "_general";
      Rest = emit::planOf(
          Request.Name + "_plan", Shown, *General.Entry, Request.Selected,
          Launch, Tuned.Owners->conditions(), Tuned.Owners->indices(),
          Primal.Original ? emit::summaryOf(Launch, Request.Selected)
                          : std::vector<int64_t>(),
          Tuned.Large ? &*Tuned.Large : nullptr);
      if (!Tuned.Large)
        Rest += emit::stubOf(Shown, "_large");
      Rest = emit::definitionsOf(*General.Entry, "_general", Before) + Rest;
    }
    std::string Readable = writeParallelLoops(Shown, Request, true, *this);
    if (Diags.hasErrors())
      return std::nullopt;
    Readable += emit::definitionsOf(Shown, "", Before);
    if (Tuned.Large) {
      Tuned.Large->Kernel->Name = Request.Name + "_large";
      Readable +=
          "\n" + emit::definitionsOf(*Tuned.Large->Kernel, "_large", Before);
    }
    return GradientSource{Before.text() + Readable + Rest, Readable, Readable};
  }

  Function *general() { return variant(*Request.Primal, false).Entry; }

private:
  void refuseCollectivesInCallees(Function &Entry) {
    std::vector<Function *> Functions = Entry.reachable();
    for (Function *F : llvm::drop_begin(Functions))
      F->Body->walk([&](Op &O) {
        if (O.isCollective() && !F->Custom && !Diags.hasErrors())
          Diags.report(Diag::CollectiveInCall, O.Loc, F->Name);
      });
  }

  /// Each half of a callee has locals of its own, so the tape cannot carry a
  /// pointer to one. This must come before dead code goes: updates through such
  /// a pointer would seem to have no reader.
  void refuseEscapingLocals(Function &Entry) {
    PointsTo Mem(Entry);
    for (Function *F : Entry.reachable())
      F->Body->walk([&](Op &O) {
        if (!O.is(Opcode::Push))
          return;
        for (Value *V : O.operands())
          if (!Mem.allTargets(V, [&](const MemoryObject &Object) {
                return Object.Kind != MemoryObject::Local ||
                       Object.Root->Def->function() == &Entry;
              }))
            Diags.report(Diag::EscapingLocal, O.Loc,
                         llvm::StringRef(F->Name).rsplit('_').first);
      });
  }

  Variant variant(Function &Primal, bool IsTuned) {
    if (Diags.hasErrors())
      return {};
    Function &F = *cloneProgram(Primal);
    F.HasDistinctArguments = IsTuned;
    if (IsTuned)
      for (auto [Position, Constant] : Launch.Constants)
        F.Body->Args[Position]->replaceWith(Constant);
    pass("clean-up", cleanUp, F);
    pass("recognise-idioms", recogniseIdioms, F);
    pass("raise-loops", raiseLoops, F);
    pass("clean-up", cleanUp, F);
    pass("unroll-array-loops", unrollArrayLoops, F);
    pass("clean-up", cleanUp, F);
    if (Opts.Fusion && !F.UsesDevice) {
      pass("promote-loop-elements", promoteLoopElements, F);
      pass("keep-last-iterations", keepLastIterations, F);
      pass("clean-up", cleanUp, F);
    }
    defineKinks(F, *this, F.Original != nullptr);
    if (Opts.Winners && F.isOnDevice()) {
      pass("recompute-winners", recomputeWinners, F);
      pass("clean-up", cleanUp, F);
    }
    if (F.IsInKernel)
      pass(
          "detach-unlisted-inputs",
          [&](Function &Entry) {
            detachUnlistedInputs(Entry, Request.Selected);
          },
          F);
    if (F.IsKernel) {
      pass("converge-collectives", convergeCollectives, F);
      pass("clean-up", cleanUp, F);
    }

    // Only a first attempt tells which loops would be taped.
    std::vector<Checkpoint> Checkpoints;
    Variant V = differentiate(*cloneProgram(F), Checkpoints);
    if ((IsTuned || F.IsInKernel) && Opts.Checkpoints && Opts.Recompute &&
        Opts.Arrays && !Checkpoints.empty()) {
      std::vector<Op *> Loops = loopsOf(F);
      limitUnrolling(Checkpoints, Loops);
      // Inner loops first, as a split copies what it holds.
      llvm::sort(Checkpoints,
                 [](auto &A, auto &B) { return A.Position > B.Position; });
      for (const Checkpoint &C : Checkpoints) {
        Op *L = Loops[C.Position];
        if (C.Length)
          L = &stripMine(*L, C.Length);
        if (C.MayBeLong && !L->any([&](Op &O) {
              return &O != L && O.isLoop() && !maxIterations(O);
            }))
          splitLongLoop(*L, TapedIterations);
      }
      pass("strip-mine", cleanUp, F);
      V = differentiate(F, Checkpoints);
    }
    if (Opts.Deterministic && F.IsKernel)
      pass("elect-exchangers", electExchangers, *V.Entry);
    if (IsTuned)
      pass(
          "fix-shape",
          [&](Function &Kernel) { fixShape(Kernel, Launch.Shape); }, *V.Entry);
    if (IsTuned && !Diags.hasErrors() &&
        Request.Side != CompilerPass::HostAfterDevice)
      V.Large = makeLargeKernel(*V.Entry, Launch.Shape, *this);
    if (!Diags.hasErrors())
      optimiseGradient(*V.Entry, *this);
    if (F.IsInKernel && !Diags.hasErrors())
      refuseTapedRecursion(*V.Entry, Diags);
    if (F.IsInKernel && Opts.Deterministic)
      Diags.report(
          Diag::MayVary, F.Loc,
          "a gradient inside a kernel adds atomically to adjoints that threads "
          "share; request the gradient of the whole kernel");
    if (F.IsInKernel && Opts.Schedule) {
      pass("pair-sin-cos", pairSinCos, *V.Entry);
      pass("mark-crowded", markCrowded, *V.Entry);
    }
    if (!Diags.hasErrors() && F.Original)
      describeLaunched(*V.Entry);
    return V;
  }

  /// The gradient of a launched kernel runs apart from its primal.
  void describeLaunched(Function &Kernel) {
    if (Op *O = findUnrepeatable(Kernel))
      Diags.report(Diag::UnrepeatableKernel, O->Loc, Kernel.Name,
                   O->is(Opcode::Atomic) ? "'" + O->Spelling + "'"
                                         : O->Spelling);
    Launch.Uses.addGradient(Kernel, Request.Selected);
    Launch.requestCopies(Kernel);
  }

  Variant differentiate(Function &F, std::vector<Checkpoint> &Checkpoints) {
    std::vector<Op *> Loops = loopsOf(F);
    RuleSites Rules(F, RuleSites::Reverse, Diags);
    Variant V{&F, std::make_unique<PointsTo>(F), nullptr, nullptr};
    addPhantoms(F, *V.Mem);
    V.Act = std::make_unique<Activity>(F, *V.Mem, Request.Selected);
    Rules.choose(*V.Mem, *V.Act, Request.AdjointOnly);
    // That has been done, and more exactly, for a program and its kernels
    // together.
    if (!F.UsesDevice)
      V.Act->diagnose(Diags);
    if (Diags.hasErrors())
      return V;
    V.Owners = std::make_unique<Ownership>(F, *V.Mem, *V.Act, Opts);
    if (F.IsKernel)
      Launch.describe(F, *V.Mem, *V.Act);
    llvm::SmallVector<LoopFacts> Facts;
    Facts.reserve(Loops.size());
    for (Op *L : Loops)
      Facts.push_back(factsOf(*L, *V.Mem));

    Sweeps S = reverseSweep(F, Request.Selected, *V.Mem, *V.Act, *V.Owners,
                            Rules, Launch, Request.AdjointOnly, Opts, Diags);
    if (Request.AdjointOnly)
      preserveCallerMemory(S, *V.Mem, *V.Owners, Launch, Diags);
    if (Diags.hasErrors())
      return V;
    Rules.finishSweep(S);
    llvm::DenseSet<Value *> Restored;
    if (Opts.Recompute)
      Restored = restoreArrays(S, *V.Mem, *V.Owners);
    std::vector<TapedLoop> Taped = planStorage(S, Restored, Opts);
    check("differentiation", F);
    pass("drop-slopes", dropSlopes, F);
    refuseEscapingLocals(F);
    F.DiscardsPrimal = F.Original != nullptr;
    pass("eliminate-dead-code", eliminateDeadCode, F);
    if (Diags.hasErrors())
      return V;

    F.Body->walk([&](Op &O) {
      auto Record =
          llvm::find_if(Taped, [&](auto &T) { return T.Record == O.Imm; });
      if (!O.is(Opcode::Push) || Record == Taped.end() ||
          !llvm::is_contained(Loops, Record->Forward))
        return;
      unsigned Position = llvm::find(Loops, Record->Forward) - Loops.begin();
      uint64_t Bytes = 0;
      for (Value *Saved : O.operands())
        Bytes += Saved->Ty->Size;
      uint64_t Length = llvm::bit_floor(std::min<uint64_t>(
          Facts[Position].LongestSegment, SegmentBytes / Bytes));
      if (Length < ShortestSegment ||
          Facts[Position].CostOfIteration >
              static_cast<double>(Bytes * TapeCostPerByte) + SlackOfReplay)
        Length = 0;
      bool MayBeLong = Facts[Position].MayBeLong;
      if (Length || MayBeLong)
        Checkpoints.push_back(
            {Position, static_cast<unsigned>(Length), MayBeLong});
    });
    return V;
  }

  const GradientRequest &Request;
  LaunchFacts Launch;
};

} // namespace

void defineKinks(Function &F, PassRunner &Passes, bool IsStep) {
  Passes.pass(
      "resolve-kinks",
      [&](Function &Entry) { resolveKinks(Entry, Passes.Opts.SharesTies); }, F);
  Passes.pass(
      "flatten-norms", [&](Function &Entry) { flattenNorms(Entry, IsStep); },
      F);
  Passes.pass("clean-up", cleanUp, F);
}

Function &preparePrimal(Function &Primal, const Options &Opts,
                        Diagnostics &Diags) {
  // A copy, so that the entry is not also a callee of a recursion.
  Function &Copy = *cloneFunction(Primal);
  PassRunner Passes(Opts, Diags);
  Passes.check("lowering", Copy);
  checkLimits(Copy, Diags);
  prepareRules(Copy);
  Passes.pass(
      "inline",
      [&](Function &F) {
        inlineCalls(F);
        checkLimits(F, Diags);
      },
      Copy);
  Passes.pass("resolve-indirect-calls", resolveIndirectCalls, Copy);
  if (Copy.IsInKernel)
    refuseCooperation(Copy, Diags);
  Passes.pass("excuse-exits", excuseExits, Copy);
  Passes.pass("resolve-detached-pointers", resolveDetachedPointers, Copy);
  Passes.pass("unpack-narrow-moves", unpackNarrowMoves, Copy);
  Passes.pass("localise-storage", localiseStorage, Copy);
  bindParallelLoops(Copy, Passes);
  return Copy;
}

Function *differentiateBody(const GradientRequest &Request, const Options &Opts,
                            Diagnostics &Diags) {
  return Pipeline(Request, Opts, Diags, {}).general();
}

std::optional<GradientSource> runPipeline(const GradientRequest &Request,
                                          const Options &Opts,
                                          Diagnostics &Diags,
                                          const LaunchFacts &Known) {
  return Pipeline(Request, Opts, Diags, Known).run();
}

} // namespace clad
