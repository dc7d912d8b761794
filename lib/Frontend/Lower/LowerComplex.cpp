//===- LowerComplex.cpp - _Complex numbers, which std::complex wraps ------===//

#include "Frontend/Lower/FunctionLowering.h"

#include "IR/Slopes.h"

using namespace clang;

namespace clad::frontend {

static QualType partType(QualType Ty) {
  const auto *Whole = Ty->getAs<ComplexType>();
  return Whole ? Whole->getElementType() : Ty;
}

Place FunctionLowering::complexPart(Place Whole, unsigned Number) {
  if (Whole.Ty->isAnyComplexType())
    Whole.Address = B.field(Whole.Address, P.Ty.memory(Whole.Ty), Number);
  Whole.Ty = partType(Whole.Ty);
  return Whole;
}

Complex FunctionLowering::loadComplex(const Place &From) {
  return {load(complexPart(From, 0)), load(complexPart(From, 1))};
}

void FunctionLowering::storeComplex(const Place &To, Complex Z) {
  store(complexPart(To, 0), Z.Re);
  store(complexPart(To, 1), Z.Im);
}

Complex FunctionLowering::convert(Complex Z, QualType To) {
  const ir::Type *Part = P.Ty.value(partType(To));
  return {B.convert(Z.Re, Part), B.convert(Z.Im, Part)};
}

// Takes a real too.
Complex FunctionLowering::complex(const Expr *E) {
  auto Here = at(E->getExprLoc());
  E = E->IgnoreParens();
  QualType Ty = E->getType();
  Value *Zero = M.constant(M.realTy(), 0);
  if (!isScalar(partType(Ty)) || partType(Ty)->isPointerType()) {
    unsupported(*E);
    return {Zero, Zero};
  }
  Zero = M.constant(P.Ty.value(partType(Ty)), 0);
  if (!Ty->isAnyComplexType())
    return {rvalue(E), Zero};
  if (E->isGLValue() || isa<CallExpr>(E))
    return loadComplex(place(E));

  Value *Storage = temporary(Ty);
  if (lookThrough(E, [&](const Expr *Inner) -> Value * {
        aggregate(Inner, Storage);
        return nullptr;
      }))
    return loadComplex({Storage, Ty});
  if (const auto *Cast = dyn_cast<CastExpr>(E))
    return convert(complex(Cast->getSubExpr()), Ty);
  if (const auto *Literal = dyn_cast<ImaginaryLiteral>(E))
    return {Zero, rvalue(Literal->getSubExpr())};
  if (isa<ImplicitValueInitExpr, CXXScalarValueInitExpr>(E))
    return {Zero, Zero};
  if (const auto *List = dyn_cast<InitListExpr>(E)) {
    if (List->getNumInits() == 2)
      return {rvalue(List->getInit(0)), rvalue(List->getInit(1))};
    return List->getNumInits() ? complex(List->getInit(0))
                               : Complex{Zero, Zero};
  }
  if (const auto *Op = dyn_cast<BinaryOperator>(E)) {
    Complex L = convert(complex(Op->getLHS()), Ty);
    return complexArithmetic(*Op, L, convert(complex(Op->getRHS()), Ty));
  }
  const auto *Op = dyn_cast<UnaryOperator>(E);
  if (!Op || Op->isIncrementDecrementOp()) {
    unsupported(*E);
    return {Zero, Zero};
  }
  Complex Z = complex(Op->getSubExpr());
  if (Op->getOpcode() == UO_Minus)
    Z.Re = B.unary(Opcode::Neg, Z.Re);
  if (Op->getOpcode() != UO_Plus)
    Z.Im = B.unary(Opcode::Neg, Z.Im);
  return Z;
}

Complex textbookProduct(ir::Builder &B, Complex L, Complex R) {
  auto Part = [&](Value *A, Value *C, Opcode Sum, Value *X, Value *Y) {
    Value *First = B.mul(A, C);
    return B.binary(Sum, First, B.mul(X, Y));
  };
  return {Part(L.Re, R.Re, Opcode::Sub, L.Im, R.Im),
          Part(L.Re, R.Im, Opcode::Add, L.Im, R.Re)};
}

/// Gives \p Z, the product or quotient of \p L and \p R, C's value where an
/// operand is infinite or the divisor is 0.
static Complex withLimits(ir::Builder &B, Complex Z, Complex L, Complex R,
                          bool Divides) {
  if (!Z.Re->Ty->isReal())
    return Z;
  Value *IsLost = B.binary(Opcode::Ne, Z.Re, Z.Re);
  IsLost = B.both(IsLost, B.binary(Opcode::Ne, Z.Im, Z.Im));
  auto Part = [&](Value *Usual, int Number) {
    auto Limit = [&](ir::Builder &Rare) {
      ir::Module &M = B.module();
      ir::Values Operands;
      for (Value *V : {L.Re, L.Im, R.Re, R.Im})
        Operands.push_back(detach(Rare, V));
      Operands.append({M.boolean(Divides), M.constant(M.intTy(), Number)});
      ir::Op *O =
          Rare.notify("clad::detail::complex_limit($0, $1, $2, $3, $4, $5)",
                      Operands, Usual->Ty);
      O->IsPure = true;
      return O->result();
    };
    return withSlopeOf(B, B.guarded(IsLost, Limit, Usual), Usual);
  };
  return {Part(Z.Re, 0), Part(Z.Im, 1)};
}

static Complex multiply(ir::Builder &B, Complex L, Complex R) {
  return withLimits(B, textbookProduct(B, L, R), L, R, false);
}

// L / R = L conj(R / s) / |R / s|^2 / s for any constant s. With the size of R
// for it, no square leaves the range of the type.
static Complex divide(ir::Builder &B, Complex L, Complex R) {
  auto Over = [&](Complex Z, Value *By) -> Complex {
    return {B.binary(Opcode::Div, Z.Re, By), B.binary(Opcode::Div, Z.Im, By)};
  };
  Value *Size = B.constantLike(R.Re, 1);
  if (Size->Ty->isReal())
    Size = B.math("fmax", {B.math("fabs", detach(B, R.Re)),
                           B.math("fabs", detach(B, R.Im))});
  Complex Unit = Over(R, Size),
          Mirror = {Unit.Re, B.unary(Opcode::Neg, Unit.Im)};
  Value *Norm = textbookProduct(B, Unit, Mirror).Re;
  Complex Z = Size->Ty->isReal() ? textbookProduct(B, L, Over(Mirror, Norm))
                                 : Over(textbookProduct(B, L, Mirror), Norm);
  return withLimits(B, Over(Z, Size), L, R, true);
}

Complex FunctionLowering::complexArithmetic(const BinaryOperator &E, Complex L,
                                            Complex R) {
  BinaryOperatorKind Kind = E.getOpcode();
  if (E.isCompoundAssignmentOp())
    Kind = BinaryOperator::getOpForCompoundAssignment(Kind);
  if (Kind == BO_Add)
    return {B.add(L.Re, R.Re), B.add(L.Im, R.Im)};
  if (Kind == BO_Sub)
    return {B.sub(L.Re, R.Re), B.sub(L.Im, R.Im)};
  Opcode Code = Kind == BO_Mul ? Opcode::Mul : Opcode::Div;
  if (!E.getRHS()->getType()->isAnyComplexType())
    return {B.binary(Code, L.Re, R.Re), B.binary(Code, L.Im, R.Re)};
  return Kind == BO_Mul ? multiply(B, L, R) : divide(B, L, R);
}

Place FunctionLowering::complexAssignment(const BinaryOperator &E) {
  Complex Z = complex(E.getRHS());
  Place Target = place(E.getLHS());
  if (Failure)
    return Target;
  if (const auto *Compound = dyn_cast<CompoundAssignOperator>(&E)) {
    QualType Computed = Compound->getComputationResultType();
    Complex Old = convert(loadComplex(Target), Computed);
    Z = complexArithmetic(E, Old, convert(Z, Computed));
  }
  storeComplex(Target, convert(Z, Target.Ty));
  return Target;
}

} // namespace clad::frontend
