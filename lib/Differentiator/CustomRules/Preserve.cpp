//===- Preserve.cpp - Keeps memory for a pullback that reads it late ------===//

#include "Differentiator/CustomRules/Preserve.h"

#include "Differentiator/Storage/Undo.h"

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
static ObjectSet writtenBy(Op &O, const PointsTo &Mem) {
  if (!O.is(Opcode::External))
    return Mem.effectsOf(O).Writes;
  ObjectSet Written;
  for (auto [V, Does] : llvm::zip(O.operands(), O.Effects))
    if (mayWrite(Does))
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

/// The address of one of the caller's buffers, if the arguments tell it.
static Value *addressOf(Builder &B, const PointsTo &Mem, unsigned Id) {
  const MemoryObject &Object = Mem[Id];
  if (Object.Kind == MemoryObject::Variable ||
      (Object.Kind == MemoryObject::Argument && Object.Root->Owner))
    return Object.Root;
  Value *Holder = Object.Kind == MemoryObject::Nested && Object.Offset
                      ? addressOf(B, Mem, Object.Parent)
                      : nullptr;
  if (!Holder)
    return nullptr;
  Module &M = B.module();
  const Type *Pointer = M.pointerTo(M.voidTy());
  return B.guarded(
      B.binary(Opcode::Ne, Holder, B.constantLike(Holder, 0)),
      [&](Builder &In) {
        return In.load(
            In.index(Holder, M.constant(M.intTy(), *Object.Offset), M.intTy(8)),
            Pointer);
      },
      M.constant(Pointer, 0));
}

void Preserver::checkApart(const ObjectSet &Read, const ObjectSet &Written) {
  Builder Start(Entry.Body->front());
  for (unsigned R : Read)
    for (unsigned W : Written)
      if (Mem[R].isOutside() && Compared.insert({R, W}).second)
        if (Value *A = addressOf(Start, Mem, R), *B = addressOf(Start, Mem, W);
            A && B)
          Start.notify("::clad::detail::check_apart($0, $1)", {A, B});
}

bool Preserver::keep(Op &Read, const ObjectSet &Objects,
                     llvm::ArrayRef<Op *> Writes) {
  // Each half of a callee has locals of its own.
  for (unsigned Id : Objects)
    if (Mem[Id].Kind == MemoryObject::Local &&
        Mem[Id].Root->Def->function() != &Entry)
      return false;
  // What may only be another name for them is undone too, where it can be.
  ObjectSet Aliases = Mem.aliasesOf(Objects);
  return llvm::all_of(Writes, [&](Op *O) {
    ObjectSet Written = writtenBy(*O, Mem);
    if (!Written.intersects(Aliases) || !mayFollow(Read, *O, Entry) ||
        (O->is(Opcode::Store) && undo(*O)))
      return true;
    if (!Written.intersects(Objects)) {
      checkApart(Objects, Written & Aliases);
      return true;
    }
    return O->is(Opcode::Free) && deferFree(*O, Writes);
  });
}

bool Preserver::undo(Op &Store) {
  auto AllAre = [&](bool Outside) {
    return Mem.allTargets(Store.operand(0), [&](const MemoryObject &Object) {
      return Object.isOutside() == Outside;
    });
  };
  if (!Undoes && !AllAre(false)) {
    if (!AllAre(true) || Entry.isOnDevice() || Entry.UsesDevice ||
        Store.function() != &Entry)
      return false;
    Redone.insert(&Store);
  }
  Undone.insert(&Store);
  return true;
}

void Preserver::reverse(Op &O, Builder &B) const {
  if (auto Release = Releases.find(&O); Release != Releases.end())
    B.create(Opcode::Free, O.result())->Text = Release->second;
}

void Preserver::finish(Sweeps &S, Ownership &Owners) {
  Module &M = Entry.module();
  Value *Log = nullptr;
  if (!Redone.empty()) {
    Log = Builder(Entry.Body->front())
              .inert("(void *)new clad::detail::undo_log", {},
                     M.pointerTo(M.voidTy()))
              ->result();
    Builder End(S.Reverse);
    End.notify("((clad::detail::undo_log *)$0)->undo()", Log);
    End.notify("delete (clad::detail::undo_log *)$0", Log);
  }
  for (const Sweeps::Write &W : S.Writes) {
    Op &O = *W.Forward;
    Block &Place = *W.Place->Regions[0];
    if (Deferred.contains(&O))
      O.erase();
    if (!O.Parent || !isUndone(O) || !Place.empty())
      continue;
    if (Redone.contains(&O))
      Builder(&Place).inert("clad::detail::undo_log::save($0, $1, " +
                                std::to_string(O.operand(1)->Ty->Size) + ")",
                            {Log, O.operand(0)}, nullptr,
                            {Effect::None, Effect::Read});
    undoStore(W, Owners);
  }
}

} // namespace clad::rules
