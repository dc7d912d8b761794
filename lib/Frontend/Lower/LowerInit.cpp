//===- LowerInit.cpp - Initialisation, new and delete ---------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Library.h"

#include "clang/AST/ComparisonCategories.h"

using namespace clang;

namespace clad::frontend {

void FunctionLowering::initialize(const Place &Target, const Expr *Init) {
  if (Target.Ty->isReferenceType())
    B.store(Target.Address, address(Init));
  else if (isScalar(Target.Ty))
    store(Target, rvalue(Init));
  else
    aggregate(Init, Target.Address);
}

void FunctionLowering::initializeField(Value *Object, const FieldDecl &Field,
                                       const Expr *Init) {
  if (isa<NoInitExpr>(Init))
    return;
  llvm::SaveAndRestore Outer(Initialized, Object);
  if (Field.isBitField())
    return initialize({Object, Field.getType(), &Field}, Init);
  initialize({P.Ty.field(B, Object, Field), Field.getType(), nullptr,
              isNonDifferentiable(Field)},
             Init);
}

void FunctionLowering::repeat(Value *First, Value *End,
                              llvm::function_ref<void(Value *)> Body) {
  // Constant indices let a short array become scalars.
  constexpr int64_t MaxUnrolled = 8;
  auto Once = [&](Value *I) {
    size_t Depth = Cleanups.size();
    Body(I);
    leaveScope(Depth);
  };
  llvm::SaveAndRestore<ir::Op *> Outer(Conditional, nullptr);
  if (First->isConstant() && End->isConstant() &&
      End->Int - First->Int <= MaxUnrolled) {
    for (int64_t I = First->Int; I < End->Int; ++I)
      Once(B.constantLike(First, I));
    return;
  }
  ir::Loop Each(*B.createFor(First, End, B.constantLike(First, 1)));
  Inside Iteration(B, Each.body());
  Once(Each.variable());
}

void FunctionLowering::aggregate(const Expr *E, Value *To) {
  auto Here = at(E->getExprLoc());
  QualType Ty = E->getType();
  if (lookThrough(E, [&](const Expr *Inner) -> Value * {
        aggregate(Inner, To);
        return nullptr;
      }))
    return;
  if (const auto *Text = dyn_cast<StringLiteral>(E)) {
    // The literal has the type of the array that it initialises.
    const ir::Type *Array = P.Ty.memory(Ty);
    if (Text->getLength() < Array->Count)
      B.zero(To, Array);
    for (unsigned I = 0; I < Text->getLength() && I < Array->Count; ++I)
      B.store(B.index(To, integer(I), Array->Element),
              M.constant(Array->Element->Canonical, Text->getCodeUnit(I)));
    return;
  }
  if (E->isGLValue())
    return copy(To, place(E));
  if (const auto *Call = dyn_cast<CallExpr>(E))
    return (void)call(*Call, To);
  if (Ty->isAnyComplexType())
    return storeComplex({To, Ty}, complex(E));
  if (ir::Values Lanes =
          Ty->isVectorType() ? vectorExpression(*E) : ir::Values();
      !Lanes.empty())
    return storeLanes(P, B, To, Ty, Lanes);
  if (Ty->isMemberPointerType() && E->isCXX11ConstantExpr(Ctx))
    return memberPointer(*E, To);
  if (const auto *Cast = dyn_cast<CastExpr>(E))
    return aggregateCast(*Cast, To);
  if (const auto *Construct = dyn_cast<CXXConstructExpr>(E))
    return construct(*Construct, To, Ty);

  switch (E->getStmtClass()) {
  case Stmt::InitListExprClass: {
    const auto *List = llvm::cast<InitListExpr>(E);
    return initializeList(*List, List->inits(), List->getArrayFiller(),
                          List->getInitializedFieldInUnion(), To);
  }
  case Stmt::CXXParenListInitExprClass: {
    const auto *List = llvm::cast<CXXParenListInitExpr>(E);
    return initializeList(*List, List->getInitExprs(), List->getArrayFiller(),
                          List->getInitializedFieldInUnion(), To);
  }
  case Stmt::CompoundLiteralExprClass:
    return aggregate(llvm::cast<CompoundLiteralExpr>(E)->getInitializer(), To);
  case Stmt::ImplicitValueInitExprClass:
  case Stmt::CXXScalarValueInitExprClass:
    return B.zero(To, P.Ty.memory(Ty));
  case Stmt::LambdaExprClass: {
    const auto *Lambda = llvm::cast<LambdaExpr>(E);
    for (auto [Field, Init] :
         llvm::zip(Lambda->getLambdaClass()->fields(), Lambda->capture_inits()))
      if (Init)
        initializeField(To, *Field, Init);
    return;
  }
  case Stmt::ArrayInitLoopExprClass: {
    const auto *Copy = llvm::cast<ArrayInitLoopExpr>(E);
    QualType Element = Copy->getSubExpr()->getType();
    bind(*Copy->getCommonExpr());
    return repeat(integer(0), integer(Copy->getArraySize().getSExtValue()),
                  [&](Value *I) {
                    llvm::SaveAndRestore Outer(ElementIndex, I);
                    initialize({B.index(To, I, P.Ty.memory(Element)), Element},
                               Copy->getSubExpr());
                  });
  }
  case Stmt::CXXStdInitializerListExprClass: {
    // The class holds the first address, and then the size or the end.
    const Expr *Array = llvm::cast<CXXStdInitializerListExpr>(E)->getSubExpr();
    const ir::Type *ArrayTy = P.Ty.memory(Array->getType());
    const ir::Type *Class = P.Ty.memory(Ty);
    const ir::Type *Extent = Class->Fields[1].Ty->Canonical;
    Value *First = B.index(address(Array), integer(0), ArrayTy->Element);
    B.store(B.field(To, Class, 0), First);
    B.store(B.field(To, Class, 1),
            Extent->isPointer()
                ? B.index(First, integer(ArrayTy->Count), ArrayTy->Element)
                : M.constant(Extent, ArrayTy->Count));
    return;
  }
  case Stmt::CXXInheritedCtorInitExprClass: {
    Invocation Call{*llvm::cast<CXXInheritedCtorInitExpr>(E)->getConstructor(),
                    B, To, ir::Values(llvm::drop_begin(F.Body->Args))};
    finishCall(Call);
    return;
  }
  case Stmt::BinaryOperatorClass:
    if (llvm::cast<BinaryOperator>(E)->getOpcode() == BO_Cmp)
      return threeWayComparison(*llvm::cast<BinaryOperator>(E), To);
    [[fallthrough]];
  default:
    return unsupported(*E);
  }
}

void FunctionLowering::aggregateCast(const CastExpr &E, Value *To) {
  const Expr *From = E.getSubExpr();
  switch (E.getCastKind()) {
  case CK_NoOp:
  case CK_LValueToRValue:
  case CK_ConstructorConversion:
  case CK_UserDefinedConversion:
    return aggregate(From, To);
  case CK_LValueToRValueBitCast:
    return B.copy(To, address(From), P.Ty.memory(E.getType()));
  default:
    return unsupported(E);
  }
}

void FunctionLowering::memberPointer(const Expr &E, Value *To) {
  Expr::EvalResult Result;
  if (!E.EvaluateAsRValue(Result, Ctx) ||
      !Result.Val.getMemberPointerPath().empty())
    return unsupported(E);
  const ValueDecl *Member = Result.Val.getMemberPointerDecl();
  if (E.getType()->isMemberDataPointerType()) {
    B.store(To, M.constant(M.intTy(64),
                           Member ? Ctx.getFieldOffset(Member) / 8 : -1));
    return;
  }
  std::string Text = "nullptr";
  if (const auto *Method = cast_or_null<CXXMethodDecl>(Member))
    Text = "&" +
           P.Spell.specifier(Ctx.getCanonicalTagType(Method->getParent())) +
           "::" + P.Spell.callee(*Method);
  ExternalCall(P, B).finish(Text, E.getType(), To)->IsInert = true;
}

void FunctionLowering::initializeList(const Expr &List, ArrayRef<Expr *> Inits,
                                      const Expr *Filler,
                                      const FieldDecl *UnionField, Value *To) {
  QualType Ty = List.getType();
  if (const ConstantArrayType *Array = Ctx.getAsConstantArrayType(Ty)) {
    QualType Element = Array->getElementType();
    auto Initialize = [&](Value *I, const Expr *Init) {
      initialize({B.index(To, I, P.Ty.memory(Element)), Element}, Init);
    };
    for (auto [I, Init] : llvm::enumerate(Inits))
      Initialize(integer(I), Init);
    if (Filler)
      repeat(integer(Inits.size()), integer(Array->getSExtSize()),
             [&](Value *I) { Initialize(I, Filler); });
    return;
  }
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  if (!Class)
    return unsupported(List);
  if (Class->isUnion()) {
    B.zero(To, P.Ty.memory(Ty));
    if (UnionField && !Inits.empty())
      initializeField(To, *UnionField, Inits.front());
    return;
  }
  for (const CXXBaseSpecifier &Base : Class->bases())
    aggregate(Inits.consume_front(),
              P.Ty.base(B, To, *Class, *Base.getType()->getAsCXXRecordDecl()));
  for (const FieldDecl *Field : Class->fields())
    if (!Field->isUnnamedBitField() && !Inits.empty())
      initializeField(To, *Field, Inits.consume_front());
}

void FunctionLowering::threeWayComparison(const BinaryOperator &E, Value *To) {
  const ComparisonCategoryInfo &Category =
      Ctx.CompCategories.getInfoForType(E.getType());
  const ir::Type *Class = P.Ty.memory(E.getType());
  auto Code = [&](const ComparisonCategoryInfo::ValueInfo *Info) {
    return M.constant(Class->Fields[0].Ty->Canonical,
                      Info->getIntValue().getExtValue());
  };
  Value *L = rvalue(E.getLHS());
  Value *R = rvalue(E.getRHS());
  Value *Order = Code(Category.getEqualOrEquiv());
  if (Category.isPartial())
    Order = B.select(B.binary(Opcode::Eq, L, R), Order,
                     Code(Category.getUnordered()));
  Order =
      B.select(B.binary(Opcode::Gt, L, R), Code(Category.getGreater()), Order);
  Order = B.select(B.binary(Opcode::Lt, L, R), Code(Category.getLess()), Order);
  B.store(B.field(To, Class, 0), Order);
}

void FunctionLowering::construct(const CXXConstructExpr &E, Value *To,
                                 QualType Ty) {
  const CXXConstructorDecl &Constructor = *E.getConstructor();
  if (E.requiresZeroInitialization())
    B.zero(To, P.Ty.memory(Ty));
  if (Constructor.isTrivial() && Constructor.isDefaultConstructor())
    return;
  if (const ConstantArrayType *Array = Ctx.getAsConstantArrayType(Ty)) {
    QualType Element = Array->getElementType();
    return repeat(integer(0), integer(Array->getSExtSize()), [&](Value *I) {
      construct(E, B.index(To, I, P.Ty.memory(Element)), Element);
    });
  }
  if (Constructor.isTrivial()) {
    Place From = place(E.getArg(0));
    return copy(To, From);
  }
  Invocation Call{Constructor, B, To};
  for (const Expr *Argument : E.arguments())
    Call.Args.push_back(argument(Argument));
  P.Host.instantiate(Constructor);
  if (Constructor.getParent()->isAbstract() && !Constructor.hasBody())
    return unsupported(E.getLocation(),
                       "an abstract base whose constructor is not visible");
  if (Constructor.isVariadic())
    return unsupported(E.getLocation(), "a variadic constructor");
  finishCall(Call);
}

/// The bytes before the elements of a `new[]`, which end with their number.
static int64_t cookieSize(const ASTContext &Ctx, QualType Element,
                          bool DeleteWantsSize) {
  if (!DeleteWantsSize && !Element.isDestructedType())
    return 0;
  return std::max(Ctx.getTypeSizeInChars(Ctx.getSizeType()),
                  Ctx.getTypeAlignInChars(Element))
      .getQuantity();
}

Value *FunctionLowering::newExpression(const CXXNewExpr &E) {
  QualType Ty = E.getAllocatedType();
  const FunctionDecl &Operator = *E.getOperatorNew();
  const ir::Type *SizeTy = P.Ty.value(Ctx.getSizeType());
  Value *Count = M.constant(SizeTy, 1);
  if (E.getArraySize())
    Count = B.convert(rvalue(*E.getArraySize()), SizeTy);

  Value *Object = nullptr;
  if (Operator.isReservedGlobalPlacementOperator()) {
    Object = rvalue(E.getPlacementArg(0));
  } else if (Operator.isVariadic()) {
    unsupported(E.getBeginLoc(), "a variadic 'operator new'");
    return nullptr;
  } else {
    const ir::Type *Element = P.Ty.memory(Ty);
    Invocation Call{Operator, B};
    int64_t Cookie =
        E.isArray() ? cookieSize(Ctx, Ty, E.doesUsualArrayDeleteWantSize()) : 0;
    Call.Args = {B.add(B.mul(Count, M.constant(SizeTy, Element->Size)),
                       M.constant(SizeTy, Cookie))};
    if (E.passAlignment())
      Call.Args.push_back(M.constant(SizeTy, Element->Align));
    for (const Expr *Argument : E.placement_arguments())
      Call.Args.push_back(argument(Argument));
    Object = finishCall(Call);
    if (!Cookie) {
      noteElementType(Object, Element);
    } else {
      int64_t Parts =
          Element->Size / P.Ty.memory(Ctx.getBaseElementType(Ty))->Size;
      Object = B.index(Object, integer(Cookie), M.intTy(8));
      B.store(B.index(Object, integer(-1), SizeTy),
              B.mul(Count, M.constant(SizeTy, Parts)));
    }
  }
  if (!E.hasInitializer())
    return Object;
  auto Initialize = [&]() -> Value * {
    if (E.isArray())
      initializeNewArray(E, Object, Count);
    else
      initialize({Object, Ty}, E.getInitializer());
    return nullptr;
  };
  choose(E.shouldNullCheckAllocation() ? truth(Object) : M.boolean(true),
         Initialize, [] { return nullptr; });
  return Object;
}

void FunctionLowering::initializeNewArray(const CXXNewExpr &E, Value *First,
                                          Value *Count) {
  QualType Ty = E.getAllocatedType();
  const ir::Type *Element = P.Ty.memory(Ty);
  const Expr *Rest = E.getInitializer();
  int64_t Listed = 0;
  if (const auto *List = dyn_cast<InitListExpr>(Rest)) {
    if (List->isStringLiteralInit())
      return unsupported(*List);
    for (const Expr *Init : List->inits())
      initialize({B.index(First, integer(Listed++), Element), Ty}, Init);
    Rest = List->getArrayFiller();
  }
  if (!Rest)
    return;
  repeat(B.constantLike(Count, Listed), Count, [&](Value *I) {
    Value *Address = B.index(First, I, Element);
    if (const auto *Construct = dyn_cast<CXXConstructExpr>(Rest))
      construct(*Construct, Address, Ty);
    else if (isa<ImplicitValueInitExpr>(Rest))
      B.zero(Address, Element);
    else if (Ctx.hasSameUnqualifiedType(Rest->getType(), Ty))
      initialize({Address, Ty}, Rest);
    else
      unsupported(*Rest);
  });
}

void FunctionLowering::deleteExpression(const CXXDeleteExpr &E) {
  QualType Ty = E.getDestroyedType();
  const FunctionDecl &Operator = *E.getOperatorDelete();
  Value *Object = rvalue(E.getArgument());
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  const CXXDestructorDecl *Destructor =
      Class && Class->hasDefinition() ? Class->getDestructor() : nullptr;
  bool IsVirtual = Destructor && Destructor->isVirtual() && !E.isArrayForm() &&
                   !Class->isEffectivelyFinal();
  ir::Function *Dispatcher =
      IsVirtual && Operator.isReplaceableGlobalAllocationFunction()
          ? P.Dispatch.dispatcher(*Destructor)
          : nullptr;
  if ((IsVirtual && !Dispatcher) || Operator.isDestroyingOperatorDelete()) {
    std::string Text = E.isGlobalDelete() ? "::delete" : "delete";
    Text += E.isArrayForm() ? "[] (" : " (";
    ir::Op *O = B.external(Text + P.Spell.type(Ctx.getPointerType(Ty)) + ")$0",
                           Object, nullptr, ir::Effect::ReadWrite);
    O->Spelling = "'delete'";
    O->Reason = "the class of the object is not known, or it frees itself; "
                "delete it outside the differentiated function";
    return;
  }

  const ir::Type *Element = P.Ty.memory(Ty);
  int64_t Cookie = E.isArrayForm()
                       ? cookieSize(Ctx, Ty, E.doesUsualArrayDeleteWantSize())
                       : 0;
  auto Delete = [&]() -> Value * {
    const ir::Type *SizeTy = P.Ty.value(Ctx.getSizeType());
    Value *Block = Object, *Bytes = M.constant(SizeTy, Element->Size);
    if (Dispatcher) {
      Block = callOf(B, *Dispatcher, Object)->result();
    } else if (Cookie) {
      QualType Part = Ctx.getBaseElementType(Ty);
      const ir::Type *Lowered = P.Ty.memory(Part);
      Value *Count = B.load(B.index(Object, integer(-1), SizeTy), SizeTy);
      Value *Last = B.sub(Count, M.constant(SizeTy, 1));
      repeat(M.constant(SizeTy, 0), Count, [&](Value *I) {
        destroy(B.index(Object, B.sub(Last, I), Lowered), Part);
      });
      Block = B.index(Object, integer(-Cookie), M.intTy(8));
      Bytes = B.add(B.mul(Count, M.constant(SizeTy, Lowered->Size)),
                    M.constant(SizeTy, Cookie));
    } else {
      destroy(Object, Ty);
    }
    Invocation Call{Operator, B, nullptr, {Block}};
    for (const ParmVarDecl *Extra : llvm::drop_begin(Operator.parameters()))
      Call.Args.push_back(Extra->getType()->isAlignValT()
                              ? M.constant(SizeTy, Element->Align)
                              : Bytes);
    return finishCall(Call);
  };
  bool IgnoresNull = !Ty.isDestructedType() &&
                     Operator.isReplaceableGlobalAllocationFunction();
  choose(IgnoresNull ? M.boolean(true) : truth(Object), Delete,
         [] { return nullptr; });
}

} // namespace clad::frontend
