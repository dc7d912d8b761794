//===- Preserve.cpp - Keeps memory for a pullback that reads it late ------===//

#include "Differentiator/Rules/Preserve.h"

#include "Differentiator/Undo.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::rules {
using namespace ir;

static bool mayFollow(Op &First, Op &Second, Function &Entry) {
  if (First.function() != &Entry || Second.function() != &Entry)
    return true;
  for (Op *O = &First; O; O = O->parentOp()) {
    Op *Other = Second.ancestorIn(O->Parent);
    if (Other == O && O->isLoop())
      return true;
    for (Op *Later = O->next(); Other && Later; Later = Later->next())
      if (Later == Other)
        return true;
  }
  return false;
}

/// What \p O writes through its operands.
static ObjectSet writtenBy(Op &O, const Memory &Mem) {
  if (!O.is(Opcode::External))
    return Mem.effectsOf(O).Writes;
  ObjectSet Written;
  for (auto [V, Effect] : llvm::zip(O.operands(), O.Effects))
    if (Effect == 'w' || Effect == 'o')
      Written |= Mem.reachableFrom(V);
  return Written;
}

bool Preserver::deferFree(Op &Free, llvm::ArrayRef<Op *> Writes) {
  if (!Deferred.insert(&Free).second)
    return true;
  ObjectSet Lasting;
  for (unsigned Id = 0; Id < Mem.size(); ++Id)
    if (Mem[Id].isOutside())
      Lasting.set(Id);
  const ObjectSet &Freed = Mem.targets(Free.operand(0));
  if (Freed.intersects(Mem.closureOf(Lasting)))
    return false;
  for (unsigned Id : Freed)
    if (Mem[Id].Kind == MemoryObject::Heap)
      Releases[Mem[Id].Root->Def] = Free.Text;
  return llvm::all_of(Writes, [&](Op *Other) {
    return !Other->is(Opcode::Free) ||
           !Mem.targets(Other->operand(0)).intersects(Freed) ||
           deferFree(*Other, Writes);
  });
}

bool Preserver::keep(Op &Read, llvm::ArrayRef<Op *> Writes) {
  ObjectSet Objects = Mem.reachableFrom(Read.operand(0));
  // Each half of a callee has locals of its own.
  for (unsigned Id : Objects)
    if (Mem[Id].Kind == MemoryObject::Local &&
        Mem[Id].Root->Def->function() != &Entry)
      return false;
  return llvm::all_of(Writes, [&](Op *O) {
    if (!writtenBy(*O, Mem).intersects(Objects) || !mayFollow(Read, *O, Entry))
      return true;
    if (O->is(Opcode::Free))
      return deferFree(*O, Writes);
    Undone.insert(O);
    return O->is(Opcode::Store) &&
           (Undoes || Mem.allTargets(O->operand(0), [](auto &Object) {
             return !Object.isOutside();
           }));
  });
}

void Preserver::reverse(Op &O, Builder &B) const {
  if (auto Release = Releases.find(&O); Release != Releases.end())
    B.create(Opcode::Free, O.result())->Text = Release->second;
}

void Preserver::finish(Sweeps &S, Ownership &Owners) {
  for (const Sweeps::Write &W : S.Writes) {
    Op &O = *W.Forward;
    if (Deferred.contains(&O))
      O.erase();
    else if (O.Parent && O.is(Opcode::Store) && isUndone(O) &&
             W.Place->Regions[0]->empty())
      undoStore(W, Owners);
  }
}

} // namespace clad::rules
