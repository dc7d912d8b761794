//===- OneThread.cpp - The integers of one thread of a known block --------===//

#include "Analysis/OneThread.h"

#include "Analysis/Control.h"

#include "llvm/Support/MathExtras.h"

namespace clad {
using namespace ir;

std::optional<int64_t> applyBinary(const Op &O, int64_t A, int64_t B) {
  auto X = static_cast<uint64_t>(A), Y = static_cast<uint64_t>(B);
  switch (O.Code) {
  case Opcode::Add:
    return X + Y;
  case Opcode::Sub:
    return X - Y;
  case Opcode::Mul:
    return X * Y;
  case Opcode::Div:
    return B > 0 ? std::optional(A / B) : std::nullopt;
  case Opcode::Rem:
    return B > 0 ? std::optional(A % B) : std::nullopt;
  case Opcode::And:
    return X & Y;
  case Opcode::Or:
    return X | Y;
  case Opcode::Xor:
    return X ^ Y;
  case Opcode::Shl:
    return X << Y % 64;
  case Opcode::Shr:
    return X >> Y % 64;
  case Opcode::Eq:
    return A == B;
  case Opcode::Ne:
    return A != B;
  case Opcode::Lt:
    return A < B;
  case Opcode::Le:
    return A <= B;
  case Opcode::Gt:
    return A > B;
  case Opcode::Ge:
    return A >= B;
  case Opcode::Index:
    return X + Y * O.Ty->Size;
  case Opcode::Math:
    if (O.Text == "min" || O.Text == "max")
      return O.Text == "min" ? std::min(A, B) : std::max(A, B);
    return std::nullopt;
  default:
    return std::nullopt;
  }
}

/// \p Number as the type \p Ty would hold it, if 64 signed bits can say that.
static std::optional<int64_t> wrapped(int64_t Number, const Type *Ty) {
  if (Ty->isBool())
    return Number != 0;
  if (Ty->Size >= 8)
    return Number < 0 && Ty->isInt() && !Ty->IsSigned ? std::nullopt
                                                      : std::optional(Number);
  return Ty->IsSigned ? llvm::SignExtend64(Number, Ty->bits())
                      : Number & ((int64_t{1} << Ty->bits()) - 1);
}

std::optional<int64_t> OneThread::compute(Value *V) {
  if (V->isConstant())
    return V->Int;
  if (V->Var)
    return 0;
  Op *O = V->Def;
  if (!O)
    return std::nullopt;
  if (O->isLoop())
    return forEachIteration(*O, [] { return true; }) ? Known.lookup(V)
                                                     : std::nullopt;
  if (O->is(Opcode::Geometry)) {
    const BlockShape Place = {Rank % Shape[0], Rank / Shape[0] % Shape[1],
                              Rank / Shape[0] / Shape[1]};
    if (O->Imm / 3 % 2)
      return std::nullopt;
    return (O->Imm < 3 ? Place : Shape)[O->Imm % 3];
  }
  if (!O->is(Opcode::If) && (!O->isPure() || O->is(Opcode::External)))
    return std::nullopt;
  std::optional<int64_t> First = valueOf(O->operand(0));
  if (!First)
    return std::nullopt;
  switch (O->Code) {
  case Opcode::If:
    return valueOf(O->Regions[!*First]->yield()->operand(V->position()));
  case Opcode::Select:
    return valueOf(O->operand(*First ? 1 : 2));
  case Opcode::Convert:
    return V->Ty->isPointer() || O->operand(0)->Ty->isPointer() ? std::nullopt
                                                                : First;
  case Opcode::Neg:
    return -static_cast<uint64_t>(*First);
  case Opcode::Not:
    return V->Ty->isBool() ? !*First : ~*First;
  case Opcode::Field:
    return *First + O->Ty->Fields[O->Imm].Offset;
  default:
    break;
  }
  std::optional<int64_t> Second =
      O->numOperands() == 2 ? valueOf(O->operand(1)) : std::nullopt;
  if (!Second || (O->is(Opcode::Shr) && *First < 0) ||
      (O->isComparison() && O->operand(0)->Ty->isPointer()))
    return std::nullopt;
  return applyBinary(*O, *First, *Second);
}

std::optional<int64_t> OneThread::valueOf(Value *V) {
  if (V->Ty->isReal() || V->Ty->Size > 8)
    return std::nullopt;
  if (auto It = Known.find(V); It != Known.end())
    return It->second;
  std::optional<int64_t> Number = compute(V);
  return Known[V] = Number ? wrapped(*Number, V->Ty) : Number;
}

bool OneThread::forEachIteration(Op &O, llvm::function_ref<bool()> Visit) {
  constexpr int64_t MostIterations = 32;
  Loop L(O);
  bool IsFor = O.is(Opcode::For);
  int64_t Iterations = 0, First = 0, Step = 0;
  if (IsFor) {
    if (!valueOf(O.operand(0)) || !valueOf(O.operand(1)) ||
        valueOf(O.operand(2)).value_or(0) <= 0)
      return false;
    auto Test = O.kind<Opcode>();
    int64_t Sign = isUpward(Test) ? 1 : -1;
    First = valueOf(O.operand(0)).value_or(0);
    Step = Sign * valueOf(O.operand(2)).value_or(0);
    int64_t Span = Sign * (valueOf(O.operand(1)).value_or(0) - First) -
                   (Test == Opcode::Lt || Test == Opcode::Gt);
    Iterations = Span < 0 ? 0 : Span / std::abs(Step) + 1;
  }
  std::vector<std::optional<int64_t>> State(L.size());
  for (unsigned I = 0; I < L.size(); ++I)
    State[I] = valueOf(L.initial(I));
  auto Forget = [&] {
    for (Value *Arg : L.body()->Args)
      Known.erase(Arg);
    L.body()->walk([&](Op &Inner) {
      for (Value *V : Inner.Results)
        Known.erase(V);
    });
  };
  int64_t Done = 0;
  bool IsClear = true;
  for (; IsClear && (IsFor ? Done < Iterations : State[0] != 0); ++Done) {
    Forget();
    int64_t Iteration = IsFor && O.IsReversed ? Iterations - 1 - Done : Done;
    Known[L.iteration()] = Iteration;
    if (IsFor)
      Known[L.variable()] = First + Iteration * Step;
    for (unsigned I = 0; I < L.size(); ++I)
      Known[L.current(I)] = State[I];
    IsClear = Done < MostIterations && (IsFor || State[0]) && Visit();
    for (unsigned I = 0; I < L.size(); ++I)
      State[I] = valueOf(L.next(I));
  }
  Forget();
  if (!IsClear)
    return false;
  Known[L.trips()] = Done;
  for (unsigned I = 0; I < L.size(); ++I)
    Known[L.final(I)] = State[I];
  return true;
}

} // namespace clad
