//===- Cooperation.cpp - For passes in which threads do each other's work -===//

#include "Schedule/Cooperation.h"

#include "Analysis/Control.h"

namespace clad {
using namespace ir;

Value *reserveRoom(Function &Kernel, uint64_t Bytes) {
  Op *Hook = nullptr;
  Kernel.Body->walk([&](Op &O) {
    if (O.Role == Role::Room)
      Hook = &O;
  });
  if (!Hook) {
    Hook = Builder(Kernel.Body->front())
               .inert("launch.room", {}, Kernel.module().intTy(32, false));
    Hook->Role = Role::Room;
    Hook->IsPure = true;
    Hook->result()->Name = "room";
  } else if (Hook != Kernel.Body->front()) {
    Hook->moveBefore(Kernel.Body->front());
  }
  Hook->Imm = std::max(Hook->Imm, static_cast<int64_t>(Bytes));
  return Hook->result();
}

ObjectSet examinedBy(Op &O, const PointsTo &Mem) {
  ObjectSet Found;
  O.walk([&](Op &Inner) {
    if (Inner.Regions.empty() && !Inner.is(Opcode::Accumulate)) {
      Effects Does = Mem.effectsOf(Inner);
      Found |= Does.Reads | Does.Writes;
    }
  });
  return Mem.aliasesOf(Found);
}

bool mayBeLocal(const Op &O, const PointsTo &Mem) {
  return isAccess(O) &&
         !Mem.allTargets(O.operand(0), [](const MemoryObject &X) {
           return X.Where != Space::Local;
         });
}

void addUnlessZero(Builder &B, Value *Element, Value *Sum) {
  Op *If = B.createIf(B.binary(Opcode::Ne, Sum, B.constantLike(Sum, 0)));
  Builder(If->Regions[0], B.Loc)
      .create(Opcode::Accumulate, {Element, Sum})
      ->setKind(Sharing::Scattered);
}

Value *along(Builder &B, Geometry First, unsigned Axis) {
  return B.geometry(static_cast<Geometry>(static_cast<unsigned>(First) + Axis));
}

Value *pin(Builder &B, Value *V) {
  Op *Pin = B.notify("clad::detail::pinned($0)", V, V->Ty);
  Pin->IsPure = true;
  return Pin->result();
}

Value *secondLaunch(Builder &B) {
  Op *Hook = B.inert("launch.is_second", {}, B.module().boolTy());
  Hook->Role = Role::SecondLaunch;
  Hook->IsPure = true;
  return Hook->result();
}

Value *laneOf(Builder &B) {
  Op *Hook =
      B.inert("clad::detail::lane_id()", {}, B.module().intTy(32, false));
  Hook->Role = Role::Lane;
  Hook->IsPure = true;
  return Hook->result();
}

} // namespace clad
