//===- FirstAndLast.cpp - The first and the last use of each element ------===//
//
// An element that one thread owns is met by no other, unless the primal writes
// it and then synchronises. So it is mostly enough to compare the runs of one
// thread.
//
//===----------------------------------------------------------------------===//

#include "Analysis/AccessMap.h"
#include "Analysis/Overlap.h"
#include "Schedule/Variants.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

class Marker {
public:
  Marker(Function &Kernel, Variant &Own, bool Synchronises)
      : Model(Kernel), Own(Own), Synchronises(Synchronises) {}

  /// \p Accesses are all of one object, in the order of the program.
  void mark(llvm::ArrayRef<Op *> Accesses,
            llvm::function_ref<bool(Op &)> IsWanted) {
    std::vector<AccessSite> Sites = Model.sitesOf(Accesses);
    std::optional<Conditions> Private = findPrivate(Accesses, Sites);
    IsPrivate = Private.has_value();
    for (auto [I, O] : llvm::enumerate(Accesses)) {
      if (!IsWanted(*O))
        continue;
      std::vector<AccessSite> Before, After;
      Op *Nest = outermostLoop(*O);
      std::optional<Conditions> Once = isOnce(*O, Sites[I]);
      for (auto [J, Other] : llvm::enumerate(Accesses)) {
        // Those with the same address meet only within an iteration.
        bool IsAlike = Sites[J].Address == Sites[I].Address &&
                       Sites[J].Size == Sites[I].Size;
        bool Repeats = Nest && Nest == outermostLoop(*Other) &&
                       !(IsAlike && Other->Parent == O->Parent);
        if (IsPrivate && !Repeats && excludes(*O, *Other))
          continue;
        if (IsPrivate && IsAlike && Repeats && Once && excludes(*O, *Other) &&
            loopAround(*O) == loopAround(*Other)) {
          if (std::optional<Conditions> Both =
                  isOnce(*O, {Sites[I], Sites[J]})) {
            Once->merge(*Both);
            continue;
          }
        }
        if (J != I && (J < I || Repeats) && !Other->is(Opcode::Load))
          Before.push_back(Sites[J]);
        if (J != I && (J > I || Repeats))
          After.push_back(Sites[J]);
      }
      if (Once && Private)
        Once->insert(Private->begin(), Private->end());
      O->IsFirst = Once && isApart(Sites[I], Before, *Once);
      O->IsLast = Once && isApart(Sites[I], After, *Once);
    }
  }

private:
  /// What it takes for no other thread to meet the elements that one owns.
  std::optional<Conditions> findPrivate(llvm::ArrayRef<Op *> Accesses,
                                        llvm::ArrayRef<AccessSite> Sites) {
    // Fewer can be compared across threads, one by one.
    constexpr size_t Many = 8;
    if (!Synchronises ||
        llvm::all_of(Accesses, [](Op *O) { return O->is(Opcode::Accumulate); }))
      return Conditions();
    if (Accesses.size() < Many)
      return std::nullopt;
    return Model.proveAgreement(Sites, {}, {0, 1, 2, 3, 4, 5},
                                [](unsigned) { return false; });
  }

  /// Whether the two lie on different sides of a branch.
  static bool excludes(Op &A, Op &B) {
    Facts Known = factsAt(A);
    return llvm::any_of(factsAt(B), [&](const auto &Fact) {
      return llvm::is_contained(Known, std::pair(Fact.first, !Fact.second));
    });
  }

  std::optional<Conditions> isOnce(Op &O, llvm::ArrayRef<AccessSite> Sites) {
    llvm::SmallVector<unsigned> Wanted = {0, 1, 2, 3, 4, 5};
    for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp())
      if (Outer->isLoop())
        Wanted.push_back(Model.Index.tripOf(*Outer));
    return Model.proveAgreement(Sites, {}, Wanted, [&](unsigned Number) {
      return IsPrivate && Model.isFixedInThread(Number);
    });
  }

  bool isApart(const AccessSite &Site, llvm::ArrayRef<AccessSite> Others,
               Conditions Needs) {
    std::optional<Conditions> More;
    for (bool InThread : {true, false})
      if (!More)
        More = Others.empty()
                   ? Conditions()
                   : Model.proveApart(Site, Others, [&](unsigned Number) {
                       return InThread && IsPrivate &&
                              Model.isFixedInThread(Number);
                     });
    if (More)
      Needs.merge(*More);
    return More && Own.Needs.add(Needs, Model.Code);
  }

  AccessModel Model;
  Variant &Own;
  bool Synchronises, IsPrivate = false;
};

} // namespace

void markFirstAndLast(Function &Kernel, Variant &Own, bool WantsSums) {
  constexpr size_t MostAccesses = 128;
  if (!Kernel.HasDistinctArguments)
    return;
  PointsTo Mem(Kernel);
  Marker Pass(Kernel, Own, Mem.total().Synchronises);
  for (auto &[Id, All] : accessesByObject(Kernel, Mem, isAccess)) {
    if (!Mem[Id].IsAdjoint || Mem[Id].Where != Space::Global ||
        All.size() > MostAccesses)
      continue;
    Pass.mark(All, [&](Op &O) {
      bool IsSum = O.is(Opcode::Accumulate) &&
                   (WantsSums || accessedType(O)->isNarrow());
      return (IsSum || O.is(Opcode::Exchange) || O.is(Opcode::Store)) &&
             O.kind<Sharing>() == Sharing::Owned;
    });
  }
}

} // namespace clad
