//===- Interface.cpp - The functions that users of an export call ---------===//

#include "Export/Interface.h"

#include "Emit/Emit.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using namespace clad::frontend;
using llvm::formatv;

namespace clad::exporter {

/// `_float_16` for `<float, 16>`.
static std::string suffixOf(ArrayRef<TemplateArgument> Arguments,
                            PrintingPolicy Policy) {
  Policy.SuppressUnwrittenScope = true;
  Policy.AnonymousTagLocations = false;
  std::string Printed, Suffix;
  llvm::raw_string_ostream OS(Printed);
  for (const TemplateArgument &Argument : Arguments) {
    OS << ' ';
    Argument.print(Policy, OS, /*IncludeType=*/false);
  }
  bool IsApart = false;
  for (char C : Printed) {
    bool IsPart = llvm::isAlnum(C) || !llvm::isASCII(C) || C == '-';
    if (IsPart)
      Suffix += std::string(IsApart, '_') + (C == '-' ? 'm' : C);
    IsApart = !IsPart;
  }
  return Suffix;
}

static std::string nameOf(const FunctionDecl &F, const Request &R,
                          StringRef Generated) {
  const PrintingPolicy &Policy = F.getASTContext().getPrintingPolicy();
  std::string Name = identifierFor(F);
  Generated.consume_front(Name);
  if (const TemplateArgumentList *List = F.getTemplateSpecializationArgs())
    Name += suffixOf(List->asArray(), Policy);
  for (const DeclContext *Scope = F.getDeclContext(); Scope->isRecord();
       Scope = Scope->getParent()) {
    std::string Class = identifierFor(*cast<RecordDecl>(Scope));
    if (const auto *Instance = dyn_cast<ClassTemplateSpecializationDecl>(Scope))
      Class += suffixOf(Instance->getTemplateArgs().asArray(), Policy);
    Name.insert(0, Class + "_");
  }
  return Name + Generated.str() +
         (R.has(Request::AdjointOnly) ? "_adjoint_only" : "") +
         (R.has(Request::Backward) ? "_backward" : "") +
         (R.has(Request::Deterministic) ? "_deterministic" : "");
}

Interface::Interface(const FunctionDecl &F, const Request &R,
                     const Selection &Chosen, Program &P)
    : F(F), R(R), Chosen(Chosen), P(P), Name(nameOf(F, R, Chosen.Name)) {
  for (const DeclContext *DC = F.getDeclContext(); DC; DC = DC->getParent())
    if (const auto *Namespace = dyn_cast<NamespaceDecl>(DC);
        Namespace && !Namespace->isAnonymousNamespace())
      Namespaces.push_back(Namespace);

  SmallVector<QualType> Primals;
  if (hasObject(F)) {
    Primals.push_back(P.Ctx.getLValueReferenceType(
        cast<CXXMethodDecl>(F).getFunctionObjectParameterType()));
    add(Primals.back(), "self");
  }
  for (const ParmVarDecl *Param : F.parameters()) {
    Primals.push_back(Param->getType().getUnqualifiedType());
    add(Primals.back(),
        Param->getIdentifier() ? Param->getName().str() : "arg");
  }
  Arguments = Parameters.size();
  addDerivatives(Primals);

  QualType Returned =
      F.getReturnType().getNonReferenceType().getUnqualifiedType();
  bool IsNumber = Returned->isArithmeticType() && isScalar(Returned);
  if (R.Kind == Mode::Derivative
          ? !Returned->isVoidType()
          : IsNumber && !llvm::is_contained({Mode::Jacobian, Mode::Hessian,
                                             Mode::HessianProduct},
                                            R.Kind))
    Result = P.Spell.type(Returned);
}

void Interface::add(QualType Ty, std::string Wish) {
  while (llvm::any_of(Parameters,
                      [&](const Parameter &Old) { return Old.Name == Wish; }))
    Wish += '_';
  Parameters.push_back({P.Spell.type(Ty), Wish});
}

/// As clad::detail::without_const.
static QualType withoutConst(QualType Ty, ASTContext &Ctx) {
  return Ty->isPointerType()
             ? Ctx.getPointerType(withoutConst(Ty->getPointeeType(), Ctx))
             : Ctx.getUnqualifiedArrayType(Ty);
}

void Interface::addDerivatives(ArrayRef<QualType> Primals) {
  ASTContext &Ctx = P.Ctx;
  if (R.Kind == Mode::Hessian)
    return add(Ctx.getPointerType(
                   withoutConst(F.getReturnType().getNonReferenceType(), Ctx)),
               "hessian");
  if (R.Kind == Mode::Derivative && !F.hasAttr<CUDAGlobalAttr>())
    return;
  for (auto [I, Mark] : llvm::enumerate(Chosen.Slots)) {
    size_t Round = I / Primals.size(), Position = I % Primals.size();
    if (Mark != '1')
      continue;
    if (R.Kind == Mode::Error && Round)
      return add(Ctx.getLValueReferenceType(Ctx.DoubleTy), "error");
    QualType Ty = Primals[Position].getCanonicalType();
    bool IsIndirect =
        Ty->isPointerOrReferenceType() && !Ty->isFunctionPointerType();
    QualType Element = IsIndirect ? Ty->getPointeeType() : Ty.withConst();
    bool IsTangent = R.Kind == Mode::JacobianProduct || Round == 1;
    QualType Cell = withoutConst(Element, Ctx);
    if (IsTangent && Element.isConstQualified())
      Cell.addConst();
    add(Ctx.getPointerType(Cell), (IsTangent    ? "v_"
                                   : Round == 2 ? "h_"
                                                : "d_") +
                                      Parameters[Position].Name);
    if (R.Kind == Mode::Jacobian)
      Parameters.back().Type = "::clad::matrix<" + P.Spell.type(Cell) + "> *";
  }
}

std::string Interface::qualifiedName(StringRef Separator) const {
  std::string Whole = Name;
  for (const NamespaceDecl *Namespace : Namespaces)
    Whole.insert(0, (Namespace->getName() + Separator).str());
  return Whole;
}

std::string Interface::signature() const {
  return llvm::join(
      llvm::map_range(Parameters, [](const Parameter &V) { return V.Type; }),
      ", ");
}

std::string Interface::declarations() const {
  return llvm::join(
      llvm::map_range(Parameters,
                      [](const Parameter &V) {
                        bool IsTight =
                            llvm::is_contained({'*', '&'}, V.Type.back());
                        return V.Type + (IsTight ? "" : " ") + V.Name;
                      }),
      ", ");
}

std::string Interface::list(ArrayRef<Parameter> Some, StringRef Before,
                            StringRef After) const {
  return llvm::join(llvm::map_range(Some,
                                    [&](const Parameter &V) {
                                      return (Before + V.Name + After).str();
                                    }),
                    ", ");
}

std::string Interface::inNamespaces(std::string Text) const {
  for (const NamespaceDecl *Namespace : Namespaces)
    Text = formatv("{0}namespace {1} {{\n{2}}\n",
                   Namespace->isInline() ? "inline " : "", Namespace->getName(),
                   Text);
  return Text;
}

/// The user may have declared it as the plugin would define it.
bool Interface::isDeclaredVoid() const {
  return llvm::any_of(
      F.getDeclContext()->getEnclosingNamespaceContext()->lookup(
          &P.Ctx.Idents.get(Name)),
      [&](const NamedDecl *D) {
        const auto *Declared = dyn_cast<FunctionDecl>(D);
        return Declared && Declared->param_size() == Parameters.size() &&
               Declared->getReturnType()->isVoidType();
      });
}

/// Statements of which the last is \p Before and the call.
std::string Interface::run(StringRef Code, StringRef Value,
                           StringRef Before) const {
  std::string Adjoints;
  for (const Parameter &V : ArrayRef(Parameters).drop_front(Arguments))
    Adjoints += (V.Type.back() == '&' ? "&" : "(void *)") + V.Name + ", ";
  return formatv("  void *__arguments[] = {{{0}};\n"
                 "  void *__adjoints[] = {{{1}nullptr};\n"
                 "  {2}{3}::__clad_run(__arguments, __adjoints, {4});\n",
                 list(ArrayRef(Parameters).take_front(Arguments),
                      "::clad::detail::address_of(", ")"),
                 Adjoints, Before, Code, Value);
}

std::string Interface::function(StringRef Specifiers, StringRef Code) const {
  if (Result.empty() || isDeclaredVoid())
    return inNamespaces(formatv("{0}void {1}({2}) {{\n{3}}\n", Specifiers, Name,
                                declarations(), run(Code, "nullptr", "")));
  return inNamespaces(formatv("{0}{1} {2}({3}) {{\n"
                              "  ::clad::detail::storage<{1}> __value;\n{4}"
                              "  return *__value.get();\n}\n",
                              Specifiers, Result, Name, declarations(),
                              run(Code, "__value.get()", "")));
}

std::string Interface::program(StringRef Code) const {
  auto Define = [&](StringRef More, StringRef Value) {
    return formatv("cudaError_t {0}({1}{2}) {{\n{3}}\n", Name, declarations(),
                   More, run(Code, Value, "return (cudaError_t)"))
        .str();
  };
  std::string Text;
  if (!Result.empty())
    Text = inNamespaces(Define(", " + Result + " *__value", "__value"));
  if (isDeclaredVoid())
    return Text + function("", Code);
  // A derivative in forward mode is of no use without its value.
  return R.Kind == Mode::Derivative
             ? Text
             : Text + inNamespaces(Define("", "nullptr"));
}

std::string Interface::launcher(StringRef Code, StringRef Kernel) const {
  std::vector<Parameter> Passed = Parameters;
  std::string Prepare;
  // As clad::detail::hessian_product_mode::prepare_launch.
  if (R.Kind == Mode::HessianProduct) {
    auto First = Passed.begin() + static_cast<ptrdiff_t>(Arguments);
    std::rotate(First, First + (Passed.end() - First) / 3, Passed.end());
    Prepare = "  __shared_bytes = (__shared_bytes + 15) / 16 * 32;\n";
  }
  return inNamespaces(formatv(
      "cudaError_t {0}(dim3 __grid, dim3 __block, size_t __shared_bytes, "
      "cudaStream_t __stream,\n    {1}) {{\n{2}"
      "  void *__arguments[] = {{{3}};\n"
      "  return ::clad::detail::launch_gradient(\n"
      "      {{\"{0}\", {4}},\n"
      "      __grid, __block, __shared_bytes, __stream, __arguments, {5});\n}\n"
      "cudaError_t {0}(dim3 __grid, dim3 __block, {1}) {{\n"
      "  return ::{6}(__grid, __block, size_t(0), cudaStream_t(), {7});\n}\n",
      Name, declarations(), Prepare,
      list(Passed, "::clad::detail::address_of(", ")"),
      emit::addressesOf((Code + "::" + Kernel).str()), Passed.size(),
      qualifiedName("::"), list(Parameters, "", "")));
}

} // namespace clad::exporter
