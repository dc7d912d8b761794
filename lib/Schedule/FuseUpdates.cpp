//===- FuseUpdates.cpp - One update for several passes over a row ---------===//
//
//   for i: d_x[i] += f(i)                 for i: ...
//   for i: d_x[i] += g(i)     becomes     for i: d_x[i] += f(i) + g(i)
//
// The row then goes through memory once. The later loop computes `f` again,
// from memory that has not changed or from seeds, whose clearing moves with it.
// This is sound if the two loops run alike, and the kernel only adds to the
// row.
//
//===----------------------------------------------------------------------===//

#include "Analysis/AccessMap.h"
#include "Analysis/Clobbers.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

/// The terms that one loop leaves to a later one.
class Terms : public Slice {
public:
  Terms(Op &From, const PointsTo &Mem)
      : Slice(&From), Mem(Mem), Order(*From.function(), Mem, {}) {}

private:
  bool canRepeat(Op &O) override {
    return O.is(Opcode::Exchange)
               ? O.IsFirst && O.IsLast
               : !Mem.targets(O.operand(0)).empty() &&
                     !Order.isWrittenAfter(
                         O, Mem.aliasesOf(Mem.targets(O.operand(0))));
  }

  const PointsTo &Mem;
  Clobbers Order;
};

class UpdateFuser {
public:
  explicit UpdateFuser(Function &Kernel) : Mem(Kernel), Index(Kernel) {
    for (Op &O : Kernel.Body->Ops)
      Examined |= examinedBy(O, Mem);
    Kernel.Body->walk([&](Op &O) {
      Op *For = O.is(Opcode::Accumulate) ? loopAround(O) : nullptr;
      if (For && For->is(Opcode::For) &&
          Mem.targets(O.operand(0)).count() == 1 &&
          Mem.isIn(O.operand(0), Space::Global) &&
          !Mem.targets(O.operand(0)).intersects(Examined))
        Updates[For].push_back(&O);
    });
  }

  bool fuseOne() {
    for (auto *From = Updates.begin(); From != Updates.end(); ++From)
      for (auto *To = Updates.end(); --To != From;)
        if (runAlike(*From->first, *To->first) &&
            fuse(*From->first, *To->first))
          return true;
    return false;
  }

private:
  bool runAlike(Op &A, Op &B) {
    return loopAround(A) == loopAround(B) &&
           Index.expand(Loop(A).iteration()) ==
               Index.expand(Loop(B).iteration()) &&
           runsWhenever(A, B, Index) && runsWhenever(B, A, Index);
  }

  bool fuse(Op &From, Op &To) {
    // What an element's trip through memory is worth.
    constexpr unsigned MostCost = 100;
    Terms Moved(From, Mem);
    llvm::DenseMap<Op *, Op *> Takers;
    for (Op *A : Updates[&From]) {
      auto Same = llvm::find_if(Updates[&To], [&](Op *B) {
        return B->Parent == Loop(To).body() && B->Imm == A->Imm &&
               accessedType(*A) == accessedType(*B) &&
               Mem.targets(A->operand(0)) == Mem.targets(B->operand(0)) &&
               Index.expand(A->operand(0)) == Index.expand(B->operand(0));
      });
      if (Same == Updates[&To].end())
        continue;
      Takers[A] = *Same;
      if (!Moved.add(*A, termOf(*A)))
        return false;
    }
    if (Takers.empty() || Moved.Cost > MostCost * Takers.size() ||
        !llvm::all_of(Moved.Free, [&](Value *V) {
          return liftTo(V, To, /*IsTrial=*/true);
        }))
      return false;

    ValueMap Map;
    for (Value *V : Moved.Free)
      Map[V] = liftTo(V, To);
    Builder B(Loop(To).body()->front());
    Map[Loop(From).iteration()] =
        B.convert(Loop(To).iteration(), Loop(From).iteration()->Ty);
    Map[Loop(From).variable()] =
        B.convert(Loop(To).variable(), Loop(From).variable()->Ty);
    for (auto [A, Term] : Moved.copy(*Loop(From).body(), B, Map)) {
      Op &Taker = *Takers[A];
      setTerm(Taker, Builder(&Taker).add(Term, termOf(Taker)));
      A->erase();
    }
    for (Op *Seed : Moved.Ops) {
      if (!Seed->is(Opcode::Exchange))
        continue;
      Value *Read = Builder(Seed).load(Seed->operand(0), accessedType(*Seed));
      Read->Def->IsFirst = true;
      Seed->replaceWith(Read);
    }
    return true;
  }

  PointsTo Mem;
  Indices Index;
  ObjectSet Examined;
  llvm::MapVector<Op *, std::vector<Op *>> Updates;
};

} // namespace

bool fuseUpdates(Function &Kernel) {
  constexpr unsigned MostRounds = 8;
  unsigned Rounds = 0;
  while (Kernel.HasDistinctArguments && Rounds < MostRounds &&
         UpdateFuser(Kernel).fuseOne())
    ++Rounds;
  return Rounds > 0;
}

} // namespace clad
