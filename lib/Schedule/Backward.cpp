//===- Backward.cpp - The passes over memory that a framework makes -------===//
//
// The launcher can keep this contract alone: it zeroes the adjoints of the
// inputs, and gives the kernel a copy of the seeds. This pass makes both
// needless where it can.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Variants.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

/// A clear that nothing follows can be left out. Returns whether all could.
static bool dropClears(llvm::ArrayRef<Op *> Writes) {
  auto IsNeedless = [](Op *O) {
    return !O->is(Opcode::Accumulate) && O->IsLast;
  };
  if (!llvm::all_of(Writes, IsNeedless))
    return false;
  for (Op *O : Writes)
    O->replaceWith(O->Results.empty() ? Values()
                                      : Values{Builder(O).load(
                                            O->operand(0), accessedType(*O))});
  return true;
}

/// The first pass over a row may give each element one term, though other
/// threads of the block add more later. A barrier then makes it the first.
static void putFirstPassAhead(Function &Kernel, llvm::ArrayRef<Op *> Writes,
                              Variant &Own) {
  if (Writes.empty() || !isInLoop(*Writes[0]) ||
      llvm::any_of(Writes, [&](Op *O) {
        return !O->is(Opcode::Accumulate) || O->IsFirst ||
               accessedType(*O)->isNarrow() || O->function() != &Kernel;
      }))
    return;
  Op *Top = Writes[0]->ancestorIn(Kernel.Body);
  llvm::ArrayRef<Op *> First = Writes.take_while([&](Op *O) {
    return O->Parent == Writes[0]->Parent;
  }),
                       Rest = Writes.drop_front(First.size());
  if (Rest.empty() || Rest[0]->ancestorIn(Kernel.Body) == Top)
    return;
  AccessModel Model(Kernel);
  llvm::SmallVector<unsigned> Wanted = {0, 1, 2, 3, 4, 5};
  for (Op *Outer = First[0]->parentOp(); Outer; Outer = Outer->parentOp())
    if (Outer->isLoop())
      Wanted.push_back(Model.Index.tripOf(*Outer));
  std::vector<AccessSite> Sites = joined(Model.sitesOf(First));
  auto Never = [](unsigned) { return false; };
  std::optional<Conditions> Once =
                                Model.proveAgreement(Sites, {}, Wanted, Never),
                            InBlock = Model.proveAgreement(
                                Sites, Model.sitesOf(Rest), {3, 4, 5}, Never);
  if (Sites.size() > 1 || !Once || !InBlock ||
      Sites[0].Size !=
          static_cast<int64_t>(First.size() * accessedType(*First[0])->Size))
    return;
  Once->merge(*InBlock);
  if (!Own.Needs.add(*Once, Model.Code))
    return;
  for (Op *O : First)
    O->IsFirst = true;
  Builder(Top->next()).create(Opcode::Barrier);
}

static std::optional<Coverage>
assign(Function &Kernel, llvm::ArrayRef<Op *> Writes, Variant &Own) {
  putFirstPassAhead(Kernel, Writes, Own);
  std::vector<Op *> Stores;
  for (Op *O : Writes) {
    // A narrow real that gets more terms is summed in a float first.
    if (!O->is(Opcode::Accumulate) || !O->IsFirst ||
        (accessedType(*O)->isNarrow() && !O->IsLast))
      continue;
    Stores.push_back(Builder(O).store(O->operand(0), O->operand(1)));
    O->erase();
  }
  AccessModel Model(Kernel);
  return countBytes(Model, Stores);
}

void keepBackwardContract(Function &Kernel, const std::vector<bool> &Selected,
                          const LaunchFacts &Launch, Variant &Own) {
  PointsTo Mem(Kernel);
  unsigned Next = Selected.size();
  for (auto [Position, IsSelected] : llvm::enumerate(Selected)) {
    if (!IsSelected)
      continue;
    unsigned Adjoint = Next++;
    auto Use = Launch.Pointers.find({Position, 0});
    if (Use == Launch.Pointers.end())
      continue;
    ObjectSet Objects = Mem.aliasesOf(Mem.targets(Kernel.Body->Args[Adjoint]));
    std::vector<Op *> Writes;
    Kernel.walkAll([&](Op &O) {
      if (O.Regions.empty() && Mem.effectsOf(O).Writes.intersects(Objects))
        Writes.push_back(&O);
    });
    bool IsAlone = Kernel.HasDistinctArguments && Objects.count() == 1;
    if (Use->second.IsWritten) {
      if (!IsAlone || !dropClears(Writes))
        Own.ChangedSeeds.insert(Adjoint);
    } else if (IsAlone) {
      Own.Zeroed.insert(Adjoint);
      if (std::optional<Coverage> Bytes = assign(Kernel, Writes, Own))
        Own.Assigned.emplace(Adjoint, *Bytes);
    }
  }
}

} // namespace clad
