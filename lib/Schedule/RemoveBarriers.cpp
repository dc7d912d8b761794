//===- RemoveBarriers.cpp - Removes barriers that order nothing -----------===//

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Schedule/Passes.h"

namespace clad {
using namespace ir;
namespace {

/// What threads do on the paths from a barrier to the nearest ones on one side.
class PhaseScan {
public:
  PhaseScan(const PointsTo &Mem, bool IsForward)
      : Mem(Mem), IsForward(IsForward) {}

  Effects from(Op &Barrier) {
    for (Op *At = &Barrier; scan(step(At)) && (At = At->parentOp());)
      if (At->isLoop())
        scan(entrance(*At->Regions[0]));
    return Sum;
  }

private:
  Op *step(Op *O) const { return IsForward ? O->next() : O->previous(); }
  Op *entrance(Block &B) const { return IsForward ? B.front() : B.yield(); }

  /// Returns whether a path reaches the end of the block.
  bool scan(Op *O) {
    for (; O; O = step(O)) {
      if (isBlockBarrier(*O))
        return false;
      bool Passes = !O->is(Opcode::If);
      for (Block *Inner : O->Regions)
        Passes |= scan(entrance(*Inner));
      if (!Passes)
        return false;
      if (O->Regions.empty() && !O->isPure() && !O->is(Opcode::Push) &&
          !O->is(Opcode::Pop))
        Sum.merge(Mem.effectsOf(*O));
    }
    return true;
  }

  const PointsTo &Mem;
  bool IsForward;
  Effects Sum;
};

} // namespace

void removeBarriers(Function &Kernel) {
  PointsTo Mem(Kernel);
  auto Common = [&](const ObjectSet &Objects) {
    ObjectSet Seen;
    for (unsigned Id : Mem.aliasesOf(Objects))
      if (Mem[Id].Where != Space::Local)
        Seen.set(Id);
    return Seen;
  };
  Kernel.Body->walk([&](Op &O) {
    if (!O.is(Opcode::Barrier) && !O.is(Opcode::WarpBarrier))
      return;
    if (!O.Results.empty())
      return;
    Effects Before = PhaseScan(Mem, false).from(O);
    Effects After = PhaseScan(Mem, true).from(O);
    if (!Before.IsObservable && !After.IsObservable &&
        !Common(Before.Writes).intersects(After.Reads | After.Writes) &&
        !Common(Before.Reads).intersects(After.Writes))
      O.erase();
  });
}

} // namespace clad
