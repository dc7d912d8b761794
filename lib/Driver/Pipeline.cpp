//===- Pipeline.cpp - From the IR of a function to the C++ of its gradient ===//

#include "Driver/Pipeline.h"

#include "Analysis/Control.h"
#include "Differentiator/Shadows.h"
#include "Differentiator/Storage.h"
#include "Differentiator/Undo.h"
#include "Emit/Emit.h"
#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// A gradient, with the analyses that its launch conditions refer to.
struct Variant {
  Function *Entry = nullptr;
  std::unique_ptr<Memory> Mem;
  std::unique_ptr<Activity> Act;
  std::unique_ptr<Ownership> Owners;
};

/// A loop of the primal, by its position in a walk, and a length of segments.
using Checkpoint = std::pair<unsigned, unsigned>;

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

/// How many trips of \p L could be replayed as one unrolled segment.
unsigned longestSegment(Op &L, const Memory &Mem) {
  constexpr unsigned MostOps = 400, Longest = 16;
  if (!Mem.effectsOf(L).isRepeatable() || L.any([&](Op &O) {
        return (&O != &L && O.isLoop()) || O.is(Opcode::Call) ||
               (O.is(Opcode::Load) && Mem.aliasesOf(Mem.targets(O.operand(0)))
                                          .intersects(Mem.total().Writes));
      }))
    return 0;
  return std::min(MostOps / sizeOf(*L.Regions[0]), Longest);
}

class Pipeline {
public:
  Pipeline(const GradientRequest &Request, const Options &Opts,
           Diagnostics &Diags)
      : Request(Request), Opts(Opts), Diags(Diags) {}

  std::optional<GradientSource> run() {
    // A copy, so that the entry is not also a callee of a recursion.
    Function &Primal = *cloneFunction(*Request.Primal);
    check("lowering", Primal);
    pass("inline", inlineCalls, Primal);
    pass("resolve-detached-pointers", resolveDetachedPointers, Primal);
    pass("localise-storage", localiseStorage, Primal);
    refuseCollectivesInCallees(Primal);

    Variant General = variant(Primal, false);
    Variant Tuned = Primal.IsKernel ? variant(Primal, true) : Variant();
    if (Diags.hasErrors())
      return std::nullopt;

    emit::Helpers Used;
    GradientSource Source;
    General.Entry->Name = Request.Name + (Primal.IsKernel ? "_general" : "");
    if (Primal.IsKernel) {
      Tuned.Entry->Name = Request.Name;
      std::string Plan =
          emit::planOf(Request.Name + "_plan", *Tuned.Entry, *General.Entry,
                       Request.Selected, Launch, Tuned.Owners->conditions(),
                       Tuned.Owners->indices());
      Source.Readable = emit::definitionsOf(*Tuned.Entry, "", Used);
      Source.Definitions =
          emit::definitionsOf(*General.Entry, "_general", Used) + Plan;
    } else {
      Source.Readable = emit::definitionsOf(*General.Entry, "", Used);
    }
    Source.Definitions =
        emit::usingDeclarations(Used) + Source.Readable + Source.Definitions;
    return Source;
  }

private:
  void check(llvm::StringRef Stage, Function &F) {
    if (Diags.hasErrors())
      return;
    if (Opts.DumpIR) {
      llvm::errs() << "// After " << Stage << ":\n";
      print(F, llvm::errs());
    }
    if (llvm::Error Fault = verify(F))
      Diags.report(Diag::Internal, F.Loc,
                   "after " + Stage.str() + ": " + toString(std::move(Fault)));
  }

  void pass(llvm::StringRef Name, llvm::function_ref<void(Function &)> Run,
            Function &F) {
    if (!Diags.hasErrors())
      Run(F);
    check(Name, F);
  }

  void refuseCollectivesInCallees(Function &Entry) {
    std::vector<Function *> Functions = Entry.reachable();
    for (Function *F : llvm::drop_begin(Functions))
      F->Body->walk([&](Op &O) {
        if (O.isCollective() && !Diags.hasErrors())
          Diags.report(Diag::CollectiveInCall, O.Loc, F->Name);
      });
  }

  /// Each half of a callee has locals of its own, so the tape cannot carry a
  /// pointer to one. This must come before dead code goes: updates through such
  /// a pointer would seem to have no reader.
  void refuseEscapingLocals(Function &Entry) {
    Memory Mem(Entry);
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
    pass("clean-up", cleanUp, F);
    pass("recognise-idioms", recogniseIdioms, F);
    pass("raise-loops", raiseLoops, F);
    pass("clean-up", cleanUp, F);
    pass("unroll-array-loops", unrollArrayLoops, F);
    pass("clean-up", cleanUp, F);
    if (F.IsKernel) {
      pass("converge-collectives", convergeCollectives, F);
      pass("clean-up", cleanUp, F);
    }

    // Only a first attempt tells which loops would be taped.
    std::vector<Checkpoint> Checkpoints;
    Variant V = differentiate(*cloneProgram(F), Checkpoints);
    if (IsTuned && Opts.Checkpoints && Opts.Recompute && Opts.Arrays &&
        !Checkpoints.empty()) {
      std::vector<Op *> Loops = loopsOf(F);
      for (auto [Position, Length] : Checkpoints)
        stripMine(*Loops[Position], Length);
      pass("strip-mine", cleanUp, F);
      V = differentiate(F, Checkpoints);
    }
    if (!Diags.hasErrors())
      optimise(*V.Entry);
    return V;
  }

  Variant differentiate(Function &F, std::vector<Checkpoint> &Checkpoints) {
    Variant V{&F, std::make_unique<Memory>(F), nullptr, nullptr};
    V.Act = std::make_unique<Activity>(F, *V.Mem, Request.Selected);
    V.Act->diagnose(Diags);
    if (Diags.hasErrors())
      return V;
    V.Owners = std::make_unique<Ownership>(F, *V.Mem, *V.Act, Opts);
    if (F.IsKernel)
      Launch.describe(F, *V.Mem, *V.Act);
    std::vector<Op *> Loops = loopsOf(F);
    llvm::SmallVector<unsigned> Lengths;
    Lengths.reserve(Loops.size());
    for (Op *L : Loops)
      Lengths.push_back(longestSegment(*L, *V.Mem));

    Sweeps S = reverseSweep(F, Request.Selected, *V.Mem, *V.Act, *V.Owners,
                            Launch, Opts, Diags);
    if (Request.AdjointOnly)
      preserveCallerMemory(S, *V.Mem, *V.Owners, Launch, Diags);
    if (Diags.hasErrors())
      return V;
    llvm::DenseSet<Value *> Restored;
    if (Opts.Recompute)
      Restored = restoreArrays(S, *V.Mem, *V.Owners);
    std::vector<TapedLoop> Taped = planStorage(S, Restored, Opts);
    check("differentiation", F);
    refuseEscapingLocals(F);
    pass("eliminate-dead-code", eliminateDeadCode, F);
    if (Diags.hasErrors())
      return V;

    F.Body->walk([&](Op &O) {
      auto Record =
          llvm::find_if(Taped, [&](auto &T) { return T.Record == O.Imm; });
      if (!O.is(Opcode::Push) || Record == Taped.end())
        return;
      unsigned Position = llvm::find(Loops, Record->Forward) - Loops.begin();
      uint64_t Bytes = 0;
      for (Value *Saved : O.operands())
        Bytes += Saved->Ty->Size;
      uint64_t Length = llvm::bit_floor(
          std::min<uint64_t>(Lengths[Position], SegmentBytes / Bytes));
      if (Length >= ShortestSegment)
        Checkpoints.emplace_back(Position, Length);
    });
    return V;
  }

  void optimise(Function &F) {
    pass("clean-up", cleanUp, F);
    if (Opts.Sums)
      pass("sum-in-registers", sumInRegisters, F);
    pass("lower-owned-updates", lowerOwnedUpdates, F);
    pass("clean-up", cleanUp, F);
    if (!F.IsKernel)
      return;
    if (Opts.Schedule) {
      pass("remove-barriers", removeBarriers, F);
      pass("clean-up", cleanUp, F);
      pass("pair-sin-cos", pairSinCos, F);
      // No cleaning up from here on, since that would move operations again.
      pass("schedule-memory", scheduleMemory, F);
    }
    if (Opts.Sums) {
      pass("loop-over-blocks", loopOverBlocks, F);
      pass("replicate-adjoints", replicateAdjoints, F);
      pass("stagger-trips", staggerTrips, F);
      pass("join-warp-sums", joinWarpSums, F);
    }
  }

  const GradientRequest &Request;
  const Options &Opts;
  Diagnostics &Diags;
  LaunchFacts Launch;
};

} // namespace

std::optional<GradientSource> generateGradient(const GradientRequest &Request,
                                               const Options &Opts,
                                               Diagnostics &Diags) {
  return Pipeline(Request, Opts, Diags).run();
}

std::string generateKernelStubs(const GradientRequest &Request) {
  Function &Primal = *Request.Primal;
  Function &Stub = *Primal.module().createFunction(Request.Name);
  for (auto [Param, Info] : llvm::zip_equal(Primal.Body->Args, Primal.Params))
    Stub.addParam(Param->Ty, Param->Name, Info);
  for (auto [I, Param] : llvm::enumerate(Primal.Body->Args))
    if (Request.Selected[I])
      Stub.addParam(adjointParameterType(Primal.module(), Param), "");
  std::string Text = emit::stubOf(Stub);
  Stub.Name += "_general";
  return Text + emit::stubOf(Stub) + "__device__ clad::detail::kernel_plan " +
         Request.Name + "_plan;\n";
}

} // namespace clad
