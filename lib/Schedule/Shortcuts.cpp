//===- Shortcuts.cpp - Adjoints that are known to be 0 --------------------===//
//
// A gradient clears the seeds of what its kernel overwrites, and the next one
// adds to those zeros. The runtime of a host program knows when that is so, and
// tells the kernels through their last primal argument, which has a bit for
// each adjoint. The first then leaves the seeds, and the second assigns. See
// clad/Runtime/Launch/StaleAdjoints.cuh.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Variants.h"

#include "Schedule/Cooperation.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

static Value *isTaken(Builder &B, const std::vector<bool> &Selected,
                      unsigned Adjoint) {
  Value *Bits = B.position()->function()->Body->Args[Selected.size() - 1];
  Value *Bit = B.constantLike(Bits, int64_t{1} << (Adjoint - Selected.size()));
  return B.binary(Opcode::Ne, B.both(Bits, Bit), B.constantLike(Bits, 0));
}

/// By the position of an adjoint: the operations that may touch it.
static std::map<unsigned, std::vector<Op *>>
accessesOf(Function &Kernel, const std::vector<bool> &Selected) {
  constexpr unsigned Bits = 63;
  PointsTo Mem(Kernel);
  std::map<unsigned, std::vector<Op *>> Found;
  Kernel.walkAll([&](Op &O) {
    if (!O.Regions.empty() || O.isPure())
      return;
    Effects Does = Mem.effectsOf(O);
    for (unsigned Id : Mem.aliasesOf(Does.Reads | Does.Writes))
      if (Value *Root = Mem[Id].Root; Mem[Id].Kind == MemoryObject::Argument &&
                                      Root->Owner == Kernel.Body &&
                                      Root->position() - Selected.size() < Bits)
        Found[Root->position()].push_back(&O);
  });
  return Found;
}

void offerShortcuts(Function &Kernel, const std::vector<bool> &Selected,
                    Variant &Own) {
  std::vector<std::pair<unsigned, Op *>> Sums;
  AccessModel Model(Kernel);
  for (auto &[Adjoint, All] : accessesOf(Kernel, Selected)) {
    if (Kernel.Body->Args[Adjoint]->Ty->Element->contains(Type::Pointer) ||
        llvm::any_of(All, [](Op *O) {
          return !O->IsLast || accessedType(*O)->isNarrow();
        }))
      continue;
    if (llvm::all_of(All, [](Op *O) {
          return !O->is(Opcode::Accumulate) && O->operand(1)->is(0);
        })) {
      Own.KeptSeeds.insert(Adjoint);
      continue;
    }
    std::optional<Coverage> Bytes =
        llvm::all_of(
            All, [](Op *O) { return O->is(Opcode::Accumulate) && O->IsFirst; })
            ? countBytes(Model, All)
            : std::nullopt;
    if (!Bytes)
      continue;
    Own.Assigned.emplace(Adjoint, *Bytes);
    for (Op *O : All)
      Sums.emplace_back(Adjoint, O);
  }
  for (auto [Adjoint, O] : Sums) {
    Builder B(O);
    Value *Old = B.load(O->operand(0), accessedType(*O));
    Old = B.select(isTaken(B, Selected, Adjoint), B.constantLike(Old, 0), Old);
    B.store(O->operand(0), B.add(Old, O->operand(1)));
    O->erase();
  }
}

/// Puts each run of \p Accesses, which may be a vector, in a branch that the
/// shortcut skips.
static void skip(llvm::ArrayRef<Op *> Accesses,
                 const std::vector<bool> &Selected, unsigned Adjoint) {
  Op *If = nullptr;
  for (Op *O : Accesses) {
    if (Builder B(O); !If || If->next() != O)
      If = B.createIf(B.invert(isTaken(B, Selected, Adjoint)));
    O->moveBefore(If->Regions[0]->yield());
    if (O->Results.empty())
      continue;
    ValueMap Map;
    Op *Inner = Builder(O).clone(*O, Map);
    Inner->IsEarly = false;
    O->replaceWith(addIfResult(*If, Inner->result(),
                               O->module().constant(O->result()->Ty, 0),
                               O->result()->Name));
  }
}

void takeShortcuts(Function &Kernel, const std::vector<bool> &Selected,
                   Variant &Own) {
  std::map<Op *, unsigned> Clears;
  for (auto &[Adjoint, All] : accessesOf(Kernel, Selected)) {
    bool IsInput = Own.Assigned.count(Adjoint);
    if (!IsInput && !Own.KeptSeeds.count(Adjoint))
      continue;
    llvm::erase_if(All, [&](Op *O) { return O->is(Opcode::Load) != IsInput; });
    if (!IsInput && llvm::any_of(All, [](Op *O) {
          return !O->is(Opcode::Store) || !O->operand(1)->is(0);
        })) {
      Own.KeptSeeds.erase(Adjoint);
      continue;
    }
    for (Op *O : All)
      if (!IsInput)
        Clears[O] = Adjoint;
    skip(All, Selected, Adjoint);
  }
  if (Own.HasOwners)
    return;
  Kernel.Body->walk([&](Op &If) {
    if (!If.is(Opcode::If) || !If.operand(0)->Def ||
        If.operand(0)->Def->Role != Role::SecondLaunch)
      return;
    bool DoesMore = false;
    If.Regions[0]->walk([&](Op &O) {
      if (Clears.count(&O))
        Own.ClearedSecond.insert(Clears[&O]);
      else
        DoesMore |= isAccess(O) && !O.is(Opcode::Load);
    });
    if (DoesMore)
      Own.ClearedSecond.clear();
  });
}

} // namespace clad
