//===- EndPointers.cpp - Arguments that point past their data -------------===//

#include "Host/EndPointers.h"

#include "Analysis/Polynomial.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// Whether every access through \p Param is of the form `Param[-1 - ...]`.
static bool onlyCountsBackwards(Value *Param, Function &Kernel) {
  Expander Addresses;
  bool IsUsed = false;
  return !Kernel.any([&](Op &O) {
    if (!isAccess(O) || decompose(O.operand(0)).Root != Param)
      return false;
    IsUsed = true;
    Polynomial Offset =
        Addresses.expand(O.operand(0)) - Addresses.expand(Param);
    return !Offset.Terms.count({}) ||
           llvm::any_of(Offset.Terms,
                        [](const auto &Term) { return Term.second > 0; });
  }) && IsUsed;
}

void retractEndPointers(Function &Kernel, KernelUses &Uses) {
  Module &M = Kernel.module();
  for (auto &[Way, Flags] : Uses.Flags) {
    if (Way.Source < 0 || Way.Depth > 0 || (Flags & KernelUses::Followed))
      continue;
    Value *Param = Kernel.Body->Args[Way.Source];
    if (!onlyCountsBackwards(Param, Kernel))
      continue;
    Value *End = Builder(Kernel.Body->front())
                     .index(Param, M.constant(M.intTy(), 1), M.intTy(8));
    Kernel.Body->walk([&](Op &O) {
      for (auto [I, V] : llvm::enumerate(O.operands()))
        if (V == Param && &O != End->Def)
          O.setOperand(I, End);
    });
    Flags |= KernelUses::Retracted;
  }
}

} // namespace clad
