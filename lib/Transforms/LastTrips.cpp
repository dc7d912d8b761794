//===- LastTrips.cpp - Skips the trips that the last one overwrites -------===//
//
// If a loop only fills the same shared cells in every trip, from memory that
// nobody writes, then its last trip alone leaves the same. That is what remains
// of the forward sweep of a tiled loop whose results are not wanted.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Staging.h"
#include "Transforms/Passes.h"

namespace clad {
using namespace ir;

static bool onlyStages(Op &For, const Memory &Mem) {
  if (!For.is(Opcode::For) || For.IsReversed || Loop(For).size() != 0 ||
      !For.any([](Op &O) { return O.is(Opcode::Store); }))
    return false;
  return !Mem.aliasesOf(Mem.total().Writes)
              .intersects(Mem.effectsOf(For).Reads) &&
         !For.any([&](Op &O) {
           if (O.is(Opcode::Store))
             return !Mem.isIn(O.operand(0), Space::Shared) ||
                    !storesToSameCells(O, For);
           if (O.is(Opcode::Load))
             return O.IsVolatile;
           if (O.is(Opcode::Barrier))
             return O.Parent->Parent != &For;
           return !O.isPure() && !O.is(Opcode::If) && !O.is(Opcode::For) &&
                  !O.is(Opcode::Yield);
         });
}

void skipOverwrittenTrips(Function &Kernel) {
  Memory Mem(Kernel);
  for (Op *For : Kernel.Body->snapshot()) {
    if (!onlyStages(*For, Mem))
      continue;
    Loop L(*For);
    Builder B(For);
    Value *Trips = tripsOf(B, *For);
    Op *If = B.createIf(B.binary(Opcode::Ne, Trips, B.constantLike(Trips, 0)));
    Builder Last(If->Regions[0], For->Loc);
    Value *Trip = Last.sub(Trips, B.constantLike(Trips, 1));
    L.trip()->replaceWith(Trip);
    L.variable()->replaceWith(variableAt(Last, *For, For->operand(0), Trip));
    L.body()->spliceBefore(Last.position());
    For->replaceWith(Trips);
  }
}

} // namespace clad
