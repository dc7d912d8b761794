//===- Cost.cpp - What operations cost on a GPU ---------------------------===//

#include "Analysis/Cost.h"

#include "Analysis/Control.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static unsigned mathCost(const Op &O) {
  if (llvm::is_contained({"min", "max", "fmin", "fmax", "fabs", "fma", "floor",
                          "ceil", "rint", "trunc", "copysign", "saturate",
                          "choose", "with_slope_of"},
                         O.Text))
    return 1;
  if (llvm::StringRef(O.Spelling).contains("__"))
    return 4;
  if (llvm::is_contained({"sqrt", "rsqrt", "rcp", "exp", "exp2"}, O.Text))
    return 10;
  return O.Text == "pow" ? 60 : 24;
}

unsigned ownCost(const Op &O) {
  Value *Typical = !O.Results.empty() ? O.result()
                   : O.numOperands()  ? O.operand(O.numOperands() - 1)
                                      : nullptr;
  unsigned Words = Typical && Typical->Ty->Size > 4 ? 2 : 1;
  switch (O.Code) {
  case Opcode::Yield:
  case Opcode::Alloca:
  case Opcode::Geometry:
  case Opcode::Field:
  case Opcode::Index:
  case Opcode::Neg:
  case Opcode::Convert:
    return 0;
  case Opcode::Div:
  case Opcode::Rem:
    return O.operand(1)->isConstant() && O.result()->Ty->isInt()
               ? 2
               : 10 * Words * Words;
  case Opcode::Math:
    return mathCost(O) == 1 ? Words : mathCost(O) * Words * Words;
  case Opcode::Load:
  case Opcode::Store:
  case Opcode::Shuffle:
    return 4 * Words;
  case Opcode::Accumulate:
  case Opcode::Exchange:
  case Opcode::Atomic:
    return 16 * Words;
  case Opcode::Barrier:
  case Opcode::Tiles:
    return 32;
  default:
    return Words;
  }
}

double likelyIterations(Op &L) {
  constexpr double UnknownIterations = 32;
  std::optional<uint64_t> Iterations = maxIterations(L);
  return Iterations ? static_cast<double>(*Iterations) : UnknownIterations;
}

double costOf(Block &B) {
  double Sum = 0;
  for (Op &O : B.Ops)
    Sum += costOf(O);
  return Sum;
}

double costOf(Op &O) {
  double Sum = ownCost(O);
  for (Block *Inner : O.Regions)
    Sum += costOf(*Inner);
  return O.isLoop() ? Sum * likelyIterations(O) : Sum;
}

double frequencyOf(Op &O) {
  double Product = 1;
  for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp())
    if (Outer->isLoop())
      Product *= likelyIterations(*Outer);
  return Product;
}

} // namespace clad
