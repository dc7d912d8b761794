//===- Ownership.cpp - Which threads may share an element's adjoint -------===//

#include "Analysis/Ownership.h"

#include "Analysis/Control.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetOperations.h"

namespace clad {
using namespace ir;

Ownership::Ownership(Function &Entry, const PointsTo &Mem, const Activity &Act,
                     const Options &Opts)
    : Entry(Entry), Mem(Mem), Opts(Opts), Uniform(Entry, Mem) {
  if (!Entry.isOnDevice())
    return;
  Model.emplace(Entry);
  Needs.IsCautious = Entry.IsCautious;
  for (bool IsAfter : {false, true})
    findPhases(*Entry.Body, {nullptr}, IsAfter);
  for (Function *F : Entry.reachable()) {
    findUpdates(*F->Body);
    F->Body->walk([&](Op &O) {
      bool Counts = O.is(Opcode::Store) ||
                    (O.is(Opcode::Load) && Act.isActive(O.result()));
      if (Counts && !Updates.contains(&O))
        for (unsigned Id : Mem.aliasesOf(Mem.targets(O.operand(0))))
          Accesses[Id].push_back(&O);
    });
  }
}

Ownership::Barriers Ownership::findPhases(Block &B, Barriers Nearest,
                                          bool IsAfter) {
  std::vector<Op *> Ops = B.snapshot();
  if (IsAfter)
    std::reverse(Ops.begin(), Ops.end());
  for (Op *O : Ops) {
    auto Across = [&](unsigned I) {
      return findPhases(*O->Regions[I], Nearest, IsAfter);
    };
    if (isBlockBarrier(*O)) {
      Nearest = {O};
    } else if (isAccess(*O)) {
      Phases[O][IsAfter] = Nearest;
    } else if (O->is(Opcode::If)) {
      Barriers Then = Across(0);
      Nearest = Across(1);
      llvm::set_union(Nearest, Then);
    } else if (O->isLoop() && llvm::set_union(Nearest, Across(0))) {
      Across(0);
    }
  }
  return Nearest;
}

void Ownership::findUpdates(Block &B) {
  llvm::DenseMap<Value *, llvm::SmallVector<Op *, 1>> Loads;
  for (Op &O : B.Ops) {
    for (Block *Inner : O.Regions)
      findUpdates(*Inner);
    if (O.any([](Op &Inner) { return Inner.isCollective(); }))
      Loads.clear();
    else if (O.is(Opcode::Load) && !O.IsVolatile)
      Loads[O.operand(0)].push_back(&O);
    else if (O.is(Opcode::Store))
      for (Op *Load : Loads.lookup(O.operand(0)))
        if (accessedType(*Load) == accessedType(O))
          Updates.insert_range(llvm::ArrayRef<Op *>{Load, &O});
  }
}

bool Ownership::prove(llvm::ArrayRef<Op *> Targets, llvm::ArrayRef<Op *> Others,
                      llvm::ArrayRef<unsigned> Wanted,
                      AccessModel::Sameness IsSame) {
  const ObjectSet &Object = Mem.targets(Targets[0]->operand(0));
  if (!Entry.HasDistinctArguments || Object.count() != 1 ||
      llvm::any_of(llvm::concat<Op *const>(Targets, Others), [&](Op *O) {
        return !Phases.contains(O) || Mem.targets(O->operand(0)) != Object;
      }))
    return false;
  std::optional<Conditions> Found = Model->proveAgreement(
      Model->sitesOf(Targets), Model->sitesOf(Others), Wanted, IsSame);
  return Found && Needs.add(*Found, Model->Code);
}

/// Whether \p V has one value in each phase that lies within one iteration.
static bool changesOnlyAcrossBarriers(Value *V) {
  for (Block *B = V->block(); B && B->Parent; B = B->Parent->Parent)
    if (B->Parent->isLoop())
      return llvm::any_of(B->Ops, isBlockBarrier);
  return true;
}

static bool isInLoop(Value *V) {
  return V->block() && isInLoop(*V->block()->yield());
}

bool Ownership::isOwned(Op &Access) {
  if (Updates.contains(&Access))
    return true;
  const ObjectSet &Objects = Mem.targets(Access.operand(0));
  if (Objects.count() != 1 || !Phases.contains(&Access))
    return false;
  unsigned Id = Objects.find_first();
  // Nothing orders the blocks, so global memory has a single phase.
  bool IsShared = Mem[Id].Where == Space::Shared;
  Phase Own = IsShared ? Phases[&Access] : Phase();
  // Accesses at fixed distances from each other get one answer.
  Indices &Index = Model->Index;
  auto FamilyOf = [&](Op &O) {
    return Index.varyingPart(Index.expand(O.operand(0)));
  };
  Polynomial Family = FamilyOf(Access);
  auto [Answer, IsNew] =
      Answers.try_emplace({Id, Access.Code, Own, Family}, false);
  if (!IsNew)
    return Answer->second;

  std::vector<Op *> Group, Targets, Others;
  bool InOneIteration = true;
  for (Op *O : Accesses.lookup(Id)) {
    auto It = Phases.find(O);
    if (O->Code != Access.Code ||
        (IsShared && It != Phases.end() &&
         (llvm::set_intersection(It->second[0], Own[0]).empty() ||
          llvm::set_intersection(It->second[1], Own[1]).empty())))
      continue;
    Group.push_back(O);
    (FamilyOf(*O) == Family ? Targets : Others).push_back(O);
    InOneIteration &= It != Phases.end() && It->second == Own;
  }
  if (Targets.empty())
    return false;
  static constexpr unsigned Coordinates[] = {0, 1, 2, 3, 4, 5};
  auto IsCommon = [&](unsigned Number) {
    const IndexVariable &V = Index[Number];
    if (V.Kind == IndexVariable::Coordinate)
      return IsShared && Number >= 3;
    unsigned Differs = Uniform.of(V.Source);
    if (!IsShared || !InOneIteration)
      return !(Differs &
               (IsShared ? Uniformity::WithinBlock : Uniformity::Anything)) &&
             !isInLoop(V.Source);
    // Loops with the same bounds share a variable, so look at each access.
    if (V.Kind == IndexVariable::Trip)
      return llvm::all_of(
                 Group,
                 [&](Op *O) { return V.Source->Owner->encloses(O->Parent); }) &&
             changesOnlyAcrossBarriers(V.Source);
    return !(Differs & Uniformity::WithinBlock) &&
           changesOnlyAcrossBarriers(V.Source);
  };
  return Answer->second =
             prove(Targets, Others,
                   llvm::ArrayRef(Coordinates, IsShared ? 3 : 6), IsCommon);
}

/// Lanes may well agree on such a pointer, and atomics on shared memory that
/// collide are retried one by one.
static bool comesFromData(Value *V, unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 6;
  return V->Def && Depth < MaxDepth &&
         (!V->Def->isPure() || V->Ty->isReal() ||
          llvm::any_of(
              V->Def->operands(),
              [&](Value *X) { return comesFromData(X, Depth + 1); }));
}

Sharing Ownership::sharingOf(Op &Access) {
  Value *Pointer = Access.operand(0);
  if (!Entry.isOnDevice() || Mem.isIn(Pointer, Space::Local))
    return Sharing::Owned;
  // The caller's pointers may lead to any kind of memory.
  if (Entry.IsInKernel)
    return Opts.Ownership && Updates.contains(&Access) ? Sharing::Owned
                                                       : Sharing::Unknown;
  if (Opts.Ownership && isOwned(Access))
    return Sharing::Owned;
  if (!Mem.allTargets(Pointer, [](const MemoryObject &O) {
        return O.Where != Space::Local;
      }))
    return Sharing::Unknown;
  if (Opts.Sums && Access.is(Opcode::Load) &&
      (!(Uniform.of(Pointer) & Uniformity::Lanes) ||
       (Mem.isIn(Pointer, Space::Shared) && comesFromData(Pointer))))
    return Sharing::Neighbouring;
  return Sharing::Scattered;
}

bool Ownership::hasIndependentIterations(Op &L) {
  Effects Does = Mem.effectsOf(L);
  if (!Entry.IsKernel || L.any([](Op &O) {
        return O.isCollective() || O.is(Opcode::Call) || O.is(Opcode::Allocate);
      }))
    return false;
  Indices &Index = Model->Index;
  unsigned Trip = Index.tripOf(L);
  auto IsInvariant = [&](unsigned Number) {
    const IndexVariable &V = Index[Number];
    if (V.Kind == IndexVariable::Coordinate)
      return true;
    // No loop encloses one that is reversed iteration by iteration, but another
    // such.
    if (V.Kind == IndexVariable::Trip)
      return Number != Trip && V.Source->Owner->encloses(L.Parent);
    return isInvariant(V.Source, L);
  };
  LaunchConditions Before = Needs;
  for (unsigned Id : Does.Writes) {
    if (Mem[Id].Kind == MemoryObject::Local && !isInvariant(Mem[Id].Root, L))
      continue;
    ObjectSet Self;
    Self.set(Id);
    ObjectSet Aliases = Mem.aliasesOf(Self);
    std::vector<Op *> Group;
    bool OnlySums = true, IsOpaque = false;
    L.walk([&](Op &O) {
      if (isAccess(O) && Mem.targets(O.operand(0)).intersects(Aliases)) {
        Group.push_back(&O);
        OnlySums &= O.is(Opcode::Atomic);
      } else if (O.is(Opcode::External)) {
        IsOpaque |= Mem.effectsOf(O).Writes.intersects(Aliases);
      }
    });
    if (IsOpaque || !(OnlySums || prove(Group, {}, Trip, IsInvariant))) {
      Needs = Before;
      return false;
    }
  }
  return true;
}

} // namespace clad
