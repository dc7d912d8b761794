//===- AroundLoops.cpp - Improves the host's code around parallel loops ---===//

#include "Host/AroundLoops.h"

#include "IR/Builder.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace clad {
using namespace ir;

void shortenNames(Function &Entry) {
  auto Shorten = [](Value *V) {
    for (const char *Path :
         {"_m_map_m_impl_handle", "_m_map_m_impl_offset_m_dim",
          "_m_map_m_impl_offset_m", "_m_track_m_tracker_m", "_bits"})
      V->Name = llvm::join(llvm::split(V->Name, Path), "");
    if (V->Name == "result" || (V->Name == "d_result" && V->Ty->isPointer()))
      V->Name.clear();
  };
  Entry.walkAll([&](Op &O) {
    llvm::for_each(O.Results, Shorten);
    for (Block *Inner : O.Regions)
      llvm::for_each(Inner->Args, Shorten);
  });
}

void cancelCounts(Block &B) {
  llvm::SmallVector<Op *> Retained;
  for (Op *O : B.snapshot()) {
    llvm::for_each(O->Regions, [](Block *Inner) { cancelCounts(*Inner); });
    if (!countsReference(*O) || O->numOperands() != 1) {
      if (O->any([](Op &Inner) {
            return countsReference(Inner) || Inner.is(Opcode::Call) ||
                   Inner.isUnknown();
          }))
        Retained.clear();
      continue;
    }
    auto *Same = llvm::find_if(Retained, [&](Op *Other) {
      return Other->operand(0) == O->operand(0);
    });
    if (O->operand(0)->is(1)) {
      O->erase();
    } else if (O->Role == Role::Retain) {
      Retained.push_back(O);
    } else if (Same == Retained.end()) {
      Retained.clear();
    } else {
      (*Same)->erase();
      Retained.erase(Same);
      O->erase();
    }
  }
}

/// The carried value of \p L whose next one is itself plus \p Term, and perhaps
/// more, if nothing else in the loop sees them.
static std::optional<unsigned> sumWith(Op &L, Value *Term) {
  llvm::DenseMap<Value *, llvm::SmallVector<Op *, 1>> Users;
  L.Regions[0]->walk([&](Op &O) {
    for (Value *V : O.operands())
      Users[V].push_back(&O);
  });
  auto EndOf = [&](Value *V) -> Value * {
    while (Users[V].size() == 1 && Users[V][0]->is(Opcode::Add))
      V = Users[V][0]->result();
    return Users[V].size() == 1 && Users[V][0] == L.Regions[0]->yield()
               ? V
               : nullptr;
  };
  Loop Carried(L);
  for (unsigned I = 0; I < Carried.size(); ++I)
    if (EndOf(Term) == Carried.next(I) &&
        EndOf(Carried.current(I)) == Carried.next(I))
      return I;
  return std::nullopt;
}

Value *deferSums(Op &Step, llvm::ArrayRef<unsigned> Results) {
  Op *L = Step.parentOp();
  if (!L || !L->isLoop() || Results.empty())
    return nullptr;
  llvm::SmallVector<unsigned> Sums;
  for (unsigned I : Results) {
    std::optional<unsigned> Sum = sumWith(*L, Step.result(I));
    if (!Sum)
      return nullptr;
    Sums.push_back(*Sum);
  }
  Module &M = Step.module();
  Value *Number =
      Builder(L)
          .inert("kokkos::start_sums(" + std::to_string(Sums.size()) + ")", {},
                 M.intTy(64, false))
          ->result();
  Number->Name = "sums";
  for (auto [I, Sum] : llvm::enumerate(Sums)) {
    Value *Old = Loop(*L).final(Sum), *Partial = L->addResult(Old->Ty);
    L->Results[Sum + 1] = L->Results.pop_back_val();
    Builder After(L->next());
    Op *Rest = After.inert("kokkos::finish_sum($0, " + std::to_string(I) + ")",
                           Number, M.realTy());
    Old->replaceWith(
        After.add(Partial, After.convert(Rest->result(), Old->Ty)));
  }
  return Number;
}

} // namespace clad
