//===- Rounding.cpp - Marks where a program rounds ------------------------===//

#include "Differentiator/Rounding.h"

#include "Analysis/Activity.h"
#include "Differentiator/Inputs.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static bool rounds(const Op &O, const PointsTo &Mem) {
  switch (O.Code) {
  case Opcode::Load: // Of an input.
    return !Mem.targets(O.operand(0)).intersects(Mem.total().Writes);
  case Opcode::Convert:
    return O.result()->Ty->Size < O.operand(0)->Ty->Size;
  case Opcode::Math:
    return !llvm::is_contained(
        {"fabs", "fmin", "fmax", "copysign", "choose", "with_slope_of"},
        O.Text);
  default:
    return O.Code <= Opcode::Div;
  }
}

/// Takes every value to be useful, as a custom derivative may make it so.
static Activity variedIn(Function &Entry, const PointsTo &Mem,
                         const std::vector<bool> &Selected) {
  Op &End = *Entry.Body->yield();
  Values Results = End.operands(), All(Entry.Body->Args);
  Entry.walkAll([&](Op &O) { All.append(O.Results); });
  End.setOperands(All);
  Activity Act(Entry, Mem, Selected);
  End.setOperands(Results);
  return Act;
}

void markRoundings(Function &Entry, const std::vector<bool> &Selected) {
  PointsTo Mem(Entry);
  Activity Act = variedIn(Entry, Mem, Selected);
  auto Counts = [&](Value *V) { return V->Ty->isReal() && Act.isActive(V); };
  std::vector<Op *> Sites;
  Entry.walkAll([&](Op &O) {
    if (O.Results.size() == 1 && Counts(O.result()) && rounds(O, Mem))
      Sites.push_back(&O);
  });

  auto Errors =
      passEverywhere(Entry, Entry.addParam(Entry.module().realTy(), "error"));
  auto Mark = [&](Builder &B, Value *V) {
    Value *Error = Errors.at(B.position()->function()).front();
    return B.math("rounding_of", {V, B.convert(Error, V->Ty)},
                  "clad::detail::rounding_of");
  };
  for (Op *O : Sites)
    changeResult(*O, Mark);
  Builder Start(Entry.Body->front());
  for (Value *Param : Values(Entry.Body->Args))
    if (Counts(Param))
      changeParameter(Start, Param, Mark);
}

} // namespace clad
