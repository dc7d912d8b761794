//===- SecondNames.cpp - Arguments that must not be one buffer ------------===//

#include "Analysis/SecondNames.h"

#include "Analysis/Clobbers.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;

/// Takes objects that are written, and objects that may be read after that.
using FlowVisitor =
    llvm::function_ref<void(const ObjectSet &, const ObjectSet &)>;

/// The outermost loop whose every trip may repeat the store \p O in the same
/// cell. In any other, a later read is nearly always of another cell.
static Op *repeatingLoop(Op &O) {
  llvm::SetVector<Value *> Sources;
  Sources.insert(O.operand(0));
  for (size_t I = 0; I < Sources.size(); ++I)
    if (Op *Def = Sources[I]->Def)
      Sources.insert_range(Def->operands());
  Op *Found = nullptr;
  for (Op *L = O.parentOp(); L; L = L->parentOp())
    if (L->isLoop() && llvm::none_of(Sources, [&](Value *V) {
          return V->Owner && V->Owner->Parent == L && V->Ty->isInt();
        }))
      Found = L;
  return Found;
}

static void forEachFlow(Function &F, const Memory &Mem, FlowVisitor Visit);

static void forEachFlowInBody(Op &O, const Memory &Mem, FlowVisitor Visit) {
  ParallelLoop L(O);
  Memory Inner(L.body());
  auto OfHost = [&](const ObjectSet &Objects) {
    ObjectSet Found;
    for (unsigned Id : Objects)
      if (Inner[Id].Kind == MemoryObject::Argument && Inner[Id].Root->Owner)
        Found |= Mem.targets(L.argument(Inner[Id].Root->position() - L.rank()));
    return Found;
  };
  forEachFlow(L.body(), Inner, [&](auto &Written, auto &Read) {
    Visit(OfHost(Written), OfHost(Read));
  });
}

static void forEachFlow(Function &F, const Memory &Mem, FlowVisitor Visit) {
  Clobbers Order(F, Mem, {});
  ObjectSet Outside;
  for (unsigned Id = 0; Id < Mem.size(); ++Id)
    if (Mem[Id].isOutside())
      Outside.set(Id);
  llvm::DenseMap<Op *, ObjectSet> ReadIn;
  F.Body->walk([&](Op &O) {
    bool IsStore =
        isAccess(O) && !O.is(Opcode::Load) && accessedType(O)->isReal();
    if (!IsStore && !isParallelStep(O) && !O.is(Opcode::Call))
      return;
    if (O.Role == Role::Parallel)
      forEachFlowInBody(O, Mem, Visit);
    ObjectSet Written = Mem.effectsOf(O).Writes, Read;
    if (!Written.intersects(Outside))
      return;
    for (unsigned Id : Outside) {
      ObjectSet One;
      One.set(Id);
      if (IsStore ? Order.isReadLater(O, One) : Order.isReadAfter(O, One))
        Read.set(Id);
    }
    if (Op *L = IsStore              ? repeatingLoop(O)
                : O.is(Opcode::Call) ? &O
                                     : nullptr) {
      auto [Known, IsNew] = ReadIn.try_emplace(L);
      if (IsNew)
        Known->second = Mem.effectsOf(*L).Reads;
      Read |= Known->second;
    }
    Visit(Written, Read);
  });
}

std::set<std::pair<unsigned, unsigned>>
findSecondNames(Function &Entry, const Memory &Mem, const Activity &Act) {
  ObjectSet Known, Varied, Useful;
  for (unsigned Id = 0; Id < Mem.size(); ++Id) {
    const MemoryObject &Object = Mem[Id];
    bool IsMember = Object.Kind == MemoryObject::Nested && Object.Offset &&
                    Mem[Object.Parent].Declared->isRecord();
    const MemoryObject &Outer = IsMember ? Mem[Object.Parent] : Object;
    if (Outer.Kind != MemoryObject::Argument || !Outer.Root->Owner ||
        Object.Where == Space::Constant || Object.IsAdjoint ||
        !(Object.Declared->isVoid() || Object.Declared->contains(Type::Real)))
      continue;
    ObjectSet One;
    One.set(Id);
    Known.set(Id);
    if (Act.isVaried(One))
      Varied.set(Id);
    if (Act.isUseful(One))
      Useful.set(Id);
  }
  // The adjoints of these are found from their addresses, and so are shared.
  auto IsScratch = [&](unsigned Id) {
    return !Act.isListed(Id) && Varied.test(Id) && Useful.test(Id);
  };
  std::set<std::pair<unsigned, unsigned>> Pairs;
  if (Known.count() < 2)
    return Pairs;
  forEachFlow(Entry, Mem, [&](auto &Written, auto &Read) {
    for (unsigned W : Written &Known)
      for (unsigned R : Read &Useful)
        if (W != R && (Varied.test(W) || Varied.test(R)) &&
            !(IsScratch(W) && IsScratch(R)))
          Pairs.insert(std::minmax(W, R));
  });
  return Pairs;
}

} // namespace clad
