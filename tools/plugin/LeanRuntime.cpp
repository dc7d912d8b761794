//===- LeanRuntime.cpp - Spends little time on the launcher's code --------===//

#include "LeanRuntime.h"

#include "clang/AST/Attr.h"
#include "clang/AST/Decl.h"

using namespace clang;

namespace clad::plugin {
namespace {

/// The stand-ins for libraries, which are differentiated, are in namespaces of
/// their own.
bool isOfLauncher(const FunctionDecl &F) {
  const auto *Inner = dyn_cast<NamespaceDecl>(
      F.getDeclContext()->getEnclosingNamespaceContext());
  if (!Inner || Inner->getName() != "detail")
    return false;
  const auto *Outer = dyn_cast<NamespaceDecl>(Inner->getParent());
  return Outer && Outer->getName() == "clad" && !F.hasAttr<CUDADeviceAttr>() &&
         !F.hasAttr<CUDAGlobalAttr>() &&
         StringRef(F.getASTContext()
                       .getSourceManager()
                       .getPresumedLoc(F.getLocation())
                       .getFilename())
             .ends_with(".cuh");
}

class Trimmer : public ASTConsumer {
public:
  explicit Trimmer(CompilerInstance &CI)
      : SkipsAll(CI.getFrontendOpts().SkipFunctionBodies),
        Optimises(CI.getCodeGenOpts().OptimizationLevel > 0) {
    CI.getFrontendOpts().SkipFunctionBodies = true;
    // Their only uses may be skipped. The host pass still warns.
    if (CI.getLangOpts().CUDAIsDevice)
      CI.getDiagnostics().setSeverityForGroup(diag::Flavor::WarningOrError,
                                              "unused-private-field",
                                              diag::Severity::Ignored);
  }

  bool shouldSkipFunctionBody(Decl *D) override {
    FunctionDecl *F = D->getAsFunction();
    if (SkipsAll || !F || !isOfLauncher(*F))
      return SkipsAll;
    ASTContext &Ctx = F->getASTContext();
    if (Ctx.getLangOpts().CUDAIsDevice)
      return !F->isTemplated();
    if (Optimises)
      F->addAttr(MinSizeAttr::CreateImplicit(Ctx));
    return false;
  }

private:
  /// Whether Clang had been asked to.
  bool SkipsAll;
  bool Optimises;
};

} // namespace

std::unique_ptr<ASTConsumer> trimRuntime(CompilerInstance &CI) {
  return std::make_unique<Trimmer>(CI);
}

} // namespace clad::plugin
