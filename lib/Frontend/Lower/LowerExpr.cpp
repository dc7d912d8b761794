//===- LowerExpr.cpp - Expressions whose value is a scalar ----------------===//

#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Library.h"

using namespace clang;

namespace clad::frontend {

Value *FunctionLowering::constant(const APValue &Number, const ir::Type *Ty) {
  if (Number.isInt() && Number.getInt().isRepresentableByInt64())
    return M.constant(Ty, Number.getInt().getExtValue());
  if (Number.isInt()) {
    const llvm::APSInt &Wide = Number.getInt();
    if (Wide.getBitWidth() == 64)
      return M.constant(Ty, Wide.getSExtValue());
    auto Half = [&](unsigned Position) {
      return B.convert(M.constant(M.intTy(64, false),
                                  Wide.extractBitsAsZExtValue(64, Position)),
                       Ty);
    };
    return B.binary(Opcode::Or, B.binary(Opcode::Shl, Half(64), integer(64)),
                    Half(0));
  }
  const llvm::APFloat &Real = Number.getFloat();
  if (Ty->Size <= sizeof(double))
    return M.realConstant(Ty, Real.convertToDouble());
  // Hexadecimal text is exact, whatever the host's `long double` is.
  std::array<char, 64> Text;
  Real.convertToHexString(Text.data(), 0, false,
                          llvm::RoundingMode::NearestTiesToEven);
  return M.realConstant(Ty, std::strtold(Text.data(), nullptr));
}

// Operators are left to the builder, as trying each level of a deep expression
// would take quadratic time.
Value *FunctionLowering::folded(const Expr *E) {
  const auto *Cast = dyn_cast<CastExpr>(E);
  bool IsOperator = Cast ? Cast->getCastKind() != CK_LValueToRValue
                         : isa<BinaryOperator, UnaryOperator, ParenExpr,
                               AbstractConditionalOperator, StmtExpr>(E);
  Expr::EvalResult Result;
  if (IsOperator || !E->isPRValue() || !E->EvaluateAsRValue(Result, Ctx) ||
      Result.HasSideEffects || !(Result.Val.isInt() || Result.Val.isFloat()))
    return nullptr;
  return constant(Result.Val, P.Ty.value(E->getType()));
}

Value *FunctionLowering::rvalue(const Expr *E) {
  auto Here = at(E->getExprLoc());
  QualType Ty = E->getType();
  if (isAggregate(Ty)) {
    unsupported(*E);
    return M.undefined(P.Ty.value(Ty));
  }
  if (E->isGLValue())
    return load(place(E));
  Value *V = Ty->isVoidType() ? nullptr : folded(E);
  if (!V)
    V = scalarExpression(E);
  if (V || Ty->isVoidType())
    return V;
  unsupported(*E);
  return M.undefined(P.Ty.value(Ty));
}

void FunctionLowering::bind(const OpaqueValueExpr &E) {
  const Expr *Source = E.getSourceExpr();
  Value *V = Source->isPRValue() && isScalar(Source->getType())
                 ? rvalue(Source)
                 : address(Source);
  Bound[&E] = V;
}

Value *FunctionLowering::choose(Value *Condition,
                                llvm::function_ref<Value *()> Then,
                                llvm::function_ref<Value *()> Else) {
  if (Condition->isConstant())
    return Condition->Int ? Then() : Else();
  ir::Op *If = B.createIf(Condition);
  llvm::SaveAndRestore Outermost(Conditional, Conditional ? Conditional : If);
  Inside Branch(B, If->Regions[0]);
  Value *First = Then();
  B.moveToEnd(If->Regions[1]);
  Value *Second = Else();
  if (!First && !Second)
    return nullptr;
  // An arm that throws has no value.
  return ir::addIfResult(*If, First ? First : M.undefined(Second->Ty),
                         Second ? Second : M.undefined(First->Ty));
}

/// The expression that \p E merely wraps, if any.
static const Expr *wrapped(const Expr *E) {
  if (const Expr *Inner = E->IgnoreParens(); Inner != E)
    return Inner;
  if (const auto *Constant = dyn_cast<ConstantExpr>(E))
    return Constant->getSubExpr();
  if (const auto *Default = dyn_cast<CXXDefaultArgExpr>(E))
    return Default->getExpr();
  if (const auto *Argument = dyn_cast<SubstNonTypeTemplateParmExpr>(E))
    return Argument->getReplacement();
  if (const auto *Rewritten = dyn_cast<CXXRewrittenBinaryOperator>(E))
    return Rewritten->getSemanticForm();
  if (const auto *Indexing = dyn_cast<PackIndexingExpr>(E))
    return Indexing->getSelectedExpr();
  // Whoever provides the storage of a temporary destroys it.
  if (const auto *Temporary = dyn_cast<CXXBindTemporaryExpr>(E))
    return Temporary->getSubExpr();
  if (const auto *Opaque = dyn_cast<OpaqueValueExpr>(E))
    return Opaque->isUnique() ? Opaque->getSourceExpr() : nullptr;
  const auto *List = dyn_cast<InitListExpr>(E);
  return List && List->isSemanticForm() && List->isTransparent()
             ? List->getInit(0)
             : nullptr;
}

std::optional<Value *>
FunctionLowering::lookThrough(const Expr *E,
                              llvm::function_ref<Value *(const Expr *)> Lower) {
  if (const Expr *Inner = wrapped(E))
    return Lower(Inner);
  if (const auto *Full = dyn_cast<ExprWithCleanups>(E)) {
    size_t Depth = Cleanups.size();
    Value *V = Lower(Full->getSubExpr());
    leaveExpression(Depth);
    return V;
  }
  if (const auto *Default = dyn_cast<CXXDefaultInitExpr>(E)) {
    llvm::SaveAndRestore Object(This, Initialized);
    return Lower(Default->getExpr());
  }
  if (const auto *Op = dyn_cast<BinaryOperator>(E); Op && Op->isCommaOp()) {
    discard(Op->getLHS());
    return Lower(Op->getRHS());
  }
  if (const auto *Choice = dyn_cast<AbstractConditionalOperator>(E)) {
    if (const auto *Short = dyn_cast<BinaryConditionalOperator>(E))
      bind(*Short->getOpaqueValue());
    auto Arm = [&](const Expr *Taken) {
      return Taken->getType()->isVoidType() ? rvalue(Taken) : Lower(Taken);
    };
    return choose(
        rvalue(Choice->getCond()), [&] { return Arm(Choice->getTrueExpr()); },
        [&] { return Arm(Choice->getFalseExpr()); });
  }
  Value *V = nullptr;
  if (const auto *Block = dyn_cast<StmtExpr>(E)) {
    statementExpression(*Block, [&](const Expr *Last) {
      if (E->getType()->isVoidType())
        discard(Last);
      else
        V = Lower(Last);
    });
    return V;
  }
  if (const auto *Property = dyn_cast<PseudoObjectExpr>(E)) {
    for (const Expr *Step : Property->semantics()) {
      const auto *Opaque = dyn_cast<OpaqueValueExpr>(Step);
      if (Opaque && !Opaque->isUnique())
        bind(*Opaque);
      if (Step == Property->getResultExpr())
        V = Lower(Step);
      else if (!Opaque)
        discard(Step);
    }
    return V;
  }
  return std::nullopt;
}

Value *FunctionLowering::scalarExpression(const Expr *E) {
  if (auto V = lookThrough(E, [&](const Expr *Inner) { return rvalue(Inner); }))
    return *V;
  if (const auto *Cast = dyn_cast<CastExpr>(E))
    return cast(*Cast);
  if (const auto *Call = dyn_cast<CallExpr>(E))
    return call(*Call);
  switch (E->getStmtClass()) {
  case Stmt::BinaryOperatorClass:
    return binary(*llvm::cast<BinaryOperator>(E));
  case Stmt::UnaryOperatorClass:
    return unary(*llvm::cast<UnaryOperator>(E));
  case Stmt::CXXThisExprClass:
    return This;
  case Stmt::OpaqueValueExprClass:
    return Bound.lookup(llvm::cast<OpaqueValueExpr>(E));
  case Stmt::ArrayInitIndexExprClass:
    return B.convert(ElementIndex, P.Ty.value(E->getType()));
  case Stmt::MemberExprClass: {
    // An enumerator, named through an object.
    const auto *Member = llvm::cast<MemberExpr>(E);
    const auto *Enumerator =
        dyn_cast<EnumConstantDecl>(Member->getMemberDecl());
    discard(Member->getBase());
    return Enumerator ? constant(APValue(Enumerator->getInitVal()),
                                 P.Ty.value(E->getType()))
                      : nullptr;
  }
  case Stmt::InitListExprClass:
    if (const auto *List = llvm::cast<InitListExpr>(E); List->getNumInits())
      return rvalue(List->getInit(0));
    [[fallthrough]];
  case Stmt::CXXNullPtrLiteralExprClass:
  case Stmt::CXXScalarValueInitExprClass:
  case Stmt::ImplicitValueInitExprClass:
    return E->getType()->isVoidType() ? nullptr
                                      : M.constant(P.Ty.value(E->getType()), 0);
  case Stmt::SourceLocExprClass: {
    APValue Text =
        llvm::cast<SourceLocExpr>(E)->EvaluateInContext(Ctx, nullptr);
    const auto *Literal = dyn_cast_or_null<StringLiteral>(
        Text.getLValueBase().dyn_cast<const Expr *>());
    return Literal ? P.global(*Literal) : nullptr;
  }
  case Stmt::UnaryExprOrTypeTraitExprClass: {
    // Any other has been folded.
    const auto *Trait = llvm::cast<UnaryExprOrTypeTraitExpr>(E);
    evaluateLengths(Trait->getTypeOfArgument());
    return Trait->getKind() == UETT_SizeOf
               ? variableSize(Trait->getTypeOfArgument())
               : nullptr;
  }
  case Stmt::AtomicExprClass:
    return sharedCount(*llvm::cast<AtomicExpr>(E));
  case Stmt::CXXNewExprClass:
    return newExpression(*llvm::cast<CXXNewExpr>(E));
  case Stmt::CXXDeleteExprClass:
    deleteExpression(*llvm::cast<CXXDeleteExpr>(E));
    return nullptr;
  case Stmt::CXXThrowExprClass:
    throwExpression(*llvm::cast<CXXThrowExpr>(E));
    return nullptr;
  default:
    unsupported(*E);
    return nullptr;
  }
}

void FunctionLowering::discard(const Expr *E) {
  auto Here = at(E->getExprLoc());
  if (lookThrough(E, [&](const Expr *Inner) -> Value * {
        discard(Inner);
        return nullptr;
      }))
    return;
  if (E->isGLValue())
    place(E);
  else if (isAggregate(E->getType()))
    address(E);
  else
    rvalue(E);
}

Value *FunctionLowering::truth(Value *V) {
  return V->Ty->isBool() ? V : B.binary(Opcode::Ne, V, B.constantLike(V, 0));
}

Value *FunctionLowering::cast(const CastExpr &E) {
  const Expr *From = E.getSubExpr();
  QualType To = E.getType();
  switch (E.getCastKind()) {
  case CK_LValueToRValue:
  case CK_NoOp:
  case CK_UserDefinedConversion:
  case CK_AddressSpaceConversion:
    return rvalue(From);
  case CK_BitCast: {
    Value *Pointer = rvalue(From);
    if (To->isPointerType())
      noteElementType(Pointer, P.Ty.value(To)->Element);
    return Pointer;
  }
  case CK_ToVoid:
    discard(From);
    return nullptr;
  case CK_NullToPointer:
    discard(From);
    return M.constant(P.Ty.value(To), 0);
  case CK_ArrayToPointerDecay:
    return B.index(address(From), integer(0),
                   P.Ty.memory(To->getPointeeType()));
  case CK_FunctionToPointerDecay:
    return address(From);
  case CK_DerivedToBase:
  case CK_UncheckedDerivedToBase:
  case CK_BaseToDerived:
    return convertClass(rvalue(From), E);
  case CK_IntegralToBoolean:
  case CK_FloatingToBoolean:
  case CK_PointerToBoolean:
    return truth(rvalue(From));
  case CK_IntegralCast:
  case CK_IntegralToFloating:
  case CK_FloatingToIntegral:
  case CK_FloatingCast:
  case CK_IntegralToPointer:
  case CK_PointerToIntegral:
    return B.convert(rvalue(From), P.Ty.value(To));
  case CK_LValueToRValueBitCast:
    if (isScalar(From->getType()))
      return B.bitcast(rvalue(From), P.Ty.value(To));
    return B.load(address(From), P.Ty.value(To));
  case CK_FloatingComplexToReal:
    return complex(From).Re;
  default:
    return nullptr;
  }
}

Value *FunctionLowering::unary(const UnaryOperator &E) {
  const Expr *Operand = E.getSubExpr();
  switch (E.getOpcode()) {
  case UO_AddrOf:
    return address(Operand);
  case UO_Deref: // Of `void *`.
    discard(Operand);
    return nullptr;
  case UO_Plus:
    return rvalue(Operand);
  case UO_Minus:
    return B.unary(Opcode::Neg, rvalue(Operand));
  case UO_Not:
  case UO_LNot:
    return B.unary(Opcode::Not, rvalue(Operand));
  case UO_PostInc:
  case UO_PostDec: {
    Value *Old = nullptr;
    increment(E, Old);
    return Old;
  }
  case UO_Real:
    return complex(Operand).Re;
  case UO_Imag:
    return complex(Operand).Im;
  default:
    return nullptr;
  }
}

Value *FunctionLowering::binary(const BinaryOperator &E) {
  const Expr *Left = E.getLHS(), *Right = E.getRHS();
  if (E.isLogicalOp()) {
    bool IsAnd = E.getOpcode() == BO_LAnd;
    auto Undecided = [&] { return rvalue(Right); };
    auto Decided = [&] { return M.boolean(!IsAnd); };
    return IsAnd ? choose(rvalue(Left), Undecided, Decided)
                 : choose(rvalue(Left), Decided, Undecided);
  }
  if (E.isEqualityOp() && (Left->getType()->isAnyComplexType() ||
                           Right->getType()->isAnyComplexType())) {
    Complex L = complex(Left), R = complex(Right);
    Value *Equal = B.both(B.binary(Opcode::Eq, L.Re, R.Re),
                          B.binary(Opcode::Eq, L.Im, R.Im));
    return E.getOpcode() == BO_EQ ? Equal : B.invert(Equal);
  }
  if (E.isPtrMemOp())
    return nullptr;
  Value *L = rvalue(Left);
  Value *R = rvalue(Right);
  return arithmetic(E.getOpcode(), L, R, Left->getType(), Right->getType());
}

Value *FunctionLowering::advance(Value *Pointer, Value *Count,
                                 QualType PointerTy) {
  QualType Pointee = PointerTy->getPointeeType();
  if (Pointee->isVariablyModifiedType() && Pointee->isArrayType()) {
    Count = B.mul(B.convert(Count, M.intTy(64)), elementCount(Pointee));
    Pointee = Ctx.getBaseElementType(Pointee);
  }
  const ir::Type *Element = P.Ty.memory(Pointee);
  if (Count->Ty->Size < 4)
    Count = B.convert(Count, M.intTy());
  return B.index(Pointer, Count, Element->isVoid() ? M.intTy(8) : Element);
}

static Opcode opcodeOf(BinaryOperatorKind Kind) {
  static const llvm::SmallDenseMap<unsigned, Opcode, 32> Opcodes = {
      {BO_Add, Opcode::Add}, {BO_Sub, Opcode::Sub}, {BO_Mul, Opcode::Mul},
      {BO_Div, Opcode::Div}, {BO_Rem, Opcode::Rem}, {BO_And, Opcode::And},
      {BO_Or, Opcode::Or},   {BO_Xor, Opcode::Xor}, {BO_Shl, Opcode::Shl},
      {BO_Shr, Opcode::Shr}, {BO_EQ, Opcode::Eq},   {BO_NE, Opcode::Ne},
      {BO_LT, Opcode::Lt},   {BO_LE, Opcode::Le},   {BO_GT, Opcode::Gt},
      {BO_GE, Opcode::Ge}};
  return Opcodes.at(Kind);
}

Value *FunctionLowering::arithmetic(BinaryOperatorKind Kind, Value *L, Value *R,
                                    QualType LeftTy, QualType RightTy) {
  if (Failure)
    return M.undefined(BinaryOperator::isComparisonOp(Kind) ? M.boolTy()
                                                            : L->Ty);
  if (Kind == BO_Add && RightTy->isPointerType())
    return advance(R, L, RightTy);
  if (Kind == BO_Add && LeftTy->isPointerType())
    return advance(L, R, LeftTy);
  if (Kind == BO_Sub && RightTy->isPointerType()) {
    Value *Bytes = B.distance(L, R);
    if (QualType Row = LeftTy->getPointeeType(); Row->isVariablyModifiedType())
      return B.binary(Opcode::Div, Bytes,
                      B.convert(variableSize(Row), Bytes->Ty));
    uint64_t Size = P.Ty.memory(LeftTy->getPointeeType())->Size;
    return B.binary(Opcode::Div, Bytes,
                    B.constantLike(Bytes, std::max<uint64_t>(Size, 1)));
  }
  if (Kind == BO_Sub && LeftTy->isPointerType()) {
    if (!R->Ty->IsSigned || R->Ty->Size < 4)
      R = B.convert(R, M.intTy(64));
    return advance(L, B.unary(Opcode::Neg, R), LeftTy);
  }
  return B.binary(opcodeOf(Kind), L, R);
}

} // namespace clad::frontend
