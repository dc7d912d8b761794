//===- Thunks.cpp - The functions through which a derivative is called ----===//

#include "Thunks.h"

#include "Differentiator/Shadows.h"
#include "Frontend/Externals.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using namespace clad::frontend;
using llvm::formatv;

namespace clad::plugin {

static bool isPlainNumber(QualType Ty) {
  return Ty->isArithmeticType() && isScalar(Ty);
}

Thunks::Thunks(const FunctionDecl &F, const Request &R, const Selection &Chosen,
               const DerivativeRequest &Asked, Program &P)
    : F(F), R(R), Chosen(Chosen), Asked(Asked), P(P),
      Result(F.getReturnType().getNonReferenceType().getUnqualifiedType()) {
  if (hasObject(F))
    Parameters.push_back(P.Ctx.getLValueReferenceType(
        cast<CXXMethodDecl>(F).getFunctionObjectParameterType()));
  for (const ParmVarDecl *Param : F.parameters())
    Parameters.push_back(Param->getType().getUnqualifiedType());
  if (R.Kind != Mode::Derivative &&
      !(R.Kind == Mode::JacobianProduct && isPlainNumber(Result)))
    Result = P.Ctx.VoidTy;
}

Thunks::Texts Thunks::arguments() const {
  Texts List;
  for (auto [I, Ty] : llvm::enumerate(Parameters)) {
    std::string Cast = "(" + ir::spell(Asked.Primal->Body->Args[I]->Ty) + ")";
    if (!Ty->isReferenceType() && !isAggregate(Ty))
      Cast += "*(" + P.Spell.type(P.Ctx.getPointerType(Ty)) + ")";
    List.push_back(formatv("{0}__arguments[{1}]", Cast, I));
  }
  return List;
}

/// An adjoint or the like for each selected parameter, from the call's pointer
/// with the number \p First on.
Thunks::Texts Thunks::derivatives(unsigned First) const {
  Texts List;
  for (auto [Param, IsSelected] :
       llvm::zip(Asked.Primal->Body->Args, Chosen.Selected))
    if (IsSelected)
      List.push_back(formatv("({0})__adjoints[{1}]",
                             ir::spell(adjointParameterType(P.M, Param)),
                             First + List.size()));
  return List;
}

/// The statements that call the derivative, and deal with its result.
std::string Thunks::call(Texts Arguments, const Texts &More) const {
  QualType Returned = F.getReturnType();
  std::string Before, After;
  if (isAggregate(Returned)) {
    std::string Record = P.Spell.specifier(Returned.getUnqualifiedType());
    Before = formatv("  alignas({0}) char __result[sizeof({0})]{1};\n", Record,
                     Asked.ReturnsRecord ? " = {}" : "");
    Arguments.push_back("(" + Record + " *)__result");
    After = Asked.ReturnsRecord
                ? "  if (__value)\n"
                  "    __builtin_memcpy(__value, __result, sizeof __result);\n"
                : "  ::clad::detail::destroy(" + Arguments.back() + ");\n";
  }
  Arguments.append(More);
  std::string Call = Asked.Name + argumentList(Arguments);
  Returned = Returned.getNonReferenceType().getUnqualifiedType();
  if (isPlainNumber(Returned) && R.Kind != Mode::Jacobian)
    Call = formatv("::clad::detail::deliver<{0}>(__value, {1})",
                   P.Spell.type(Returned), Call);
  return Before + "  " + Call + ";\n" + After;
}

/// Ends the call of a host program that is one of several.
constexpr llvm::StringLiteral FinishOne =
    "  if (int __own = __program.finish())\n    __status = __own;\n";

/// Each column of a host program is a call of its own, which \p Program starts.
std::string Thunks::fillJacobian(const std::string &Program) const {
  Texts Arguments = arguments(), Parts, Tangents = {"__log"};
  std::string Declared = "void *__log";
  unsigned Matrices = 0;
  for (auto [I, Ty] : llvm::enumerate(Parameters)) {
    if (!Chosen.Selected[I])
      continue;
    bool IsIndirect = Ty->isPointerOrReferenceType();
    QualType Element = IsIndirect ? Ty->getPointeeType() : Ty.withConst();
    std::string Number = P.Spell.type(Element.getUnqualifiedType());
    std::string Rest;
    if (Chosen.Slots[I] == '1')
      Rest = formatv(", {0}, (::clad::matrix<{1}> *)__adjoints[{2}]",
                     bool(Chosen.HasColumns[I]), Number, Matrices++);
    Parts.push_back(formatv(
        "::clad::detail::jacobian_part<{0}{3}>(({0} *){1}{2})",
        P.Spell.type(Element),
        IsIndirect ? Arguments[I] : "__arguments[" + std::to_string(I) + "]",
        Rest, Program.empty() ? "" : ", ::clad::detail::with_cuda"));
    Declared += formatv(", {0} *__tangent{1}", Number, I);
    Tangents.push_back(formatv(
        "({0})__tangent{1}",
        ir::spell(adjointParameterType(P.M, Asked.Primal->Body->Args[I])), I));
  }
  if (!Program.empty())
    Tangents.push_back("__program");
  std::string Column = call(Arguments, Tangents);
  if (!Program.empty())
    Column = Program +
             "  __program.undoes = !((::clad::detail::undo_log "
             "*)__log)->is_last;\n" +
             Column + FinishOne.str();
  return formatv("  ::clad::detail::fill_jacobian([&]({0}) {{\n{1}  }, {2});\n",
                 Declared, Column, llvm::join(Parts, ", "));
}

/// Each row of a host program is a call of its own, which \p Program starts.
std::string Thunks::fillHessian(const std::string &Program) const {
  Texts More = {"__i, __reals, __integers, __row, __whole"};
  std::string Finish;
  if (!Program.empty()) {
    More.push_back("__program");
    Finish = FinishOne;
  }
  uint64_t Count = 0;
  for (const Input &In : Chosen.Inputs)
    Count += In.Count;
  QualType Element = F.getReturnType().getNonReferenceType();
  return formatv(
      "  ::clad::detail::fill_hessian<{0}, {1}, {2}>(({3} "
      "*)__adjoints[0], [&](long __i, const {0} *__reals, const long "
      "*__integers, {0} *__row, long *__whole) {{\n{4}  });\n",
      ir::spell(hessianType(*Asked.Primal)), Count,
      R.has(Request::DiagonalOnly), P.Spell.type(Element.getUnqualifiedType()),
      Program + call(arguments(), More) + Finish);
}

std::string Thunks::defineRun(bool UsesDevice) const {
  unsigned Count = llvm::count(Chosen.Selected, true);
  Texts More = derivatives(0);
  if (R.Kind == Mode::Error) {
    More.insert(More.begin(), "0");
    More.push_back(formatv("(double *)__adjoints[{0}]", Count));
  } else if (R.Kind == Mode::HessianProduct) {
    Texts Adjoints = std::exchange(More, derivatives(Count));
    More.append(derivatives(2 * Count));
    More.append(Adjoints);
  }

  std::string Checks, Program;
  if (std::optional<uint64_t> Entry = overridableEntry(F);
      Entry && Chosen.Selected[0] && R.Kind != Mode::Derivative)
    for (unsigned I = 0; I < (R.Kind == Mode::HessianProduct ? 3 : 1); ++I)
      Checks += formatv("  ::clad::detail::check_class(__arguments[0], "
                        "__adjoints[{0}], {1});\n",
                        I * Count, *Entry);
  if (UsesDevice) {
    More.push_back("__program");
    if (R.Kind == Mode::Derivative || R.Kind == Mode::JacobianProduct ||
        R.Kind == Mode::Jacobian)
      Program = formatv("start_tangent({0}, ", quoted(Asked.Name));
    else
      Program = formatv("start_gradient({0}, {1}, ", quoted(Asked.Name),
                        Asked.AdjointOnly);
    Program = formatv("  auto __running = ::clad::detail::{0}{1}u);\n"
                      "  auto &__program = *__running;\n"
                      "  __clad_declare(__program);\n",
                      Program, Asked.Fingerprint);
  }
  std::string Status = UsesDevice ? "__program.finish()" : "0", Body;
  if (R.Kind == Mode::Hessian || R.Kind == Mode::Jacobian) {
    Body = "  int __status = 0;\n" + (R.Kind == Mode::Hessian
                                          ? fillHessian(Program)
                                          : fillJacobian(Program));
    Status = "__status";
  } else {
    Body = Program + call(arguments(), More);
  }
  return formatv(
      "{0}int __clad_run(void *const *__arguments, void *const *__adjoints, "
      "void *__value) {{\n{1}{2}  return {3};\n}\n",
      Asked.Primal->IsInKernel ? "__device__ __forceinline__ " : "", Checks,
      Body, Status);
}

/// The body of a function that calls \p Run with these objects and pointers.
std::string Thunks::forward(StringRef Run, const Texts &Arguments,
                            const Texts &Adjoints) const {
  std::string Text = " {\n  void *__arguments[] = {";
  for (StringRef Argument : Arguments)
    Text += formatv("::clad::detail::address_of({0}), ", Argument);
  Text += "nullptr}, *__adjoints[] = {";
  for (StringRef Adjoint : Adjoints)
    Text += formatv("(void *){0}, ", Adjoint);
  return Text + formatv("nullptr};\n  ::clad::detail::returned<{0}> __given;\n"
                        "  return __given.after({1}(__arguments, __adjoints, "
                        "__given.place()));\n}\n",
                        P.Spell.type(Result), Run)
                    .str();
}

std::string Thunks::definePointer() const {
  Texts Declared, Arguments, Adjoints;
  for (auto [I, Ty] : llvm::enumerate(Parameters)) {
    Arguments.push_back(formatv("__argument{0}", I));
    Declared.push_back(P.Spell.type(Ty) + " " + Arguments.back());
  }
  size_t Count = Parameters.size();
  if (R.Kind != Mode::Error)
    Count = R.Kind == Mode::Derivative ? 0 : Chosen.Slots.size();
  std::string Pointer = "void *";
  if (R.Kind == Mode::Hessian)
    Pointer = P.Spell.type(P.Ctx.getPointerType(expectedPointees().front()));
  for (size_t I = 0; I < Count; ++I) {
    Adjoints.push_back(formatv("__adjoint{0}", I));
    Declared.push_back(Pointer + Adjoints.back());
  }
  if (R.Kind == Mode::Error) {
    Declared.push_back("double &__error");
    Adjoints.insert(Adjoints.begin() + llvm::count(Chosen.Selected, true),
                    "&__error");
  }
  return P.Spell.type(Result) + " __clad_thunk" + argumentList(Declared) +
         forward("__clad_run", Arguments, Adjoints);
}

std::string Thunks::defineConstant(StringRef Name) const {
  Texts Declared, Arguments;
  for (auto [I, Ty] : llvm::enumerate(Parameters)) {
    Declared.push_back(formatv("{0} __argument{1}", P.Spell.type(Ty), I));
    Arguments.push_back(formatv(
        "({0}){1}(__argument{2})", ir::spell(Asked.Primal->Body->Args[I]->Ty),
        Ty->isReferenceType() || isAggregate(Ty) ? "__builtin_addressof" : "",
        I));
  }
  return formatv(
      "static constexpr {0} {1}{2} {{\n  return {1}_code::{3}{4};\n}\n",
      P.Spell.type(Result), Name, argumentList(Declared), Asked.Name,
      argumentList(Arguments));
}

/// The type of the numbers behind each pointer that a call takes.
std::vector<QualType> Thunks::expectedPointees() const {
  if (R.Kind == Mode::Hessian)
    return {F.getReturnType().getNonReferenceType().getUnqualifiedType()};
  std::vector<QualType> Pointees;
  for (auto [I, Mark] : llvm::enumerate(Chosen.Slots)) {
    if (Mark == '0')
      continue;
    QualType Ty = R.Kind == Mode::Error && I == Parameters.size()
                      ? P.Ctx.DoubleTy
                      : Parameters[I % Parameters.size()];
    Pointees.push_back(Ty->isPointerOrReferenceType() ? Ty->getPointeeType()
                                                      : Ty);
  }
  return Pointees;
}

/// The T of \p Ty, if that is `Template<T>`.
static QualType argumentOf(QualType Ty, StringRef Template) {
  const auto *Instance = dyn_cast_or_null<ClassTemplateSpecializationDecl>(
      Ty.isNull() ? nullptr : Ty->getAsCXXRecordDecl());
  if (!Instance || Instance->getName() != Template ||
      Instance->getTemplateArgs()[0].getKind() != TemplateArgument::Type)
    return {};
  return Instance->getTemplateArgs()[0].getAsType();
}

bool Thunks::fits(const FunctionDecl &Declared) const {
  ASTContext &Ctx = P.Ctx;
  std::vector<QualType> Pointees = expectedPointees();
  QualType Returned = Declared.getReturnType();
  if (hasObject(Declared) != hasObject(F) || Declared.isVariadic() ||
      Declared.param_size() < F.param_size() + Pointees.size() ||
      !Ctx.hasSameUnqualifiedType(Returned, Result))
    return false;
  for (auto [I, Param] : llvm::enumerate(Declared.parameters())) {
    QualType Ty = Param->getType();
    if (I < F.param_size()) {
      if (!Ctx.hasSameUnqualifiedType(Ty, F.getParamDecl(I)->getType()))
        return false;
      continue;
    }
    if (Ty->isVoidPointerType())
      continue;
    QualType Pointee = Ty->isPointerOrReferenceType()
                           ? Ty->getPointeeType()
                           : argumentOf(Ty, "array_ref");
    if (R.Kind == Mode::Jacobian)
      Pointee = argumentOf(Pointee, "matrix");
    size_t Number = I - F.param_size();
    if (Pointee.isNull() || Number >= Pointees.size() ||
        !Ctx.hasSimilarType(Pointee, Pointees[Number]))
      return false;
  }
  return true;
}

std::string Thunks::define(const FunctionDecl &Declared,
                           StringRef Scope) const {
  Texts Written, Arguments, Adjoints;
  std::string Marks = Chosen.Slots;
  llvm::erase(Marks, '0');
  if (hasObject(F))
    Arguments.push_back("*this");
  for (auto [I, Param] : llvm::enumerate(Declared.parameters())) {
    std::string Name = formatv("__argument{0}", I);
    QualType Ty = Param->getType();
    Written.push_back(P.Spell.type(Ty) + " " + Name);
    if (I < F.param_size())
      Arguments.push_back(Name);
    else if (StringRef(Marks).substr(I - F.param_size()).starts_with("1"))
      Adjoints.push_back(Ty->isReferenceType() ? "&" + Name
                         : Ty->isPointerType() ? Name
                                               : Name + ".ptr()");
  }

  // Another file may have made the same request.
  std::string Head = Declared.isExternallyVisible() && !Declared.isInlined()
                         ? "__attribute__((weak)) "
                         : "";
  Head += Declared.hasAttr<CUDAHostAttr>() ? "__host__ " : "";
  Head += Declared.hasAttr<CUDADeviceAttr>() ? "__device__ " : "";
  std::string Name = Asked.Name, Qualifiers;
  if (const auto *Method = dyn_cast<CXXMethodDecl>(&Declared)) {
    Name = P.Spell.specifier(P.Ctx.getCanonicalTagType(Method->getParent())) +
           "::" + Name;
    Qualifiers = " " + Method->getMethodQualifiers().getAsString() +
                 std::string(Method->getRefQualifier(), '&');
  }
  if (Declared.getType()->castAs<FunctionProtoType>()->isNothrow())
    Qualifiers += " noexcept";
  std::string Text =
      formatv("{0}auto {1}{2}{3} -> {4}{5}", Head, Name, argumentList(Written),
              Qualifiers, P.Spell.type(Declared.getReturnType()),
              forward(Scope.str() + "::__clad_run", Arguments, Adjoints));
  for (const DeclContext *DC = Declared.getDeclContext(); DC;
       DC = DC->getParent())
    if (const auto *Namespace = dyn_cast<NamespaceDecl>(DC))
      Text = formatv("{0}namespace {1} {{\n{2}}\n",
                     Namespace->isInline() ? "inline " : "",
                     Namespace->getName(), Text);
  return Text;
}

std::string
Thunks::defineDeclared(StringRef Scope,
                       llvm::SmallPtrSetImpl<const Decl *> &Defined) const {
  std::string Text;
  for (const NamedDecl *D : F.getDeclContext()->getRedeclContext()->lookup(
           &P.Ctx.Idents.get(Asked.Name))) {
    const auto *Declared = dyn_cast<FunctionDecl>(D);
    if (!Declared || Declared->isDefined() ||
        Declared->isTemplateInstantiation() || !fits(*Declared))
      continue;
    bool IsOfThisSide = Asked.Primal->IsInKernel ? isDeviceCallable(*Declared)
                                                 : !isDeviceOnly(*Declared);
    if (!IsOfThisSide || !Defined.insert(Declared->getCanonicalDecl()).second)
      continue;
    Text += define(*Declared, "::" + Scope.str());
  }
  return Text;
}

} // namespace clad::plugin
