//===- Tangent.cpp - The passes around forward mode, in order -------------===//

#include "Driver/Tangent.h"

#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/Forward.h"
#include "Differentiator/Kinks/Kinks.h"
#include "Driver/Pipeline.h"
#include "Emit/Emit.h"
#include "Host/ParallelLoops.h"
#include "IR/Builder.h"
#include "Legalize/Deterministic.h"
#include "Legalize/Passes.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

void tidyPrimal(Function &F, PassRunner &Passes, bool IsStep) {
  std::vector<Function *> Functions = F.reachable();
  for (Function *Callee : llvm::drop_begin(Functions))
    if (!Callee->Custom && Callee->any([](Op &O) { return O.isCollective(); }))
      return Passes.Diags.report(Diag::CollectiveInCall, Callee->Loc,
                                 Callee->Name);
  Passes.pass("clean-up", cleanUp, F);
  Passes.pass("recognise-idioms", recogniseIdioms, F);
  Passes.pass("raise-loops", raiseLoops, F);
  Passes.pass("clean-up", cleanUp, F);
  defineKinks(F, Passes, IsStep);
}

static void optimise(Function &F, PassRunner &Passes) {
  Passes.pass("lower-owned-updates", lowerOwnedUpdates, F);
  Passes.pass("clean-up", cleanUp, F);
  if (Passes.Opts.Ungate && F.HasDistinctArguments) {
    Passes.pass("ungate-loops", ungateLoops, F);
    Passes.pass("clean-up", cleanUp, F);
  }
  if (Passes.Opts.Schedule && F.isOnDevice())
    Passes.pass("pair-sin-cos", pairSinCos, F);
  if (Passes.Opts.Deterministic && F.IsKernel)
    Passes.pass(
        "sum-exactly",
        [&](Function &Kernel) { sumExactly(Kernel, Passes.Diags); }, F);
}

/// What the launcher needs of the tangent \p Tuned and its twin \p General.
static std::string planFor(Function &Tuned, Function &General,
                           const GradientRequest &Request, LaunchFacts Launch) {
  Launch.IsForward = true;
  std::vector<bool> ByAddress = Request.Selected;
  std::vector<int64_t> Summary;
  if (Tuned.Original) {
    Summary = emit::summaryOf(Launch, Request.Selected);
    for (unsigned I = 0; I < ByAddress.size(); ++I)
      ByAddress[I] = ByAddress[I] && Tuned.Body->Args[I]->Ty->isPointer();
  }
  return emit::planOf(Request.Name + "_plan", Tuned, General, ByAddress, Launch,
                      {}, Indices(Tuned), Summary);
}

std::optional<GradientSource> finishTangent(const GradientRequest &Request,
                                            const LaunchFacts &Launch,
                                            PassRunner &Passes) {
  Function &F = *Request.Primal;
  Passes.check("differentiation", F);
  Passes.pass("drop-rules", dropRules, F);
  Passes.pass("drop-slopes", dropSlopes, F);
  if (F.IsKernel) {
    Passes.pass("clean-up", cleanUp, F);
    Passes.pass("converge-collectives", convergeCollectives, F);
  }
  if (Passes.Diags.hasErrors())
    return std::nullopt;
  Function *General = F.IsKernel ? cloneProgram(F) : nullptr;
  F.HasDistinctArguments = F.IsKernel;
  F.Name = Request.Name;
  optimise(F, Passes);
  if (General)
    optimise(*General, Passes);
  std::string Readable = writeParallelLoops(F, Request, false, Passes);
  if (Passes.Diags.hasErrors())
    return std::nullopt;

  emit::Preamble Before;
  std::string Rest;
  if (General) {
    General->Name = Request.Name + "_general";
    Rest = planFor(F, *General, Request, Launch) + emit::stubOf(F, "_large");
    Rest = emit::definitionsOf(*General, "_general", Before) + Rest;
  }
  Readable += emit::definitionsOf(F, "", Before);
  if (F.UsesDevice) {
    Before.Used.erase("device_program");
    Before.Labels += "using device_program = clad::detail::tangent_program;\n";
  }
  return GradientSource{Before.text() + Readable + Rest, Readable, Readable};
}

std::optional<GradientSource> runTangentPipeline(GradientRequest Request,
                                                 const Options &Opts,
                                                 Diagnostics &Diags,
                                                 LaunchFacts Known) {
  Request.Primal = cloneProgram(*Request.Primal);
  PassRunner Passes(Opts, Diags);
  tidyPrimal(*Request.Primal, Passes, Request.Primal->Original != nullptr);
  if (!Diags.hasErrors())
    pushTangents(*Request.Primal, {Request.Selected}, Known, Diags);
  return finishTangent(Request, Known, Passes);
}

} // namespace clad
