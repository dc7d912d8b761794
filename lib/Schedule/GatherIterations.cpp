//===- GatherIterations.cpp - The reverse of a stencil without atomics ----===//
//
// The split is right whatever shift each update is given. Good shifts only make
// the updates of one point meet in one element.
//
//===----------------------------------------------------------------------===//

#include "Schedule/GatherIterations.h"

#include "Analysis/Clobbers.h"
#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Canonicalize/Passes.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

#include <set>

namespace clad {
using namespace ir;
namespace {

constexpr int64_t WidestSpread = 8;
constexpr size_t MostShifts = 27;
/// What the atomic update of an element is worth, in the units of Cost.h.
constexpr double CostOfUpdate = 80;

std::vector<Op *> operationsIn(Block &B) {
  std::vector<Op *> Ops;
  B.walk([&](Op &O) { Ops.push_back(&O); });
  return Ops;
}

class Gatherer {
public:
  Gatherer(Function &Body, unsigned Rank, bool HasSums)
      : Body(Body), M(Body.module()), Rank(Rank),
        Totals(HasSums ? Body.Body->Args[Rank] : nullptr), Mem(Body),
        Ops(operationsIn(*Body.Body)) {}

  std::optional<GatheredBody> run() {
    if (!isSeparable())
      return std::nullopt;
    for (Value *Param : Body.Body->Args)
      if (Param->Ty->isPointer())
        findUpdates(Param);
    if (Totals)
      Distinct.insert(Shift(Rank, 0));
    if (Updates.empty() || Distinct.size() > MostShifts)
      return std::nullopt;
    for (unsigned D = 0; D < Rank; ++D) {
      auto [Least, Most] = std::minmax_element(
          Distinct.begin(), Distinct.end(),
          [&](const Shift &A, const Shift &B) { return A[D] < B[D]; });
      Result.Shifts.emplace_back((*Least)[D], (*Most)[D]);
      if ((*Most)[D] - (*Least)[D] > WidestSpread)
        return std::nullopt;
    }
    Result.Gather = build(/*IsSketch=*/true);
    if (costOf(*Result.Gather->Body) >
        CostOfUpdate *
            static_cast<double>(Updates.size() + (Totals != nullptr)))
      return std::nullopt;
    Result.Gather = build(/*IsSketch=*/false);

    Result.Rest = cloneFunction(Body);
    for (auto [O, Copy] :
         llvm::zip_equal(Ops, operationsIn(*Result.Rest->Body)))
      if (Updates.contains(O) || addsToTotals(*O))
        Copy->erase();
    cleanUp(*Result.Rest);
    if (std::optional<PointElement> Cleared = clearedElement();
        Cleared && Elements.size() == 1)
      Result.AddedAndCleared = {FirstAdded, *Cleared};
    return Result;
  }

private:
  using Shift = llvm::SmallVector<int64_t, 3>;
  struct Update {
    Shift By;
    /// Updates with the same number reach the same element from one point.
    unsigned Cell;
  };

  bool isOutsideWrite(Op &O) const {
    return isAccess(O) && !O.is(Opcode::Load) &&
           !Mem.isIn(O.operand(0), Space::Local);
  }

  bool addsToTotals(Op &O) const {
    return O.is(Opcode::Store) && decompose(O.operand(0)).Root == Totals;
  }

  /// Whether the body computes the same without its writes.
  bool isSeparable() const {
    Clobbers Order(Body, Mem, {});
    return llvm::none_of(Ops, [&](Op *O) {
      if (O->is(Opcode::Call) || (O->isOpaque() && !O->isPure()))
        return true;
      if (!isOutsideWrite(*O))
        return false;
      // The sums are read only to be added to.
      const ObjectSet &Objects = Mem.targets(O->operand(0));
      return Objects.count() != 1 || !O->Results.empty() ||
             (!addsToTotals(*O) && Order.isReadAfter(*O, Objects));
    });
  }

  std::optional<PointElement> clearedElement() const {
    Op *Store = Result.Rest->Body->yield()->previous();
    if (!Store || !Store->is(Opcode::Store) || !Store->operand(1)->is(0) ||
        accessedType(*Store) != accessedType(*Elements[0]) ||
        Result.Rest->any([&](Op &O) {
          return &O != Store && !O.isPure() && !O.is(Opcode::Yield);
        }))
      return std::nullopt;
    Value *Root = decompose(Store->operand(0)).Root;
    std::optional<Stencil> Found = findStencil(*Result.Rest, Rank, Store);
    if (!Found || Found->Shifts[0] != Shift(Rank, 0) || !Root->Owner)
      return std::nullopt;
    return PointElement(Root->position(), Found->First);
  }

  void findUpdates(Value *Adjoint) {
    std::vector<Op *> Accesses;
    for (Op *O : Ops) {
      if (!isAccess(*O) ||
          !Mem.targets(O->operand(0)).intersects(Mem.targets(Adjoint)))
        continue;
      if (!O->is(Opcode::Accumulate) || isInLoop(*O) ||
          decompose(O->operand(0)).Root != Adjoint)
        return;
      Accesses.push_back(O);
    }
    std::optional<Stencil> Found =
        Accesses.empty() ? std::nullopt : findStencil(Body, Rank, Accesses);
    if (!Found)
      return;
    unsigned FirstElement = Elements.size();
    for (auto [O, By, Cell] :
         llvm::zip_equal(Accesses, Found->Shifts, Found->Elements)) {
      Updates[O] = {By, FirstElement + Cell};
      Distinct.insert(By);
      Elements.resize(
          std::max<size_t>(Elements.size(), FirstElement + Cell + 1));
      Elements[FirstElement + Cell] = O;
    }
    FirstAdded = {Adjoint->position(), Found->First};
    Result.Conditions.push_back(Found->Axes);
    Result.IsFirstFastest = llvm::any_of(Found->Axes, [](const Axis &A) {
      return A.Pitch && A.Dimension == 0 && A.Stride.asConstant();
    });
  }

  /// Emits the slice of iteration `point - By`, which adds to \p Sums and notes
  /// the \p Addresses that they are for.
  void slice(Builder B, Function &F, const Shift &By, const Values &Sums,
             const Values &Addresses) {
    ValueMap Map;
    for (auto [I, Param] : llvm::enumerate(Body.Body->Args)) {
      Value *Own = F.Body->Args[I];
      Map[Param] = I < Rank ? B.sub(Own, B.constantLike(Own, By[I])) : Own;
    }
    Block *Copy = M.createBlock();
    Builder(Copy).cloneBody(*Body.Body, Map);
    for (auto [O, Same] : llvm::zip_equal(Ops, operationsIn(*Copy))) {
      if (!isOutsideWrite(*O) || (addsToTotals(*O) && By == Shift(Rank, 0)))
        continue;
      Builder At(Same);
      if (auto *U = Updates.find(O); U != Updates.end() && U->second.By == By) {
        Value *Term = Same->operand(1), *Sum = Sums[U->second.Cell];
        At.store(Sum, At.add(At.load(Sum, Term->Ty), Term));
        At.store(Addresses[U->second.Cell], Same->operand(0));
      }
      Same->erase();
    }
    Copy->spliceBefore(B.position());
  }

  /// Adds \p Total to \p Cell, which is null if no term has reached it.
  static void update(Builder &B, Value *Cell, Value *Total, Value *Owns,
                     Value *Stale) {
    auto IfSet = [](Builder At, Value *Pointer) {
      return At.createIf(
          At.binary(Opcode::Ne, Pointer, At.constantLike(Pointer, 0)));
    };
    Op *Replaces = IfSet(B, Stale);
    Builder(Replaces->Regions[0]).store(Stale, Total);
    Op *Reached = IfSet(Builder(Replaces->Regions[1]), Cell);
    Op *Owned = Builder(Reached->Regions[0]).createIf(Owns);
    for (auto [Branch, Kind] : llvm::zip(
             Owned->Regions, std::array{Sharing::Owned, Sharing::Unknown}))
      Builder(Branch).create(Opcode::Accumulate, {Cell, Total})->setKind(Kind);
  }

  /// A sketch has only what a point in the interior does, to tell the cost.
  Function *build(bool IsSketch) {
    Function &F = *cloneFunction(Body);
    while (!F.Body->empty())
      F.Body->front()->erase();
    Value *Owns = F.addParam(M.boolTy(), "is_owner");
    Value *Stale = F.addParam(M.pointerTo(M.voidTy()), "stale",
                              {false, false, /*IsAdjoint=*/true});
    Values Lower, Upper, Sums, Addresses;
    for (Values *Bounds : {&Lower, &Upper})
      for (unsigned D = 0; D < Rank; ++D)
        Bounds->push_back(F.addParam(
            M.intTy(64),
            F.Body->Args[D]->Name + (Bounds == &Lower ? "_begin" : "_end")));
    Builder B(F.Body, F.Loc);
    for (Op *Typical : Elements) {
      Sums.push_back(B.allocaOf(Typical->operand(1)->Ty, "sum"));
      Addresses.push_back(B.allocaOf(Typical->operand(0)->Ty, "cell"));
      Sums.back()->Def->Imm = Addresses.back()->Def->Imm = 1;
    }
    // Whether `point - s` is an iteration, for all s from First to Last.
    auto Exists = [&](Builder &At, const Shift &First, const Shift &Last) {
      Value *All = M.boolean(true);
      for (unsigned D = 0; D < Rank; ++D) {
        auto Back = [&](int64_t By) {
          return At.sub(F.Body->Args[D], At.constantLike(Lower[D], By));
        };
        All = At.both(All,
                      At.both(At.binary(Opcode::Ge, Back(Last[D]), Lower[D]),
                              At.binary(Opcode::Lt, Back(First[D]), Upper[D])));
      }
      return All;
    };
    // In the interior nothing keeps the loads from starting together.
    Op *Interior = B.createIf(
        IsSketch ? M.boolean(true)
                 : Exists(B, Shift(llvm::make_first_range(Result.Shifts)),
                          Shift(llvm::make_second_range(Result.Shifts))));
    for (const Shift &By : Distinct) {
      slice(Builder(Interior->Regions[0]), F, By, Sums, Addresses);
      Builder Edge(Interior->Regions[1]);
      slice(Builder(Edge.createIf(Exists(Edge, By, By))->Regions[0]), F, By,
            Sums, Addresses);
    }
    if (IsSketch)
      Owns = M.boolean(true);
    if (IsSketch || Elements.size() > 1)
      Stale = B.constantLike(Stale, 0);
    for (auto [Sum, Address] : llvm::zip_equal(Sums, Addresses))
      update(B, B.load(Address, Address->Ty->Element),
             B.load(Sum, Sum->Ty->Element), Owns, Stale);
    lowerOwnedUpdates(F, /*MayUseAtomics=*/false);
    cleanUp(F);
    return &F;
  }

  Function &Body;
  Module &M;
  unsigned Rank;
  Value *Totals;
  PointsTo Mem;
  std::vector<Op *> Ops;
  llvm::MapVector<Op *, Update> Updates;
  std::set<Shift> Distinct;
  /// For each element of a point, one of its updates.
  std::vector<Op *> Elements;
  PointElement FirstAdded;
  GatheredBody Result{};
};

} // namespace

std::optional<GatheredBody> gatherIterations(Function &Body, unsigned Rank,
                                             bool HasSums) {
  return Gatherer(Body, Rank, HasSums).run();
}

} // namespace clad
