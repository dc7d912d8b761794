//===- StandIns.cpp - Library functions that our headers write again ------===//

#include "Frontend/Models/StandIns.h"

#include "clang/Sema/Sema.h"
#include "clang/Sema/TemplateDeduction.h"

using namespace clang;

namespace clad::frontend {

const DeclContext *findStandIns(ASTContext &Ctx, ArrayRef<StringRef> Path) {
  const DeclContext *Scope = Ctx.getTranslationUnitDecl();
  SmallVector<StringRef> Names = {"clad", "detail"};
  llvm::append_range(Names, Path);
  for (StringRef Name : Names)
    if (Scope)
      Scope = Scope->lookup(&Ctx.Idents.get(Name)).find_first<NamespaceDecl>();
  return Scope;
}

/// The type of the stand-in of \p F.
static QualType standInType(const FunctionDecl &F, ASTContext &Ctx) {
  SmallVector<QualType> Parameters;
  if (hasObject(F))
    Parameters.push_back(Ctx.getLValueReferenceType(
        cast<CXXMethodDecl>(F).getFunctionObjectParameterType()));
  for (const ParmVarDecl *Param : F.parameters())
    Parameters.push_back(Param->getType().getUnqualifiedType());
  return Ctx.getCanonicalType(
      Ctx.getFunctionType(F.getReturnType(), Parameters, {}));
}

static const FunctionDecl *withType(NamedDecl &Candidate, QualType Ty,
                                    SourceLocation Use, Sema &S) {
  auto *F = dyn_cast<FunctionDecl>(&Candidate);
  if (auto *Template = dyn_cast<FunctionTemplateDecl>(&Candidate)) {
    sema::TemplateDeductionInfo Info(Use);
    if (S.DeduceTemplateArguments(Template, nullptr, Ty, F, Info) !=
        TemplateDeductionResult::Success)
      return nullptr;
  }
  return F && ASTContext::hasSameType(F->getType(), Ty) ? F : nullptr;
}

const FunctionDecl *findStandIn(Program &P, const DeclContext &StandIns,
                                StringRef Name, QualType Ty,
                                SourceLocation Use) {
  for (NamedDecl *Candidate : StandIns.lookup(&P.Ctx.Idents.get(Name)))
    if (const FunctionDecl *StandIn = withType(
            *Candidate, P.Ctx.getCanonicalType(Ty), Use, P.Host.sema()))
      return StandIn;
  return nullptr;
}

Modelled callStandIn(Program &P, Invocation &Call, const DeclContext &StandIns,
                     StringRef Name) {
  const FunctionDecl *StandIn =
      findStandIn(P, StandIns, Name, standInType(Call.Callee, P.Ctx),
                  Call.Callee.getLocation());
  if (!StandIn)
    return std::nullopt;
  Invocation Instead{*StandIn, Call.B, nullptr, Call.Args, Call.Result};
  if (Call.Object)
    Instead.Args.insert(Instead.Args.begin(), Call.Object);
  return P.call(Instead);
}

} // namespace clad::frontend
