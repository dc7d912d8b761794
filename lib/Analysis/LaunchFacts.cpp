//===- LaunchFacts.cpp - What a launcher must know of a kernel's arguments ===//

#include "Analysis/LaunchFacts.h"

#include "Analysis/Clobbers.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

void LaunchFacts::describe(Function &Kernel, const Memory &Mem,
                           const Activity &Act) {
  if (!HasRanges)
    Ranges = findByteRanges(Kernel);
  ObjectSet Visible;
  for (unsigned Id : Mem.total().Reads | Mem.total().Writes) {
    LoadsAdjoints |= Mem[Id].Kind == MemoryObject::Nested && Act.isListed(Id) &&
                     !Mem[Id].Declared->isInt();
    if (!Mem[Id].IsVisible)
      continue;
    Visible.set(Id);
    ArgumentPlace Place = placeOf(Mem[Id]);
    Use &U = Pointers[Place];
    U.IsWritten |= Mem.total().Writes.test(Id);
    U.IsActive |=
        Act.shadowed().test(Id) && Mem[Id].Declared->Kind != Type::Int;
    U.IsRestrict = Kernel.Params[Place.first].IsRestrict;
  }

  Flows.clear();
  Clobbers Order(Kernel, Mem, {});
  for (Function *F : Kernel.reachable())
    F->Body->walk([&](Op &O) {
      if (!O.is(Opcode::Store) || !O.operand(1)->Ty->isReal())
        return;
      for (unsigned Written : Mem.targets(O.operand(0)) & Visible) {
        for (unsigned Read : Visible) {
          ObjectSet One;
          One.set(Read);
          // In a loop, the later read is nearly always of another cell.
          if (Act.isListed(Written) != Act.isListed(Read) &&
              Order.isReadLater(O, One))
            Flows.push_back({Name{nullptr, placeOf(Mem[Written])},
                             Name{nullptr, placeOf(Mem[Read])}, 2, true,
                             false});
        }
      }
    });
}

void LaunchFacts::requestCopies(Function &Kernel) {
  Memory Mem(Kernel);
  for (unsigned Id : Mem.total().Writes) {
    if (Mem[Id].IsVisible && !Mem[Id].IsAdjoint) {
      Use &U = Pointers[placeOf(Mem[Id])];
      (Kernel.HasDistinctArguments ? U.TunedNeedsCopy : U.GeneralNeedsCopy) =
          true;
    }
  }
}

unsigned LaunchFacts::scratchNumber(const MemoryObject &Object) {
  Name Key = {nullptr, {}};
  if (Object.Kind == MemoryObject::Variable)
    Key.first = Object.Root->Var;
  else if (Object.IsVisible)
    Key.second = placeOf(Object);
  if (!llvm::is_contained(ScratchAdjoints, Key))
    ScratchAdjoints.push_back(Key);
  return llvm::find(ScratchAdjoints, Key) - ScratchAdjoints.begin();
}

} // namespace clad
