//===- Reach.cpp - What requests need from other files --------------------===//

#include "Files/Reach.h"

#include "Frontend/Externals.h"
#include "Frontend/Models/Library.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/Mangle.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace clad::plugin {

namespace {
class Reach : public DynamicRecursiveASTVisitor {
public:
  explicit Reach(ASTContext &Ctx) : Ctx(Ctx) { ShouldVisitImplicitCode = true; }

  llvm::StringSet<> run(ArrayRef<const FunctionDecl *> Roots) {
    llvm::for_each(Roots, [&](const Decl *D) { add(D); });
    size_t Next = 0;
    do
      while (Next < Reached.size())
        visit(*Reached[Next++]);
    while (addOverriders(*Ctx.getTranslationUnitDecl()), Next < Reached.size());
    return std::move(Symbols);
  }

  bool VisitDeclRefExpr(DeclRefExpr *E) override { return add(E->getDecl()); }
  bool VisitMemberExpr(MemberExpr *E) override {
    return add(E->getMemberDecl());
  }
  bool VisitCXXConstructExpr(CXXConstructExpr *E) override {
    return add(E->getConstructor()) && addDestructor(E->getType());
  }
  bool VisitCXXInheritedCtorInitExpr(CXXInheritedCtorInitExpr *E) override {
    return add(E->getConstructor());
  }
  bool VisitCXXBindTemporaryExpr(CXXBindTemporaryExpr *E) override {
    return addDestructor(E->getType());
  }
  bool VisitCXXDeleteExpr(CXXDeleteExpr *E) override {
    return addDestructor(E->getDestroyedType());
  }
  bool VisitVarDecl(VarDecl *Var) override {
    return addDestructor(Var->getType());
  }

private:
  bool add(const Decl *D) {
    const auto *Var = dyn_cast_or_null<VarDecl>(D);
    if ((Var ? Var->hasGlobalStorage() : isa_and_nonnull<FunctionDecl>(D)) &&
        !frontend::isNonDifferentiable(*D))
      Reached.insert(D->getCanonicalDecl());
    return true;
  }

  bool addDestructor(QualType Ty) {
    const CXXRecordDecl *Class =
        Ty.isNull() ? nullptr
                    : Ty->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
    return !Class || !Class->hasDefinition() ||
           add(Class->getDefinition()->getDestructor());
  }

  bool overridesReached(const CXXMethodDecl &Method) const {
    return llvm::any_of(Method.overridden_methods(), [&](const auto *Base) {
      return Reached.contains(Base->getCanonicalDecl()) ||
             overridesReached(*Base);
    });
  }

  void addOverriders(const DeclContext &Scope) {
    for (const Decl *D : Scope.noload_decls())
      if (const auto *Method = dyn_cast<CXXMethodDecl>(D)) {
        if (overridesReached(*Method))
          add(Method);
      } else if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(D) &&
                 !frontend::isInSystemHeader(*D)) {
        addOverriders(*cast<DeclContext>(D));
      }
  }

  void want(llvm::function_ref<void(llvm::raw_ostream &)> Mangle) {
    std::string Symbol;
    llvm::raw_string_ostream OS(Symbol);
    Mangle(OS);
    Symbols.insert(Symbol);
  }

  void visit(const Decl &D) {
    if (const auto *Var = dyn_cast<VarDecl>(&D)) {
      TraverseStmt(const_cast<Expr *>(Var->getAnyInitializer()));
      return;
    }
    const auto &F = cast<FunctionDecl>(D);
    const auto *Method = dyn_cast<CXXMethodDecl>(&F);
    if (Method && Method->isVirtual() && !frontend::isInSystemHeader(F))
      want([&](llvm::raw_ostream &OS) {
        Mangler->mangleCXXRTTI(Ctx.getCanonicalTagType(Method->getParent()),
                               OS);
      });
    if (isa<CXXDestructorDecl>(F)) {
      for (const FieldDecl *Field : Method->getParent()->fields())
        addDestructor(Field->getType());
      for (const CXXBaseSpecifier &Base : Method->getParent()->bases())
        addDestructor(Base.getType());
    }
    if (const FunctionDecl *Definition = F.getDefinition())
      TraverseDecl(const_cast<FunctionDecl *>(Definition));
    if (!frontend::isElsewhere(F) || F.isDependentContext())
      return;
    Symbols.insert(Names.getName(&F));
    // nvcc gives a kernel the same symbol on both sides.
    if (F.hasAttr<CUDAGlobalAttr>() && F.isExternC())
      Symbols.insert(F.getName());
    else if (F.hasAttr<CUDAGlobalAttr>())
      want([&](llvm::raw_ostream &OS) {
        Mangler->mangleName(GlobalDecl(&F, KernelReferenceKind::Kernel), OS);
      });
  }

  ASTContext &Ctx;
  ASTNameGenerator Names{Ctx};
  std::unique_ptr<MangleContext> Mangler{Ctx.createMangleContext()};
  llvm::SetVector<const Decl *> Reached;
  llvm::StringSet<> Symbols;
};
} // namespace

llvm::StringSet<> findWantedSymbols(ArrayRef<const FunctionDecl *> Roots,
                                    ASTContext &Ctx) {
  return Reach(Ctx).run(Roots);
}

} // namespace clad::plugin
