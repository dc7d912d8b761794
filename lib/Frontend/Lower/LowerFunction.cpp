//===- LowerFunction.cpp - Entry, exit and the lifetimes of objects -------===//

#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Kokkos.h"
#include "Frontend/Models/OwnerModels.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"

using namespace clang;

namespace clad::frontend {

std::optional<Obstacle> FunctionLowering::run() {
  Returned.Home = F.Body;
  QualType ResultTy = Decl.getReturnType();
  if (isScalar(ResultTy))
    ResultAddress = B.allocaOf(P.Ty.value(ResultTy), "result");
  else if (isAggregate(ResultTy))
    ResultAddress = F.Body->Args.back();
  bindParameters();
  // The caller's adjoint goes with the Views that an argument had on entry.
  SmallVector<std::pair<Place, Value *>> Views;
  for (const ParmVarDecl *Param : Decl.parameters())
    if (!isView(Param->getType()->getAsCXXRecordDecl()))
      forEachView(P, B, Locals[Param], Param->getType(),
                  [&](Value *View, QualType Ty) {
                    Views.push_back({{View, Ty}, temporary(Ty)});
                    copyView(P, B, Views.back().second, View, Ty);
                  });

  const auto *Method = dyn_cast<CXXMethodDecl>(&Decl);
  if (isa<CXXConstructorDecl, CXXDestructorDecl>(Decl) &&
      Method->getParent()->getNumVBases()) {
    unsupported(Decl.getLocation(), "a virtual base class");
    return Failure;
  }
  if (isa<CXXDestructorDecl>(Decl))
    P.Dispatch.setTables(B, This, *Method->getParent());
  if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Decl))
    initializeMembers(*Constructor);
  if (Method && Method->isLambdaStaticInvoker())
    forwardToLambda(*Method);
  else
    refuseStrayJumps(sequence(Decl.getBody()));
  leaveScope(0);
  for (Value *Variable : StackBlocks)
    release(B, B.load(Variable, Variable->Ty->Element));
  for (const auto &[View, First] : Views) {
    destroy(View.Address, View.Ty);
    B.copy(View.Address, First, P.Ty.memory(View.Ty));
  }
  if (isa<CXXDestructorDecl>(Decl))
    destroyMembers(*Method->getParent());

  if (isScalar(ResultTy))
    F.Body->yield()->addOperand(B.load(ResultAddress, P.Ty.value(ResultTy)));
  return Failure;
}

std::optional<Obstacle>
FunctionLowering::runExpression(const Expr &E, ArrayRef<Expr *> Opaque,
                                ArrayRef<Value *> Addresses, Value *Result) {
  for (auto [Operand, Address] : llvm::zip_equal(Opaque, Addresses))
    Bound[llvm::cast<OpaqueValueExpr>(Operand)] = Address;
  if (Result)
    initialize({Result, E.getType()}, &E);
  else
    discard(&E);
  leaveScope(0);
  return Failure;
}

void FunctionLowering::bindParameters() {
  ArrayRef<Value *> Arguments = F.Body->Args;
  if (hasObject(Decl))
    This = Arguments.consume_front();
  for (const ParmVarDecl *Param : Decl.parameters()) {
    Value *Storage = Arguments.consume_front();
    if (Param->getType()->isVariablyModifiedType())
      unsupported(Param->getLocation(),
                  "a variable-length array as a parameter");
    if (isScalar(Param->getType())) {
      Value *Argument = Storage;
      Storage = allocate(B, Param->getType(), Param->getName());
      B.store(Storage, Argument);
    } else if (isView(Param->getType()->getAsCXXRecordDecl()) &&
               !Param->getType().isConstQualified()) {
      // What the function assigns to it must not reach the caller's adjoint.
      Value *Argument = Storage;
      Storage = allocate(B, Param->getType(), Param->getName());
      copyView(P, B, Storage, Argument, Param->getType());
      destroyLater(Storage, Param->getType(), /*OutlivesExpression=*/true);
    }
    Locals[Param] = Storage;
  }

  const auto *Class = dyn_cast<CXXRecordDecl>(Decl.getDeclContext());
  if (!Class || !Class->isLambda() || !This ||
      isa<CXXConstructorDecl, CXXDestructorDecl>(Decl))
    return;
  Closure = std::exchange(This, nullptr);
  FieldDecl *ThisField = nullptr;
  Class->getCaptureFields(Captures, ThisField);
  if (!ThisField)
    return;
  This = P.Ty.field(B, Closure, *ThisField);
  if (ThisField->getType()->isPointerType())
    This = B.load(This, P.Ty.value(ThisField->getType()));
}

// The function that a lambda without captures converts to has no body of its
// own.
void FunctionLowering::forwardToLambda(const CXXMethodDecl &Invoker) {
  const FunctionDecl *Operator = Invoker.getParent()->getLambdaCallOperator();
  if (const auto *Arguments = Invoker.getTemplateSpecializationArgs()) {
    void *Position = nullptr;
    Operator = Operator->getDescribedFunctionTemplate()->findSpecialization(
        Arguments->asArray(), Position);
  }
  Invocation Call{*Operator, B, nullptr, F.Body->Args};
  if (hasObject(*Operator))
    Call.Object = temporary(Ctx.getCanonicalTagType(Invoker.getParent()));
  if (isAggregate(Invoker.getReturnType()))
    Call.Result = Call.Args.pop_back_val();
  if (Value *Result = finishCall(Call))
    B.store(ResultAddress, Result);
}

void FunctionLowering::initializeMembers(
    const CXXConstructorDecl &Constructor) {
  bool HasTables = Constructor.isDelegatingConstructor();
  auto SetTables = [&] {
    if (!std::exchange(HasTables, true))
      P.Dispatch.setTables(B, This, *Constructor.getParent());
  };
  for (const CXXCtorInitializer *Init : Constructor.inits()) {
    auto Here = at(Init->getSourceLocation());
    if (!Init->isBaseInitializer())
      SetTables();
    size_t Depth = Cleanups.size();
    Value *Object = This;
    if (Init->isDelegatingInitializer()) {
      aggregate(Init->getInit(), This);
    } else if (Init->isBaseInitializer()) {
      aggregate(Init->getInit(),
                P.Ty.base(B, This, *Constructor.getParent(),
                          *Init->getBaseClass()->getAsCXXRecordDecl()));
    } else {
      if (const IndirectFieldDecl *Path = Init->getIndirectMember())
        for (const NamedDecl *Step : Path->chain().drop_back())
          Object = P.Ty.field(B, Object, *llvm::cast<FieldDecl>(Step));
      initializeField(Object, *Init->getAnyMember(), Init->getInit());
    }
    leaveScope(Depth);
  }
  SetTables();
}

void FunctionLowering::destroyMembers(const CXXRecordDecl &Class) {
  if (Class.isUnion())
    return;
  SmallVector<const FieldDecl *> Fields(Class.fields());
  for (const FieldDecl *Field : llvm::reverse(Fields))
    if (Field->getType().isDestructedType() &&
        !Field->isAnonymousStructOrUnion())
      destroy(P.Ty.field(B, This, *Field), Field->getType());
  for (const CXXBaseSpecifier &Base : llvm::reverse(Class.bases()))
    if (Base.getType().isDestructedType())
      destroy(P.Ty.base(B, This, Class, *Base.getType()->getAsCXXRecordDecl()),
              Base.getType());
}

Value *FunctionLowering::allocate(ir::Builder &At, QualType Ty,
                                  StringRef Name) {
  const ir::Type *Lowered = P.Ty.memory(Ty);
  Value *Address = At.allocaOf(Lowered, Name);
  // A store to a bit-field reads its neighbours, which must not be undefined.
  if (P.Ty.hasBitFields(Lowered))
    At.zero(Address, Lowered);
  return Address;
}

Value *FunctionLowering::temporary(QualType Ty, StringRef Name) {
  ir::Builder At = Conditional ? ir::Builder(Conditional) : B;
  return allocate(At, Ty, Name);
}

void FunctionLowering::declare(const VarDecl &Var) {
  auto Here = at(Var.getLocation());
  QualType Ty = Var.getType();
  evaluateLengths(Ty);
  if (Ty->isArrayType() && Ty->isVariablyModifiedType())
    return declareVariableArray(Var);
  if (Var.hasAttr<CleanupAttr>())
    unsupported(Var.getLocation(), "the 'cleanup' attribute");
  if (!Hoisted.erase(&Var))
    Locals[&Var] = allocate(B, Ty, Var.getName());
  Value *Storage = Locals[&Var];
  if (const Expr *Init = Var.getInit())
    initialize({Storage, Ty, nullptr, isNonDifferentiable(Var)}, Init);
  destroyLater(Storage, Ty, /*OutlivesExpression=*/true);
  if (const auto *Decomposition = dyn_cast<DecompositionDecl>(&Var))
    for (const BindingDecl *Binding : Decomposition->flat_bindings())
      if (const VarDecl *Holder = Binding->getHoldingVar())
        declare(*Holder);
}

static bool usesLocals(const Stmt *S) {
  if (const auto *Ref = dyn_cast<DeclRefExpr>(S)) {
    const auto *Var = dyn_cast<VarDecl>(Ref->getDecl());
    return Var ? Var->hasLocalStorage() && !Ref->isNonOdrUse()
               : isa<BindingDecl>(Ref->getDecl());
  }
  return isa<CXXThisExpr>(S) || llvm::any_of(S->children(), [](const Stmt *C) {
           return C && usesLocals(C);
         });
}

// The gradient and the function share the variable, so whichever runs first
// initialises it.
void FunctionLowering::declareStatic(const VarDecl &Var, const DeclStmt &S) {
  const Expr *Init = Var.getInit();
  if (!Init || Var.hasAttr<CUDASharedAttr>())
    return;
  bool IsConstant = Var.hasConstantInitialization() ||
                    Init->isConstantInitializer(Ctx, false);
  // Device code can only have initialisers that do nothing at run time.
  if ((IsConstant && !Var.needsDestruction(Ctx)) ||
      Ctx.getLangOpts().CUDAIsDevice || isDeviceOnly(Decl))
    return;
  if (usesLocals(&S))
    return unsupported(
        Var.getLocation(),
        "a static variable that is initialised from a local one");
  ir::Op *O = B.external(P.Host.outline(S) + "()", P.global(Var), nullptr,
                         ir::Effect::Write);
  O->Spelling = "the initialisation of " + describe(Var);
  O->Reason = "it happens only in the first call; use a local variable";
  P.addHiddenEffects(*Init, *O);
}

void FunctionLowering::destroyLater(Value *Address, QualType Ty,
                                    bool OutlivesExpression) {
  if (!Ty.isDestructedType())
    return;
  Value *IsLive = nullptr;
  if (Conditional) {
    ir::Builder Before(Conditional);
    IsLive = Before.allocaOf(M.boolTy(), "constructed");
    Before.store(IsLive, M.boolean(false));
    B.store(IsLive, M.boolean(true));
  }
  Cleanups.push_back({Address, Ty, IsLive, OutlivesExpression});
}

void FunctionLowering::destroy(Value *Address, QualType Ty) {
  if (!Ty.isDestructedType())
    return;
  if (const ConstantArrayType *Array = Ctx.getAsConstantArrayType(Ty)) {
    QualType Element = Array->getElementType();
    int64_t Count = Array->getSExtSize();
    return repeat(integer(0), integer(Count), [&](Value *I) {
      destroy(
          B.index(Address, B.sub(integer(Count - 1), I), P.Ty.memory(Element)),
          Element);
    });
  }
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  if (!Class || !Class->getDestructor())
    return unsupported(here(), "an object of type '" + Ty.getAsString() + "'");
  Invocation Call{*Class->getDestructor(), B, Address};
  finishCall(Call);
}

void FunctionLowering::runCleanup(const Cleanup &C) {
  if (C.Ty->isVariablyModifiedType()) {
    release(B, C.Address);
    return;
  }
  Inside Guard(B, C.IsLive
                      ? B.createIf(B.load(C.IsLive, M.boolTy()))->Regions[0]
                      : B.block());
  destroy(C.Address, C.Ty);
}

void FunctionLowering::leaveScope(size_t Depth) {
  for (; Cleanups.size() > Depth; Cleanups.pop_back())
    runCleanup(Cleanups.back());
}

void FunctionLowering::leaveExpression(size_t Depth) {
  for (size_t I = Cleanups.size(); I-- > Depth;) {
    if (Cleanups[I].OutlivesExpression)
      continue;
    runCleanup(Cleanups[I]);
    Cleanups.erase(Cleanups.begin() + I);
  }
}

void FunctionLowering::unsupported(SourceLocation Loc, const Twine &What) {
  if (!Failure)
    Failure = {Loc.isValid() ? Loc : here(), What.str()};
}

static std::string nameOf(const Stmt &S) {
  switch (S.getStmtClass()) {
  case Stmt::IndirectGotoStmtClass:
  case Stmt::AddrLabelExprClass:
    return "a computed 'goto'";
  case Stmt::CXXTryStmtClass:
    return "'try'";
  case Stmt::CaseStmtClass:
  case Stmt::DefaultStmtClass:
    return "a 'case' label inside another statement";
  case Stmt::CXXTypeidExprClass:
    return "'typeid' of an object";
  case Stmt::CXXDynamicCastExprClass:
    return "'dynamic_cast'";
  case Stmt::VAArgExprClass:
    return "'va_arg'";
  case Stmt::AtomicExprClass:
    return "an atomic builtin";
  case Stmt::CoroutineBodyStmtClass:
    return "a coroutine";
  default:
    if (const auto *E = dyn_cast<Expr>(&S))
      return "an operation on the type '" + E->getType().getAsString() + "'";
    if (StringRef(S.getStmtClassName()).starts_with("OMP"))
      return "an OpenMP directive";
    return std::string("a statement of kind ") + S.getStmtClassName();
  }
}

void FunctionLowering::unsupported(const Stmt &S) {
  unsupported(S.getBeginLoc(), nameOf(S));
}

} // namespace clad::frontend
