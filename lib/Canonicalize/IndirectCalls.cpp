//===- IndirectCalls.cpp - Calls through pointers with few targets --------===//
//
// An unknown callee could store any pointer, and so hide the targets of all
// calls. So each call is first taken to do nothing, and gains the branches that
// points-to finds, until there are no more. It gets its effects back if its
// pointer may come from outside.
//
//===----------------------------------------------------------------------===//

#include "Canonicalize/IndirectCalls.h"

#include "Analysis/PointsTo.h"
#include "Canonicalize/Passes.h"
#include "IR/Builder.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace clad {
using namespace ir;
namespace {

struct IndirectCall {
  /// Those of the External, while it is taken to have none.
  EffectList Effects;
  llvm::SmallPtrSet<Function *, 4> Targets = {};
  /// Whether it may call something else too.
  bool IsOpen = false;
};

bool fits(Op &Call, Function &Target) {
  auto Agree = [](Value *A, Value *B) {
    return A->Ty == B->Ty || (A->Ty->isPointer() && B->Ty->isPointer());
  };
  return !Target.IsKernel &&
         llvm::equal(llvm::drop_begin(Call.operands()), Target.Body->Args,
                     Agree) &&
         llvm::equal(Call.Results, Target.Body->yield()->operands(), Agree);
}

/// Calls \p Target directly if the pointer is that, and moves \p Call to where
/// it is not.
void addBranch(Op &Call, Value *Target) {
  Builder B(&Call);
  Op *If = B.createIf(B.binary(Opcode::Eq, Call.operand(0), Target));
  Op *Direct =
      Builder(If->Regions[0], Call.Loc)
          .create(Opcode::Call,
                  llvm::ArrayRef<Value *>(Call.operands()).drop_front());
  Direct->Callee = Target->Var->Body;
  Call.moveBefore(If->Regions[1]->yield());
  for (Value *V : std::exchange(Call.Results, {}))
    V->replaceWith(
        addIfResult(*If, Direct->addResult(V->Ty), Call.addResult(V->Ty)));
}

/// Returns whether it learned anything.
bool update(Op &O, IndirectCall &Call, const PointsTo &Mem) {
  bool Changed = false, IsOpen = false;
  for (unsigned Id : Mem.targets(O.operand(0))) {
    const MemoryObject &Object = Mem[Id];
    Function *Body = Object.Kind == MemoryObject::Variable
                         ? Object.Root->Var->Body
                         : nullptr;
    // A record that holds the pointer may hold pointers to data too.
    if (!Body) {
      IsOpen |= Object.isOutside() && Object.Declared->isVoid();
    } else if (fits(O, *Body) && Call.Targets.insert(Body).second) {
      addBranch(O, Object.Root);
      Changed = true;
    }
  }
  if (IsOpen && !std::exchange(Call.IsOpen, true)) {
    O.Effects = Call.Effects;
    Changed = true;
  }
  return Changed;
}

} // namespace

void resolveIndirectCalls(Function &Entry) {
  llvm::MapVector<Op *, IndirectCall> Calls;
  for (bool Changed = true; std::exchange(Changed, false);) {
    Entry.walkAll([&](Op &O) {
      if (O.IsIndirect && Calls.insert({&O, {O.Effects}}).second)
        O.Effects.assign(O.numOperands(), Effect::None);
    });
    if (Calls.empty())
      return;
    PointsTo Mem(Entry);
    for (auto &[O, Call] : Calls)
      Changed |= update(*O, Call, Mem);
  }

  bool HasBranches = false;
  for (auto &[O, Call] : Calls) {
    HasBranches |= !Call.Targets.empty();
    if (Call.IsOpen)
      continue;
    Builder(O).inert("::clad::detail::give_up(\"a function pointer is null, or "
                     "was copied as bytes\")",
                     {});
    for (Value *V : O->Results)
      V->replaceWith(Entry.module().undefined(V->Ty));
    O->erase();
  }
  if (HasBranches)
    inlineCalls(Entry);
}

} // namespace clad
