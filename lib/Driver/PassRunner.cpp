//===- PassRunner.cpp - Runs passes, and verifies the IR after each -------===//

#include "Driver/PassRunner.h"

#include "Analysis/Solvers.h"
#include "Canonicalize/ForwardRows.h"
#include "Canonicalize/IndirectCalls.h"
#include "Canonicalize/Limits.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/Backward.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/InKernel.h"
#include "Differentiator/Inputs.h"
#include "Differentiator/Kinks/Kinks.h"
#include "Differentiator/Nested.h"
#include "Differentiator/Storage/LoopForms.h"
#include "Differentiator/Storage/Pressure.h"
#include "Host/EqualArguments.h"
#include "Host/Textures.h"
#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Legalize/Deterministic.h"
#include "Legalize/NarrowReals.h"
#include "Legalize/Passes.h"
#include "Schedule/Passes.h"

namespace clad {

bool PassRunner::run(Pass Which, ir::Function &F) {
  if (Diags.hasErrors())
    return false;
  bool Applied = true;
  switch (Which) {
#define CLAD_PASS(Name, Spelling, IsOn, Call)                                  \
  case Pass::Name:                                                             \
    if (!(IsOn))                                                               \
      return false;                                                            \
    Call;                                                                      \
    break;
#include "Driver/Passes.def"
  }
  if (Applied)
    check(PassNames[llvm::to_underlying(Which)], F);
  return Applied;
}

void PassRunner::check(llvm::StringRef Stage, ir::Function &F) {
  if (Diags.hasErrors())
    return;
  if (Opts.DumpIR && (Opts.DumpedPass.empty() || Opts.DumpedPass == Stage)) {
    llvm::errs() << "// After " << Stage << ":\n";
    print(F, llvm::errs());
  }
  if (llvm::Error Fault = verify(F))
    Diags.report(Diag::Internal, F.Loc,
                 "after " + Stage.str() + ": " + toString(std::move(Fault)));
}

} // namespace clad
