//===- Request.cpp - Finds requests and reads their specs -----------------===//

#include "Frontend/Request.h"

#include "Frontend/CustomRules/RuleLookup.h"
#include "Frontend/Program.h"

#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace clad::frontend {

static constexpr std::pair<llvm::StringLiteral, Mode> EntryPoints[] = {
    {"gradient", Mode::Gradient},
    {"differentiate", Mode::Derivative},
    {"jacobian", Mode::Jacobian},
    {"hessian", Mode::Hessian},
    {"estimate_error", Mode::Error},
    {"jacobian_vector_product", Mode::JacobianProduct},
    {"hessian_vector_product", Mode::HessianProduct}};

std::vector<const FunctionTemplateDecl *> requestTemplates(ASTContext &Ctx) {
  std::vector<const FunctionTemplateDecl *> Found;
  if (auto *Namespace = Ctx.getTranslationUnitDecl()
                            ->lookup(&Ctx.Idents.get("clad"))
                            .find_first<NamespaceDecl>())
    for (StringRef Name : llvm::make_first_range(EntryPoints))
      for (const NamedDecl *D : Namespace->lookup(&Ctx.Idents.get(Name)))
        if (const auto *Template = dyn_cast<FunctionTemplateDecl>(D))
          Found.push_back(Template);
  return Found;
}

bool isDeviceCallable(const FunctionDecl &F) {
  return F.getMostRecentDecl()->hasAttr<CUDADeviceAttr>();
}

static std::optional<Mode> modeOf(const FunctionDecl &F) {
  const auto *Namespace = dyn_cast<NamespaceDecl>(F.getDeclContext());
  if (F.getIdentifier() && Namespace && Namespace->getName() == "clad" &&
      Namespace->getParent()->isTranslationUnit() && F.getPrimaryTemplate() &&
      F.getNumParams() >= 3)
    for (auto [Name, Kind] : EntryPoints)
      if (F.getName() == Name)
        return Kind;
  return std::nullopt;
}

/// Whether \p S does anything with \p Var but read it.
static bool mayChange(const Stmt *S, const VarDecl &Var) {
  const auto *Cast = dyn_cast_or_null<ImplicitCastExpr>(S);
  if (!S || (Cast && Cast->getCastKind() == CK_LValueToRValue &&
             isa<DeclRefExpr>(Cast->getSubExpr()->IgnoreParens())))
    return false;
  const auto *Use = dyn_cast<DeclRefExpr>(S);
  return (Use && Use->getDecl() == &Var) ||
         llvm::any_of(S->children(),
                      [&](const Stmt *Child) { return mayChange(Child, Var); });
}

/// \p E, or the initialiser of the local that it names, if that never changes.
static const Expr *lastingValue(const Expr *E) {
  const auto *Use = dyn_cast<DeclRefExpr>(E->IgnoreParenImpCasts());
  const auto *Var = Use ? dyn_cast<VarDecl>(Use->getDecl()) : nullptr;
  if (!Var || !Var->isLocalVarDecl() || !Var->hasInit() ||
      Var->getType()->isReferenceType())
    return E;
  const Stmt *Scope = cast<Decl>(Var->getDeclContext())->getBody();
  return Scope && !mayChange(Scope, *Var) &&
                 Var->getInit()->IgnoreParenImpCasts() != Use
             ? lastingValue(Var->getInit())
             : E;
}

/// Whether the classes on the way to an inherited method start at one address.
static bool keepsAddress(const APValue &Member, const ASTContext &Ctx) {
  return !Member.getMemberPointerDecl() ||
         Ctx.getMemberPointerPathAdjustment(Member).isZero();
}

static const FunctionDecl *requestedFunction(const CallExpr &Call) {
  const FunctionDecl &Gradient = *Call.getDirectCallee();
  const TemplateArgument &Last =
      Gradient.getTemplateSpecializationArgs()->asArray().back();
  if (Last.getKind() == TemplateArgument::Declaration)
    return dyn_cast<FunctionDecl>(Last.getAsDecl());
  Expr::EvalResult Result;
  if (!lastingValue(Call.getArg(0))
           ->EvaluateAsRValue(Result, Gradient.getASTContext()))
    return nullptr;
  if (Result.Val.isMemberPointer())
    return keepsAddress(Result.Val, Gradient.getASTContext())
               ? dyn_cast_or_null<FunctionDecl>(
                     Result.Val.getMemberPointerDecl())
               : nullptr;
  return dyn_cast_or_null<FunctionDecl>(
      Result.Val.getLValueBase().dyn_cast<const ValueDecl *>());
}

static Request readRequest(CallExpr &Call, Mode Kind) {
  const FunctionDecl &Gradient = *Call.getDirectCallee();
  ASTContext &Ctx = Gradient.getASTContext();
  Request R;
  R.Call = &Call;
  R.Function = requestedFunction(Call);
  for (const TemplateArgument &Option :
       Gradient.getTemplateSpecializationArgs()->get(0).pack_elements())
    R.Options |= Option.getAsIntegral().getZExtValue();
  R.Kind = Kind == Mode::Derivative && R.has(Request::VectorMode) ? Mode::Vector
                                                                  : Kind;

  const Expr *Spec = Call.getArg(1);
  if (isa<CXXDefaultArgExpr>(Spec))
    return R;
  Expr::EvalResult Index;
  if (Spec->getType()->isPointerType())
    R.Spec = Spec->tryEvaluateString(Ctx);
  else if (Spec->EvaluateAsInt(Index, Ctx))
    R.Spec = llvm::toString(Index.Val.getInt(), 10);
  R.IsSpecConstant = R.Spec.has_value();
  return R;
}

namespace {
/// Whether \p D is a namespace that makes no requests, and takes long to
/// search.
bool isOfLibrary(const Decl &D) {
  const auto *Namespace = dyn_cast<NamespaceDecl>(&D);
  if (!Namespace)
    return false;
  StringRef Name = Namespace->getName();
  if (Name == "detail")
    return Namespace->getQualifiedNameAsString() == "clad::detail";
  return D.getASTContext().getSourceManager().isInSystemHeader(
             D.getLocation()) &&
         (Name.starts_with("__") ||
          llvm::is_contained(
              {"std", "cuda", "thrust", "cub", "cooperative_groups", "Kokkos"},
              Name));
}

class RequestFinder : public DynamicRecursiveASTVisitor {
public:
  explicit RequestFinder(std::vector<Request> &Requests) : Requests(Requests) {
    ShouldVisitTemplateInstantiations = true;
    ShouldVisitImplicitCode = true;
  }

  bool TraverseDecl(Decl *D) override {
    if (!D || D->isInvalidDecl() || isOfLibrary(*D) ||
        (D->isTemplated() && !isa<TemplateDecl>(D)))
      return true;
    const auto *F = dyn_cast<FunctionDecl>(D);
    llvm::SaveAndRestore Host(OnHost), Device(OnDevice);
    // Clang marks lambdas and constexpr functions for both sides by itself.
    const auto *Mark = F ? F->getAttr<CUDADeviceAttr>() : nullptr;
    bool IsMarked = Mark && !Mark->isImplicit();
    if (F && (IsMarked || !isLambdaCallOperator(F))) {
      OnHost = !isDeviceOnly(*F);
      OnDevice = IsMarked || !OnHost;
    }
    return DynamicRecursiveASTVisitor::TraverseDecl(D);
  }

  bool TraverseDecltypeTypeLoc(DecltypeTypeLoc, bool) override { return true; }

  bool VisitCallExpr(CallExpr *Call) override {
    const FunctionDecl *Callee = Call->getDirectCallee();
    std::optional<Mode> Kind = Callee ? modeOf(*Callee) : std::nullopt;
    if (Kind && !Call->isInstantiationDependent() &&
        isa<CXXDefaultArgExpr>(Call->getArg(2))) {
      Requests.push_back(readRequest(*Call, *Kind));
      Requests.back().RunsOnHost = OnHost;
      Requests.back().RunsOnDevice = OnDevice;
    }
    return true;
  }

private:
  std::vector<Request> &Requests;
  bool OnHost = true, OnDevice = false;
};
} // namespace

void findRequests(Decl &D, std::vector<Request> &Requests) {
  RequestFinder(Requests).TraverseDecl(&D);
}

std::optional<Request> requestAt(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  std::optional<Mode> Kind = Callee ? modeOf(*Callee) : std::nullopt;
  if (!Kind)
    return std::nullopt;
  return readRequest(const_cast<CallExpr &>(Call), *Kind);
}

const FunctionDecl &Request::definition() const {
  const FunctionDecl *Defined = Function->getDefinition();
  return Defined ? *Defined : *Function;
}

StringRef Request::noun() const {
  switch (Kind) {
  case Mode::Gradient:
  case Mode::Error:
    return "gradient";
  case Mode::Jacobian:
    return "Jacobian";
  case Mode::Hessian:
  case Mode::HessianProduct:
    return "Hessian";
  default:
    return "derivative";
  }
}

ir::Location Request::specLocation() const {
  bool IsLeftOut = isa<CXXDefaultArgExpr>(Call->getArg(1));
  return locationOf(Call->getArg(IsLeftOut ? 0 : 1)->getBeginLoc());
}

std::string Request::identity() const {
  std::string Text;
  llvm::raw_string_ostream OS(Text);
  const PrintingPolicy &Policy = Function->getASTContext().getPrintingPolicy();
  Function->getNameForDiagnostic(OS, Policy, /*Qualified=*/true);
  if (const auto *Method = dyn_cast<CXXMethodDecl>(Function))
    QualType(Function->getASTContext().getCanonicalTagType(Method->getParent()))
        .print(OS, Policy);
  Function->getType().getCanonicalType().print(OS, Policy);
  OS << static_cast<int>(Kind) << ' ' << Options << (Spec ? "'" + *Spec : "");
  if (isWithinRule(*Function, Call->getExprLoc()))
    OS << " body";
  return Text;
}

/// Which of \p Names the items of \p Spec pick.
static std::optional<std::vector<bool>>
readSpec(StringRef Spec, ArrayRef<StringRef> Names, const FunctionDecl &F,
         ir::Location Loc, Diagnostics &Diags) {
  std::vector<bool> Picked(Names.size()), PickedWhole(Names.size());
  for (StringRef Item : llvm::split(Spec, ',')) {
    // An element or a field stands for its whole parameter.
    Item = Item.trim();
    StringRef Name = Item.take_front(Item.find_first_of("[.")).rtrim();
    int64_t Index = 0;
    if (Name.empty()) {
      Diags.report(Diag::EmptySpec, Loc);
    } else if (!Name.getAsInteger(10, Index)) {
      if (Index < 0 || Index >= static_cast<int64_t>(Names.size()))
        Diags.report(Diag::IndexOutOfRange, Loc, Name, describe(F));
    } else if (llvm::is_contained(Names, Name)) {
      Index = llvm::find(Names, Name) - Names.begin();
    } else {
      Diags.report(Diag::UnknownParameter, Loc, Name, describe(F));
    }
    if (Diags.hasErrors())
      return std::nullopt;
    if (PickedWhole[Index] || (Picked[Index] && Name == Item)) {
      Diags.report(Diag::RepeatedParameter, Loc, Names[Index]);
      return std::nullopt;
    }
    Picked[Index] = true;
    PickedWhole[Index] = Name == Item;
  }
  return Picked;
}

/// A type of unusual reals that \p Ty holds or points to.
static QualType findUnusualReal(QualType Ty,
                                llvm::DenseSet<const Type *> &Seen) {
  Ty = Ty.getCanonicalType();
  if (!Seen.insert(Ty.getTypePtr()).second)
    return {};
  if (Ty->isPointerOrReferenceType())
    return findUnusualReal(Ty->getPointeeType(), Seen);
  if (Ty->isArrayType())
    return findUnusualReal(QualType(Ty->getArrayElementTypeNoTypeQual(), 0),
                           Seen);
  if (Ty->isRealFloatingType() && !isScalar(Ty))
    return Ty;
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  if (!Class || !Class->hasDefinition())
    return {};
  if (Class->getName().starts_with("__nv_fp"))
    return Ty;
  SmallVector<QualType> Parts;
  for (const CXXBaseSpecifier &Base : Class->bases())
    Parts.push_back(Base.getType());
  for (const FieldDecl *Field : Class->fields())
    if (!isNonDifferentiable(*Field))
      Parts.push_back(Field->getType());
  for (QualType Part : Parts)
    if (QualType Found = findUnusualReal(Part, Seen); !Found.isNull())
      return Found;
  return {};
}

/// The IR sees such reals as integers, so their adjoints would stay zero.
static void refuseUnusualReals(const FunctionDecl &F,
                               const std::vector<bool> &Selected,
                               Diagnostics &Diags) {
  for (auto [Param, IsSelected] : llvm::zip(F.parameters(), Selected)) {
    llvm::DenseSet<const Type *> Seen;
    QualType Real = findUnusualReal(Param->getType(), Seen);
    if (IsSelected && !Real.isNull())
      Diags.report(Diag::UnusualReal, locationOf(Param->getLocation()),
                   Param->getName(),
                   Real.getUnqualifiedType().getAsString(
                       F.getASTContext().getPrintingPolicy()));
  }
}

static void checkOptions(const Request &R, Diagnostics &Diags) {
  ir::Location Loc = locationOf(R.Call->getExprLoc());
  auto Refuse = [&](StringRef Option, StringRef Problem) {
    Diags.report(Diag::BadOption, Loc, Option, Problem);
  };
  if (R.order() > 1 && R.Kind != Mode::Derivative)
    Refuse("order", "is for clad::differentiate without 'vector_mode'");
  if (R.has(Request::DiagonalOnly) && R.Kind != Mode::Hessian)
    Refuse("diagonal_only", "is for clad::hessian");
  if (R.has(Request::AdjointOnly) &&
      !llvm::is_contained(
          {Mode::Gradient, Mode::Error, Mode::Hessian, Mode::HessianProduct},
          R.Kind))
    Refuse("adjoint_only", "is for reverse mode");
  if (R.has(Request::Backward) &&
      (R.Kind != Mode::Gradient ||
       (R.Function && !R.Function->hasAttr<CUDAGlobalAttr>())))
    Refuse("backward", "is for the gradient of a kernel");
  for (auto [Enable, Name] : {std::pair{Request::EnableTBR, "tbr"},
                              {Request::EnableVA, "va"},
                              {Request::EnableUA, "ua"}})
    if (R.has(Enable | Enable << 1))
      Refuse(std::string("enable_") + Name,
             std::string("contradicts 'disable_") + Name + "'");
}

const FunctionDecl *checkRequest(const Request &R, Diagnostics &Diags) {
  ir::Location Target = locationOf(R.Call->getArg(0)->getBeginLoc());
  const FunctionDecl *F = R.Function ? &R.definition() : nullptr;
  if (!R.Function)
    Diags.report(Diag::UnknownFunction, Target);
  else if (!F->hasBody() && !R.Function->getCanonicalDecl()->isPureVirtual())
    Diags.report(Diag::UndefinedFunction, Target, describe(*R.Function));
  else if (!R.IsSpecConstant)
    Diags.report(Diag::VariableSpec, R.specLocation());
  checkOptions(R, Diags);
  return Diags.hasErrors() ? nullptr : F;
}

std::optional<std::vector<bool>>
selectParameters(const Request &R, const FunctionDecl &F, Diagnostics &Diags) {
  // A closure has no adjoint, as the caller could not make one.
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  bool SelectsObject = hasObject(F) && !Method->getParent()->isLambda();
  bool NamesFields = SelectsObject && F.param_empty();
  SmallVector<StringRef> Names;
  for (const ParmVarDecl *Param : F.parameters())
    Names.push_back(Param->getName());
  if (NamesFields)
    for (const FieldDecl *Field : Method->getParent()->fields())
      Names.push_back(Field->getName());
  if (F.param_empty() && !SelectsObject) {
    Diags.report(Diag::NoParameters, R.specLocation(), describe(F));
    return std::nullopt;
  }

  std::optional<std::vector<bool>> Selected =
      R.Spec ? readSpec(*R.Spec, Names, F, R.specLocation(), Diags)
             : std::vector<bool>(Names.size(), true);
  if (!Selected)
    return std::nullopt;
  Selected->resize(F.getNumParams());
  refuseUnusualReals(F, *Selected, Diags);
  if (hasObject(F))
    Selected->insert(Selected->begin(), SelectsObject);
  return Diags.hasErrors() ? std::nullopt : Selected;
}

} // namespace clad::frontend
