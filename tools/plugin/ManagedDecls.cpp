//===- ManagedDecls.cpp - Accepts and checks __managed__ variables --------===//

#include "ManagedDecls.h"

#include "ManagedLowering.h"
#include "Predefines.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Mangle.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::plugin {
namespace {

bool isManaged(const Decl &D) {
  return llvm::any_of(D.specific_attrs<AnnotateAttr>(), [](AnnotateAttr *A) {
    return A->getAnnotation() == ManagedAnnotation;
  });
}

template <class Attribute> bool isWrittenWith(const Decl &D) {
  return D.hasAttr<Attribute>() && !D.getAttr<Attribute>()->isImplicit();
}

bool isDeviceOnly(const Decl &Function) {
  return Function.hasAttr<CUDAGlobalAttr>() ||
         (Function.hasAttr<CUDADeviceAttr>() &&
          !Function.hasAttr<CUDAHostAttr>());
}

/// Why \p D cannot be managed, or nothing if it can.
StringRef objectionTo(const NamedDecl &D) {
  const auto *Var = dyn_cast<VarDecl>(&D);
  if (!Var)
    return "it is not a variable";
  if (isWrittenWith<CUDAConstantAttr>(D) || isWrittenWith<CUDASharedAttr>(D))
    return "it is also in another memory space";
  if (Var->isStaticLocal() && !isDeviceOnly(*cast<Decl>(Var->getDeclContext())))
    return "it is inside a host function; declare it outside";
  if (Var->getType()->isReferenceType())
    return "it is a reference; use a pointer";
  if (Var->getType().isConstant(D.getASTContext()))
    return "it is const; drop 'const', or use 'constexpr' alone";
  return "";
}

const DeclRefExpr *findManagedUse(const Stmt *S) {
  if (!S || isa<UnaryExprOrTypeTraitExpr>(S))
    return nullptr;
  if (const auto *Use = dyn_cast<DeclRefExpr>(S))
    return isManaged(*Use->getDecl()) ? Use : nullptr;
  for (const Stmt *Child : S->children())
    if (const DeclRefExpr *Use = findManagedUse(Child))
      return Use;
  return nullptr;
}

class ManagedChecker : public ASTConsumer {
public:
  explicit ManagedChecker(CompilerInstance &CI) : CI(CI) {}

  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    for (Decl *D : Group)
      visit(*D);
    return true;
  }
  void HandleCXXStaticMemberVarInstantiation(VarDecl *Var) override {
    visit(*Var);
  }
  void HandleTranslationUnit(ASTContext &) override;

private:
  void visit(Decl &D);
  void accept(NamedDecl &D);
  void checkThreadLocal(const VarDecl &Var);

  template <unsigned N>
  DiagnosticBuilder error(SourceLocation Loc, const char (&Text)[N]) {
    DiagnosticsEngine &Engine = CI.getDiagnostics();
    return Engine.Report(
        Loc, Engine.getCustomDiagID(DiagnosticsEngine::Error, Text));
  }

  CompilerInstance &CI;
  llvm::SmallPtrSet<const Decl *, 8> Seen;
  std::vector<const VarDecl *> Variables;
};

void ManagedChecker::visit(Decl &D) {
  if (D.isInvalidDecl() || D.isTemplated())
    return;
  if (isManaged(D) && isa<NamedDecl>(D) && Seen.insert(&D).second)
    accept(cast<NamedDecl>(D));
  if (const auto *Var = dyn_cast<VarDecl>(&D); Var && Var->getTLSKind())
    checkThreadLocal(*Var);
  if (const auto *Scope = dyn_cast<DeclContext>(&D))
    for (Decl *Member : Scope->noload_decls())
      visit(*Member);
}

void ManagedChecker::accept(NamedDecl &D) {
  StringRef Objection = objectionTo(D);
  if (!Objection.empty()) {
    error(D.getLocation(), "%0 cannot be __managed__: %1") << &D << Objection;
    return;
  }
  auto &Var = cast<VarDecl>(D);
  Variables.push_back(&Var);
  if (!Var.isThisDeclarationADefinition() || Var.isLocalVarDecl())
    return;
  // Both passes must emit the variable, even if only one of them sees a use,
  // and Clang registers an inline one only if it knows of a use by the host.
  ASTContext &Ctx = CI.getASTContext();
  Var.addAttr(UsedAttr::CreateImplicit(Ctx));
  Ctx.CUDADeviceVarODRUsedByHost.insert(&Var);
}

// Other addresses in static data are filled in when the program runs, but no
// code runs when a thread starts.
void ManagedChecker::checkThreadLocal(const VarDecl &Var) {
  const DeclRefExpr *Use = findManagedUse(Var.getInit());
  if (Use && Var.hasConstantInitialization())
    error(Use->getLocation(),
          "the address of __managed__ variable %0 cannot initialize a "
          "thread_local variable; assign it in a function")
        << Use->getDecl();
}

void ManagedChecker::HandleTranslationUnit(ASTContext &Ctx) {
  ManagedUnit Unit{CI.getLangOpts().GPURelocatableDeviceCode != 0};
  for (const VarDecl *Var : Variables) {
    if (!Var->isFirstDecl() || !Var->isUsed() || Var->getDefinition() ||
        CI.getPreprocessor().TUKind != TU_Complete)
      continue;
    if (Unit.IsRelocatable)
      Unit.External.push_back(ASTNameGenerator(Ctx).getName(Var));
    else
      error(Var->getLocation(),
            "__managed__ variable %0 is used but not defined in this file; "
            "pass its address from the file that defines it, or use -fgpu-rdc")
          << Var;
  }
  CI.getCodeGenOpts().PassBuilderCallbacks.emplace_back(
      [Unit](llvm::PassBuilder &Builder) {
        lowerManagedVariables(Builder, Unit);
      });
  // -save-temps leaves the passes to a later step, which starts from bitcode
  // and does not ask the plugin.
  if (!Variables.empty())
    CI.getCodeGenOpts().DisableLLVMPasses = false;
}

void redefineMacro(Preprocessor &PP, const std::string &Replacement) {
  predefineAfterCuda(PP, "#undef __managed__\n#define __managed__ " +
                             Replacement + "\n");
}

/// In a file that has been preprocessed, the macro is gone already.
void replaceExpansions(SourceManager &Sources, StringRef Replacement) {
  FileID Main = Sources.getMainFileID();
  OptionalFileEntryRef File = Sources.getFileEntryRefForID(Main);
  std::optional<llvm::MemoryBufferRef> Old = Sources.getBufferOrNone(Main);
  if (!File || !Old)
    return;
  SmallVector<StringRef> Pieces;
  Old->getBuffer().split(Pieces, "__attribute__((managed))");
  if (Pieces.size() == 1)
    return;
  Sources.overrideFileContents(
      *File, llvm::MemoryBuffer::getMemBufferCopy(
                 llvm::join(Pieces, Replacement), Old->getBufferIdentifier()));
  Sources.setMainFileID(Sources.createFileID(*File, {}, SrcMgr::C_User));
}

} // namespace

std::unique_ptr<ASTConsumer> enableManagedVariables(CompilerInstance &CI) {
  std::string Attribute =
      ("__attribute__((device, annotate(\"" + ManagedAnnotation + "\")))")
          .str();
  redefineMacro(CI.getPreprocessor(), Attribute);
  if (llvm::any_of(CI.getFrontendOpts().Inputs,
                   std::mem_fn(&FrontendInputFile::isPreprocessed)))
    replaceExpansions(CI.getSourceManager(), Attribute);
  return std::make_unique<ManagedChecker>(CI);
}

} // namespace clad::plugin
