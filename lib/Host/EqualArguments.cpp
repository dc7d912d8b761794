//===- EqualArguments.cpp - Launches that take one pointer twice ----------===//

#include "Host/EqualArguments.h"

#include "Analysis/KernelArguments.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// Pairs of a parameter and the one that is to stand for it.
using Merges = std::vector<std::pair<unsigned, unsigned>>;

static Merges findMerges(const Op &Launch) {
  Values Arguments = argumentsOf(Launch);
  const Values &Params = Launch.Callee->Body->Args;
  Merges Found;
  for (auto [I, V] : llvm::enumerate(Arguments)) {
    if (!V->Ty->isPointer() || !V->block())
      continue;
    // If any of them may be written through, the one that stays may be.
    unsigned Kept = llvm::find(Arguments, V) - Arguments.begin();
    for (unsigned J = Kept; J < Arguments.size(); ++J)
      if (Arguments[J] == V && Params[Kept]->Ty->IsElementConst)
        Kept = J;
    if (Kept != I && Params[Kept]->Ty->Element == Params[I]->Ty->Element)
      Found.emplace_back(I, Kept);
  }
  return Found;
}

void mergeEqualArguments(Function &Host) {
  std::map<std::pair<Function *, Merges>, Function *> Copies;
  Host.walkAll([&](Op &O) {
    Merges Pairs = O.is(Opcode::Launch) ? findMerges(O) : Merges();
    if (Pairs.empty())
      return;
    Function *&Copy = Copies[{O.Callee, Pairs}];
    if (!Copy) {
      Copy = cloneFunction(*O.Callee);
      const Values &Params = Copy->Body->Args;
      for (auto [Gone, Kept] : Pairs) {
        Copy->Label += "_" + std::to_string(Gone) + "_" + std::to_string(Kept);
        Copy->Body->walk([&, Gone = Gone, Kept = Kept](Op &User) {
          for (auto [I, V] : llvm::enumerate(User.operands()))
            if (V == Params[Gone])
              User.setOperand(I, Params[Kept]);
        });
      }
    }
    O.Callee = Copy;
  });
}

} // namespace clad
