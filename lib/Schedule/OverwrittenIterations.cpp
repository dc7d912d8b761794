//===- OverwrittenIterations.cpp - Runs only the last iteration -----------===//
//
// If a loop only fills the same shared elements in every iteration, from memory
// that nobody writes, then its last iteration alone leaves the same. That is
// what remains of the forward sweep of a tiled loop whose results are not
// wanted.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Staging.h"
#include "Schedule/Passes.h"

namespace clad {
using namespace ir;

static bool onlyStages(Op &For, const PointsTo &Mem) {
  if (!For.is(Opcode::For) || For.IsReversed || Loop(For).size() != 0 ||
      !For.any([](Op &O) { return O.is(Opcode::Store); }))
    return false;
  return !Mem.aliasesOf(Mem.total().Writes)
              .intersects(Mem.effectsOf(For).Reads) &&
         !For.any([&](Op &O) {
           if (O.is(Opcode::Store))
             return !Mem.isIn(O.operand(0), Space::Shared) ||
                    !storesToSameElements(O, For);
           if (O.is(Opcode::Load))
             return O.IsVolatile;
           if (O.is(Opcode::Barrier))
             return O.Parent->Parent != &For;
           return !O.isPure() && !O.is(Opcode::If) && !O.is(Opcode::For) &&
                  !O.is(Opcode::Yield);
         });
}

void skipOverwrittenIterations(Function &Kernel) {
  PointsTo Mem(Kernel);
  for (Op *For : Kernel.Body->snapshot()) {
    if (!onlyStages(*For, Mem))
      continue;
    Loop L(*For);
    Builder B(For);
    Value *Iterations = iterationsOf(B, *For);
    Op *If = B.createIf(
        B.binary(Opcode::Ne, Iterations, B.constantLike(Iterations, 0)));
    Builder Last(If->Regions[0], For->Loc);
    Value *Iteration = Last.sub(Iterations, B.constantLike(Iterations, 1));
    L.iteration()->replaceWith(Iteration);
    L.variable()->replaceWith(
        variableAt(Last, *For, For->operand(0), Iteration));
    L.body()->spliceBefore(Last.position());
    For->replaceWith(Iterations);
  }
}

} // namespace clad
