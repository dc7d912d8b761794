//===- Nested.cpp - Derivatives in differentiated code --------------------===//

#include "Nested.h"
#include "Driver/Derivative.h"
#include "llvm/ADT/SetVector.h"

using namespace clad::frontend;
using namespace clad::ir;

namespace clad::plugin {

/// \p Root, and the functions that it calls or names.
static llvm::SetVector<Function *> neededBy(Function &Root) {
  llvm::SetVector<Function *> Found;
  Found.insert(&Root);
  if (Root.Custom)
    Found.insert_range(Root.Custom->functions());
  for (size_t I = 0; I < Found.size(); ++I)
    Found[I]->Body->walk([&](Op &O) {
      if (O.Callee)
        Found.insert(O.Callee);
      if (O.Callee && O.Callee->Custom)
        Found.insert_range(O.Callee->Custom->functions());
      for (Value *V : O.operands())
        if (V->Var && V->Var->Body)
          Found.insert(V->Var->Body);
    });
  return Found;
}

static void giveUp(const NestedRequest &N, Diagnostics &Diags) {
  if (N.Entry)
    N.Entry->Body = nullptr;
  else
    Diags.report(Diag::ActiveExternal, N.Call->Loc,
                 "the residual of a marked root",
                 "it must be differentiable in forward mode, and write nothing "
                 "but its result");
}

void deriveNested(Program &P, const Options &Opts, Diagnostics &Diags) {
  std::vector<const NestedRequest *> Open;
  for (const NestedRequest &N : P.Nested)
    if (N.Call->Parent)
      Open.push_back(&N);
    else
      giveUp(N, Diags);
  while (!Open.empty()) {
    auto Innermost = llvm::find_if(Open, [&](const NestedRequest *Outer) {
      llvm::SetVector<Function *> Needed = neededBy(*Outer->Call->Callee);
      return llvm::none_of(Open, [&](auto *Inner) {
        return Needed.contains(Inner->Call->function());
      });
    });
    // Otherwise a function calls its own derivative.
    bool IsFound = Innermost != Open.end();
    const NestedRequest &N = IsFound ? **Innermost : *Open.front();
    llvm::erase(Open, &N);
    Function *Derived =
        IsFound ? deriveForNesting({{N.Call->Callee, N.Chosen.Selected,
                                     N.Chosen.Name, N.AdjointOnly},
                                    N.Kind,
                                    N.Order,
                                    N.Chosen.Inputs},
                                   Opts)
                : nullptr;
    if (!Derived) {
      giveUp(N, Diags);
      continue;
    }
    N.Call->Callee = Derived;
    for (Value *V : N.Derivatives)
      N.Call->addOperand(V);
  }
}

} // namespace clad::plugin
