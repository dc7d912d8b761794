//===- Gradient.cpp - From the IR of a function to the C++ of its gradient ===//

#include "Driver/Gradient.h"

#include "Analysis/Registers.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/Backward.h"
#include "Differentiator/Shadows.h"
#include "Driver/Output.h"
#include "Driver/Pipeline.h"
#include "Emit/Emit.h"
#include "Host/Textures.h"
#include "Host/Twin.h"
#include "Host/WholeProgram.h"
#include "IR/Messages.h"
#include "IR/ParallelLoop.h"
#include "Legalize/Deterministic.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace clad {
using namespace ir;

bool usesDevice(Function &Primal) {
  return Primal.any([](Op &O) {
    return O.isStep() || (O.is(Opcode::Allocate) && O.Imm) ||
           O.Role == Role::Runtime || O.Role == Role::Registered ||
           O.Role == Role::Symbol || O.Role == Role::Graph ||
           O.Role == Role::Twin ||
           (isMessageCall(O) && (O.Imm & MessageOfCuda));
  });
}

bool needsHostCode(const GradientRequest &Request) {
  return Request.Side != CompilerPass::Device ||
         hasParallelLoops(*Request.Primal);
}

/// Removes the printing from \p Kernel, and returns whether there was any.
static bool silence(Function &Kernel) {
  bool Prints = false;
  Kernel.walkAll([&](Op &O) {
    if (O.Role == Role::Print) {
      O.replaceWith(O.module().constant(O.result()->Ty, 0));
      Prints = true;
    }
  });
  return Prints;
}

/// Finds the ranges of \p Kernel before any pass has changed what it touches.
static void addRanges(Function &Kernel, LaunchFacts &Facts,
                      PassRunner &Passes) {
  Function &Copy = *cloneProgram(Kernel);
  Passes.run({Pass::CleanUp, Pass::RaiseLoops, Pass::CleanUp}, Copy);
  Facts.Ranges = findByteRanges(Copy);
  Facts.HasRanges = true;
  Facts.IsBackward = Passes.Opts.Backward;
  if (Facts.IsBackward)
    Facts.Reads = countReads(Copy, Passes.Selected);
  if (Kernel.Original)
    Facts.addWrittenSets(findWrittenSets(Copy));
}

namespace {

/// Writes what a host program needs for one of the kernels that it launches.
class KernelWriter {
public:
  KernelWriter(LaunchedKernel &K, const GradientRequest &Program,
               PassRunner &Passes)
      : K(K), Program(Program), Opts(Passes.Opts),
        Name(K.Kernel->Name + (Program.IsForward ? "_jvp" : "_grad")) {
    placeWithin(*K.Kernel->Body, *K.FirstLaunch);
    K.Facts.Fingerprint = Program.Fingerprint;
    K.Facts.Arguments = static_cast<int64_t>(K.Kernel->Params.size());
    if (Program.Side == CompilerPass::Device)
      addRanges(*K.Kernel, K.Facts, Passes);
    if (!Opts.Specialise || Program.IsForward)
      forgetCallers(K.Facts);
    // A tangent kernel runs once, in place of the primal.
    if (Program.IsForward)
      return;
    K.Facts.Prints = silence(*K.Kernel);
    // Nothing puts back the arrays that the user's kernel fetches from.
    bool HasTextures = hasBoundTextures(*K.Kernel);
    K.Facts.IsRepeatable = !findUnrepeatable(*K.Kernel) && !HasTextures;
    K.Facts.SumsExactly = Opts.Deterministic && !K.Facts.Prints &&
                          !HasTextures && sumsAtomically(*K.Kernel);
    if ((K.Facts.Prints && !HasTextures) || K.Facts.SumsExactly)
      Twin = cloneProgram(*K.Kernel);
    else if (K.IsActive && !K.Facts.IsRepeatable && !K.Facts.Prints &&
             !HasTextures && !Program.HostCodeMayDiffer)
      recordSlots();
    else if (K.IsActive && Opts.Records && !HasTextures &&
             !K.Overwritten.empty() && !Program.HostCodeMayDiffer)
      saveAsItRuns();
    if (K.Kernel->IsGenerated && !Twin)
      Twin = cloneProgram(*K.Kernel);
    // Below this, a call to clear adjoints costs more than they do.
    K.Facts.LeastShortcut = Opts.AssumeLarge ? 1 : 1 << 20;
    K.Facts.IsNarrow = K.Kernel->any(
        [](Op &O) { return isAccess(O) && accessedType(O)->isNarrow(); });
    if (K.IsActive && Opts.Ownership && !Program.HostCodeMayDiffer) {
      K.Facts.HasShortcuts = true;
      Gradient = cloneFunction(*Gradient);
      Gradient->addParam(Gradient->module().intTy(64, false), "shortcuts");
    }
    K.Selected.resize(Gradient->Params.size());
  }

  GradientSource run(Diagnostics &Diags) {
    std::optional<GradientSource> Source;
    if (Program.HostCodeMayDiffer)
      Source = forAnyCaller();
    if (!Source && K.IsActive)
      Source = differentiate(K.Selected, K.Facts, Diags);
    if (Opts.Deterministic && !K.Facts.SumsExactly &&
        !(Program.IsForward && K.IsActive) && sumsAtomically(*K.Kernel))
      Diags.report(
          Diag::MayVary, K.FirstLaunch->Loc,
          "this kernel sums atomically, and runs as it is because it " +
              std::string(K.Facts.Prints ? "prints" : "has no tangent"));
    std::string Text;
    bool OnDevice = Program.Side == CompilerPass::Device;
    if (Source && OnDevice)
      Text = Source->Definitions;
    else
      Text = llvm::join(llvm::map_range(VariantSuffixes,
                                        [&](llvm::StringRef Suffix) {
                                          return empty(Suffix);
                                        }),
                        "") +
             emit::planOf(Name + "_plan", K.Facts.Ranges,
                          OnDevice ? emit::summaryOf(K.Facts, {})
                                   : std::vector<int64_t>());
    Text += Twin && OnDevice ? defineTwin(Diags) : empty("_twin");
    if (needsHostCode(Program))
      Text += emit::descriptorOf(*K.Kernel, Name);
    return {"namespace " + K.Kernel->Label + " {\n" + Text + "}\n",
            Source ? Source->Readable + "\n" : "", ""};
  }

private:
  void saveAsItRuns() {
    // What fits a block of any size.
    constexpr unsigned FewRegisters = 48, AnyBlock = 1024;
    Diagnostics Ignored;
    PassRunner Passes(Opts, Ignored);
    Function &Prepared = *cloneProgram(*K.Kernel);
    prepareForRecords(Prepared, Passes);
    int64_t Threads = K.Facts.Shape[0] * K.Facts.Shape[1] * K.Facts.Shape[2];
    if (Ignored.hasErrors() || !canSaveAsItRuns(Prepared) ||
        (!Threads && !Prepared.MaxThreads &&
         peakRegisters(Prepared) > FewRegisters))
      return;
    SavedSet Saved = chooseWhatToSave(Prepared, K.Selected, K.Overwritten);
    if (Saved.Recorded.empty()) {
      Twin = cloneFunction(*K.Kernel);
    } else {
      Twin = &splitAtRecord(Prepared, Saved.Recorded, K.Facts);
      Gradient = &Prepared;
    }
    if (Threads || !Twin->MaxThreads)
      Twin->MaxThreads = Threads ? Threads : AnyBlock;
    if (!addCaptures(*Twin, Saved.Buffers, K.Facts.Uses) &&
        !K.Facts.RecordBytes)
      Twin = nullptr;
  }

  /// Another run would hand them out in another order.
  void recordSlots() {
    Diagnostics Ignored;
    PassRunner Passes(Opts, Ignored);
    Function &Prepared = *cloneProgram(*K.Kernel);
    Passes.run({Pass::RaiseLoops, Pass::CleanUp}, Prepared);
    if (Values Slots = slotsTakenBy(Prepared); !Slots.empty()) {
      Twin = &splitAtRecord(Prepared, Slots, K.Facts);
      Gradient = &Prepared;
    }
  }

  static void forgetCallers(LaunchFacts &Facts) {
    Facts.Shape = {};
    Facts.Constants.clear();
    Facts.AreDistinct = false;
  }

  std::string empty(llvm::StringRef Suffix) const {
    return emit::emptyKernel(K.Kernel->Label, Name + Suffix.str());
  }

  std::optional<GradientSource> differentiate(const std::vector<bool> &Selected,
                                              const LaunchFacts &Facts,
                                              Diagnostics &Diags) {
    if (Program.IsForward)
      return writeLaunchedTangent({K.Kernel, Selected, Name}, Opts, Diags,
                                  Facts);
    return writeGradient(
        {Gradient, Selected, Name, /*AdjointOnly=*/true, Program.Side}, Opts,
        Diags, Facts);
  }

  /// A gradient by every real, which relies on nothing that the host does.
  std::optional<GradientSource> forAnyCaller() {
    std::vector<bool> Selected = K.Selected;
    for (auto [I, Param] : llvm::enumerate(K.Kernel->Body->Args)) {
      const Type *Ty = Param->Ty;
      while (Ty->isPointer())
        Ty = Ty->Element;
      Selected[I] = Selected[I] || Ty->isVoid() || Ty->contains(Type::Real) ||
                    Ty->contains(Type::Pointer);
    }
    K.Kernel->walkAll([](Op &O) {
      for (Value *V : O.operands())
        if (Global *Var = V->Var;
            Var && !Var->IsConst && Var->Side != Global::Host)
          Var->IsSelected |= Var->Ty->contains(Type::Real);
    });
    LaunchFacts Facts = K.Facts;
    forgetCallers(Facts);
    Facts.Fingerprint = 0;
    Diagnostics Ignored;
    return differentiate(Selected, Facts, Ignored);
  }

  std::string defineTwin(Diagnostics &Diags) {
    Twin->Name = Name + "_twin";
    PassRunner Passes(Opts, Diags);
    Passes.run({Pass::DropSlopes, Pass::RaiseLoops, Pass::CleanUp,
                Pass::Converge, Pass::CleanUp},
               *Twin);
    if (K.Facts.SumsExactly)
      Passes.run(Pass::SumExactly, *Twin);
    emit::Preamble Before;
    std::string Text = emit::definitionsOf(*Twin, "_twin", Before,
                                           /*IsPrimal=*/!K.Facts.SumsExactly &&
                                               !K.Facts.Prints);
    return Before.text() + Text;
  }

  LaunchedKernel &K;
  const GradientRequest &Program;
  const Options &Opts;
  std::string Name;
  /// Stands in for the primal: without its printing, with exact sums, or saving
  /// what the gradient needs.
  Function *Twin = nullptr;
  /// What the gradient is taken of. It may have more parameters.
  Function *Gradient = K.Kernel;
};

} // namespace

GradientSource generateKernels(const GradientRequest &Request,
                               const Options &Opts, Diagnostics &Diags) {
  // The host pass may not see a kernel as it is.
  Diagnostics Ignored;
  auto KernelDiags = [&]() -> Diagnostics & {
    return Request.Side == CompilerPass::HostAfterDevice ? Ignored = {} : Diags;
  };
  PassRunner Passes(Opts, Diags);
  Passes.run({Pass::CleanUp, Pass::BindTextures}, *Request.Primal);
  if (!Request.HostCodeMayDiffer)
    Passes.run(Pass::MergeEqualArguments, *Request.Primal);
  WholeProgram Whole =
      analyseProgram(*Request.Primal, Request.Selected, Passes, KernelDiags());
  GradientSource Source{"", "", "", /*UsesDevice=*/true};
  std::vector<std::string> Labels;
  for (auto &[Flat, K] : Whole.Kernels) {
    if (Diags.hasErrors())
      break;
    K.Kernel->Label = Flat->Label =
        Flat->Name + "_" +
        llvm::utohexstr(llvm::xxh3_64bits(Flat->Label + Request.Identity) >> 24,
                        true);
    GradientSource Part = KernelWriter(K, Request, Passes).run(KernelDiags());
    Source.Definitions += Part.Definitions;
    Source.Readable += Part.Readable;
    Labels.push_back(Flat->Label);
  }
  // The device pass too must see that the host names them.
  Source.Definitions += emit::declarerOf(Labels, Whole.Variables.getArrayRef(),
                                         Request.IsForward);
  return Source;
}

std::optional<GradientSource> generateGradient(const GradientRequest &Asked,
                                               const Options &Opts,
                                               Diagnostics &Diags) {
  GradientRequest Request = Asked;
  Function &Primal = preparePrimal(*Asked.Primal, Opts, Diags);
  Request.Primal = &Primal;
  if (Diags.hasErrors())
    return std::nullopt;
  if (Primal.isOnDevice()) {
    LaunchFacts Facts;
    PassRunner Passes(Opts, Diags);
    Passes.Selected = Request.Selected;
    if (Primal.IsKernel && Request.Side != CompilerPass::HostAfterDevice)
      addRanges(Primal, Facts, Passes);
    return writeGradient(Request, Opts, Diags, Facts);
  }

  GradientSource Source;
  Primal.UsesDevice = usesDevice(Primal);
  if (Primal.UsesDevice)
    Source = generateKernels(Request, Opts, Diags);
  if (Diags.hasErrors())
    return std::nullopt;
  if (Request.Side != CompilerPass::HostAfterDevice)
    Source.Dumped = Source.Readable;
  if (!needsHostCode(Request))
    return Source;
  std::optional<GradientSource> Own = writeGradient(Request, Opts, Diags);
  if (!Own)
    return std::nullopt;
  Source.append(*Own);
  return Source;
}

std::string generateKernelStubs(const GradientRequest &Request) {
  Function &Primal = *Request.Primal;
  Function &Stub = *Primal.module().createFunction(Request.Name);
  for (auto [Param, Info] : llvm::zip_equal(Primal.Body->Args, Primal.Params))
    Stub.addParam(Param->Ty, Param->Name, Info);
  for (auto [I, Param] : llvm::enumerate(Primal.Body->Args))
    if (Request.Selected[I])
      Stub.addParam(adjointParameterType(Primal.module(), Param), "");
  return emit::stubsOf(Stub, {}) + "__device__ clad::detail::kernel_plan " +
         Request.Name + "_plan;\n";
}

} // namespace clad
