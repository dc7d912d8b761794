//===- Main.cpp - Runs passes on the text of the IR -----------------------===//

#include "Canonicalize/Passes.h"
#include "Differentiator/Storage/Segments.h"
#include "Driver/Gradient.h"
#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Legalize/Passes.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace clad;

namespace {

constexpr llvm::StringLiteral Usage = R"(usage: clad-opt [options] [file]

Reads IR from the file or the standard input, runs the named passes on its first
function in the given order, and prints the result.

  --gradient=<a,b>  print the C++ of the gradient by these parameters instead
  --adjoint-only    of a gradient that leaves primal memory as it was
  -fplain, -fno-<optimisation>, -fdump-ir
                    as for the plugin

Passes:
)";

struct Pass {
  llvm::StringLiteral Flag;
  void (*Run)(ir::Function &);
};

void stripMineOuterLoops(ir::Function &F) {
  constexpr unsigned Length = 4;
  for (ir::Op *O : F.Body->snapshot())
    if (O->isLoop())
      stripMine(*O, Length);
}

constexpr Pass Passes[] = {
    {"--inline", inlineCalls},
    {"--resolve-detached", resolveDetachedPointers},
    {"--promote-locals", [](ir::Function &F) { promoteLocals(F); }},
    {"--simplify", simplify},
    {"--dead-code", eliminateDeadCode},
    {"--forward-memory", forwardMemory},
    {"--raise-loops", raiseLoops},
    {"--loop-over-blocks", loopOverBlocks},
    {"--replicate-adjoints", replicateAdjoints},
    {"--gather-neighbours", gatherNeighbours},
    {"--interchange-loops", [](ir::Function &F) { interchangeLoops(F); }},
    {"--rotate-loops", rotateLoops},
    {"--broadcast-seeds", broadcastSeeds},
    {"--ungate-stretches", ungateStretches},
    {"--load-ahead-of-barriers", loadAheadOfBarriers},
    {"--ungate-loops", ungateLoops},
    {"--unroll-neighbourhoods", unrollNeighbourhoods},
    {"--skip-overwritten-iterations", skipOverwrittenIterations},
    {"--loop-over-lookups", loopOverLookups},
    {"--share-tables", shareTables},
    {"--stagger-iterations", staggerIterations},
    {"--join-warp-sums", joinWarpSums},
    {"--unroll-array-loops", unrollArrayLoops},
    {"--strip-mine", stripMineOuterLoops},
    {"--idioms", recogniseIdioms},
    {"--localise-storage", localiseStorage},
    {"--converge", convergeCollectives},
    {"--sum-in-registers", sumInRegisters},
    {"--lower-owned-updates", lowerOwnedUpdates},
    {"--schedule-memory", scheduleMemory},
    {"--remove-barriers", removeBarriers},
    {"--pair-sincos", pairSinCos},
    {"--clean-up", cleanUp}};

struct Command {
  llvm::StringRef Input;
  std::vector<const Pass *> Pipeline;
  std::optional<llvm::StringRef> Gradient;
  bool AdjointOnly = false;
  bool Help = false;
  Options Opts;
};

llvm::Expected<Command> parseCommand(llvm::ArrayRef<const char *> Words) {
  Command C;
  for (llvm::StringRef Word : Words) {
    const Pass *Named =
        llvm::find_if(Passes, [&](const Pass &P) { return P.Flag == Word; });
    if (Named != std::end(Passes))
      C.Pipeline.push_back(Named);
    else if (Word.consume_front("--gradient="))
      C.Gradient = Word;
    else if (Word == "--adjoint-only")
      C.AdjointOnly = true;
    else if (Word == "--help")
      C.Help = true;
    else if (C.Input.empty() && (Word == "-" || !Word.starts_with("-")))
      C.Input = Word;
    else if (!C.Opts.parse(Word))
      return llvm::createStringError("unexpected '" + Word + "'; see --help");
  }
  if (C.AdjointOnly && !C.Gradient)
    return llvm::createStringError("--adjoint-only needs --gradient");
  if (C.Input.empty())
    C.Input = "-";
  return C;
}

llvm::Error printGradient(ir::Function &F, const Command &C) {
  GradientRequest Request{
      &F, std::vector<bool>(F.Params.size()), F.Name + "_grad", C.AdjointOnly,
      F.IsKernel ? CompilerPass::Device : CompilerPass::Host};
  for (llvm::StringRef Name : llvm::split(*C.Gradient, ',')) {
    auto *Param = llvm::find_if(
        F.Body->Args, [&](ir::Value *V) { return V->Name == Name.trim(); });
    if (Param == F.Body->Args.end())
      return llvm::createStringError("'" + F.Name + "' has no parameter '" +
                                     Name.trim() + "'");
    Request.Selected[(*Param)->position()] = true;
  }
  Diagnostics Diags;
  std::optional<GradientSource> Source =
      generateGradient(Request, C.Opts, Diags);
  constexpr const char *Levels[] = {"note", "remark", "warning", "error"};
  for (const Diagnostic &D : Diags.all())
    llvm::errs() << Levels[static_cast<int>(D.Level)] << ": " << D.Message
                 << '\n';
  if (!Source)
    return llvm::createStringError("no gradient of '" + F.Name + "'");
  llvm::outs() << Source->Definitions;
  return llvm::Error::success();
}

llvm::Error run(const Command &C) {
  auto Text = llvm::MemoryBuffer::getFileOrSTDIN(C.Input);
  if (!Text)
    return llvm::createFileError(C.Input, Text.getError());
  ir::Module M;
  llvm::Expected<ir::Function *> Parsed = ir::parse((*Text)->getBuffer(), M);
  if (!Parsed)
    return llvm::createStringError((*Text)->getBufferIdentifier() + ":" +
                                   llvm::toString(Parsed.takeError()));
  ir::Function &F = **Parsed;
  if (llvm::Error E = ir::verify(F))
    return E;
  for (const Pass *P : C.Pipeline) {
    P->Run(F);
    if (C.Opts.DumpIR)
      ir::print(F, llvm::errs() << "// After " << P->Flag << "\n");
    if (llvm::Error E = ir::verify(F))
      return llvm::createStringError("after " + P->Flag + ": " +
                                     llvm::toString(std::move(E)));
  }
  if (C.Gradient)
    return printGradient(F, C);
  ir::print(F, llvm::outs());
  return llvm::Error::success();
}

} // namespace

int main(int argc, const char **argv) {
  llvm::ExitOnError Check("clad-opt: error: ");
  Command C = Check(parseCommand(llvm::ArrayRef(argv + 1, argv + argc)));
  if (!C.Help) {
    Check(run(C));
    return 0;
  }
  llvm::outs() << Usage;
  for (const Pass &P : Passes)
    llvm::outs() << "  " << P.Flag << '\n';
}
