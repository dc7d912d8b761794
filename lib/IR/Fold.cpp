//===- Fold.cpp - Algebraic identities of single operations ---------------===//
//
// No rule changes a finite result or turns a NaN into a number: the gradient
// must take the branches, and leave the values, that the primal does.
//
//===----------------------------------------------------------------------===//

#include "IR/Builder.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace clad::ir {
namespace {

llvm::APSInt exact(Value *V) {
  return llvm::APSInt(llvm::APInt(64, V->Int), !V->Ty->IsSigned);
}

template <class T> bool compare(Opcode Code, const T &A, const T &B) {
  switch (Code) {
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
  default:
    return A >= B;
  }
}

template <class T> T arithmetic(Opcode Code, const T &A, const T &B) {
  switch (Code) {
  case Opcode::Add:
    return A + B;
  case Opcode::Sub:
    return A - B;
  case Opcode::Mul:
    return A * B;
  default:
    return A / B;
  }
}

Value *evaluateBinary(Op &O, Value *A, Value *B) {
  Module &M = O.module();
  const Type *Ty = A->Ty;
  if (Ty->isReal()) {
    if (O.isComparison())
      return M.boolean(compare(O.Code, A->Real, B->Real));
    if (Ty->Size > 8)
      return M.realConstant(Ty, arithmetic(O.Code, A->Real, B->Real));
    return M.realConstant(Ty, arithmetic(O.Code, static_cast<double>(A->Real),
                                         static_cast<double>(B->Real)));
  }
  llvm::APSInt X = exact(A), Y = exact(B);
  auto Make = [&](const llvm::APSInt &N) {
    return M.constant(Ty, N.getSExtValue());
  };
  if (Ty->Size > 8)
    return nullptr;
  if (O.isComparison())
    return M.boolean(compare(O.Code, X, Y));
  switch (O.Code) {
  case Opcode::And:
    return Make(X & Y);
  case Opcode::Or:
    return Make(X | Y);
  case Opcode::Xor:
    return Make(X ^ Y);
  case Opcode::Shl:
  case Opcode::Shr:
    if (B->Int < 0 || B->Int >= Ty->bits())
      return nullptr;
    return Make(O.is(Opcode::Shl) ? X << B->Int : X >> B->Int);
  case Opcode::Rem:
    return B->is(0) ? nullptr : Make(X % Y);
  default:
    if (O.is(Opcode::Div) && B->is(0))
      return nullptr;
    return Make(arithmetic(O.Code, X, Y));
  }
}

Value *operandOf(Value *V, Opcode Code) {
  Op *O = V->definedBy(Code);
  return O ? O->operand(0) : nullptr;
}

/// A number that is `Source << Shift & Mask`.
struct Bits {
  Value *Source;
  int64_t Shift;
  uint64_t Mask;
};

Bits bitsOf(Value *V) {
  uint64_t All = llvm::maskTrailingOnes<uint64_t>(V->Ty->bits());
  Op *O = V->Def;
  if (!O || !O->isPure() || !O->numOperands())
    return {V, 0, All};
  const Type *From = O->operand(0)->Ty;
  Value *By = O->numOperands() == 2 ? O->operand(1) : nullptr;
  bool Shifts = (O->is(Opcode::Shl) || O->is(Opcode::Shr)) &&
                By->isConstant() && By->Int >= 0 && By->Int < V->Ty->bits();
  if (!From->isInt() || From->IsSigned || From->Size > 8 ||
      !(Shifts || O->is(Opcode::Convert) ||
        (O->is(Opcode::And) && By->isConstant())))
    return {V, 0, All};
  auto [Source, Shift, Mask] = bitsOf(O->operand(0));
  if (O->is(Opcode::Shl))
    return {Source, Shift + By->Int, Mask << By->Int & All};
  if (O->is(Opcode::Shr))
    return {Source, Shift - By->Int, Mask >> By->Int};
  return {Source, Shift, Mask & (By ? By->Int : All)};
}

/// A bit-field is stored and loaded byte by byte.
Value *foldJoinedBits(Op &O) {
  const Type *Ty = O.result()->Ty;
  if (!O.is(Opcode::Or) || Ty->IsSigned || Ty->Size > 8)
    return nullptr;
  Bits A = bitsOf(O.operand(0)), B = bitsOf(O.operand(1));
  if (A.Source != B.Source || A.Shift || B.Shift)
    return nullptr;
  Builder Build(&O);
  return Build.both(
      Build.convert(A.Source, Ty),
      O.module().constant(Ty, static_cast<int64_t>(A.Mask | B.Mask)));
}

Value *foldLogic(Op &O, Value *A, Value *B) {
  bool IsAnd = O.is(Opcode::And);
  if (A->isConstant())
    std::swap(A, B);
  if (B->is(0))
    return IsAnd ? B : A;
  if (A == B)
    return A;
  if (!A->Ty->isBool())
    return foldJoinedBits(O);
  if (B->is(1))
    return IsAnd ? A : B;
  if (operandOf(A, Opcode::Not) == B || operandOf(B, Opcode::Not) == A)
    return O.module().boolean(!IsAnd);
  return nullptr;
}

Value *foldComparison(Op &O, Value *A, Value *B) {
  Builder Build(&O);
  if (A == B && !A->Ty->isReal())
    return O.module().boolean(compare(O.Code, 0, 0));
  if (!(O.is(Opcode::Eq) || O.is(Opcode::Ne)) || !B->isConstant())
    return nullptr;
  // A test of a choice between constants is a test of its condition.
  auto Test = [&](Value *V) { return Build.binary(O.Code, V, B); };
  if (Value *Flag = operandOf(A, Opcode::Convert); Flag && Flag->Ty->isBool())
    return Build.select(Flag, Test(Build.constantLike(A, 1)),
                        Test(Build.constantLike(A, 0)));
  if (Op *Choice = A->definedBy(Opcode::Select))
    if (Choice->operand(1)->isConstant() && Choice->operand(2)->isConstant())
      return Build.select(Choice->operand(0), Test(Choice->operand(1)),
                          Test(Choice->operand(2)));
  return nullptr;
}

/// A sum or difference of two values behind one gate needs one test.
Value *foldGatedSum(Op &O) {
  Value *A = O.operand(0), *B = O.operand(1);
  Value *Gate = operandOf(A, Opcode::Gate);
  if (!Gate || Gate != operandOf(B, Opcode::Gate))
    return nullptr;
  Builder Build(&O);
  return Build.gate(
      Gate, Build.binary(O.Code, A->Def->operand(1), B->Def->operand(1)));
}

Value *foldGate(Op &O) {
  Value *Gate = O.operand(0), *V = O.operand(1);
  Builder Build(&O);
  if (Gate->is(0))
    return Build.constantLike(V, 0);
  if (Gate->isConstant() || Gate == V || V->is(0) ||
      operandOf(V, Opcode::Gate) == Gate)
    return V;
  if (Value *Positive = operandOf(Gate, Opcode::Neg))
    return Build.gate(Positive, V);
  // The sign goes outside, where a sum can absorb it.
  if (Value *Positive = operandOf(V, Opcode::Neg))
    return Build.unary(Opcode::Neg, Build.gate(Gate, Positive));
  return nullptr;
}

Value *foldBinary(Op &O) {
  Value *A = O.operand(0), *B = O.operand(1);
  if (A->isConstant() && B->isConstant())
    return evaluateBinary(O, A, B);
  if (O.isComparison())
    return foldComparison(O, A, B);
  Builder Build(&O);
  bool IsInt = A->Ty->isInt();
  Value *MinusA = operandOf(A, Opcode::Neg),
        *MinusB = operandOf(B, Opcode::Neg);
  switch (O.Code) {
  case Opcode::Add:
    if (A->is(0) || B->is(0))
      return A->is(0) ? B : A;
    if (Value *Sum = foldGatedSum(O))
      return Sum;
    if (A == B && !IsInt)
      return Build.mul(Build.constantLike(A, 2), A);
    if (MinusB)
      return Build.sub(A, MinusB);
    return MinusA ? Build.sub(B, MinusA) : nullptr;
  case Opcode::Sub:
    if (B->is(0))
      return A;
    if (IsInt && A == B)
      return Build.constantLike(A, 0);
    return MinusB ? Build.add(A, MinusB) : foldGatedSum(O);
  case Opcode::Mul:
    if (A->is(1) || (IsInt && B->is(0)))
      return B;
    if (B->is(1) || (IsInt && A->is(0)))
      return A;
    if (A->is(-1) || B->is(-1))
      return Build.unary(Opcode::Neg, A->is(-1) ? B : A);
    return MinusA && MinusB ? Build.mul(MinusA, MinusB) : nullptr;
  case Opcode::Div:
    return B->is(1) ? A : nullptr;
  case Opcode::And:
  case Opcode::Or:
    return foldLogic(O, A, B);
  case Opcode::Xor:
  case Opcode::Shl:
  case Opcode::Shr:
    return B->is(0) ? A : nullptr;
  default:
    return nullptr;
  }
}

Value *foldUnary(Op &O) {
  Value *A = O.operand(0);
  Module &M = O.module();
  if (Value *Twice = operandOf(A, O.Code))
    return Twice;
  if (!A->isConstant() || (A->Ty->isInt() && A->Ty->Size > 8))
    return nullptr;
  if (O.is(Opcode::Not))
    return M.constant(A->Ty, A->Ty->isBool() ? !A->Int : ~A->Int);
  if (A->Ty->isReal())
    return M.realConstant(A->Ty, -A->Real);
  return M.constant(A->Ty, (-exact(A)).getSExtValue());
}

Value *foldSelect(Op &O) {
  Value *C = O.operand(0), *A = O.operand(1), *B = O.operand(2);
  Builder Build(&O);
  if (C->isConstant())
    return C->is(1) ? A : B;
  if (A == B || B->isUndefined())
    return A;
  if (A->isUndefined())
    return B;
  if (Value *Positive = operandOf(C, Opcode::Not))
    return Build.select(Positive, B, A);
  if (operandOf(A, Opcode::Select) == C)
    return Build.select(C, A->Def->operand(1), B);
  if (operandOf(B, Opcode::Select) == C)
    return Build.select(C, A, B->Def->operand(2));
  if (!A->Ty->isBool())
    return nullptr;
  if (A->isConstant())
    return A->is(1) ? Build.binary(Opcode::Or, C, B)
                    : Build.both(Build.invert(C), B);
  if (B->isConstant())
    return B->is(0) ? Build.both(C, A)
                    : Build.binary(Opcode::Or, Build.invert(C), A);
  return nullptr;
}

/// The word that the low half of \p V is, if that was joined from two.
Value *lowWordOf(Value *V) {
  auto Shifted = [](Value *Part, Opcode Code) {
    return Part->definedBy(Code) && Part->Def->operand(1)->is(32)
               ? Part->Def->operand(0)
               : nullptr;
  };
  Value *Upper = Shifted(V, Opcode::Shr);
  Op *Join = (Upper ? Upper : V)->definedBy(Opcode::Or);
  Value *Low = Join ? operandOf(Join->operand(0), Opcode::Convert) : nullptr;
  Value *High = Low ? Shifted(Join->operand(1), Opcode::Shl) : nullptr;
  if (!High || V->Ty->Size != 8 || Low->Ty != Join->module().intTy(32, false))
    return nullptr;
  High = operandOf(High, Opcode::Convert);
  return !Upper ? Low : High && High->Ty == Low->Ty ? High : nullptr;
}

Value *foldConvert(Op &O) {
  Value *A = O.operand(0);
  Module &M = O.module();
  const Type *From = A->Ty, *To = O.result()->Ty;
  if (From == To || (From->isPointer() && To->isPointer()))
    return A;
  if (A->isUndefined())
    return M.undefined(To);
  if (To->isBool())
    return Builder(&O).binary(Opcode::Ne, A, M.constant(From, 0));
  if (Value *Word = To->isInt() && To->Size == 4 ? lowWordOf(A) : nullptr)
    return Builder(&O).convert(Word, To);
  if (Value *Source = operandOf(A, Opcode::Convert)) {
    // Widening and coming back changes nothing.
    if (Source->Ty == To && From->Kind == To->Kind && From->Size >= To->Size)
      return Source;
  }
  if (!A->isConstant() || (To->isInt() && To->Size > 8))
    return nullptr;
  if (From->isReal() && To->isReal())
    return M.realConstant(To, A->Real);
  if (From->isReal())
    return std::fabs(A->Real) < 0x1p31L && (To->IsSigned || A->Real >= 0)
               ? M.constant(To, static_cast<int64_t>(A->Real))
               : nullptr;
  if (To->isReal() && !From->IsSigned)
    return M.realConstant(To, static_cast<uint64_t>(A->Int));
  return M.constant(To, A->Int);
}

Value *foldBitcast(Op &O) {
  Value *A = O.operand(0);
  const Type *To = O.result()->Ty;
  Builder Build(&O);
  if (A->isUndefined())
    return O.module().undefined(To);
  if (A->Ty == To || (!A->Ty->isReal() && !To->isReal()))
    return Build.convert(A, To);
  if (A->is(0) && !std::signbit(A->Real))
    return O.module().constant(To, 0);
  Value *Source = A;
  while (Source->definedBy(Opcode::Convert) && Source->Ty->isInt() &&
         Source->Def->operand(0)->Ty->isInt() &&
         Source->Def->operand(0)->Ty->Size == To->Size)
    Source = Source->Def->operand(0);
  Source = operandOf(Source, Opcode::Bitcast);
  return Source ? Build.bitcast(Source, To) : nullptr;
}

Value *foldMath(Op &O) {
  Value *A = O.operand(0);
  if (O.Text == "pow" && O.operand(1)->is(1))
    return A;
  if ((O.Text == "min" || O.Text == "max") && A->isConstant() &&
      O.operand(1)->isConstant())
    return (exact(A) < exact(O.operand(1))) == (O.Text == "min") ? A
                                                                 : O.operand(1);
  return nullptr;
}

Value *foldIterations(Op &O) {
  if (!llvm::all_of(O.operands(), [](Value *V) { return V->isConstant(); }) ||
      O.operand(2)->Int <= 0)
    return nullptr;
  auto Test = O.kind<Opcode>();
  const Type *Ty = O.result()->Ty;
  llvm::APSInt First = exact(O.operand(0)), Bound = exact(O.operand(1));
  if (!compare(Test, First, Bound))
    return O.module().constant(Ty, 0);
  uint64_t Span =
      (First < Bound ? Bound - First : First - Bound).getZExtValue();
  if (Test == Opcode::Lt || Test == Opcode::Gt)
    --Span;
  return O.module().constant(
      Ty, static_cast<int64_t>(Span / O.operand(2)->Int + 1));
}

} // namespace

Value *fold(Op &O) {
  if (O.Code <= Opcode::Shr || O.isComparison())
    return foldBinary(O);
  switch (O.Code) {
  case Opcode::Neg:
  case Opcode::Not:
    return foldUnary(O);
  case Opcode::Select:
    return foldSelect(O);
  case Opcode::Convert:
    return foldConvert(O);
  case Opcode::Bitcast:
    return foldBitcast(O);
  case Opcode::Math:
    return foldMath(O);
  case Opcode::Iterations:
    return foldIterations(O);
  case Opcode::Detach:
    return O.operand(0)->isConstant() ? O.operand(0) : nullptr;
  case Opcode::Gate:
    return foldGate(O);
  case Opcode::Index:
    // The decay of an array stays, since it reads better than a cast.
    return O.operand(1)->is(0) && O.operand(0)->Ty->Element == O.Ty
               ? O.operand(0)
               : nullptr;
  case Opcode::Distance:
    return O.operand(0) == O.operand(1)
               ? Builder(&O).constantLike(O.result(), 0)
               : nullptr;
  default:
    return nullptr;
  }
}

} // namespace clad::ir
