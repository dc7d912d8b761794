//===- KernelUses.cpp - The memory that a launched kernel touches ---------===//

#include "Analysis/KernelUses.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static llvm::DenseSet<Value *> usedValues(Function &Kernel) {
  llvm::DenseSet<Value *> Used;
  Kernel.walkAll([&](Op &O) { Used.insert_range(O.operands()); });
  return Used;
}

void KernelUses::add(const PointsTo &Mem, unsigned Id, unsigned More) {
  const MemoryObject &Object = Mem[Id];
  Value *Root = Object.Root;
  if (!Object.isOutside() || !Root || Root->Def)
    return;
  if (Root->Var &&
      (Root->Var->Side == Global::Host ||
       (Root->Var->IsConst && Object.Kind == MemoryObject::Variable &&
        !(More & Followed))))
    return;
  Route Way{Root->Var ? -1 - int64_t{Root->Var->Id} : Root->position()};
  if (Object.IsAdjoint && !Root->Var)
    Way.Source = Primals.at(Root->position());
  if (Object.Kind == MemoryObject::Nested) {
    bool IsDeep = Mem[Object.Parent].Kind == MemoryObject::Nested;
    Way.Depth = IsDeep ? 2 : 1;
    Way.Offset = Object.Offset.value_or(-1);
    add(Mem, Object.Parent, Followed);
    if (Mem.contents(Id).test(Id))
      More |= Followed;
  }
  Flags[Way] |= More;
}

void KernelUses::addAddressUses(Op &O, const PointsTo &Mem) {
  auto Add = [&](Value *Pointer, Flag Use) {
    for (unsigned Id : Mem.targets(Pointer))
      if (Mem[Id].Kind == MemoryObject::Argument)
        add(Mem, Id, Use);
  };
  if (O.is(Opcode::Store) && !Mem.allTargets(O.operand(0), [](auto &Object) {
        return !Object.isOutside();
      }))
    Add(O.operand(1), Stored);
  if ((O.isComparison() || O.is(Opcode::Distance) || O.is(Opcode::Convert) ||
       O.is(Opcode::Bitcast)) &&
      llvm::none_of(O.operands(), [](Value *V) { return V->isConstant(); }))
    for (Value *V : O.operands())
      Add(V, Compared);
}

void KernelUses::addPrimal(Function &Kernel) {
  PointsTo Mem(Kernel);
  llvm::DenseSet<Value *> Used = usedValues(Kernel);
  Kernel.walkAll([&](Op &O) {
    if (!O.Regions.empty() || O.is(Opcode::Call))
      return;
    addAddressUses(O, Mem);
    Effects Does = Mem.effectsOf(O);
    for (unsigned Id : Does.Writes)
      add(Mem, Id, Written);
    if (O.is(Opcode::Atomic) && !Used.contains(O.result()))
      return;
    for (unsigned Id : Does.Reads) {
      add(Mem, Id, Read);
      // Code that we cannot see may follow any pointer that it finds.
      const MemoryObject &Object = Mem[Id];
      if (O.is(Opcode::External) && Object.Kind == MemoryObject::Argument &&
          Object.Declared->contains(Type::Pointer)) {
        add(Mem, Id, Followed);
        Flags[{Object.Root->position(), 1}] |=
            Read | (Does.Writes.test(Id) ? Written : 0);
      }
    }
  });
}

void KernelUses::addGradient(Function &Kernel,
                             const std::vector<bool> &Selected) {
  Primals.clear();
  for (unsigned I = 0; I < Selected.size(); ++I)
    if (Selected[I])
      Primals.emplace(Selected.size() + Primals.size(), I);
  PointsTo Mem(Kernel);
  const Effects &Does = Mem.total();
  for (unsigned Id : Does.Reads | Does.Writes) {
    unsigned Writes = Does.Writes.test(Id) ? Clobbered : 0;
    add(Mem, Id, Mem[Id].IsAdjoint ? Active : Needed | Writes);
  }
  // The launcher takes the extent of a scratch adjoint from its primal.
  Kernel.walkAll([&](Op &O) {
    if (O.is(Opcode::Scratch))
      for (unsigned Id : Mem.targets(O.operand(0)))
        add(Mem, Id, Mem[Id].IsAdjoint ? Active : Needed);
  });
  // The adjoint of a number is no buffer.
  for (unsigned I = 0; I < Selected.size(); ++I)
    if (Selected[I] && !Kernel.Body->Args[I]->Ty->isPointer() &&
        (Flags[{I}] &= Texture | Address) == 0)
      Flags.erase({I});
}

Op *findUnrepeatable(Function &Kernel) {
  llvm::DenseSet<Value *> Used = usedValues(Kernel);
  Op *Found = nullptr;
  Kernel.any([&](Op &O) {
    if (O.is(Opcode::Atomic)
            ? Used.contains(O.result()) && O.Role != Role::Contest
            : O.IsUnrepeatable)
      Found = &O;
    return Found;
  });
  return Found;
}

} // namespace clad
