//===- Alignment.cpp - What the types on its way say of an address --------===//

#include "Analysis/Alignment.h"

namespace clad {

using namespace ir;

Phase alignmentOf(Value *Pointer) {
  Op *Step = Pointer->Def;
  if (!Step || !(Step->is(Opcode::Field) || Step->is(Opcode::Index)))
    return {};
  Phase P = alignmentOf(Step->operand(0));
  auto Size = static_cast<int64_t>(Step->Ty->Size);
  if (int64_t Align = std::min<int64_t>(Step->Ty->Align, WidestVector);
      Align > P.Align)
    P = {Align, 0};
  if (Step->is(Opcode::Field))
    P.Offset += Step->Ty->Fields[Step->Imm].Offset;
  else if (Step->operand(1)->isConstant())
    P.Offset += Step->operand(1)->Int * Size;
  else if (Size)
    P.Align = std::min(P.Align, Size & -Size);
  return {P.Align, P.Offset & (P.Align - 1)};
}

Value *markAligned(Builder &B, Value *Pointer, uint64_t Bytes) {
  Module &M = B.module();
  return B.index(Pointer, M.constant(M.intTy(), 0),
                 M.intTy(8 * std::min<uint64_t>(Bytes, WidestVector)));
}

} // namespace clad
