//===- Entry.cpp - The C++ text that serves one request -------------------===//
//
// A CUDA file is compiled once for each GPU architecture and then for the host,
// and the passes may see different bodies. The gradient of a kernel is made by
// the device passes. The host pass needs only its signature, and makes the
// gradient again for no more than getCode(). So it is with the kernels that a
// host function launches.
//
//===----------------------------------------------------------------------===//

#include "Entry.h"

#include "Emit/Emit.h"

#include "Frontend/Nested.h"
#include "Frontend/Report.h"
#include "HostDeviceConsistency.h"
#include "IR/ParallelLoop.h"
#include "IR/Verifier.h"
#include "Nested.h"
#include "Thunks.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using namespace clad::frontend;

namespace clad::plugin {

/// Whether a selected parameter leads to memory that the function may write.
static bool mayHaveOutputs(const DerivativeRequest &Asked) {
  for (auto [Param, IsSelected] :
       llvm::zip(Asked.Primal->Body->Args, Asked.Selected))
    if (const ir::Type *Ty = Param->Ty;
        IsSelected && Ty->isPointer() &&
        (!Ty->IsElementConst || Ty->Element->contains(ir::Type::Pointer)))
      return true;
  return false;
}

/// Makes the primal yield the number whose derivative is wanted, or nothing.
static void keepWantedResult(Program &P, const FunctionDecl &F,
                             DerivativeRequest &Asked, Diagnostics &Diags) {
  ir::Function &Primal = *Asked.Primal;
  QualType Ty = F.getReturnType().getNonReferenceType();
  ir::Op *Yield = Primal.Body->yield();
  auto Refuse = [&](StringRef Why) {
    Diags.report(Diag::BadResult, Primal.Loc, describe(F), Why);
  };
  if (isScalar(Ty) && !P.Ty.value(Ty)->isPointer()) {
    if (Asked.Kind == Mode::Jacobian)
      Yield->setOperands({});
    else if (F.getReturnType()->isReferenceType())
      Yield->setOperand(0, ir::Builder(Primal.Body, Primal.Loc)
                               .load(Yield->operand(0), P.Ty.value(Ty)));
    return;
  }
  Yield->setOperands({});
  if (Primal.IsKernel)
    return;
  if (Asked.Kind == Mode::Hessian) {
    Refuse("it does not return a number");
  } else if (Asked.Kind != Mode::Derivative) {
    if (Ty->isVoidType())
      return;
    if (mayHaveOutputs(Asked) || Asked.Kind == Mode::Jacobian)
      Diags.report(Diag::IgnoredResult, Primal.Loc, describe(F));
    else
      Refuse("its result is not a number, and it can write no selected "
             "parameter; write the result through one");
  } else if (Ty->isVoidType()) {
    Refuse("it returns nothing; use clad::jacobian_vector_product for results "
           "in memory");
  } else if (!isAggregate(F.getReturnType()) ||
             P.Ty.memory(Ty)->contains(ir::Type::Pointer)) {
    Refuse("it returns neither a number nor a plain struct of numbers; use "
           "clad::jacobian_vector_product for results in memory");
  } else {
    Asked.ReturnsRecord = true;
  }
}

/// A derivative is called through a pointer, which the user did not write.
static void explainNestedRequests(Program &P) {
  const SourceManager &Sources = P.Ctx.getSourceManager();
  for (ir::Function &F : P.M.functions())
    F.Body->walk([&](ir::Op &O) {
      StringRef File =
          Sources.getFilename(SourceLocation::getFromRawEncoding(O.Loc.Raw));
      O.IsInert |=
          O.is(ir::Opcode::External) && File.ends_with("Runtime/AdjointLock.h");
      if (!File.ends_with("Differentiator/CladFunction.h"))
        return;
      O.Loc = {};
      if (!O.IsIndirect)
        return;
      // It writes through the untyped pointers that it is given.
      llvm::replace(O.Effects, ir::Effect::Read, ir::Effect::ReadWrite);
      O.Spelling = "the call of a derivative";
      O.Reason = "to be differentiated again, it must be given plain pointers";
    });
}

/// A copy of \p Lowered, which is \p F, that works on its own copy of each
/// plain record that it takes by value and may write.
static ir::Function *withOwnRecords(ir::Function &Lowered,
                                    const FunctionDecl &F) {
  ir::Function *Primal = ir::cloneFunction(Lowered);
  for (auto [I, Param] : llvm::enumerate(F.parameters())) {
    QualType Ty = Param->getType();
    Primal->Params[I + hasObject(F)].IsByValue =
        isAggregate(Ty) && Ty.isTriviallyCopyableType(F.getASTContext());
  }
  return Primal;
}

static std::optional<GradientSource>
differentiate(Program &P, const FunctionDecl &F, DerivativeRequest &Asked,
              const Entry &E, const Session &S, Diagnostics &Diags) {
  if (Diags.hasErrors())
    return std::nullopt;
  if (P.usesCuda())
    compareSides(P, Asked);
  explainNestedRequests(P);
  deriveNested(P, S.Chosen.Passes, Diags);
  // The function may call itself, so what is changed is a copy.
  bool HasOwnRecords =
      E.IsInKernel || (Asked.Kind != Mode::Gradient && !Asked.Primal->IsKernel);
  Asked.Primal = HasOwnRecords ? withOwnRecords(*Asked.Primal, F)
                               : ir::cloneFunction(*Asked.Primal);
  Asked.Primal->IsInKernel = E.IsInKernel;
  keepWantedResult(P, F, Asked, Diags);
  if (llvm::Error Broken = ir::verify(*Asked.Primal))
    Diags.report(Diag::Internal, Asked.Primal->Loc,
                 llvm::toString(std::move(Broken)));
  if (Diags.hasErrors())
    return std::nullopt;
  Options Passes = S.Chosen.Passes;
  Passes.Deterministic |= E.Request.has(Request::Deterministic);
  Passes.Backward = E.Request.has(Request::Backward);
  return generateDerivative(Asked, Passes, Diags);
}

/// \p Code as it is shown, whether or not debuggers are told of its lines.
static std::string withoutLineTable(StringRef Code) {
  llvm::SmallVector<StringRef> Lines;
  Code.split(Lines, '\n');
  llvm::erase_if(Lines,
                 [](StringRef Line) { return Line.starts_with("#line "); });
  return llvm::join(Lines, "\n");
}

/// Prints what the flags ask for.
static void publish(const FunctionDecl &F, const GradientSource &Source,
                    bool IsCompiledHere, const Session &S) {
  if (S.Chosen.DumpsSources && IsCompiledHere)
    F.print(llvm::outs());
  if (S.Chosen.DumpsSourceTrees && IsCompiledHere)
    F.dump(llvm::outs());
  if (S.Chosen.DumpsGradients)
    llvm::outs() << withoutLineTable(Source.Dumped) << "\n";
  llvm::outs().flush();
}

/// The IR of a call of \p F.
static ir::Function *primalOf(Program &P, const FunctionDecl &F,
                              const Request &R, const Selection &Chosen,
                              std::optional<unsigned> NestedOrders = {}) {
  bool IsHessian = R.Kind == Mode::Hessian || R.Kind == Mode::HessianProduct;
  P.Order = R.order() + IsHessian + NestedOrders.value_or(0);
  if (R.Kind == Mode::Vector || IsHessian || NestedOrders)
    P.Needs = Program::BothRules;
  else if (R.Kind != Mode::Gradient && R.Kind != Mode::Error)
    P.Needs = Program::Pushforwards;
  P.RequestedAt = R.Call->getExprLoc();
  ir::Function *Own = F.hasBody() ? bodyOf(P, F, R, Chosen) : nullptr;
  return overridableEntry(F) ? P.Dispatch.requested(cast<CXXMethodDecl>(F), Own)
                             : Own;
}

static ir::SourceLine lineAt(uint64_t Raw, const SourceManager &Sources) {
  SourceLocation Loc =
      Sources.getExpansionLoc(SourceLocation::getFromRawEncoding(Raw));
  PresumedLoc Where = Sources.getPresumedLoc(Loc);
  if (Where.isInvalid() || Sources.isInSystemHeader(Loc))
    return {};
  return {Where.getFilename(), Where.getLine()};
}

static std::string parameterNames(const FunctionDecl &F) {
  std::string Names = hasObject(F) ? "this," : "";
  for (auto [I, Param] : llvm::enumerate(F.parameters()))
    Names += Param->getName().empty() ? "argument " + std::to_string(I) + ","
                                      : Param->getNameAsString() + ",";
  return Names;
}

/// \p NestedOrders is the sum over the requests in the function, once it is
/// known to have some.
static std::string defineEntry(const Entry &E, Session &S,
                               std::optional<unsigned> NestedOrders) {
  const Request &R = E.Request;
  std::string Head =
      llvm::formatv("static {0}::clad::detail::gradient_info {1}() {{\n",
                    E.IsInKernel ? "__device__ " : "", E.Function->getName());
  std::string Empty = Head + "  return {};\n}\n";
  bool IsKernel = R.Function && R.Function->hasAttr<CUDAGlobalAttr>();
  bool IsDevicePass = S.Side == CompilerPass::Device;
  bool IsCompiledHere = IsKernel || E.IsInKernel || !IsDevicePass;

  Diagnostics Diags, Context;
  Program P(S.Ctx, S.Spell, S.Host, IsKernel || E.IsInKernel);
  P.GivesHints = S.Chosen.GivesHints;
  P.M.FindLine = [&](uint64_t Raw) {
    return lineAt(Raw, S.Ctx.getSourceManager());
  };
  P.M.WantsLineTable = S.Chosen.HasLineTable && !S.Export;
  std::optional<Selection> Chosen = select(R, P.Ty, Diags);
  if (Chosen && E.IsInKernel && R.Kind == Mode::Jacobian)
    Diags.report(Diag::BadResult, R.specLocation(), describe(*R.Function),
                 "device code has no Jacobians; use "
                 "clad::jacobian_vector_product");
  if (!Chosen || Diags.hasErrors()) {
    if (IsCompiledHere)
      show(Diags, S.Ctx.getDiagnostics());
    return Empty;
  }
  const FunctionDecl &F = R.definition();
  DerivativeRequest Asked{
      {primalOf(P, F, R, *Chosen, NestedOrders), Chosen->Selected, Chosen->Name,
       R.has(Request::AdjointOnly) || R.has(Request::Backward), S.Side,
       E.Function->getNameAsString()},
      R.Kind,
      R.order(),
      Chosen->Inputs};
  Asked.Selected.resize(Asked.Primal->Params.size());
  std::string Stubs =
      IsKernel && !IsDevicePass ? generateDerivativeStubs(Asked) : "";

  P.finish(*Asked.Primal, Diags);
  if (!NestedOrders && !P.Nested.empty()) {
    unsigned Sum = 0;
    for (const NestedRequest &N : P.Nested)
      Sum += N.Entry ? N.Order : 0;
    return defineEntry(E, S, Sum);
  }
  // The device pass has nothing to add to a function that leaves CUDA alone.

  bool HasLoops = !IsCompiledHere && !Diags.hasErrors() &&
                  ir::hasParallelLoops(*Asked.Primal);
  if (!HasLoops && !IsCompiledHere && (Diags.hasErrors() || !P.usesCuda()))
    return Empty;
  if (S.Export)
    S.Export->begin(E, P);
  std::optional<GradientSource> Source =
      differentiate(P, F, Asked, E, S, Diags);
  std::string Namespace = (E.Function->getName() + "_code").str();
  if (!IsKernel || S.Side != CompilerPass::HostAfterDevice) {
    Context.report(Diag::InRequest, locationOf(R.Call->getExprLoc()),
                   describe(F), R.noun());
    if (IsCompiledHere || !Source)
      show(Diags, S.Ctx.getDiagnostics(), Context);
    else if (!HasLoops) // Only this pass sees the kernels of a host program as
                        // they run.
      showRemarks(Diags, S.Ctx.getDiagnostics());
    if (!Source)
      return Empty;
    if (!HasLoops)
      publish(F, *Source, IsCompiledHere, S);
  }

  std::string Definitions = Stubs.empty() ? Source->Definitions : Stubs;
  std::string Addresses = "nullptr, nullptr", Declared;
  if (!IsKernel && IsCompiledHere)
    Definitions +=
        Thunks(F, R, *Chosen, Asked, P).defineRun(Source->UsesDevice);
  if (S.Export)
    S.Export->add(E, P, *Chosen, Definitions, Source && Source->UsesDevice);
  if (IsKernel) {
    Addresses += ", " + emit::addressesOf(Namespace + "::" + Asked.Name);
  } else if (IsCompiledHere) {
    Thunks Callers(F, R, *Chosen, Asked, P);
    if (!E.IsInKernel)
      Definitions += Callers.definePointer();
    Declared = Callers.defineDeclared(Namespace, S.Defined);
    Addresses = (E.IsInKernel ? "nullptr"
                              : "(void (*)())" + Namespace + "::__clad_thunk") +
                ", " + Namespace + "::__clad_run";
  }
  std::string Code =
      Source ? withoutLineTable(Source->Readable)
             : "// The kernel cannot be differentiated without __CUDA_ARCH__, "
               "so its gradient has no text.\n";
  return llvm::formatv("namespace {0} {{ namespace {{\n{1}} }\n{2}"
                       "  return {{{3}, {4}, {5}, {6}, {7}};\n}\n{8}",
                       Namespace, Definitions, Head, quoted(Asked.Name),
                       quoted(IsDevicePass ? "" : Code), quoted(Chosen->Slots),
                       quoted(parameterNames(F)), Addresses, Declared);
}

std::string defineEntry(const Entry &E, Session &S) {
  return defineEntry(E, S, std::nullopt);
}

std::string defineConstant(const Request &R, StringRef Name, Session &S) {
  Diagnostics Diags;
  Program P(S.Ctx, S.Spell, S.Host, /*OnDevice=*/false);
  std::optional<Selection> Chosen = select(R, P.Ty, Diags);
  if (!Chosen || !R.Function->isConstexpr() ||
      !R.Function->getReturnType()->isArithmeticType())
    return "";
  const FunctionDecl &F = R.definition();
  DerivativeRequest Asked{
      {primalOf(P, F, R, *Chosen), Chosen->Selected, Chosen->Name},
      R.Kind,
      R.order(),
      Chosen->Inputs};
  P.finish(*Asked.Primal, Diags);
  std::optional<GradientSource> Source =
      differentiate(P, F, Asked, {R, nullptr, false}, S, Diags);
  if (!Source || Source->UsesDevice ||
      StringRef(Source->Definitions).contains("host_scratch"))
    return "";

  // Of all lines, only the heads of functions begin with a word but `using`.
  std::string Text = ("namespace " + Name + "_code { namespace {\n").str();
  for (StringRef Line : llvm::split(Source->Definitions, '\n')) {
    if (Line.ltrim().starts_with("#"))
      continue;
    bool IsHead =
        !Line.empty() && llvm::isAlpha(Line[0]) && !Line.starts_with("using ");
    Text += ((IsHead ? "constexpr " : "") + Line + "\n").str();
  }
  return Text + "} }\n" + Thunks(F, R, *Chosen, Asked, P).defineConstant(Name);
}

} // namespace clad::plugin
