//===- Probe.cpp - Addresses in a made-up launch --------------------------===//

#include "Analysis/Probe.h"

#include "Analysis/Control.h"
#include "Analysis/OneThread.h"

namespace clad {
using namespace ir;

/// A power of two, so that it can serve in a mask.
static constexpr int64_t DomainExtent = 1024;
static constexpr int64_t LaunchExtent = 16;

/// A number that is far from those for other seeds.
static int64_t scattered(uint64_t Seed) {
  return static_cast<int64_t>((Seed + 1) * 0x9e3779b97f4a7c15U >> 20);
}

std::optional<int64_t> Probe::resultOf(Op &O, const Offset &At) {
  if (O.is(Opcode::Geometry)) {
    if (O.kind<Geometry>() <= Geometry::ThreadZ)
      return Radius + 1 + At[O.Imm];
    return O.kind<Geometry>() <= Geometry::BlockZ ? 0 : LaunchExtent;
  }
  if (O.Role == Role::PrimalBlocks)
    return LaunchExtent;
  if (O.is(Opcode::External) &&
      (O.Role == Role::Replica || O.Role == Role::BlockRange))
    return 0;
  std::optional<int64_t> First =
      O.numOperands() ? valueOf(O.operand(0), At) : std::nullopt;
  if (!First)
    return std::nullopt;
  auto Bits = static_cast<uint64_t>(*First);
  switch (O.Code) {
  case Opcode::Convert:
    return First;
  case Opcode::Neg:
    return -Bits;
  case Opcode::Not:
    return O.result()->Ty->isInt() ? ~Bits : Bits == 0;
  case Opcode::Field:
    return Bits + O.Ty->Fields[O.Imm].Offset;
  case Opcode::Scratch:
    return Bits + scattered(O.Imm);
  case Opcode::Select:
    return valueOf(O.operand(*First ? 1 : 2), At);
  case Opcode::Load:
    if (O.result()->Ty->isPointer() ||
        (Uniform.of(O.result()) & Uniformity::WithinBlock))
      return scattered(Bits);
    return DomainExtent;
  default:
    std::optional<int64_t> Second =
        O.numOperands() == 2 ? valueOf(O.operand(1), At) : std::nullopt;
    return Second ? applyBinary(O, *First, *Second) : std::nullopt;
  }
}

std::optional<int64_t> Probe::compute(Value *V, const Offset &At) {
  if (V->Ty->isReal() || V->isUndefined())
    return std::nullopt;
  if (V->isConstant())
    return V->Int;
  if (V->Var)
    return scattered(V->Var->Id);
  if (Op *If = V->definedBy(Opcode::If)) {
    std::optional<int64_t> Condition = valueOf(If->operand(0), At);
    if (!Condition)
      return std::nullopt;
    return valueOf(If->Regions[!*Condition]->yield()->operand(V->position()),
                   At);
  }
  if (V->Def)
    return resultOf(*V->Def, At);
  Op *Outer = V->Owner->Parent;
  if (!Outer)
    return V->Ty->isPointer() ? scattered(V->position()) : DomainExtent;
  Loop L(*Outer);
  if (V == L.iteration())
    return Outer == Advanced;
  bool IsFor = Outer->is(Opcode::For);
  if (IsFor && V == L.variable()) {
    std::optional<int64_t> First = valueOf(Outer->operand(0), At);
    if (!First || Outer != Advanced)
      return First;
    int64_t Step = Outer->operand(2)->Int;
    return *First + (isUpward(Outer->kind<Opcode>()) ? Step : -Step);
  }
  return valueOf(L.initial(V->position() - (IsFor ? 2 : 1)), At);
}

std::optional<int64_t> Probe::valueOf(Value *V, const Offset &At) {
  auto [It, IsNew] = Known.try_emplace({V, At});
  if (IsNew)
    It->second = compute(V, At);
  return It->second;
}

} // namespace clad
