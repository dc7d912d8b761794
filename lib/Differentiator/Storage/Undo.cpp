//===- Undo.cpp - Takes back the primal's writes in the reverse sweep -----===//

#include "Differentiator/Storage/Undo.h"

#include "Analysis/Clobbers.h"
#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Analysis/Staging.h"
#include "Differentiator/Inputs.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;

void undoStore(const Sweeps::Write &W, Ownership &Owners) {
  Op &Store = *W.Forward;
  Value *Element = Store.operand(0), *New = Store.operand(1);
  Builder Forward(&Store), Back(W.Place->Regions[0], Store.Loc);
  Sharing Kind = Owners.sharingOf(Store);
  if (Kind == Sharing::Owned) {
    Value *Old = Forward.load(Element, New->Ty);
    Old->Name = "old";
    Back.store(Element, Old);
    return;
  }
  // Of several threads that store one value, only the first saw the old one.
  Store.Code = Opcode::Exchange;
  Store.setKind(Kind);
  Value *Old = Store.addResult(New->Ty, "old");
  Builder After(Store.next());
  auto Bits = [&](Value *V) {
    return V->Ty->isReal()
               ? After.bitcast(V, After.module().intTy(V->Ty->bits()))
               : V;
  };
  W.Place->setOperand(0, After.binary(Opcode::Ne, Bits(Old), Bits(New)));
  // Another thread may not have made its store yet. It will then undo its own.
  Back.store(Element, Old)->IsVolatile = true;
}

/// Has the launcher give \p Kernel a copy of all the caller's memory that \p
/// Element may point into. Returns false if the launcher cannot see some of it.
static bool requestCopy(Function &Kernel, Value *Element, const PointsTo &Mem,
                        LaunchFacts &Launch) {
  if (!Kernel.IsKernel || !Mem.allTargets(Element, [](const MemoryObject &O) {
        return O.IsVisible || !O.isOutside();
      }))
    return false;
  for (unsigned Id : Mem.targets(Element)) {
    if (Mem[Id].IsVisible) {
      LaunchFacts::Use &U = Launch.Pointers[placeOf(Mem[Id])];
      (Kernel.HasDistinctArguments ? U.TunedNeedsCopy : U.GeneralNeedsCopy) =
          true;
    }
  }
  return true;
}

/// The memory from which anything is loaded that the kernel of \p S needs for
/// more than its own results.
static ObjectSet neededObjects(Sweeps &S, const PointsTo &Mem) {
  llvm::SetVector<Op *> Ops;
  llvm::SetVector<Value *> Needed;
  llvm::DenseMap<Value *, Values> Sources;
  std::vector<Op *> Writes;
  ObjectSet Objects;
  S.Reverse->walk([&](Op &O) { Needed.insert_range(O.operands()); });
  S.Entry->Body->walk([&](Op &O) {
    forEachEdge(O,
                [&](Value *From, Value *To) { Sources[To].push_back(From); });
    if (O.is(Opcode::Store) && !O.operand(1)->Ty->isPointer() &&
        !Mem.targets(O.operand(0)).empty())
      Writes.push_back(&O);
    else if (O.Regions.empty() && !O.isPure() && !O.is(Opcode::Yield) &&
             !O.mixesLanes() && (!O.is(Opcode::Load) || O.IsVolatile))
      Ops.insert(&O);
  });
  for (size_t NextOp = 0, NextValue = 0;
       NextOp < Ops.size() || NextValue < Needed.size();) {
    for (; NextValue < Needed.size(); ++NextValue) {
      Value *V = Needed[NextValue];
      Needed.insert_range(Sources.lookup(V));
      if (Op *Def = V->Def ? V->Def : V->Owner ? V->Owner->Parent : nullptr)
        Ops.insert(Def);
    }
    for (; NextOp < Ops.size(); ++NextOp) {
      Op &O = *Ops[NextOp];
      if (Op *Outer = O.parentOp())
        Ops.insert(Outer);
      Values Inputs =
          O.is(Opcode::While) ? Values{Loop(O).current(0)} : O.operands();
      Needed.insert_range(llvm::ArrayRef(Inputs).take_front(
          O.is(Opcode::For) ? 3 : Inputs.size()));
      if (O.Regions.empty() && !O.isPure())
        Objects |= Mem.aliasesOf(Mem.effectsOf(O).Reads);
    }
    for (Op *Write : Writes)
      if (Mem.targets(Write->operand(0)).intersects(Objects))
        Ops.insert(Write);
  }
  return Objects;
}

void preserveCallerMemory(Sweeps &S, const PointsTo &Mem, Ownership &Owners,
                          LaunchFacts &Launch, Diagnostics &Diags) {
  Clobbers Order(*S.Entry, Mem, S.Fused);
  llvm::DenseSet<Value *> Used;
  for (Function *F : S.Entry->reachable())
    F->Body->walk([&](Op &O) { Used.insert_range(O.operands()); });
  S.Entry->walkAll([&](Op &O) {
    if (O.Role == Role::Link)
      for (unsigned Id : Mem.targets(O.operand(O.numOperands() - 1)))
        if (Mem[Id].isOutside() && (O.Results.empty() || O.numOperands() > 1))
          Diags.report(Diag::CannotRestore, O.Loc);
  });
  std::optional<ObjectSet> Needed;
  if (S.Entry->IsKernel && S.Halves.empty())
    Needed = neededObjects(S, Mem);
  auto IsInside = [](const MemoryObject &O) { return !O.isOutside(); };
  auto IsOutside = [](const MemoryObject &O) { return O.isOutside(); };
  for (const Sweeps::Write &W : S.Writes) {
    Op &O = *W.Forward;
    Value *Element = O.operand(0);
    if (Mem.allTargets(Element, IsInside))
      continue;
    // It changes nothing, and the memory may be read-only.
    if (O.Role == Role::Seed) {
      O.erase();
      continue;
    }
    // Only the arguments can be pointed at a copy. The general kernel watches
    // whether other memory is a second name for the element of an atomic.
    ObjectSet Names = Mem.targets(Element);
    bool IsArgument =
        Mem.allTargets(Element, [](auto &Object) { return Object.IsVisible; });
    for (unsigned Id : Mem.aliasesOf(Names))
      if (!O.is(Opcode::Atomic) || S.Entry->Original ||
          (IsArgument &&
           (Mem[Id].IsVisible ||
            (S.Entry->IsKernel && !S.Entry->HasDistinctArguments))))
        Names.set(Id);
    // The second launch reads what a contest leaves.
    bool IsRead = (O.Role == Role::Contest && S.Entry->IsRunTwice) ||
                  Order.isReadAfter(O, Needed ? Names & *Needed : Names);
    if (!IsRead && Mem.allTargets(Element, IsOutside) && !O.is(Opcode::Free) &&
        (O.Results.empty() || !Used.contains(O.result())))
      O.erase();
    else if (S.Entry->Original && !O.is(Opcode::Free))
      continue; // The launcher protects what such a kernel still writes.
    else if (O.is(Opcode::Store))
      undoStore(W, Owners);
    else if (O.is(Opcode::Free) || !requestCopy(*S.Entry, Element, Mem, Launch))
      Diags.report(Diag::CannotRestore, O.Loc);
  }
}

/// The loads from which the values that the reverse sweep uses are computed.
static llvm::DenseSet<Op *> neededLoads(Sweeps &S) {
  llvm::DenseSet<Op *> Seen;
  llvm::SmallVector<Op *> Pending;
  S.Reverse->walk([&](Op &O) { Pending.push_back(&O); });
  while (!Pending.empty()) {
    Op *O = Pending.pop_back_val();
    for (Value *V : O->operands())
      if (V->Def && (V->Def->isPure() || V->Def->is(Opcode::Load)) &&
          Seen.insert(V->Def).second)
        Pending.push_back(V->Def);
  }
  return Seen;
}

llvm::DenseSet<Value *> restoreArrays(Sweeps &S, const PointsTo &Mem,
                                      Ownership &Owners) {
  Clobbers Order(*S.Entry, Mem, S.Fused);
  llvm::DenseSet<Op *> Needed = neededLoads(S);
  std::vector<double> Gain(Mem.size());
  ObjectSet Excluded;
  for (auto [Forward, Half] : S.Halves)
    for (Op &O : Forward->Body->Ops)
      Excluded |= Mem.effectsOf(O).Writes;
  S.Entry->Body->walk([&](Op &O) {
    if (!O.Regions.empty())
      return;
    Effects Does = Mem.effectsOf(O);
    if (!O.is(Opcode::Store) || Does.Writes.count() > 1)
      Excluded |= Does.Writes;
    if (O.is(Opcode::Store))
      for (unsigned Id : Does.Writes)
        Gain[Id] -= Order.isReadBefore(O, Does.Writes) ? frequencyOf(O) : 0;
    if (O.is(Opcode::Load) && Needed.contains(&O) && Does.Reads.count() == 1 &&
        Order.isWrittenAfter(O, Does.Reads) && frequencyOf(O) > 1 &&
        !isDisturbedIn(*O.Parent, O, Mem))
      Gain[Does.Reads.find_first()] += frequencyOf(O);
  });

  llvm::DenseSet<Value *> Roots;
  for (unsigned Id = 0; Id < Mem.size(); ++Id)
    if (Gain[Id] > 0 && !Excluded.test(Id) &&
        (Mem[Id].Where == Space::Local || Mem[Id].Where == Space::Shared))
      Roots.insert(Mem[Id].Root);
  // A tile that each iteration fills from unchanged memory is loaded again.
  std::map<unsigned, std::vector<Op *>> Stores;
  S.Entry->Body->walk([&](Op &O) {
    if (O.is(Opcode::Store) && Mem.isIn(O.operand(0), Space::Shared))
      for (unsigned Id : Mem.targets(O.operand(0)))
        if (Roots.contains(Mem[Id].Root))
          Stores[Id].push_back(&O);
  });
  llvm::DenseMap<unsigned, Op *> Staging;
  for (const auto &[Id, All] : Stores)
    if (Op *For = findStagingLoop(All, Mem);
        For && llvm::all_of(All, [&](Op *Store) {
          return Owners.sharingOf(*Store) == Sharing::Owned;
        }))
      Staging[Id] = For;

  for (const Sweeps::Write &W : S.Writes) {
    Op &O = *W.Forward;
    if (!O.Parent || !O.is(Opcode::Store))
      continue;
    const ObjectSet &Objects = Mem.targets(O.operand(0));
    if (Objects.count() != 1 ||
        !Roots.contains(Mem[Objects.find_first()].Root) ||
        !Order.isReadBefore(O, Objects))
      continue;
    if (Op *For = Staging.lookup(Objects.find_first())) {
      Builder Back(W.Place->Regions[0], O.Loc);
      Back.store(O.operand(0), storedBefore(O, *For, Back));
    } else {
      undoStore(W, Owners);
    }
  }
  return Roots;
}

} // namespace clad
