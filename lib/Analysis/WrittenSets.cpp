//===- WrittenSets.cpp - Which bytes a launch overwrites ------------------===//

#include "Analysis/WrittenSets.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {

using namespace ir;

/// Makes one store, before a branch, of those that both sides make to an
/// element.
static void joinStores(Block &B, Indices &Index) {
  for (Op *O : B.snapshot()) {
    for (Block *Inner : O->Regions)
      joinStores(*Inner, Index);
    if (!O->is(Opcode::If))
      continue;
    for (Op *Then : O->Regions[0]->snapshot()) {
      auto Else = llvm::find_if(O->Regions[1]->Ops, [&](Op &Other) {
        return Then->is(Opcode::Store) && Other.is(Opcode::Store) &&
               accessedType(*Then) == accessedType(Other) &&
               decompose(Then->operand(0)).Root ==
                   decompose(Other.operand(0)).Root &&
               Index.expand(Then->operand(0)) == Index.expand(Other.operand(0));
      });
      if (Else == O->Regions[1]->Ops.end() ||
          !hoistBefore(Then->operand(0), *O))
        continue;
      Else->erase();
      Then->setOperand(1, O->module().undefined(accessedType(*Then)));
      Then->moveBefore(O);
    }
  }
}

static std::optional<std::set<unsigned>>
determinantsOf(Function &Kernel, Value *Param, llvm::ArrayRef<Op *> Writes) {
  llvm::SetVector<Value *> Work;
  auto AddControl = [&](Op &O) {
    Work.insert_range(llvm::ArrayRef<Value *>(O.operands())
                          .take_front(O.is(Opcode::For) ? 3 : 1));
    return !O.is(Opcode::While);
  };
  for (Op *Write : Writes) {
    if (!Write->is(Opcode::Store) || Write->function() != &Kernel)
      return std::nullopt;
    Work.insert(Write->operand(0));
    for (Op *Outer = Write->parentOp(); Outer; Outer = Outer->parentOp())
      if (!AddControl(*Outer))
        return std::nullopt;
  }
  std::set<unsigned> Found;
  for (size_t I = 0; I < Work.size(); ++I) {
    Value *V = Work[I];
    if (V->Owner == Kernel.Body) {
      if (V != Param)
        Found.insert(V->position());
    } else if (V->Owner) {
      if (V->position() > 1 || !AddControl(*V->Owner->Parent))
        return std::nullopt;
    } else if (V->definedBy(Opcode::If)) {
      AddControl(*V->Def);
      for (Block *Branch : V->Def->Regions)
        Work.insert(Branch->yield()->operand(V->position()));
    } else if (V->Def) {
      // A replay moves the buffer.
      if (!V->Def->isPure() || (!V->Ty->isPointer() &&
                                llvm::any_of(V->Def->operands(), [](Value *X) {
                                  return X->Ty->isPointer() && !X->isConstant();
                                })))
        return std::nullopt;
      Work.insert_range(V->Def->operands());
    }
  }
  return Found;
}

std::map<unsigned, WrittenSet> findWrittenSets(Function &Kernel) {
  {
    Indices Index(Kernel);
    joinStores(*Kernel.Body, Index);
  }
  PointsTo Mem(Kernel);
  AccessModel Model(Kernel);
  std::map<unsigned, std::vector<Op *>> Writes;
  Kernel.walkAll([&](Op &O) {
    if (O.Regions.empty() && !O.isPure())
      for (unsigned Id : Mem.effectsOf(O).Writes)
        if (Mem[Id].Kind == MemoryObject::Argument)
          Writes[Mem[Id].Root->position()].push_back(&O);
  });
  std::map<unsigned, WrittenSet> Found;
  for (auto &[Position, All] : Writes) {
    Value *Param = Kernel.Body->Args[Position];
    Found[Position].Determinants = determinantsOf(Kernel, Param, All);
    llvm::erase_if(All, [&](Op *O) {
      return !O->is(Opcode::Store) || O->function() != &Kernel ||
             Mem.targets(O->operand(0)) != Mem.targets(Param);
    });
    Found[Position].Least = countBytes(Model, All);
  }
  return Found;
}

} // namespace clad
