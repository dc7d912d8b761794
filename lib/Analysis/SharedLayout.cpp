//===- SharedLayout.cpp - Room for a gradient kernel in shared memory -----===//

#include "Analysis/SharedLayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace clad {
using namespace ir;

static constexpr uint64_t StaticLimit = 48 * 1024;
static constexpr uint64_t BlockSumBytes = 32 * sizeof(double);
static constexpr unsigned MostBlockSums = 32;

static uint64_t roomFor(const Global &Var) {
  return Var.IsDynamic
             ? 0
             : llvm::alignTo(Var.Ty->Size, std::max({uint64_t{16}, Var.Align,
                                                     Var.Ty->Align}));
}

SharedLayout::SharedLayout(Function &Kernel) {
  uint64_t AdjointBytes = 0, SumBytes = 0;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Accumulate) && O.kind<Sharing>() == Sharing::Block)
      SumBytes += BlockSumBytes;
    for (Value *V : O.operands()) {
      if (!V->Var || V->Var->Where != Space::Shared ||
          llvm::is_contained(Variables, V))
        continue;
      Variables.push_back(V);
      (V->Var->IsAdjoint ? AdjointBytes : DeclaredBytes) += roomFor(*V->Var);
    }
  });
  bool AreDeclared = Kernel.HasDistinctArguments &&
                     DeclaredBytes + AdjointBytes + SumBytes <= StaticLimit;
  for (Value *V : Variables) {
    if (V->Var->IsAdjoint && !V->Var->IsDynamic && !AreDeclared) {
      Offsets[V] = ExtraBytes;
      ExtraBytes += roomFor(*V->Var);
    }
  }
  for (Value *V : Variables) {
    if (V->Var->IsAdjoint && V->Var->IsDynamic) {
      Offsets[V] = ExtraBytes;
      MirrorsDynamic = true;
    }
  }
}

unsigned roomForBlockSums(Function &Kernel) {
  SharedLayout Layout(Kernel);
  if (Layout.Variables.empty())
    return MostBlockSums;
  if (!Kernel.HasDistinctArguments || Layout.DeclaredBytes >= StaticLimit)
    return 0;
  return std::min<uint64_t>(
      (StaticLimit - Layout.DeclaredBytes) / BlockSumBytes, MostBlockSums);
}

} // namespace clad
