//===- Uniformity.cpp - Between which threads a value may differ ----------===//

#include "Analysis/Uniformity.h"

#include "Analysis/Control.h"

namespace clad {
using namespace ir;

Uniformity::Uniformity(Function &Kernel, const PointsTo &Mem,
                       bool ArithmeticOnly)
    : Mem(Mem), ArithmeticOnly(ArithmeticOnly) {
  for (Value *Arg : Kernel.Body->Args)
    Known[Arg] = 0;
  do {
    Changed = false;
    Kernel.Body->walk([&](Op &O) {
      if (O.Regions.empty()) {
        for (Value *Result : O.Results)
          raise(Result, transfer(O));
        return;
      }
      for (Block *B : O.Regions)
        for (Value *Arg : B->Args)
          raise(Arg, 0);
      // Values that the walk has yet to meet start as uniform.
      forEachEdge(
          O, [&](Value *From, Value *To) { raise(To, Known.lookup(From)); });
      if (O.is(Opcode::For))
        raise(Loop(O).variable(), of(O.operand(0)) | of(O.operand(2)));
      for (Value *Result : O.Results)
        raise(Result, ArithmeticOnly ? Anything : ofControl(O));
    });
  } while (Changed);
}

void Uniformity::raise(Value *V, unsigned Bits) {
  unsigned &Slot = Known[V];
  Changed |= (Bits & ~Slot) != 0;
  Slot |= Bits;
}

unsigned Uniformity::of(Value *V) const {
  if (!V->block())
    return 0;
  auto It = Known.find(V);
  return It == Known.end() ? Anything : It->second;
}

unsigned Uniformity::ofControl(Op &O) const {
  if (O.is(Opcode::For))
    return of(O.operand(0)) | of(O.operand(1)) | of(O.operand(2));
  return of(O.is(Opcode::If) ? O.operand(0) : Loop(O).current(0));
}

unsigned Uniformity::transfer(Op &O) const {
  if (ArithmeticOnly && (!isSpeculatable(O) || O.result()->Ty->isReal()))
    return Anything;
  unsigned Bits = 0;
  for (Value *V : O.operands())
    Bits |= of(V);
  switch (O.Code) {
  case Opcode::Geometry: {
    auto Which = O.kind<Geometry>();
    if (Which <= Geometry::ThreadZ)
      return (Which == Geometry::ThreadX ? Lanes : Runs) | Warps;
    return Which <= Geometry::BlockZ ? Blocks : 0;
  }
  case Opcode::Div:
  case Opcode::Shr:
    if (O.result()->Ty->isInt() && !(of(O.operand(1)) & Lanes) &&
        (Bits & Lanes))
      return (Bits & ~Lanes) | Runs;
    return Bits;
  case Opcode::Load: {
    const ObjectSet &Element = Mem.targets(O.operand(0));
    if (!Mem.aliasesOf(Element).intersects(Mem.total().Writes))
      return O.IsVolatile ? Anything : Bits;
    // Without a race, all who read a shared element in one phase see one value.
    return Mem.isIn(O.operand(0), Space::Shared) && !O.IsVolatile
               ? Bits | Blocks
               : Anything;
  }
  case Opcode::Barrier:
    return Blocks;
  case Opcode::Vote:
    return O.kind<VoteKind>() <= VoteKind::Ballot &&
                   O.operand(0)->Int == UINT32_MAX
               ? Warps | Blocks
               : Anything;
  default:
    return O.isPure() && !O.is(Opcode::External) ? Bits : Anything;
  }
}

} // namespace clad
