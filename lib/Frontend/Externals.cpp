//===- Externals.cpp - Calls that run once, as the user wrote them --------===//

#include "Frontend/Externals.h"

#include "Frontend/Models/Library.h"
#include "Frontend/Models/Links.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/Builtins.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

namespace {
/// Kinds of library code whose bodies hold nothing to differentiate.
enum class Facility {
  None,
  /// Streams and strings, which make constants of whatever they are given.
  Text,
  /// Random numbers, clocks, exceptions, threads and the CUDA runtime.
  Service,
  /// NVTX, which only marks ranges for a profiler.
  Profiling
};
} // namespace

static Facility facilityOf(const CXXRecordDecl *Class) {
  if (!Class || !isInSystemHeader(*Class))
    return Facility::None;
  if (const auto *Outer = dyn_cast<CXXRecordDecl>(Class->getDeclContext()))
    return facilityOf(Outer);
  std::string Scope = namespaceOf(*Class);
  if (Scope == "std::chrono" || Scope == "std::filesystem")
    return Facility::Service;
  StringRef Name = Class->getIdentifier() ? Class->getName() : "";
  if (Scope != "std")
    return Facility::None;
  if (Name.ends_with("stream") || Name.ends_with("buf") ||
      llvm::is_contained({"basic_string", "basic_ios", "ios_base", "locale"},
                         Name))
    return Facility::Text;
  // These only shift and scale a draw, so their parameters have derivatives.
  if (llvm::is_contained({"normal_distribution", "uniform_real_distribution"},
                         Name))
    return Facility::None;
  if (Name.ends_with("_engine") || Name.ends_with("_distribution") ||
      Name.ends_with("mutex") || Name.ends_with("_error") ||
      llvm::is_contained({"random_device", "seed_seq", "exception",
                          "invalid_argument", "out_of_range"},
                         Name))
    return Facility::Service;
  return Facility::None;
}

static Facility facilityOf(QualType Ty) {
  Ty = Ty.getNonReferenceType();
  return facilityOf(Ty->isPointerType() ? Ty->getPointeeCXXRecordDecl()
                                        : Ty->getAsCXXRecordDecl());
}

static bool isPrintf(const FunctionDecl &F) {
  return isLibraryFunction(F) && baseName(F).contains("printf");
}

static Facility facilityOf(const FunctionDecl &F) {
  if (!isLibraryFunction(F))
    return Facility::None;
  std::string Scope = namespaceOf(F);
  StringRef Name = baseName(F);
  if (Name.starts_with("nvtx") || StringRef(Scope).starts_with("nvtx3"))
    return Facility::Profiling;
  if (const auto *Method = dyn_cast<CXXMethodDecl>(&F))
    return facilityOf(Method->getParent());
  if (isPrintf(F) || (Scope == "std" && Name == "to_string"))
    return Facility::Text;
  if (Scope == "std::chrono" || Scope == "std::this_thread" ||
      (Scope == "std" && Name == "call_once") ||
      (Scope.empty() &&
       (Name.starts_with("cuda") || Name.starts_with("curand") ||
        Name.starts_with("skipahead"))))
    return Facility::Service;
  // Other templates that take a string or a stream may call the user's code.
  bool IsSelfContained = F.isOverloadedOperator() || !F.getPrimaryTemplate() ||
                         llvm::is_contained({"endl", "flush", "getline"}, Name);
  if (Scope == "std" && IsSelfContained)
    for (const ParmVarDecl *Param : F.parameters())
      if (Facility Kind = facilityOf(Param->getType()); Kind != Facility::None)
        return Kind;
  return Facility::None;
}

static bool readsArguments(const Stmt *S) {
  const auto *Call = dyn_cast_or_null<CallExpr>(S);
  const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
  return (Callee && baseName(*Callee).ends_with("va_start")) ||
         (S && llvm::any_of(S->children(), readsArguments));
}

std::optional<std::string> whyOpaque(const Program &P, const Invocation &Call) {
  const FunctionDecl &F = Call.Callee;
  if (Call.IsVirtual)
    return "the call is virtual, and this file constructs no class that "
           "implements it; include the definition of one";
  if (facilityOf(F) != Facility::None || isOpaqueIntrinsic(F) ||
      (F.isNoReturn() && isLibraryFunction(F)))
    return "it is library code that has no derivative; keep differentiated "
           "data out of it";
  if (F.isVariadic() && (!F.hasBody() || readsArguments(F.getBody())))
    return "it is variadic; give it a fixed list of parameters";
  if (F.hasBody())
    return std::nullopt;
  std::string Reason =
      isInSystemHeader(F) || F.getBuiltinID()
          ? "no derivative is known for it; write it in terms of supported "
            "functions"
          : NotVisible;
  return isa<CXXDestructorDecl>(F)
             ? Reason
             : Reason + ", or write the rule '" + P.ruleToWrite(F) + "'";
}

/// Whether one who may only read an object of type \p Ty can write elsewhere.
static bool reachesWritable(QualType Ty,
                            llvm::SmallPtrSetImpl<const Decl *> &Seen) {
  Ty = QualType(Ty->getBaseElementTypeUnsafe(), 0);
  if (Ty->isPointerOrReferenceType()) {
    QualType Target = Ty->getPointeeType();
    return !Target->isFunctionType() &&
           (!Target.isConstQualified() || reachesWritable(Target, Seen));
  }
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  if (!Class || !Class->hasDefinition() || !Seen.insert(Class).second ||
      facilityOf(Class) != Facility::None)
    return false;
  // A constant container has constant elements.
  if (const auto *Instance = dyn_cast<ClassTemplateSpecializationDecl>(Class);
      Instance && Class->isInStdNamespace() &&
      llvm::is_contained({"vector", "valarray", "deque"}, Class->getName()))
    return reachesWritable(Instance->getTemplateArgs()[0].getAsType(), Seen);
  auto Reaches = [&](QualType Part) { return reachesWritable(Part, Seen); };
  return llvm::any_of(Class->bases(),
                      [&](auto &Base) { return Reaches(Base.getType()); }) ||
         llvm::any_of(Class->getDefinition()->fields(),
                      [&](auto *Field) { return Reaches(Field->getType()); });
}

/// What a pointer to \p Ty is to a call, if it is a handle.
static std::optional<ir::Effect> effectOfHandle(QualType Ty) {
  // Those that are known to lead to none of the program's memory.
  static const llvm::Regex Tokens(
      "^(CU[a-zA-Z]+_st|cublas.*|cu(sparse|solver..)Context|cusparseMatDescr|"
      "cudnn.*|curand.*|nccl.*|nvtx.*|ompi_.*|__dirstream)$");
  const RecordDecl *Record = Ty->getAsRecordDecl();
  if (!Record || isa<ClassTemplateSpecializationDecl>(Record))
    return std::nullopt;
  if (Record->getName() == "_IO_FILE")
    return ir::Effect::Handle;
  if (Record->getDefinition())
    return std::nullopt;
  return Tokens.match(Record->getName()) ? ir::Effect::None
                                         : ir::Effect::Descriptor;
}

static ir::Effect effectOf(QualType Ty, Types &Lowered) {
  bool IsIndirect = Ty->isPointerType() || Ty->isReferenceType();
  QualType Object = IsIndirect ? Ty->getPointeeType() : Ty;
  if (Object->isFunctionType() || (!IsIndirect && isScalar(Ty)))
    return ir::Effect::None;
  if (auto Does = IsIndirect ? effectOfHandle(Object) : std::nullopt)
    return *Does;
  if (IsIndirect && !Lowered.pointerTo(Object)->IsElementConst)
    return ir::Effect::ReadWrite;
  // An argument by value is moved from.
  if (!IsIndirect && Ty.isDestructedType())
    return ir::Effect::ReadWrite;
  llvm::SmallPtrSet<const Decl *, 8> Seen;
  return reachesWritable(Object, Seen) ? ir::Effect::ReadWrite
                                       : ir::Effect::Read;
}

std::string literalOf(StringRef Text) {
  std::string Result;
  for (char C : quoted(Text))
    Result.append(C == '$' ? 2 : 1, C);
  return Result;
}

std::string ExternalCall::operand(Value *V, QualType Ty,
                                  std::optional<ir::Effect> Does) {
  std::string Text = "$" + std::to_string(Operands.size());
  Operands.push_back(V);
  Effects.push_back(Does ? *Does : effectOf(Ty, P.Ty));
  if (Ty->isNullPtrType())
    return "nullptr";
  if (isScalar(Ty) && !Ty->isReferenceType()) {
    // The passes may change a pointer's type, but never a number's.
    Ty = Ty.getUnqualifiedType();
    bool IsExact =
        P.Ty.memory(Ty) == V->Ty && !Ty->isPointerType() && V->Ty->Size >= 4;
    return IsExact ? Text : "(" + P.Spell.type(Ty) + ")" + Text;
  }
  QualType Object = Ty.getNonReferenceType();
  if (!Ty->isReferenceType())
    Object = Object.getUnqualifiedType();
  Text = "*(" + P.Spell.type(P.Ctx.getPointerType(Object)) + ")" + Text;
  if (Ty->isLValueReferenceType())
    return Text;
  return "static_cast<" + P.Spell.type(P.Ctx.getRValueReferenceType(Object)) +
         ">(" + Text + ")";
}

ir::Op *ExternalCall::finish(const std::string &Text, QualType Ty,
                             Value *Result) {
  if (Ty->isVoidType())
    return B.external(Text, Operands, nullptr, Effects);
  Ty = Ty.getUnqualifiedType();
  if (isAggregate(Ty)) {
    std::string Address = "$" + std::to_string(Operands.size());
    Operands.push_back(Result);
    Effects.push_back(ir::Effect::Write);
    return B.external("::new ((void *)" + Address + ") " +
                          P.Spell.specifier(Ty) + "(" + Text + ")",
                      Operands, nullptr, Effects);
  }
  const ir::Type *Lowered = P.Ty.value(Ty);
  std::string Cast = "(" + ir::spell(Lowered) + ")";
  if (Ty->isReferenceType())
    return B.external(Cast + "::clad::detail::address_of(" + Text + ")",
                      Operands, Lowered, Effects);
  bool IsExact = P.Ty.memory(Ty) == Lowered && !Ty->isNullPtrType();
  return B.external(IsExact ? Text : Cast + Text, Operands, Lowered, Effects);
}

/// Whether the call touches nothing but text. The analyses do not tell a string
/// from the reals beside it in a struct, so they must be told.
static bool isInert(const Invocation &Call) {
  if (Facility Kind = facilityOf(Call.Callee); Kind != Facility::Text)
    return Kind == Facility::Profiling;
  return isPrintf(Call.Callee) ||
         llvm::all_of(Call.Callee.parameters(), [](const ParmVarDecl *Param) {
           QualType Ty = Param->getType();
           return !Ty->isPointerOrReferenceType() ||
                  Ty->getPointeeType().isConstQualified() ||
                  Ty->isFunctionPointerType() ||
                  facilityOf(Ty) == Facility::Text;
         });
}

static bool isOfReport(const ParmVarDecl *Param) {
  QualType Ty = Param->getType();
  return facilityOf(Ty) == Facility::Text ||
         (Ty->isPointerType() &&
          (Ty->getPointeeType()->isCharType() ||
           effectOfHandle(Ty->getPointeeType()) == ir::Effect::Handle));
}

/// Whether the first argument of \p F names a file that it opens.
static bool opensFile(const FunctionDecl &F) {
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  if (!Method)
    return F.isExternC() && baseName(F).starts_with("fopen");
  return facilityOf(F) == Facility::Text &&
         Method->getParent()->getName().ends_with("fstream") &&
         (isa<CXXConstructorDecl>(F) || baseName(F) == "open") &&
         F.getNumParams() == 2;
}

bool isElsewhere(const FunctionDecl &F) {
  const auto *Class = dyn_cast<CXXRecordDecl>(F.getDeclContext());
  return !F.hasBody() && !F.isDefaulted() && !F.getBuiltinID() &&
         !isInSystemHeader(*F.getFirstDecl()) &&
         !F.isReplaceableGlobalAllocationFunction() &&
         !isNonDifferentiable(F) && !(Class && isNonDifferentiable(*Class));
}

/// Whether \p F gives nothing, and its name says that it only reports.
static bool isLogger(const FunctionDecl &F) {
  static const llvm::Regex Words(
      "(^|[_:])(log|logger|logging|print|report|trace|debug|plot|show|display|"
      "progress|monitor)([_:]|$)");
  return F.getReturnType()->isVoidType() &&
         Words.match(
             llvm::convertToSnakeFromCamelCase(F.getQualifiedNameAsString()));
}

// The functions that one header declares are taken to be those of one file.
void markElsewhere(const FunctionDecl &F, ir::Op &O) {
  const SourceManager &Sources = F.getASTContext().getSourceManager();
  O.Role = ir::Role::Elsewhere;
  if (isLogger(F))
    return;
  O.Imm =
      Sources
          .getFileID(Sources.getExpansionLoc(F.getFirstDecl()->getLocation()))
          .getHashValue();
}

/// Notes what \p F means to other threads, if it is CUDA's.
static void classifyIntrinsic(const FunctionDecl &F, ir::Op &O) {
  static const llvm::Regex Fence("fence|membar"), Clock("clock|globaltimer");
  // Only the host's pass sees libcu++ call the last, and the device's decides.
  static const llvm::Regex LockFree("^(curand|skipahead|__atomic_.*_host$)");
  StringRef Name = baseName(F);
  O.IsFence = Fence.match(Name);
  O.IsUnrepeatable = Clock.match(Name);
  O.IsLockFree = LockFree.match(Name);
  if (isOpaqueIntrinsic(F) && Name.starts_with("surf"))
    O.Role = ir::Role::Surface;
  if (isOpaqueIntrinsic(F) && Name.starts_with("tex"))
    O.Role = ir::Role::Fetch;
}

ir::Op *callExternal(Program &P, Invocation &Call, StringRef Reason) {
  const FunctionDecl &F = Call.Callee;
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  ExternalCall External(P, Call.B);
  std::string Object;
  if (Call.Object)
    Object = External.operand(Call.Object, Method->getThisType(),
                              isa<CXXConstructorDecl>(F)
                                  ? std::optional(ir::Effect::Write)
                                  : std::nullopt);

  SmallVector<std::string> Arguments;
  for (auto [I, Arg] : llvm::enumerate(Call.Args)) {
    QualType Ty = Call.argumentType(I);
    std::optional<ir::Effect> Does = {};
    if (I >= F.getNumParams() && isPrintf(F) && Ty->isPointerType())
      Does = Ty->getPointeeType()->isAnyCharacterType() ? ir::Effect::Read
                                                        : ir::Effect::None;
    Arguments.push_back(External.operand(Arg, Ty, Does));
  }

  std::string Text = argumentList(Arguments);
  if (isa<CXXDestructorDecl>(F)) {
    bool IsPart = Method->isVirtual() && !Call.IsVirtual;
    Text = (IsPart ? "::clad::detail::destroy_part("
                   : "::clad::detail::destroy(") +
           Object + ")";
  } else if (isa<CXXConstructorDecl>(F)) {
    QualType Class = Method->getFunctionObjectParameterType();
    Text = "::new ((void *)$0) " + P.Spell.specifier(Class) + Text;
  } else if (Call.Object) {
    std::string Qualifier;
    if (Method->isVirtual() && !Call.IsVirtual)
      Qualifier =
          P.Spell.specifier(P.Ctx.getCanonicalTagType(Method->getParent())) +
          "::";
    Text = (Method->getRefQualifier() == RQ_RValue
                ? "::std::move(*" + Object + ")."
                : "(" + Object + ")->") +
           Qualifier + P.Spell.callee(F) + Text;
  } else {
    Text = P.Spell.callee(F) + Text;
  }
  ir::Op *O = External.finish(Text, Call.resultType(), Call.Result);
  O->IsPure = isPureIntrinsic(F);
  O->Spelling = describe(F);
  // Nothing that is computed from reals and is not one has a derivative.
  O->IsInert =
      isInert(Call) || (O->IsPure && !Call.resultType()->isFloatingType());
  O->Reason = Reason;
  classifyIntrinsic(F, *O);
  O->IsReport = llvm::any_of(F.parameters(), isOfReport);
  if (isElsewhere(F))
    markElsewhere(F, *O);
  if (QualType Node = linkedNode(F); !Node.isNull()) {
    O->Role = ir::Role::Link;
    O->Ty = P.Ty.memory(Node);
    P.Links.emplace_back(O, &F);
  }
  if (facilityOf(F) == Facility::Text && isInert(Call))
    O->Role = baseName(F) == "printf" ? ir::Role::Print : ir::Role::Text;

  if (opensFile(F)) {
    O->Role = ir::Role::Open;
    O->Imm = Call.Object != nullptr;
  }
  // Clang does not mark the one for the device.
  if (F.isNoReturn() || baseName(F) == "__assert_fail")
    O->Role = ir::Role::Exit;
  return O;
}

ir::Op *callInert(Program &P, Invocation &Call) {
  ir::Op *O = callExternal(P, Call, "");
  if (O->Role == ir::Role::Elsewhere) {
    O->Role = ir::Role::None;
    O->Imm = 0;
  }
  O->IsInert = true;
  return O;
}

Value *callIndirect(Program &P, ir::Builder &B, Value *Target,
                    QualType Signature, ArrayRef<Value *> Arguments,
                    ArrayRef<QualType> Declared, Value *Result) {
  ExternalCall Call(P, B);
  std::string Callee = Call.operand(Target, P.Ctx.getPointerType(Signature));
  SmallVector<std::string> Texts;
  for (auto [Argument, Ty] : llvm::zip(Arguments, Declared))
    Texts.push_back(Call.operand(Argument, Ty));
  ir::Op *O =
      Call.finish("(" + Callee + ")" + argumentList(Texts),
                  Signature->castAs<FunctionType>()->getReturnType(), Result);
  O->IsIndirect = true;
  O->Spelling = "a call through a function pointer";
  O->Reason = "its target is not known at compile time; call the function "
              "directly, or pass a functor";
  return resultOf(O);
}

} // namespace clad::frontend
