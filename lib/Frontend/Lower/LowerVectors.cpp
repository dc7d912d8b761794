//===- LowerVectors.cpp - Vector types, lane by lane ----------------------===//

#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Library.h"

using namespace clang;

namespace clad::frontend {

ir::Values FunctionLowering::lanes(const Expr *E) {
  return E->getType()->isVectorType()
             ? loadLanes(P, B, address(E), E->getType())
             : ir::Values();
}

/// The same bits, in lanes of the type \p To.
static ir::Values reinterpreted(ir::Builder &B, ArrayRef<Value *> Lanes,
                                const ir::Type *To) {
  ir::Module &M = B.module();
  ir::Values Result;
  if (Lanes.empty() || To->Size > sizeof(uint64_t) ||
      Lanes[0]->Ty->Size > sizeof(uint64_t))
    return Result;
  unsigned From = Lanes[0]->Ty->bits();
  const ir::Type *Old = M.intTy(From, false), *New = M.intTy(To->bits(), false);
  auto Shift = [&](Opcode Code, Value *V, unsigned By) {
    return B.binary(Code, V, M.constant(M.intTy(), By));
  };
  for (unsigned Bit = 0; Bit < From * Lanes.size(); Bit += To->bits()) {
    Value *V = Lanes[Bit / From];
    if (From != To->bits())
      V = B.convert(Shift(Opcode::Shr, B.bitcast(V, Old), Bit % From), New);
    for (unsigned Next = From; Next < To->bits(); Next += From)
      V = B.binary(
          Opcode::Or, V,
          Shift(Opcode::Shl,
                B.convert(B.bitcast(Lanes[(Bit + Next) / From], Old), New),
                Next));
    Result.push_back(B.bitcast(V, To));
  }
  return Result;
}

ir::Values FunctionLowering::vectorArithmetic(BinaryOperatorKind Kind,
                                              const BinaryOperator &E) {
  ir::Values Left = lanes(E.getLHS()), Right = lanes(E.getRHS());
  if (Failure || Left.empty() || Left.size() != Right.size() ||
      E.isLogicalOp() || Left[0]->Ty != Right[0]->Ty)
    return {};
  QualType Lane = E.getType()->castAs<VectorType>()->getElementType();
  for (auto [L, R] : llvm::zip(Left, Right)) {
    // Narrow lanes wrap.
    auto Widened = [&](Value *V) {
      return V->Ty->Size < 4 ? B.convert(V, M.intTy()) : V;
    };
    L = arithmetic(Kind, Widened(L), Widened(R), Lane, Lane);
    L = L->Ty->isBool() ? B.select(L, M.constant(P.Ty.value(Lane), -1),
                                   M.constant(P.Ty.value(Lane), 0))
                        : B.convert(L, P.Ty.value(Lane));
  }
  return Left;
}

ir::Values FunctionLowering::vectorExpression(const Expr &E) {
  const auto *Vector = E.getType()->castAs<VectorType>();
  if (!isScalar(Vector->getElementType()) ||
      Vector->getElementType()->isBooleanType())
    return {};
  const ir::Type *Lane = P.Ty.value(Vector->getElementType());
  ir::Values Result;
  if (const auto *Op = dyn_cast<BinaryOperator>(&E))
    return vectorArithmetic(Op->getOpcode(), *Op);
  if (const auto *Cast = dyn_cast<CastExpr>(&E)) {
    if (Cast->getCastKind() == CK_BitCast)
      return reinterpreted(B, lanes(Cast->getSubExpr()), Lane);
    if (Cast->getCastKind() == CK_VectorSplat)
      Result.assign(Vector->getNumElements(),
                    B.convert(rvalue(Cast->getSubExpr()), Lane));
  } else if (const auto *List = dyn_cast<InitListExpr>(&E)) {
    for (const Expr *Init : List->inits())
      Result.push_back(rvalue(Init));
    Result.resize(Vector->getNumElements(), M.constant(Lane, 0));
  } else if (const auto *Shuffle = dyn_cast<ShuffleVectorExpr>(&E)) {
    ir::Values Both = lanes(Shuffle->getExpr(0));
    Both.append(lanes(Shuffle->getExpr(1)));
    for (unsigned I = 2; I < Shuffle->getNumSubExprs(); ++I) {
      llvm::APSInt Index = Shuffle->getShuffleMaskIdx(I - 2);
      Result.push_back(Index.isNegative() || Index.isAllOnes()
                           ? M.constant(Lane, 0)
                           : Both[Index.getZExtValue()]);
    }
  } else if (const auto *Conversion = dyn_cast<ConvertVectorExpr>(&E)) {
    for (Value *V : lanes(Conversion->getSrcExpr()))
      Result.push_back(B.convert(V, Lane));
  } else if (const auto *Op = dyn_cast<UnaryOperator>(&E);
             Op && (Op->getOpcode() == UO_Minus || Op->getOpcode() == UO_Not) &&
             Lane->Size >= 4) {
    for (Value *V : lanes(Op->getSubExpr()))
      Result.push_back(
          B.unary(Op->getOpcode() == UO_Minus ? Opcode::Neg : Opcode::Not, V));
  }
  return Result;
}

} // namespace clad::frontend
