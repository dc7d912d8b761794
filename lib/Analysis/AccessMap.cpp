//===- AccessMap.cpp - Where each access of a kernel goes -----------------===//

#include "Analysis/AccessMap.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// Whether the counter passes \p T in the first iteration of \p While too.
static bool holdsOnEntry(Op &While, const CounterTest &T, Indices &Index) {
  Loop L(While);
  Polynomial First = Index.expand(L.initial(T.Carried));
  Polynomial Bound = Index.expand(T.Bound);
  std::optional<int64_t> Gap = (Bound - First).asConstant();
  if (Gap && First.asConstant())
    return T.Test != Opcode::Eq && T.Test != Opcode::Ne &&
           (isUpward(T.Test) ? *Gap > 0 : *Gap < 0);
  Facts Known;
  assume(L.initial(0), true, Known);
  return llvm::any_of(Index.guardsOf(Known), [&](const Guard &G) {
    return (G.Left == First && G.Test == T.Test && G.Right == Bound) ||
           (G.Right == First && G.Test == swapped(T.Test) && G.Left == Bound);
  });
}

std::vector<Guard> guardsAt(Op &O, Indices &Index) {
  std::vector<Guard> Found = Index.guardsOf(factsAt(O));
  for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp()) {
    if (Outer->is(Opcode::For))
      Found.push_back(Index.guardOf(*Outer));
    if (Outer->is(Opcode::While))
      for (const CounterTest &T : counterTestsOf(*Outer))
        if (isInvariant(T.Bound, *Outer) && holdsOnEntry(*Outer, T, Index))
          Found.push_back({Index.expand(Loop(*Outer).current(T.Carried)),
                           T.Test, Index.expand(T.Bound),
                           !T.Bound->Ty->IsSigned});
  }
  return Found;
}

bool runsWhenever(Op &O, Op &Other, Indices &Index) {
  Facts Known = factsAt(Other);
  std::vector<Guard> Guards = guardsAt(Other, Index);
  auto IsImplied = [&](const Guard &G) {
    return llvm::is_contained(Guards, G);
  };
  for (Op *Inner = &O; Op *Outer = Inner->parentOp(); Inner = Outer) {
    if (Inner->Parent->encloses(Other.Parent))
      break;
    if (!Outer->is(Opcode::If)) {
      if (!Outer->is(Opcode::For) || !IsImplied(Index.guardOf(*Outer)))
        return false;
      continue;
    }
    bool Truth = Inner->Parent == Outer->Regions[0];
    std::optional<std::vector<Guard>> Own =
        Index.guardsOf(Outer->operand(0), Truth);
    if (!llvm::is_contained(Known, std::pair(Outer->operand(0), Truth)) &&
        !(Own && llvm::all_of(*Own, IsImplied)))
      return false;
  }
  return true;
}

bool isPlainAccess(const Op &O) {
  return (O.is(Opcode::Load) || O.is(Opcode::Store)) && !O.IsVolatile &&
         O.Role == Role::None;
}

std::map<unsigned, std::vector<Op *>>
accessesByObject(Function &Kernel, const PointsTo &Mem,
                 llvm::function_ref<bool(const Op &)> Wanted) {
  std::map<unsigned, std::vector<Op *>> Accesses;
  ObjectSet Unclear;
  Kernel.walkAll([&](Op &O) {
    if (!O.Regions.empty() || O.isPure())
      return;
    Effects Does = Mem.effectsOf(O);
    ObjectSet Objects = Mem.aliasesOf(Does.Reads | Does.Writes);
    if (Wanted(O) && Objects.count() == 1 && O.function() == &Kernel)
      Accesses[Objects.find_first()].push_back(&O);
    else
      Unclear |= Objects;
  });
  for (unsigned Id : Unclear)
    Accesses.erase(Id);
  return Accesses;
}

std::vector<Access> mapAccesses(Function &Kernel, const PointsTo &Mem,
                                Indices &Index) {
  std::vector<Access> Accesses;
  Kernel.walkAll([&](Op &O) {
    // A custom derivative may use more than its function does.
    if (O.is(Opcode::Call) && O.Callee->Custom)
      for (Value *V : O.operands())
        Accesses.push_back({&O, Mem.reachableFrom(V), {}});
    if (!O.Regions.empty() || O.is(Opcode::Call))
      return;
    auto Does = Mem.effectsOf(O);
    if (Does.Reads.empty() && Does.Writes.empty())
      return;
    Access &A = Accesses.emplace_back(Access{&O, Does.Reads, Does.Writes});
    if (!isAccess(O))
      return;
    A.Address = Index.expand(O.operand(0));
    A.Size = accessedType(O)->Size;
    A.Guards = guardsAt(O, Index);
  });
  return Accesses;
}

} // namespace clad
