//===- Entry.cpp - The C++ text that serves one request -------------------===//
//
// A CUDA file is compiled once for each GPU architecture and then for the host,
// and the passes may see different bodies. The gradient of a kernel is made by
// the device passes. The host pass needs only its signature, and makes the
// gradient again for no more than getCode().
//
//===----------------------------------------------------------------------===//

#include "Entry.h"

#include "Driver/Pipeline.h"
#include "Frontend/Externals.h"
#include "IR/Verifier.h"
#include "Report.h"

#include "clang/AST/Attr.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using namespace clad::frontend;

namespace clad::plugin {

/// Makes \p Primal yield the number whose seed is 1, or nothing.
static void keepSeededResult(Program &P, const FunctionDecl &F,
                             ir::Function &Primal, Diagnostics &Diags) {
  QualType Ty = F.getReturnType().getNonReferenceType();
  ir::Op *Yield = Primal.Body->yield();
  if (Ty->isVoidType())
    return;
  if (isAggregate(Ty) || P.Ty.value(Ty)->isPointer()) {
    Diags.report(Diag::IgnoredResult, Primal.Loc, describe(F));
    Yield->setOperands({});
  } else if (F.getReturnType()->isReferenceType()) {
    Yield->setOperand(0, ir::Builder(Primal.Body, Primal.Loc)
                             .load(Yield->operand(0), P.Ty.value(Ty)));
  }
}

static std::optional<GradientSource>
differentiate(Program &P, const FunctionDecl &F, const GradientRequest &Asked,
              const Session &S, Diagnostics &Diags) {
  P.finish(*Asked.Primal, Diags);
  if (Diags.hasErrors())
    return std::nullopt;
  keepSeededResult(P, F, *Asked.Primal, Diags);
  if (llvm::Error Broken = ir::verify(*Asked.Primal)) {
    Diags.report(Diag::Internal, Asked.Primal->Loc,
                 llvm::toString(std::move(Broken)));
    return std::nullopt;
  }
  return generateGradient(Asked, S.Chosen.Passes, Diags);
}

/// A function of the type CladFunction::pointer that calls the gradient, whose
/// parameters have the types \p Lowered.
static std::string defineThunk(const FunctionDecl &F,
                               const GradientRequest &Asked,
                               ArrayRef<const ir::Type *> Lowered, Program &P) {
  SmallVector<QualType> Declared;
  if (hasObject(F))
    Declared.push_back(P.Ctx.getLValueReferenceType(
        cast<CXXMethodDecl>(F).getFunctionObjectParameterType()));
  for (const ParmVarDecl *Param : F.parameters())
    Declared.push_back(Param->getType().getUnqualifiedType());

  SmallVector<std::string> Parameters, Slots, Arguments, Adjoints;
  for (auto [I, Ty] : llvm::enumerate(Declared)) {
    std::string Name = "__argument" + std::to_string(I);
    Parameters.push_back(P.Spell.type(Ty) + " " + Name);
    Slots.push_back("void *__adjoint" + std::to_string(I));
    if (Ty->isReferenceType() || isAggregate(Ty))
      Name = "__builtin_addressof(" + Name + ")";
    Arguments.push_back("(" + ir::spell(Lowered[I]) + ")" + Name);
    const ir::Type *Element =
        Lowered[I]->isPointer() ? Lowered[I]->Element : Lowered[I];
    if (Asked.Selected[I])
      Adjoints.push_back("(" + ir::spell(P.M.pointerTo(Element)) +
                         ")__adjoint" + std::to_string(Adjoints.size()));
  }
  std::string Before, After;
  if (isAggregate(F.getReturnType())) {
    std::string Result =
        P.Spell.specifier(F.getReturnType().getUnqualifiedType());
    Before =
        llvm::formatv("  alignas({0}) char __result[sizeof({0})];\n", Result);
    Arguments.push_back("(" + Result + " *)__result");
    After = "  ::clad::detail::destroy(" + Arguments.back() + ");\n";
  }
  Parameters.append(Slots);
  Arguments.append(Adjoints);
  return "void __clad_thunk" + argumentList(Parameters) + " {\n" + Before +
         "  " + Asked.Name + argumentList(Arguments) + ";\n" + After + "}\n";
}

std::string defineEntry(const Entry &E, const Session &S) {
  const Request &R = E.Request;
  std::string Head = ("static const ::clad::detail::gradient_info *" +
                      E.Function->getName() + "() {\n")
                         .str();
  std::string Empty = Head + "  return nullptr;\n}\n";
  bool IsKernel = R.Function && R.Function->hasAttr<CUDAGlobalAttr>();
  bool IsDevicePass = S.Ctx.getLangOpts().CUDAIsDevice;
  if (IsDevicePass && !IsKernel)
    return Empty;

  Diagnostics Diags, Context;
  std::optional<std::vector<bool>> Selected = selectParameters(R, Diags);
  if (!Selected) {
    show(Diags, S.Ctx.getDiagnostics());
    return Empty;
  }
  const FunctionDecl &F = *R.Function->getDefinition();
  Program P(S.Ctx, S.Spell, S.Host);
  GradientRequest Asked{P.function(F), *Selected, gradientName(F, *Selected),
                        R.AdjointOnly};
  Asked.Selected.resize(Asked.Primal->Params.size());
  std::string HostSide;
  if (!IsKernel) {
    SmallVector<const ir::Type *> Lowered;
    for (const Value *Parameter : Asked.Primal->Body->Args)
      Lowered.push_back(Parameter->Ty);
    HostSide = defineThunk(F, Asked, Lowered, P);
  } else if (!IsDevicePass) {
    HostSide = generateKernelStubs(Asked);
  }

  std::optional<GradientSource> Source = differentiate(P, F, Asked, S, Diags);
  if (!IsKernel || !S.FollowsDevicePass) {
    Context.report(Diag::InRequest, locationOf(R.Call->getExprLoc()),
                   describe(F));
    show(Diags, S.Ctx.getDiagnostics(), Context);
    if (!Source)
      return Empty;
    if (S.Chosen.DumpsGradients)
      (llvm::outs() << Source->Readable << "\n").flush();
  }

  std::string Namespace = (E.Function->getName() + "_code").str();
  std::string Definitions =
      IsKernel && !IsDevicePass ? HostSide : Source->Definitions + HostSide;
  std::string Code =
      Source ? Source->Readable
             : "// The kernel cannot be differentiated without __CUDA_ARCH__, "
               "so its gradient has no text.\n";
  std::string Flags;
  for (bool IsSelected : *Selected)
    Flags += IsSelected ? '1' : '0';
  std::string Addresses =
      IsKernel ? llvm::formatv("nullptr, (const void *){0}::{1}, (const void "
                               "*){0}::{1}_general, &{0}::{1}_plan",
                               Namespace, Asked.Name)
                     .str()
               : "(void (*)())" + Namespace + "::__clad_thunk";
  return llvm::formatv("namespace {0} {{ namespace {{\n{1}} }\n{2}"
                       "  static const ::clad::detail::gradient_info __info = "
                       "{{{3}, {4}, {5}, {6}};\n  return &__info;\n}\n",
                       Namespace, Definitions, Head, quoted(Asked.Name),
                       quoted(IsDevicePass ? "" : Code), quoted(Flags),
                       Addresses);
}

} // namespace clad::plugin
