//===- Output.cpp - Runs the pipeline, and has its result written ---------===//

#include "Driver/Output.h"

#include "Differentiator/Forward.h"
#include "Driver/Pipeline.h"
#include "Driver/Remarks.h"
#include "Emit/Emit.h"
#include "Host/ParallelLoops.h"
#include "Schedule/Passes.h"

#include "llvm/Support/SaveAndRestore.h"

namespace clad {

using namespace ir;

static std::string define(Function &F, llvm::StringRef Suffix,
                          emit::Preamble &Before, PassRunner &Passes) {
  Passes.run(Pass::SplitIntoStages, F);
  return emit::definitionsOf(F, Suffix, Before);
}

std::optional<GradientSource> writeGradient(const GradientRequest &Request,
                                            const Options &Opts,
                                            Diagnostics &Diags,
                                            const LaunchFacts &Known) {
  PassRunner Passes(Opts, Diags);
  Passes.Selected = Request.Selected;
  Passes.AdjointOnly = Request.AdjointOnly;
  Passes.Launch = Known;
  Function &Primal = *Request.Primal;
  // The host pass only shows the gradient of a kernel.
  bool IsShown =
      Primal.IsKernel && Request.Side == CompilerPass::HostAfterDevice;
  Function *General = IsShown ? nullptr : reversePipeline(Primal, Passes);
  Variants All = {Passes.Current};
  // Arithmetic is all the cost of such a kernel, and to compile it once is
  // enough.
  bool IsTuned = Primal.IsKernel && !(General && isAllStages(*General));
  Function *Tuned = IsTuned ? reversePipeline(Primal, Passes, /*IsTuned=*/true,
                                              /*WantsAlternatives=*/!IsShown)
                            : nullptr;
  if (Diags.hasErrors())
    return std::nullopt;

  emit::Preamble Before;
  Function &Shown = *(Tuned ? Tuned : General);

  Shown.Name = Request.Name;
  if (Primal.isOnDevice() && !IsShown)
    remarkOn(Shown, nullptr, Opts, Diags);
  for (const Variant &Other : Passes.Alternatives)
    remarkOn(*Other.Kernel, &Other, Opts, Diags);
  if (Tuned)
    All[TunedVariant] = Passes.Current;
  llvm::copy(Passes.Alternatives, All.begin() + FirstAlternative);
  if (Tuned && General && Passes.Current.Needs.hasBets()) {
    llvm::SaveAndRestore Caution(Primal.IsCautious, true);
    if (reversePipeline(Primal, Passes, /*IsTuned=*/true))
      All[CautiousVariant] = Passes.Current;
  }
  // The analyses do not see through what this leaves.
  for (const Variant &Each : All)
    if (Each.Kernel && Primal.IsKernel)
      Passes.run(Pass::SumExactly, *Each.Kernel);
  std::string Rest;
  if (Primal.IsKernel && General) {
    Passes.Launch.MayTry = Opts.Trials && !Opts.Deterministic;
    Rest = emit::planOf(Request.Name + "_plan", All, Request.Selected,
                        Passes.Launch,
                        Primal.Original
                            ? emit::summaryOf(Passes.Launch, Request.Selected)
                            : std::vector<int64_t>()) +
           emit::stubsOf(Shown, All);
    for (unsigned Number : {CautiousVariant, GeneralVariant})
      if (Function *Kernel = All[Number].Kernel; Kernel && Kernel != &Shown) {
        Kernel->Name = Request.Name + VariantSuffixes[Number].str();
        Rest.insert(0,
                    define(*Kernel, VariantSuffixes[Number], Before, Passes));
      }
  }
  std::string Readable = writeParallelLoops(Shown, Request, true, Passes);
  if (Diags.hasErrors())
    return std::nullopt;
  llvm::StringRef Own =
      Primal.IsKernel && !Tuned ? VariantSuffixes[GeneralVariant] : "";
  Shown.Name += Own;
  Readable += define(Shown, Own, Before, Passes);
  for (auto [Other, Suffix] :
       llvm::zip(Passes.Alternatives,
                 llvm::drop_begin(VariantSuffixes, FirstAlternative))) {
    Other.Kernel->Name = Request.Name + Suffix.str();
    Readable += "\n" + define(*Other.Kernel, Suffix, Before, Passes);
  }
  return GradientSource{Before.text() + Readable + Rest, Readable, Readable};
}

/// What the launcher needs of the tangent \p Tuned and its twin \p General.
static std::string planFor(Function &Tuned, Function &General,
                           const GradientRequest &Request, LaunchFacts Launch) {
  Launch.IsForward = true;
  std::vector<bool> ByAddress = Request.Selected;
  std::vector<int64_t> Summary;
  if (Tuned.Original) {
    for (unsigned I = 0; I < ByAddress.size(); ++I)
      ByAddress[I] = ByAddress[I] && Tuned.Body->Args[I]->Ty->isPointer();
    Launch.Uses.addGradient(General, ByAddress);
    Summary = emit::summaryOf(Launch, Request.Selected);
  }
  Variants All;
  All[GeneralVariant].Kernel = &General;
  All[TunedVariant].Kernel = &Tuned;
  return emit::planOf(Request.Name + "_plan", All, ByAddress, Launch, Summary) +
         emit::stubsOf(Tuned, All);
}

std::optional<GradientSource> writeTangent(const GradientRequest &Request,
                                           PassRunner &Passes) {
  Function &F = *Request.Primal;
  Function *General = finishTangent(F, Passes);
  F.Name = Request.Name;
  std::string Readable = writeParallelLoops(F, Request, false, Passes);
  if (Passes.Diags.hasErrors())
    return std::nullopt;

  emit::Preamble Before;
  std::string Rest;
  if (General) {
    General->Name = Request.Name + "_general";
    Rest = planFor(F, *General, Request, Passes.Launch);
    Rest = define(*General, "_general", Before, Passes) + Rest;
  }
  Readable += define(F, "", Before, Passes);
  if (F.UsesDevice) {
    Before.Used.erase("device_program");
    Before.Labels += "using device_program = clad::detail::tangent_program;\n";
  }
  return GradientSource{Before.text() + Readable + Rest, Readable, Readable};
}

std::optional<GradientSource> writeLaunchedTangent(GradientRequest Request,
                                                   const Options &Opts,
                                                   Diagnostics &Diags,
                                                   const LaunchFacts &Known) {
  Request.Primal = cloneProgram(*Request.Primal);
  PassRunner Passes(Opts, Diags);
  Passes.Launch = Known;
  Passes.IsStep = true;
  Passes.Selected = Request.Selected;
  prepareTangent(*Request.Primal, Passes);
  if (!Diags.hasErrors())
    pushTangents(*Request.Primal, {Request.Selected}, Passes.Launch, Diags);
  return writeTangent(Request, Passes);
}

} // namespace clad
