//===- LowerCall.cpp - Calls, launches, throw and inline assembly ---------===//

#include "Frontend/Externals.h"
#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/OwnerModels.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/Builtins.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

Value *FunctionLowering::argument(const Expr *E) {
  return E->isPRValue() && isScalar(E->getType()) ? rvalue(E) : address(E);
}

Value *FunctionLowering::finishCall(Invocation &Call) {
  QualType Ty = Call.resultType();
  if (Failure)
    return isScalar(Ty) ? M.undefined(P.Ty.value(Ty)) : nullptr;
  Value *Result = P.call(Call);
  if (Call.IsUnsupported)
    Failure = {here(), "this form of " + describe(Call.Callee),
               /*IsFatal=*/true};
  return Result || !isScalar(Ty) ? Result : M.undefined(P.Ty.value(Ty));
}

/// Whether \p Method copies an object as it is in memory.
static bool isPlainAssignment(const CXXMethodDecl &Method) {
  return Method.isTrivial() && (Method.isCopyAssignmentOperator() ||
                                Method.isMoveAssignmentOperator());
}

/// The method that a call runs, or null if only the run time can tell.
static const CXXMethodDecl *resolve(const CXXMethodDecl &Method,
                                    const CallExpr &E, const Expr &Object) {
  const auto *Member = dyn_cast<MemberExpr>(E.getCallee()->IgnoreParens());
  if (!Method.isVirtual() || (Member && Member->hasQualifier()))
    return &Method;
  // An overrider in another class would need `this` to be adjusted.
  const CXXMethodDecl *Target = Method.getDevirtualizedMethod(&Object, false);
  return declaresSameEntity(Target, &Method) ? Target : nullptr;
}

/// The method that the pointer \p E is known to point to, if any.
static const FunctionDecl *constantMethod(const Expr &E,
                                          const ASTContext &Ctx) {
  Expr::EvalResult Result;
  if (!E.EvaluateAsRValue(Result, Ctx) || Result.HasSideEffects ||
      !Result.Val.getMemberPointerPath().empty())
    return nullptr;
  return dyn_cast_or_null<FunctionDecl>(Result.Val.getMemberPointerDecl());
}

Value *FunctionLowering::call(const CallExpr &E, Value *Result) {
  const Expr *Named = E.getCallee()->IgnoreParens();
  if (const auto *Launch = dyn_cast<CUDAKernelCallExpr>(&E)) {
    launch(*Launch);
    return nullptr;
  }
  if (const auto *Destructor = dyn_cast<CXXPseudoDestructorExpr>(Named)) {
    discard(Destructor->getBase());
    return nullptr;
  }
  const auto *ByPointer = dyn_cast<BinaryOperator>(Named);
  const FunctionDecl *Callee = ByPointer && ByPointer->isPtrMemOp()
                                   ? constantMethod(*ByPointer->getRHS(), Ctx)
                                   : E.getDirectCallee();
  if (!Callee)
    return indirectCall(E, Result);
  if (Callee->getBuiltinID() && baseName(*Callee) == "alloca")
    return stackBlock(E);
  if (Callee->hasAttr<ReturnsTwiceAttr>())
    unsupported(E.getExprLoc(), "'setjmp' or the like");
  if (unsigned Builtin = Callee->getBuiltinID();
      Builtin && Ctx.BuiltinInfo.isUnevaluated(Builtin))
    return M.constant(P.Ty.value(E.getType()),
                      Builtin == Builtin::BI__builtin_constant_p ? 0 : -1);

  ArrayRef<const Expr *> Arguments(E.getArgs(), E.getNumArgs());
  const auto *Method = dyn_cast<CXXMethodDecl>(Callee);
  const Expr *Object = nullptr;
  if (isa<CXXOperatorCallExpr>(E) && Method &&
      !Method->isExplicitObjectMemberFunction())
    Object = Arguments.consume_front();
  else if (const auto *Member = dyn_cast<MemberExpr>(Named->IgnoreImpCasts()))
    Object = Member->getBase();
  else if (ByPointer && ByPointer->isPtrMemOp())
    Object = ByPointer->getLHS();

  Invocation Call{*Callee, B, nullptr, {}, Result, &E};
  auto LowerObject = [&] {
    if (Object && !hasObject(*Callee))
      discard(Object);
    else if (Object)
      Call.Object = argument(Object);
  };
  // An assignment evaluates its right side first.
  const auto *Operator = dyn_cast<CXXOperatorCallExpr>(&E);
  if (Operator && Operator->isAssignmentOp()) {
    for (const Expr *Argument : llvm::reverse(Arguments))
      Call.Args.insert(Call.Args.begin(), argument(Argument));
    LowerObject();
  } else {
    LowerObject();
    for (const Expr *Argument : Arguments)
      Call.Args.push_back(argument(Argument));
  }

  // A container destroys its elements as what it made them.
  auto IsContainers = [&] {
    return isInSystemHeader(Decl) &&
           llvm::is_contained({"_Destroy", "destroy"}, baseName(Decl));
  };
  if (Call.Args.size() == 1 && baseName(*Callee) == "destroy_at" &&
      IsContainers()) {
    P.Host.instantiate(*Callee);
    destroy(Call.Args[0], Call.argumentType(0)->getPointeeType());
    return nullptr;
  }
  if (!Call.Object)
    return finishCall(Call);
  if (isPlainAssignment(*Method)) {
    copy(Call.Object, {Call.Args[0], Arguments[0]->getType()});
    return Call.Object;
  }
  if (Method->isTrivial())
    return nullptr; // A destructor.
  Call.IsVirtual = !resolve(*Method, E, *Object);
  // While an object is made or destroyed, it is of the class that does so.
  if (Call.IsVirtual && isa<CXXConstructorDecl, CXXDestructorDecl>(Decl) &&
      isa<CXXThisExpr>(Object->IgnoreParenImpCasts()))
    Call.IsVirtual = false;
  if (isa<CXXDestructorDecl>(Method) && IsContainers())
    Call.IsVirtual = false;
  return finishCall(Call);
}

Value *FunctionLowering::indirectCall(const CallExpr &E, Value *Result) {
  QualType PointerTy = E.getCallee()->getType();
  const auto *ByPointer =
      dyn_cast<BinaryOperator>(E.getCallee()->IgnoreParens());
  if (ByPointer && ByPointer->isPtrMemOp())
    return callByMethodPointer(E, *ByPointer, Result);
  if (!PointerTy->isFunctionPointerType()) {
    unsupported(*E.getCallee());
    return nullptr;
  }
  const auto *Signature =
      PointerTy->getPointeeType()->castAs<FunctionProtoType>();
  Value *Target = rvalue(E.getCallee());
  SmallVector<QualType> Declared(Signature->param_types());
  ir::Values Arguments;
  for (const Expr *Argument : E.arguments()) {
    Arguments.push_back(argument(Argument));
    if (Declared.size() < Arguments.size())
      Declared.push_back(Argument->getType());
  }
  return callIndirect(P, B, Target, PointerTy->getPointeeType(), Arguments,
                      Declared, Result);
}

Value *FunctionLowering::callByMethodPointer(const CallExpr &E,
                                             const BinaryOperator &Callee,
                                             Value *Result) {
  QualType ObjectTy = Callee.getLHS()->getType();
  QualType PointerTy = Callee.getRHS()->getType();
  const auto *Signature =
      PointerTy->getPointeeType()->castAs<FunctionProtoType>();
  if (Callee.getOpcode() == BO_PtrMemI)
    ObjectTy = ObjectTy->getPointeeType();
  if (Signature->isConst())
    ObjectTy.addConst();
  ExternalCall Call(P, B);
  std::string Text =
      "(" + Call.operand(argument(Callee.getLHS()),
                         Signature->getRefQualifier() == RQ_RValue
                             ? Ctx.getRValueReferenceType(ObjectTy)
                             : Ctx.getLValueReferenceType(ObjectTy));
  Text += ").*" + Call.operand(argument(Callee.getRHS()), PointerTy);
  SmallVector<std::string> Arguments;
  for (auto [I, Argument] : llvm::enumerate(E.arguments()))
    Arguments.push_back(
        Call.operand(argument(Argument), I < Signature->getNumParams()
                                             ? Signature->getParamType(I)
                                             : Argument->getType()));
  ir::Op *O = Call.finish("(" + Text + ")" + argumentList(Arguments),
                          Signature->getReturnType(), Result);
  O->Spelling = "a call through a pointer to a method";
  O->Reason = "the pointer is not a constant; make it 'constexpr' or a "
              "template argument";
  return resultOf(O);
}

void FunctionLowering::launch(const CUDAKernelCallExpr &E) {
  if (P.isOnDevice())
    return launchFromDevice(E);
  Value *Kernel = rvalue(E.getCallee());
  ir::Values Shape;
  for (const Expr *Part : E.getConfig()->arguments())
    Shape.push_back(argument(Part));
  const ir::Type *Pointer = M.pointerTo(M.voidTy());
  Value *Addresses =
      B.allocaOf(M.arrayOf(Pointer, E.getNumArgs() + 1), "arguments");
  for (auto [I, Argument] : llvm::enumerate(E.arguments())) {
    Value *Address = address(Argument);
    B.store(B.index(Addresses, integer(I), Pointer), Address);
  }
  if (!Failure)
    launchKernel(P, B, Kernel, Shape, Addresses);
}

void FunctionLowering::launchFromDevice(const CUDAKernelCallExpr &E) {
  const FunctionDecl *Kernel = E.getDirectCallee();
  if (!Kernel)
    return unsupported(E.getExprLoc(), "a launch through a pointer");
  ExternalCall Call(P, B);
  SmallVector<std::string> Shape, Arguments;
  for (const Expr *Part : E.getConfig()->arguments()) {
    // The stream is a handle, and no memory of the program.
    Shape.push_back(Call.operand(argument(Part), Part->getType(),
                                 isScalar(Part->getType()) ? ir::Effect::None
                                                           : ir::Effect::Read));
  }
  for (auto [Argument, Param] : llvm::zip(E.arguments(), Kernel->parameters()))
    Arguments.push_back(Call.operand(argument(Argument), Param->getType()));
  ir::Op *O =
      Call.finish(P.Spell.callee(*Kernel) + "<<<" + llvm::join(Shape, ", ") +
                      ">>>" + argumentList(Arguments),
                  Ctx.VoidTy, nullptr);
  O->Spelling = "the launch of " + describe(*Kernel);
  O->Reason =
      "launches from device code are not supported; launch it from the host";
}

// The one atomic builtin that is lowered: see OwnerModels.cpp.
Value *FunctionLowering::sharedCount(const AtomicExpr &E) {
  const auto *Class = dyn_cast<CXXRecordDecl>(Decl.getDeclContext());
  if (E.getOp() != AtomicExpr::AO__atomic_load_n || !Class ||
      !isSharedCount(*Class)) {
    unsupported(E);
    return nullptr;
  }
  ExternalCall Call(P, B);
  std::string Element =
      Call.operand(rvalue(E.getPtr()), E.getPtr()->getType(), ir::Effect::None);
  ir::Op *O = Call.finish("__atomic_load_n(" + Element + ", __ATOMIC_ACQUIRE)",
                          E.getType(), nullptr);
  O->IsInert = true;
  return O->result();
}

void FunctionLowering::throwExpression(const CXXThrowExpr &E) {
  ExternalCall Call(P, B);
  std::string Text = "throw";
  if (const Expr *Thrown = E.getSubExpr())
    Text += " " + Call.operand(argument(Thrown), Thrown->getType(),
                               isScalar(Thrown->getType()) ? ir::Effect::None
                                                           : ir::Effect::Read);
  ir::Op *O = Call.finish(Text, Ctx.VoidTy, nullptr);
  O->Spelling = "'throw'";
  O->Reason = "exceptions carry no derivatives; return the value instead";
  O->Role = ir::Role::Exit;
}

/// Whether operand \p Number may be in an address of \p Assembly: between
/// square brackets itself, or through a register or a name that is.
static bool mayBeAddress(StringRef Assembly, unsigned Number) {
  return llvm::Regex("[[(] *%[a-z]?" + std::to_string(Number) +
                     "([^0-9]|$)|\\[ *[a-zA-Z_]")
      .match(Assembly);
}

/// The atomics and fences of libcu++ are written in PTX.
static void classifyAssembly(StringRef Assembly, ir::Op &O) {
  static const llvm::Regex Fence(
      "fence|membar|\\.(acquire|release|acq_rel)\\.");
  static const llvm::Regex Poll(
      "atom\\.|ld[.a-z]*\\.(acquire|relaxed|volatile|cg|cv)\\.");
  static const llvm::Regex Spin("ld\\.|\\.(cas|exch)\\.");
  static const llvm::Regex Clock("clock|globaltimer");
  O.IsAssembly = O.IsLockFree = true;
  O.IsFence = Fence.match(Assembly);
  O.IsPoll = Poll.match(Assembly);
  O.MaySpin = Spin.match(Assembly);
  O.IsUnrepeatable = Clock.match(Assembly);
}

void FunctionLowering::assembly(const GCCAsmStmt &S) {
  if (S.isAsmGoto())
    return unsupported(S.getAsmLoc(), "'asm goto'");
  if (P.isOnDevice() && !S.getNumOutputs() &&
      lowerAsyncAssembly(B, S.getAsmString(),
                         [&](unsigned I) { return rvalue(S.getInputExpr(I)); }))
    return;
  // It only keeps the optimiser from looking through its operands.
  if (S.getAsmString().empty() && !S.getNumInputs() && !S.getNumClobbers() &&
      S.getNumPlusOperands() == S.getNumOutputs())
    return;
  // A barrier that ran only once would leave the reverse sweep to race.
  static const llvm::Regex Barrier("(^|[^a-z])m?bar(rier)?\\.");
  if (Barrier.match(S.getAsmString()))
    Failure = {S.getAsmLoc(), "a barrier in inline assembly", /*IsFatal=*/true};
  static const llvm::Regex Exit("(^|[^a-z_])(exit|ret) *(;|$)");
  if (Exit.match(S.getAsmString()))
    Failure = {S.getAsmLoc(), "an exit in inline assembly", /*IsFatal=*/true};
  SmallVector<std::string> Outputs, Inputs, Clobbers;
  for (unsigned I = 0; I < S.getNumClobbers(); ++I)
    Clobbers.push_back(quoted(S.getClobber(I)));
  auto Describe = [](StringRef Name, StringRef Constraint, StringRef Text) {
    std::string Prefix = Name.empty() ? "" : ("[" + Name + "] ").str();
    return Prefix + quoted(Constraint) + "(" + Text.str() + ")";
  };

  // A scalar output goes through a temporary, so that its real home is written
  // by a Store, which can be undone.
  ExternalCall Call(P, B);
  SmallVector<std::pair<Place, Place>> Results;
  for (unsigned I = 0; I < S.getNumOutputs(); ++I) {
    Place Home = place(S.getOutputExpr(I));
    Place Written = Home;
    std::string Constraint = S.getOutputConstraint(I);
    bool IsRead = S.isOutputPlusConstraint(I);
    if (isScalar(Home.Ty) && !StringRef(Constraint).contains('m')) {
      Written = {temporary(Home.Ty), Home.Ty.getUnqualifiedType()};
      if (IsRead)
        store(Written, load(Home));
      Results.push_back({Home, Written});
    }
    Outputs.push_back(Describe(
        S.getOutputName(I), Constraint,
        Call.operand(Written.Address, Ctx.getLValueReferenceType(Written.Ty),
                     IsRead ? ir::Effect::ReadWrite : ir::Effect::Write)));
  }
  for (unsigned I = 0; I < S.getNumInputs(); ++I) {
    const Expr *Input = S.getInputExpr(I);
    QualType Ty = Input->getType();
    if (Input->isGLValue())
      Ty = Ctx.getLValueReferenceType(Ty.withConst());
    // Without outputs, whatever it reads goes to memory that we cannot see.
    bool MayStore = Ty->isPointerType() && S.getNumOutputs() == 0;
    std::optional<ir::Effect> Does;
    if (MayStore)
      Does = ir::Effect::ReadWrite;
    if (StringRef(S.getAsmString()).ltrim().starts_with("prefetch"))
      Does = ir::Effect::None;
    Value *Given = argument(Input);
    std::string Constraint = S.getInputConstraint(I);
    // Clang's own headers have the first, which nvcc rejects in an export.
    if (Constraint == "i" && P.isOnDevice())
      Constraint = "n";
    Inputs.push_back(
        Describe(S.getInputName(I), Constraint, Call.operand(Given, Ty, Does)));
    // The analyses must see the memory that an integer leads to.
    if (Input->getType()->isIntegerType() && Does != ir::Effect::None &&
        mayBeAddress(S.getAsmString(), S.getNumOutputs() + I)) {
      if (Input->isGLValue())
        Given = B.load(Given, P.Ty.value(Input->getType()));
      Call.operand(B.convert(B.convert(Given, M.intTy(64, false)),
                             P.Ty.value(Ctx.VoidPtrTy)),
                   Ctx.VoidPtrTy, ir::Effect::ReadWrite);
    }
  }

  std::string Text = S.isVolatile() ? "asm volatile(" : "asm(";
  Text += literalOf(S.getAsmString());
  if (!S.isSimple())
    for (const auto *List : {&Outputs, &Inputs, &Clobbers})
      Text += " : " + llvm::join(*List, ", ");
  ir::Op *O = Call.finish(Text + ")", Ctx.VoidTy, nullptr);
  classifyAssembly(S.getAsmString(), *O);
  O->Spelling = "inline assembly";
  O->Reason = "it has no derivative; write the operation in C++";
  if (Outputs.empty() && !StringRef(S.getAsmString()).trim().empty())
    O->Role = ir::Role::Escape;
  for (auto &[Home, Written] : Results)
    store(Home, load(Written));
}

} // namespace clad::frontend
