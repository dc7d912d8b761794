//===- LoopForms.cpp - Rewrites loops so that they are cheap to reverse ---===//

#include "Differentiator/Storage/LoopForms.h"

#include "Analysis/Control.h"
#include "Analysis/Overlap.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

class ElementPromoter {
public:
  explicit ElementPromoter(Function &Entry) : Mem(Entry) {}

  /// The new locals are unknown to the analysis, so a loop that gets one is not
  /// entered.
  void visit(Block &B) {
    for (Op *O : B.snapshot())
      if (!O->isLoop() || !promoteIn(*O))
        for (Block *Inner : O->Regions)
          visit(*Inner);
  }

private:
  /// The stores whose values \p L finds, with no synchronisation between. As
  /// the primal has no race, no other thread reads their elements, and it is
  /// harmless to store to them again even if \p L would not.
  llvm::SmallVector<Op *> storesBefore(Op &L) {
    constexpr unsigned Reach = 200;
    llvm::SmallVector<Op *> Stores, Writers;
    unsigned Passed = 0;
    for (Op *O = L.previous(); O && ++Passed < Reach; O = O->previous()) {
      Effects Does = Mem.effectsOf(*O);
      if (Does.Synchronises || Does.IsObservable)
        break;
      if (O->is(Opcode::Store) && accessedType(*O)->isReal() &&
          !Mem.targets(O->operand(0)).empty() &&
          llvm::none_of(Writers, [&](Op *Later) {
            return Elements.conflict(*O, *Later);
          }))
        Stores.push_back(O);
      if (!Does.Writes.empty())
        Writers.push_back(O);
    }
    return Stores;
  }

  /// The accesses of \p L to the element of \p Store, if it reads and writes
  /// that element and all of them are known.
  llvm::SmallVector<Op *> updatesOf(Op &Store, Op &L) {
    llvm::SmallVector<Op *> Found;
    bool IsUnclear = L.any([&](Op &O) {
      if (!O.Regions.empty() || O.isPure() || !Elements.conflict(Store, O))
        return false;
      Found.push_back(&O);
      return !(O.is(Opcode::Load) || O.is(Opcode::Store)) || O.IsVolatile ||
             accessedType(O) != accessedType(Store) ||
             !isInvariant(O.operand(0), L) ||
             Elements.distance(O.operand(0), Store.operand(0)) != 0;
    });
    auto Has = [&](Opcode Code) {
      return llvm::any_of(Found, [&](Op *O) { return O->is(Code); });
    };
    if (IsUnclear || !Has(Opcode::Load) || !Has(Opcode::Store))
      Found.clear();
    return Found;
  }

  bool promoteIn(Op &L) {
    bool Changed = false;
    for (Op *Store : storesBefore(L)) {
      llvm::SmallVector<Op *> Updates = updatesOf(*Store, L);
      if (Updates.empty())
        continue;
      Value *Element = Store->operand(0);
      const Type *Ty = accessedType(*Store);
      Builder Before(&L), After(L.next());
      Value *Local = Before.allocaOf(Ty, decompose(Element).Root->Name);
      Before.store(Local, Store->operand(1));
      After.Loc = Updates.back()->Loc;
      After.store(Element, After.load(Local, Ty));
      for (Op *O : Updates)
        O->setOperand(0, Local);
      Changed = true;
    }
    return Changed;
  }

  PointsTo Mem;
  Overlap Elements{Mem};
};

bool hasUnrelatedIterations(Op &O, const PointsTo &Mem) {
  Loop L(O);
  return L.size() > 0 && Mem.effectsOf(O).isRepeatable() &&
         !O.any([&](Op &Inner) {
           return llvm::any_of(Inner.operands(), [&](Value *V) {
             return V->Owner == L.body() && V != L.iteration() &&
                    V != L.variable();
           });
         });
}

void keepLastIteration(Op &O) {
  Loop L(O);
  Builder B(&O);
  Value *Iterations = iterationsOf(B, O);
  Op *If = B.createIf(B.binary(O.kind<Opcode>(), O.operand(0), O.operand(1)));
  B.moveToEnd(If->Regions[0]);
  Value *Last = B.sub(Iterations, B.constantLike(Iterations, 1));
  L.iteration()->replaceWith(Last);
  L.variable()->replaceWith(variableAt(B, O, O.operand(0), Last));
  Values Results = {Iterations};
  for (unsigned I = 0; I < L.size(); ++I)
    Results.push_back(
        addIfResult(*If, L.next(I), L.initial(I), L.final(I)->Name));
  L.body()->spliceBefore(B.position());
  O.replaceWith(Results);
}

} // namespace

void promoteLoopElements(Function &Entry) {
  ElementPromoter Pass(Entry);
  for (Function *F : Entry.reachable())
    Pass.visit(*F->Body);
}

void keepLastIterations(Function &Entry) {
  PointsTo Mem(Entry);
  std::vector<Op *> Loops;
  Entry.walkAll([&](Op &O) {
    if (O.is(Opcode::For) && hasUnrelatedIterations(O, Mem))
      Loops.push_back(&O);
  });
  for (Op *O : Loops)
    keepLastIteration(*O);
}

} // namespace clad
