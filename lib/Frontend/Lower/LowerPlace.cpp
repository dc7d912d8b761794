//===- LowerPlace.cpp - Expressions that designate an object --------------===//

#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Library.h"

#include "clang/AST/RecordLayout.h"

using namespace clang;

namespace clad::frontend {

Place FunctionLowering::place(const Expr *E) {
  auto Here = at(E->getExprLoc());
  Place Result = designate(E);
  Result.Ty = E->getType();
  if (const RecordDecl *Record = Result.Ty->getAsRecordDecl())
    Result.IsDetached |= P.isConstant(*Record);
  if (!Result.Address || !Result.Address->Ty->isPointer()) {
    unsupported(*E);
    Result.Address = M.undefined(P.Ty.pointerTo(Result.Ty));
  }
  return Result;
}

Value *FunctionLowering::address(const Expr *E) {
  Place Object = place(E);
  if (Object.BitField)
    unsupported(E->getExprLoc(), "a choice between bit-fields");
  return Object.IsDetached ? detach(B, Object.Address) : Object.Address;
}

Place FunctionLowering::designate(const Expr *E) {
  E = E->IgnoreParens();
  QualType Ty = E->getType();
  if (E->isPRValue()) {
    Value *Storage = temporary(Ty);
    initialize({Storage, Ty}, E);
    destroyLater(Storage, Ty, /*OutlivesExpression=*/false);
    return {Storage, Ty};
  }
  // A single inner place is passed on whole, as it may be a bit-field.
  std::optional<Place> Inner;
  bool IsChoice = isa<AbstractConditionalOperator>(E);
  if (auto Address = lookThrough(E, [&](const Expr *Part) {
        return IsChoice ? address(Part) : Inner.emplace(place(Part)).Address;
      }))
    return Inner.value_or(Place{*Address, Ty});
  if (const auto *Cast = dyn_cast<CastExpr>(E))
    return castPlace(*Cast);
  if (const auto *Call = dyn_cast<CallExpr>(E))
    return {call(*Call), Ty};
  if (const auto *Op = dyn_cast<BinaryOperator>(E))
    return Op->isAssignmentOp() ? assignment(*Op) : memberByPointer(*Op);

  switch (E->getStmtClass()) {
  case Stmt::DeclRefExprClass:
    return variable(*llvm::cast<DeclRefExpr>(E)->getDecl(), *E);
  case Stmt::MemberExprClass: {
    const auto *Member = llvm::cast<MemberExpr>(E);
    const Expr *Base = Member->getBase();
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    if (!Field) {
      discard(Base);
      return variable(*Member->getMemberDecl(), *E);
    }
    return member(Member->isArrow() ? Place{rvalue(Base), {}} : place(Base),
                  *Field);
  }
  case Stmt::ArraySubscriptExprClass: {
    const auto *Subscript = llvm::cast<ArraySubscriptExpr>(E);
    const Expr *Left = Subscript->getLHS(), *Right = Subscript->getRHS();
    if (Left->getType()->isVectorType()) {
      Value *Vector = address(Left);
      return {B.index(Vector, rvalue(Right), P.Ty.memory(Ty)), Ty};
    }
    Value *L = rvalue(Left);
    Value *R = rvalue(Right);
    return {arithmetic(BO_Add, L, R, Left->getType(), Right->getType()), Ty};
  }
  case Stmt::UnaryOperatorClass: {
    const auto *Op = llvm::cast<UnaryOperator>(E);
    Value *Old = nullptr;
    if (Op->isPrefix())
      return increment(*Op, Old);
    if (Op->getOpcode() == UO_Deref)
      return {rvalue(Op->getSubExpr()), Ty};
    return complexPart(place(Op->getSubExpr()), Op->getOpcode() == UO_Imag);
  }
  case Stmt::MaterializeTemporaryExprClass: {
    const auto *Temporary = llvm::cast<MaterializeTemporaryExpr>(E);
    const ValueDecl *Owner = Temporary->getExtendingDecl();
    Value *Storage = temporary(Ty, Owner ? identifierFor(*Owner) : "");
    initialize({Storage, Ty.getUnqualifiedType()}, Temporary->getSubExpr());
    destroyLater(Storage, Ty, /*OutlivesExpression=*/Owner != nullptr);
    return {Storage, Ty};
  }
  case Stmt::CompoundLiteralExprClass:
    return place(llvm::cast<CompoundLiteralExpr>(E)->getInitializer());
  case Stmt::OpaqueValueExprClass:
    return {Bound.lookup(llvm::cast<OpaqueValueExpr>(E)), Ty};
  case Stmt::StringLiteralClass:
    return {P.global(*llvm::cast<StringLiteral>(E)), Ty};
  case Stmt::CXXTypeidExprClass: {
    const auto *Typeid = llvm::cast<CXXTypeidExpr>(E);
    return Typeid->isTypeOperand()
               ? Place{P.typeInfo(Typeid->getTypeOperand(Ctx)), Ty}
               : Place();
  }
  case Stmt::PredefinedExprClass:
    return {P.global(*llvm::cast<PredefinedExpr>(E)->getFunctionName()), Ty};
  default:
    return {};
  }
}

Place FunctionLowering::variable(const ValueDecl &D, const Expr &Use) {
  if (const auto *Function = dyn_cast<FunctionDecl>(&D))
    return {P.global(*Function), {}};
  bool IsDetached = isNonDifferentiable(D);
  if (const FieldDecl *Capture = Captures.lookup(&D))
    return member({Closure, {}, nullptr, IsDetached}, *Capture);
  if (const auto *Binding = dyn_cast<BindingDecl>(&D))
    return place(Binding->getBinding());

  const auto *Var = dyn_cast<VarDecl>(&D);
  if (!Var)
    return {};
  // The built-in variables are empty, and exist only to name their members.
  if (isGeometryVariable(*Var))
    return {M.constant(P.Ty.pointerTo(Var->getType()), 0), {}};
  Value *Storage = Locals.lookup(Var);
  const auto *Ref = dyn_cast<DeclRefExpr>(&Use);
  const auto *Member = dyn_cast<MemberExpr>(&Use);
  bool IsFoldedAway = ((Ref && Ref->isNonOdrUse() == NOUR_Constant) ||
                       (Member && Member->isNonOdrUse() == NOUR_Constant)) &&
                      isScalar(Var->getType());
  if (!Storage && (Var->hasLocalStorage() || IsFoldedAway)) {
    // A constant that a lambda need not capture, or that may have no address.
    const Expr *Init = Var->getAnyInitializer();
    if (!Init || isa<ParmVarDecl>(Var))
      return {};
    Storage = temporary(Var->getType(), Var->getName());
    initialize({Storage, Var->getType()}, Init);
  }
  if (!Storage)
    return {P.global(*Var), {}, nullptr, IsDetached};
  if (Var->getType()->isReferenceType())
    Storage = B.load(Storage, P.Ty.value(Var->getType()));
  return {Storage, {}, nullptr, IsDetached};
}

Place FunctionLowering::member(Place Object, const FieldDecl &Field) {
  Object.Ty = Field.getType().getNonReferenceType();
  Object.IsDetached |=
      isNonDifferentiable(Field) || P.isConstant(*Field.getParent());
  if (Field.isBitField()) {
    Object.BitField = &Field;
    return Object;
  }
  Object.Address = P.Ty.field(B, Object.Address, Field);
  if (Field.getType()->isReferenceType())
    Object.Address = B.load(Object.Address, P.Ty.value(Field.getType()));
  return Object;
}

// A pointer to a data member holds the member's offset.
Place FunctionLowering::memberByPointer(const BinaryOperator &E) {
  Value *Object =
      E.getOpcode() == BO_PtrMemI ? rvalue(E.getLHS()) : address(E.getLHS());
  Value *Offset = B.load(address(E.getRHS()), M.intTy(64));
  return {B.index(Object, Offset, M.intTy(8)), E.getType()};
}

Value *FunctionLowering::convertClass(Value *Object, const CastExpr &E) {
  bool IsDown = E.getCastKind() == CK_BaseToDerived;
  QualType DerivedTy = IsDown ? E.getType() : E.getSubExpr()->getType();
  const CXXRecordDecl *Class = DerivedTy->isPointerType()
                                   ? DerivedTy->getPointeeCXXRecordDecl()
                                   : DerivedTy->getAsCXXRecordDecl();
  Value *Converted = Object;
  int64_t Offset = 0;
  for (const CXXBaseSpecifier *Step : E.path()) {
    if (Step->isVirtual()) {
      unsupported(E.getExprLoc(), "a virtual base class");
      return Object;
    }
    const CXXRecordDecl *Base = Step->getType()->getAsCXXRecordDecl();
    Offset +=
        Ctx.getASTRecordLayout(Class).getBaseClassOffset(Base).getQuantity();
    if (!IsDown)
      Converted = P.Ty.base(B, Converted, *Class, *Base);
    Class = Base;
  }
  if (IsDown && Offset)
    Converted = B.index(Object, integer(-Offset), M.intTy(8));
  bool MayBeNull = DerivedTy->isPointerType() &&
                   E.getCastKind() != CK_UncheckedDerivedToBase &&
                   !isa<CXXThisExpr>(E.getSubExpr()->IgnoreParens());
  if (!Offset || !MayBeNull)
    return Converted;
  return B.select(truth(Object), Converted, B.constantLike(Converted, 0));
}

Place FunctionLowering::castPlace(const CastExpr &E) {
  Place From = place(E.getSubExpr());
  switch (E.getCastKind()) {
  case CK_DerivedToBase:
  case CK_UncheckedDerivedToBase:
  case CK_BaseToDerived:
    From.Address = convertClass(From.Address, E);
    return From;
  case CK_NoOp:
  case CK_LValueBitCast:
  case CK_UserDefinedConversion:
  case CK_AddressSpaceConversion:
    return From;
  default:
    return {};
  }
}

Place FunctionLowering::assignment(const BinaryOperator &E) {
  QualType Ty = E.getLHS()->getType();
  if (Ty->isAnyComplexType())
    return complexAssignment(E);
  if (isAggregate(Ty) && !E.isCompoundAssignmentOp()) {
    Place From = place(E.getRHS());
    Place To = place(E.getLHS());
    copy(To.Address, From);
    return To;
  }
  if (Ty->isVectorType() && !E.getLHS()->HasSideEffects(Ctx)) {
    ir::Values Lanes = vectorArithmetic(
        BinaryOperator::getOpForCompoundAssignment(E.getOpcode()), E);
    Place Whole = place(E.getLHS());
    storeLanes(P, B, Whole.Address, Ty, Lanes);
    return Lanes.empty() ? Place() : Whole;
  }
  Value *V = rvalue(E.getRHS());
  Place Target = place(E.getLHS());
  if (isAggregate(Ty))
    return {};
  if (const auto *Compound = dyn_cast<CompoundAssignOperator>(&E)) {
    QualType Computed = Compound->getComputationLHSType();
    Value *Old = load(Target);
    if (!Ty->isPointerType())
      Old = B.convert(Old, P.Ty.value(Computed));
    V = arithmetic(BinaryOperator::getOpForCompoundAssignment(E.getOpcode()),
                   Old, V, Computed, E.getRHS()->getType());
    if (Ty->isBooleanType())
      V = truth(V);
    else if (!Ty->isPointerType())
      V = B.convert(V, P.Ty.value(Ty));
  }
  store(Target, V);
  return Target;
}

Place FunctionLowering::increment(const UnaryOperator &E, Value *&Old) {
  Place Target = place(E.getSubExpr());
  if (isAggregate(Target.Ty))
    return {};
  Old = load(Target);
  if (Target.Ty->isPointerType()) {
    store(Target, advance(Old, integer(E.isIncrementOp() ? 1 : -1), Target.Ty));
    return Target;
  }
  Value *Promoted = Old->Ty->Size < 4 ? B.convert(Old, M.intTy()) : Old;
  Value *New = B.binary(E.isIncrementOp() ? Opcode::Add : Opcode::Sub, Promoted,
                        B.constantLike(Promoted, 1));
  store(Target, B.convert(New, Old->Ty));
  return Target;
}

Value *FunctionLowering::load(const Place &From) {
  if (From.BitField)
    return loadBits(From);
  Value *V = B.load(From.Address, P.Ty.value(From.Ty));
  V->Def->IsVolatile = From.Ty.isVolatileQualified();
  return From.IsDetached ? detach(B, V) : V;
}

void FunctionLowering::store(const Place &To, Value *V) {
  if (To.BitField)
    return storeBits(To, V);
  B.store(To.Address, To.IsDetached ? detach(B, V) : V)->IsVolatile =
      To.Ty.isVolatileQualified();
}

void FunctionLowering::copy(Value *To, const Place &From) {
  const ir::Type *Ty = P.Ty.memory(From.Ty);
  if (!From.IsDetached && !From.Ty.isVolatileQualified())
    return B.copy(To, From.Address, Ty);
  B.forEachScalar(
      Ty, {To, From.Address},
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Addresses) {
        Value *V = At.load(Addresses[1], Part->Canonical);
        V->Def->IsVolatile = From.Ty.isVolatileQualified();
        At.store(Addresses[0], From.IsDetached ? detach(At, V) : V);
      });
}

/// Calls \p Visit for each byte that holds a part of a bit-field, with the mask
/// of that part and the position in the field of the byte's lowest bit.
static void
forEachByte(Program &P, ir::Builder &B, const Place &Bits,
            llvm::function_ref<void(Value *, unsigned, int)> Visit) {
  int64_t First = P.Ctx.getFieldOffset(Bits.BitField);
  int64_t End = First + Bits.BitField->getBitWidthValue();
  for (int64_t Bit = First / 8 * 8; Bit < End; Bit += 8) {
    unsigned Mask =
        llvm::maskTrailingOnes<unsigned>(std::min<int64_t>(End - Bit, 8)) &
        llvm::maskTrailingZeros<unsigned>(std::max<int64_t>(First - Bit, 0));
    Visit(P.Ty.bitFieldByte(B, Bits.Address, *Bits.BitField->getParent(),
                            Bit / 8),
          Mask, Bit - First);
  }
}

static Value *shiftLeft(ir::Builder &B, Value *V, int Count) {
  return B.binary(Count < 0 ? Opcode::Shr : Opcode::Shl, V,
                  B.module().constant(B.module().intTy(), std::abs(Count)));
}

Value *FunctionLowering::loadBits(const Place &From) {
  const ir::Type *Ty = P.Ty.value(From.Ty);
  const ir::Type *Word = M.intTy(std::max(Ty->bits(), 32U), false);
  Value *Bits = M.constant(Word, 0);
  forEachByte(P, B, From, [&](Value *Byte, unsigned Mask, int Position) {
    Value *Part = B.both(B.convert(B.load(Byte, M.intTy(8, false)), Word),
                         M.constant(Word, Mask));
    Bits = B.binary(Opcode::Or, Bits, shiftLeft(B, Part, Position));
  });
  if (Ty->IsSigned) {
    int Spare = Word->bits() - From.BitField->getBitWidthValue();
    Bits = B.convert(shiftLeft(B, Bits, Spare), M.intTy(Word->bits()));
    Bits = shiftLeft(B, Bits, -Spare);
  }
  return B.convert(Bits, Ty);
}

void FunctionLowering::storeBits(const Place &To, Value *V) {
  const ir::Type *Word = M.intTy(std::max(V->Ty->bits(), 32U), false);
  const ir::Type *ByteTy = M.intTy(8, false);
  V = B.convert(V, Word);
  forEachByte(P, B, To, [&](Value *Byte, unsigned Mask, int Position) {
    Value *Kept = B.both(B.convert(B.load(Byte, ByteTy), Word),
                         M.constant(Word, 0xff & ~Mask));
    Value *Part = B.both(shiftLeft(B, V, -Position), M.constant(Word, Mask));
    B.store(Byte, B.convert(B.binary(Opcode::Or, Kept, Part), ByteTy));
  });
}

} // namespace clad::frontend
