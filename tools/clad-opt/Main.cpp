//===- Main.cpp - Runs passes on the text of the IR -----------------------===//

#include "Driver/Gradient.h"
#include "Driver/PassRunner.h"
#include "IR/Text.h"
#include "IR/Verifier.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace clad;

namespace {

constexpr llvm::StringLiteral Usage = R"(usage: clad-opt [options] [file]

Reads IR from the file or the standard input, runs the named passes on its first
function in the given order, and prints the result.

  --by=<a,b>        the parameters that have derivatives
  --gradient=<a,b>  the same, and print the C++ of the gradient instead
  --block=<x,y,z>   the extents of a kernel's block
  --tuned           take a kernel's arguments not to overlap
  --adjoint-only    of a gradient that leaves primal memory as it was
  --backward        the same, with the contract of clad::opts::backward
  -fplain, -fno-<optimisation>, -fdeterministic, -fdump-ir[=<pass>]
                    as for the plugin

Passes:
)";

struct Command {
  llvm::StringRef Input;
  std::vector<Pass> Pipeline;
  llvm::StringRef By, Block;
  bool WantsGradient = false, AdjointOnly = false, IsTuned = false;
  bool Help = false;
  Options Opts;
};

llvm::Expected<Command> parseCommand(llvm::ArrayRef<const char *> Words) {
  Command C;
  for (llvm::StringRef Word : Words) {
    const auto *Named =
        llvm::find(PassNames, Word.starts_with("--") ? Word.drop_front(2) : "");
    C.WantsGradient |= Word.starts_with("--gradient=");
    if (Named != std::end(PassNames))
      C.Pipeline.push_back(static_cast<Pass>(Named - PassNames));
    else if (Word.consume_front("--gradient=") || Word.consume_front("--by="))
      C.By = Word;
    else if (Word.consume_front("--block="))
      C.Block = Word;
    else if (Word == "--tuned")
      C.IsTuned = true;
    else if (Word == "--adjoint-only")
      C.AdjointOnly = true;
    else if (Word == "--backward")
      C.AdjointOnly = C.Opts.Backward = true;
    else if (Word == "--help")
      C.Help = true;
    else if (C.Input.empty() && (Word == "-" || !Word.starts_with("-")))
      C.Input = Word;
    else if (!C.Opts.parse(Word))
      return llvm::createStringError("unexpected '" + Word + "'; see --help");
  }
  if (C.AdjointOnly && C.By.empty())
    return llvm::createStringError("--adjoint-only needs --gradient or --by");
  if (C.Input.empty())
    C.Input = "-";
  return C;
}

llvm::Error configure(PassRunner &Passes, ir::Function &F, const Command &C) {
  F.HasDistinctArguments |= C.IsTuned;
  Passes.AdjointOnly = C.AdjointOnly;
  Passes.Selected.resize(F.Params.size());
  Passes.Launch.HasShortcuts =
      !F.Params.empty() && F.Body->Args.back()->Name == "shortcuts";
  llvm::SmallVector<llvm::StringRef> Names, Extents;
  C.By.split(Names, ',', -1, /*KeepEmpty=*/false);
  for (llvm::StringRef Name : Names) {
    auto *Param = llvm::find_if(
        F.Body->Args, [&](ir::Value *V) { return V->Name == Name.trim(); });
    if (Param == F.Body->Args.end())
      return llvm::createStringError("'" + F.Name + "' has no parameter '" +
                                     Name.trim() + "'");
    Passes.Selected[(*Param)->position()] = true;
  }
  C.Block.split(Extents, ',', 2, /*KeepEmpty=*/false);
  for (auto [Text, Extent, Assumed] :
       llvm::zip(Extents, Passes.Shape, Passes.Current.Shape)) {
    if (Text.getAsInteger(10, Extent) || Extent < 0)
      return llvm::createStringError("'" + Text + "' is no extent");
    Assumed = Extent;
  }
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
  Diagnostics Diags;
  PassRunner Passes(C.Opts, Diags);
  if (llvm::Error E = configure(Passes, F, C))
    return E;
  for (Pass Next : C.Pipeline) {
    if (Next == Pass::StripMine) {
      constexpr unsigned Length = 4;
      Passes.Checkpoints.clear();
      for (auto [Position, L] : llvm::enumerate(loopsOf(F)))
        if (!L->parentOp())
          Passes.Checkpoints.push_back({unsigned(Position), Length, false});
    }
    Passes.run(Next, F);
  }
  std::optional<GradientSource> Source;
  if (C.WantsGradient && !Diags.hasErrors())
    Source = generateGradient(
        {&F, Passes.Selected, F.Name + "_grad", C.AdjointOnly,
         F.IsKernel ? CompilerPass::Device : CompilerPass::Host},
        C.Opts, Diags);
  constexpr const char *Levels[] = {"note", "remark", "warning", "error"};
  for (const Diagnostic &D : Diags.all())
    llvm::errs() << Levels[static_cast<int>(D.Level)] << ": " << D.Message
                 << '\n';
  if (Diags.hasErrors())
    return llvm::createStringError(C.WantsGradient
                                       ? "no gradient of '" + F.Name + "'"
                                       : "a pass has failed");
  if (Source)
    llvm::outs() << Source->Definitions;
  else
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
  for (llvm::StringRef Name : PassNames)
    llvm::outs() << "  --" << Name << '\n';
}
