//===- Primal.cpp - A kernel of the user's, written again from its IR -----===//

#include "Export/Primal.h"

#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Driver/Pipeline.h"
#include "Emit/Emit.h"
#include "Legalize/Passes.h"

namespace clad::exporter {

std::string definePrimal(ir::Function &Kernel, llvm::StringRef Name) {
  Diagnostics Diags;
  ir::Function &Copy = preparePrimal(*ir::cloneProgram(Kernel), {}, Diags);
  if (Diags.hasErrors() ||
      Copy.any([](ir::Op &O) { return O.Role == ir::Role::Kernel; }))
    return "";
  Copy.Name = Name;
  Copy.Original = nullptr;
  for (auto *Run :
       {dropRules, cleanUp, raiseLoops, cleanUp, convergeCollectives, cleanUp})
    Run(Copy);
  emit::Preamble Before;
  std::string Text = emit::definitionsOf(Copy, Name, Before, /*IsPrimal=*/true);
  return Before.text() + Text;
}

} // namespace clad::exporter
