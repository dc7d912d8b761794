//===- LocaliseStorage.cpp - Gives the entry all per-launch storage -------===//

#include "Analysis/PointsTo.h"
#include "IR/Builder.h"
#include "Legalize/Passes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;

static void replaceUses(Function &F, Value *Old, Value *New) {
  F.Body->walk([&](Op &O) {
    for (auto [I, V] : llvm::enumerate(O.operands()))
      if (V == Old)
        O.setOperand(I, New);
  });
}

/// All threads share the adjoint of a by-value record, but each has its own
/// copy of the record to write.
static void copyWrittenRecords(Function &Entry) {
  PointsTo Mem(Entry);
  for (auto [Arg, Info] : llvm::zip_equal(Entry.Body->Args, Entry.Params)) {
    if (!Info.IsByValue || !Mem.targets(Arg).intersects(Mem.total().Writes))
      continue;
    Builder B(Entry.Body->front());
    Value *Copy = B.allocaOf(Arg->Ty->Element, Arg->Name);
    replaceUses(Entry, Arg, Copy);
    B.copy(Copy, Arg, Arg->Ty->Element);
  }
}

static void passSharedVariables(Function &Entry) {
  std::vector<Function *> Functions = Entry.reachable();
  llvm::SetVector<Value *> Variables;
  for (Function *F : llvm::drop_begin(Functions))
    F->Body->walk([&](Op &O) {
      for (Value *V : O.operands())
        if (V->Var && V->Var->Where == Space::Shared)
          Variables.insert(V);
    });
  for (Value *Variable : Variables) {
    for (Function *F : Functions) {
      F->Body->walk([&](Op &O) {
        if (O.is(Opcode::Call))
          O.addOperand(Variable);
      });
      if (F != &Entry)
        replaceUses(*F, Variable, F->addParam(Variable->Ty, Variable->Name));
    }
  }
}

void localiseStorage(Function &Entry) {
  copyWrittenRecords(Entry);
  passSharedVariables(Entry);
}

} // namespace clad
