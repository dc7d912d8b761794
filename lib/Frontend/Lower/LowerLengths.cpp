//===- LowerLengths.cpp - Variable-length arrays --------------------------===//

#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/OwnerModels.h"

using namespace clang;

namespace clad::frontend {

void FunctionLowering::evaluateLengths(QualType Ty) {
  while (Ty->isVariablyModifiedType()) {
    const ArrayType *Array = Ctx.getAsArrayType(Ty);
    const auto *Variable = dyn_cast_or_null<VariableArrayType>(Array);
    if (Variable && !Lengths.contains(Variable->getSizeExpr())) {
      Value *Length = rvalue(Variable->getSizeExpr());
      Lengths[Variable->getSizeExpr()] = B.convert(Length, M.intTy(64));
    }
    if (!Array && !Ty->isPointerOrReferenceType())
      return;
    Ty = Array ? Array->getElementType() : Ty->getPointeeType();
  }
}

Value *FunctionLowering::elementCount(QualType Ty) {
  Value *Count = M.constant(M.intTy(64), 1);
  for (const ArrayType *Array; (Array = Ctx.getAsArrayType(Ty));
       Ty = Array->getElementType()) {
    const auto *Variable = dyn_cast<VariableArrayType>(Array);
    Value *Length = Variable ? Lengths.lookup(Variable->getSizeExpr())
                             : B.constantLike(Count, P.Ty.memory(Ty)->Count);
    if (!Length)
      unsupported(here(), "a variable-length array that has no declaration");
    Count = Length ? B.mul(Count, Length) : Count;
  }
  return Count;
}

Value *FunctionLowering::variableSize(QualType Ty) {
  const ir::Type *SizeTy = P.Ty.value(Ctx.getSizeType());
  return B.mul(
      B.convert(elementCount(Ty), SizeTy),
      M.constant(SizeTy, P.Ty.memory(Ctx.getBaseElementType(Ty))->Size));
}

// The reverse sweep needs its adjoint after its scope has ended, so it goes on
// the heap.
void FunctionLowering::declareVariableArray(const VarDecl &Var) {
  QualType Ty = Var.getType(), Element = Ctx.getBaseElementType(Ty);
  const ir::Type *Lowered = P.Ty.memory(Element);
  Value *First = frontend::allocate(B, variableSize(Ty));
  noteElementType(First, Lowered);
  First->Name = Var.getName();
  Locals[&Var] = First;
  Cleanups.push_back({First, Ty, nullptr, /*OutlivesExpression=*/true});
  const auto *Construct = dyn_cast_or_null<CXXConstructExpr>(Var.getInit());
  if (Element.isDestructedType() || (Var.getInit() && !Construct))
    return unsupported(
        Var.getLocation(),
        "a variable-length array with destructors or an initialiser");
  Value *Count = elementCount(Ty);
  if (Construct)
    repeat(B.constantLike(Count, 0), Count, [&](Value *I) {
      construct(*Construct, B.index(First, I, Lowered), Element);
    });
}

// It is on the heap too, until the function returns.
Value *FunctionLowering::stackBlock(const CallExpr &E) {
  Value *Block = frontend::allocate(B, rvalue(E.getArg(0)));
  for (ir::Op *O = Block->Def; O; O = O->parentOp())
    if (O->isLoop())
      unsupported(E.getExprLoc(), "'alloca' in a loop");
  ir::Builder Start(F.Body->front());
  StackBlocks.push_back(Start.allocaOf(Block->Ty));
  Start.zero(StackBlocks.back(), Block->Ty);
  B.store(StackBlocks.back(), Block);
  return Block;
}

} // namespace clad::frontend
