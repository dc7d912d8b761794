//===- Clobbers.cpp - What may be written, or read, after an operation ----===//

#include "Analysis/Clobbers.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

Clobbers::Clobbers(Function &Entry, const PointsTo &Mem,
                   llvm::ArrayRef<Op *> Independent)
    : Mem(Mem), Independent(Independent), LastWrite(Mem.size()),
      LastRead(Mem.size()), AfterRead(Mem.size(), UINT_MAX) {
  number(*Entry.Body, 0);
}

void Clobbers::number(Block &B, unsigned LoopStart) {
  for (Op &O : B.Ops) {
    Time[&O] = ++Clock;
    Next[&O] = LoopStart ? LoopStart : Clock + 1;
    bool Repeats = O.isLoop() && !llvm::is_contained(Independent, &O);
    for (Block *Inner : O.Regions)
      number(*Inner, Repeats && !LoopStart ? Clock : LoopStart);
    if (!O.Regions.empty() || O.isPure())
      continue;
    Effects Does = Mem.effectsOf(O);
    for (unsigned Id : Does.Writes)
      LastWrite[Id] = Clock;
    // What an atomic reads matters only through its result, which has its own
    // rules.
    if (O.is(Opcode::Atomic))
      continue;
    for (unsigned Id : Does.Reads) {
      LastRead[Id] = Clock;
      AfterRead[Id] = std::min(AfterRead[Id], Next[&O]);
    }
  }
}

bool Clobbers::happensAfter(Op &O, const ObjectSet &Objects,
                            const std::vector<unsigned> &Last) const {
  // Anything may follow an operation in a callee.
  unsigned From = std::max(Next.lookup(&O), 1U);
  for (unsigned Id : Objects)
    if (Last[Id] >= From)
      return true;
  return false;
}

bool Clobbers::isReadLater(Op &O, const ObjectSet &Objects) const {
  for (unsigned Id : Objects)
    if (Time.contains(&O) && LastRead[Id] > Time.at(&O))
      return true;
  return false;
}

bool Clobbers::isReadBefore(Op &O, const ObjectSet &Objects) const {
  for (unsigned Id : Objects)
    if (AfterRead[Id] <= Time.lookup(&O))
      return true;
  return false;
}

bool isDisturbedIn(Block &B, Op &Load, const PointsTo &Mem) {
  const ObjectSet &Objects = Mem.targets(Load.operand(0));
  bool IsShared = !Mem.isIn(Load.operand(0), Space::Local);
  for (Op *O = Load.ancestorIn(&B); O; O = O->next()) {
    if (O->isPure() || O->is(Opcode::Load))
      continue;
    Effects Does = Mem.effectsOf(*O);
    if (Does.Writes.intersects(Objects) || (IsShared && Does.Synchronises))
      return true;
  }
  return false;
}

} // namespace clad
