//===- Undo.cpp - Takes back the primal's writes in the reverse sweep -----===//

#include "Differentiator/Undo.h"

#include "Analysis/Clobbers.h"
#include "Analysis/Control.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static void undo(const Sweeps::Write &W, Ownership &Owners) {
  Op &Store = *W.Forward;
  Value *Cell = Store.operand(0), *New = Store.operand(1);
  Builder Forward(&Store), Back(W.Place->Regions[0], Store.Loc);
  Sharing Kind = Owners.sharingOf(Store);
  if (Kind == Sharing::Owned) {
    Value *Old = Forward.load(Cell, New->Ty);
    Old->Name = "old";
    Back.store(Cell, Old);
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
  Back.store(Cell, Old)->IsVolatile = true;
}

void preserveCallerMemory(Sweeps &S, const Memory &Mem, Ownership &Owners,
                          Diagnostics &Diags) {
  Clobbers Order(*S.Entry, Mem, S.Fused);
  llvm::DenseSet<Value *> Used;
  for (Function *F : S.Entry->reachable())
    F->Body->walk([&](Op &O) { Used.insert_range(O.operands()); });
  auto IsInside = [](const MemoryObject &O) { return !O.isOutside(); };
  auto IsOutside = [](const MemoryObject &O) { return O.isOutside(); };
  for (const Sweeps::Write &W : S.Writes) {
    Op &O = *W.Forward;
    Value *Cell = O.operand(0);
    if (Mem.allTargets(Cell, IsInside))
      continue;
    // To read a cell that others update atomically is a race, so an atomic need
    // not fear a read through another argument.
    const ObjectSet &Objects = Mem.targets(Cell);
    bool IsRead = Order.isReadAfter(
        O, O.is(Opcode::Atomic) ? Objects : Mem.aliasesOf(Objects));
    if (!IsRead && Mem.allTargets(Cell, IsOutside) && !O.is(Opcode::Free) &&
        (O.Results.empty() || !Used.contains(O.result())))
      O.erase();
    else if (O.is(Opcode::Store))
      undo(W, Owners);
    else
      Diags.report(Diag::CannotRestore, O.Loc);
  }
}

/// A guess at how often \p O runs in a thread.
static double frequency(Op &O) {
  constexpr double UnknownTrips = 32;
  double Product = 1;
  for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp()) {
    if (!Outer->isLoop())
      continue;
    std::optional<uint64_t> Trips = maxTrips(*Outer);
    Product *= Trips ? static_cast<double>(*Trips) : UnknownTrips;
  }
  return Product;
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

llvm::DenseSet<Value *> restoreArrays(Sweeps &S, const Memory &Mem,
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
        Gain[Id] -= Order.isReadBefore(O, Does.Writes) ? frequency(O) : 0;
    if (O.is(Opcode::Load) && Needed.contains(&O) && Does.Reads.count() == 1 &&
        Order.isWrittenAfter(O, Does.Reads) && frequency(O) > 1 &&
        !isDisturbedIn(*O.Parent, O, Mem))
      Gain[Does.Reads.find_first()] += frequency(O);
  });

  llvm::DenseSet<Value *> Roots;
  for (unsigned Id = 0; Id < Mem.size(); ++Id)
    if (Gain[Id] > 0 && !Excluded.test(Id) &&
        (Mem[Id].Where == Space::Local || Mem[Id].Where == Space::Shared))
      Roots.insert(Mem[Id].Root);
  for (const Sweeps::Write &W : S.Writes) {
    Op &O = *W.Forward;
    if (!O.Parent || !O.is(Opcode::Store))
      continue;
    const ObjectSet &Objects = Mem.targets(O.operand(0));
    if (Objects.count() == 1 &&
        Roots.contains(Mem[Objects.find_first()].Root) &&
        Order.isReadBefore(O, Objects))
      undo(W, Owners);
  }
  return Roots;
}

} // namespace clad
