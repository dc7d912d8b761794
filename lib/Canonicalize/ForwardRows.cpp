//===- ForwardRows.cpp - Takes rows from where they came from -------------===//
//
// A kernel that passes over a row several times often parks it in shared
// memory, or in its output. The reverse of that is a tape, and more passes over
// memory. So such a load is replaced:
//
// - by the value that the same thread has stored there, computed again. No
// other
//   thread can have written the element since, or the kernel would have a race.
// - by the element of global memory that it is a copy of. Shared memory starts
//   undefined, so it need not be known that the copy was made, or by whom.
//
//===----------------------------------------------------------------------===//

#include "Canonicalize/ForwardRows.h"

#include "Analysis/AccessMap.h"
#include "Analysis/Injectivity.h"
#include "Analysis/Uniformity.h"
#include "Canonicalize/Slice.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

/// The loop around \p O, if there is just one and it is counted.
Op *passAround(Op &O) {
  Op *Outer = loopAround(O);
  return Outer && Outer->is(Opcode::For) && !isInLoop(*Outer) ? Outer : nullptr;
}

class RowForwarder {
public:
  RowForwarder(Function &Kernel, LaunchConditions &Needs)
      : Kernel(Kernel), Mem(Kernel), Uniform(Kernel, Mem), Model(Kernel),
        Index(Model.Index), Needs(Needs) {}

  /// Returns whether anything changed.
  bool run() {
    constexpr size_t MostAccesses = 128;
    bool Changed = false;
    for (auto &[Id, All] : accessesByObject(Kernel, Mem, isPlainAccess)) {
      if (All.size() > MostAccesses || Mem[Id].Where == Space::Local ||
          !Mem.total().Writes.test(Id))
        continue;
      bool IsShared = Mem[Id].Where == Space::Shared;
      size_t Before = All.size();
      for (Op *O : std::vector(All))
        if (O->is(Opcode::Load) && isOfRow(*O) &&
            (fromOwnStore(*O, All) || (IsShared && fromCopy(*O, All))))
          llvm::erase(All, O);
      Changed |= All.size() < Before;
      if (All.size() < Before && llvm::all_of(All, isStore))
        for (auto [I, O] : llvm::enumerate(All))
          if (IsShared ||
              isOverwritten(*O, llvm::ArrayRef(All).drop_front(I + 1)))
            O->erase();
    }
    return Changed;
  }

private:
  /// A stored value, from memory that does not change.
  struct Stored : Slice {
    Stored(Op &Pass, const RowForwarder &Of) : Slice(&Pass), Of(Of) {}
    bool canRepeat(Op &O) override { return Of.isConstant(O); }
    const RowForwarder &Of;
  };

  Polynomial addressOf(Op &O) { return Index.expand(O.operand(0)); }

  bool isConstant(Op &Load) const {
    const ObjectSet &Objects = Mem.targets(Load.operand(0));
    return !Objects.empty() &&
           !Mem.aliasesOf(Objects).intersects(Mem.total().Writes);
  }

  bool isOfRow(Op &Load) {
    Op *Pass = passAround(Load);
    return Pass && accessedType(Load)->isReal() &&
           Index.isIndex(addressOf(Load)) &&
           !isInvariant(Load.operand(0), *Pass) &&
           (Uniform.of(Pass->operand(0)) & Uniformity::Lanes);
  }

  bool coincide(Op &A, Op &B) {
    return accessedType(A) == accessedType(B) && addressOf(A) == addressOf(B);
  }

  bool isOverwritten(Op &Store, llvm::ArrayRef<Op *> Later) {
    return llvm::any_of(Later, [&](Op *O) {
      return coincide(Store, *O) && runsWhenever(*O, Store, Index);
    });
  }

  bool require(const std::optional<Conditions> &Proof) {
    return Proof && Needs.add(*Proof, Model.Code);
  }

  bool fromOwnStore(Op &Load, llvm::ArrayRef<Op *> All) {
    constexpr unsigned MostCost = 60;
    Op &To = *passAround(Load), *Store = nullptr;
    for (Op *O : All.take_until([&](Op *O) { return O == &Load; }))
      if (isStore(O) && coincide(*O, Load))
        Store = O;
    Op *From = Store ? passAround(*Store) : nullptr;
    if (!From || From == &To || !runsWhenever(*Store, Load, Index) ||
        Index.expand(Loop(*From).iteration()) !=
            Index.expand(Loop(To).iteration()))
      return false;
    // The other stores, from the one loop to the other, are to the same row.
    std::vector<Op *> Row;
    auto IsWithin = [&](Op *O) {
      return passAround(*O) == From || passAround(*O) == &To;
    };
    for (Op *O : All.drop_until(IsWithin)) {
      if (isStore(O) && !IsWithin(O) && !llvm::is_contained(Row, &Load))
        return false;
      if (O == &Load || (isStore(O) && IsWithin(O)))
        Row.push_back(O);
    }
    auto Disturbs = [&](Op *O) {
      std::optional<int64_t> Gap =
          (addressOf(*O) - addressOf(Load)).asConstant();
      return !Gap ||
             (*Gap && std::abs(*Gap) < static_cast<int64_t>(std::max(
                                           accessedType(*O)->Size,
                                           accessedType(Load)->Size))) ||
             (!*Gap && !coincide(*O, Load));
    };
    Stored Again(*From, *this);
    auto Synchronises = [](Op &O) { return O.isCollective(); };
    if (llvm::any_of(Row, Disturbs) || From->any(Synchronises) ||
        To.any(Synchronises) || !Again.add(*Store, Store->operand(1)) ||
        Again.Cost > MostCost ||
        !llvm::all_of(
            Again.Free,
            [&](Value *V) { return liftTo(V, To, /*IsTrial=*/true); }) ||
        !require(Model.proveAgreement(
            Model.sitesOf(Row), {}, Index.tripOf(To),
            [&](unsigned Number) { return Model.isFixedInThread(Number); })))
      return false;
    ValueMap Map;
    for (Value *V : Again.Free)
      Map[V] = liftTo(V, To);
    Builder B(&Load);
    Map[Loop(*From).iteration()] =
        B.convert(Loop(To).iteration(), Loop(*From).iteration()->Ty);
    Map[Loop(*From).variable()] =
        B.convert(Loop(To).variable(), Loop(*From).variable()->Ty);
    Load.replaceWith(Again.copy(*Loop(*From).body(), B, Map)[Store]);
    return true;
  }

  bool isCommonToBlock(unsigned Number) const {
    return Index.isKnownAtLaunch(Number) || (Number >= 3 && Number < 6);
  }

  /// The array that \p Store copies, and how far its elements are from theirs.
  std::optional<std::pair<Value *, Polynomial>> originOf(Op &Store,
                                                         const Type *Ty) {
    Op *Load = Store.operand(1)->definedBy(Opcode::Load);
    if (!Load || Load->IsVolatile || accessedType(Store) != Ty ||
        !isConstant(*Load) || !Index.isIndex(addressOf(Store)) ||
        (isInLoop(Store) && !passAround(Store)))
      return std::nullopt;
    Polynomial Shift = addressOf(*Load) - addressOf(Store);
    Value *Root = decompose(Load->operand(0)).Root;
    if (Root->Owner != Kernel.Body || !Shift.allVariables([&](unsigned Number) {
          return isCommonToBlock(Number);
        }))
      return std::nullopt;
    return std::pair(Root, Shift);
  }

  bool fromCopy(Op &Load, llvm::ArrayRef<Op *> All) {
    const Type *Ty = accessedType(Load);
    std::vector<Op *> Copies;
    Conditions Proof;
    for (Op *O : llvm::make_filter_range(All, isStore)) {
      if (std::optional<Conditions> Apart =
              Model.proveApart(Model.siteOf(Load), Model.siteOf(*O),
                               [](unsigned) { return false; }))
        Proof.merge(*Apart);
      else if (Copies.push_back(O);
               !originOf(*O, Ty) ||
               originOf(*O, Ty) != originOf(*Copies[0], Ty))
        return false;
    }
    // A whole number of vectors from one of the copies, it is aligned as that.
    for (auto Count = static_cast<int64_t>(16 / Ty->Size); Count; Count /= 2) {
      for (Op *Copy : Copies) {
        Polynomial Start = addressOf(*Copy).partIn(
            [&](unsigned Number) { return isCommonToBlock(Number); });
        std::optional<Polynomial> Steps =
            (addressOf(Load) - Start)
                .dividedBy(Count * static_cast<int64_t>(Ty->Size));
        if (!Steps || !startsAtFirstThread(*Copy, Start) || !require(Proof))
          continue;
        Builder B(&Load);
        Value *Offset = evaluate(B, *Steps, Index, [&](unsigned Number) {
          return Index[Number].Kind == IndexVariable::Trip
                     ? Loop(*passAround(Load)).iteration()
                     : B.geometry(static_cast<Geometry>(Number));
        });
        Value *Vector = B.index(firstSource(*Copy, B), Offset,
                                B.module().arrayOf(Ty, Count));
        Load.replaceWith(
            B.load(B.index(Vector, B.constantLike(Offset, 0), Ty), Ty));
        return true;
      }
    }
    return false;
  }

  /// Whether the first thread would copy to \p Start in its first iteration.
  bool startsAtFirstThread(Op &Copy, const Polynomial &Start) {
    return llvm::none_of(
        Index.variablesOf(addressOf(Copy) - Start),
        [&](unsigned Number) { return Index[Number].isDivision(); });
  }

  /// Builds the address from which it would.
  Value *firstSource(Op &Copy, Builder &B) {
    ValueMap Map;
    Kernel.Body->walk([&](Op &O) {
      if (O.is(Opcode::Geometry) && O.kind<Geometry>() <= Geometry::ThreadZ)
        Map[O.result()] = B.constantLike(O.result(), 0);
    });
    if (Op *Pass = passAround(Copy)) {
      Loop L(*Pass);
      Map[L.iteration()] = B.constantLike(L.iteration(), 0);
      Map[L.variable()] = computeAgain(Pass->operand(0), B, Map);
      for (unsigned I = 0; I < L.size(); ++I)
        if (Index.isIndex(Index.expand(L.current(I))))
          Map[L.current(I)] = computeAgain(L.initial(I), B, Map);
    }
    return computeAgain(Copy.operand(1)->Def->operand(0), B, Map);
  }

  Function &Kernel;
  PointsTo Mem;
  Uniformity Uniform;
  AccessModel Model;
  Indices &Index;
  LaunchConditions &Needs;
};

} // namespace

bool forwardRows(Function &Kernel, LaunchConditions &Needs) {
  constexpr unsigned MostRounds = 3;
  unsigned Rounds = 0;
  while (Kernel.IsKernel && Kernel.HasDistinctArguments &&
         Rounds < MostRounds && RowForwarder(Kernel, Needs).run())
    ++Rounds;
  return Rounds > 0;
}

} // namespace clad
