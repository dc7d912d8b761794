//===- Needs.cpp - What generated text needs of the file and its headers --===//
//
// References are found in the syntax tree. Where that shows too little, as for
// aliases and for text that was not parsed, equal names count as references.
//
//===----------------------------------------------------------------------===//

#include "Export/Needs.h"

#include "Frontend/Program.h"
#include "Frontend/Request.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace clad::exporter {

void Needs::add(const Needs &Other) {
  Chunks.insert(Other.Chunks.begin(), Other.Chunks.end());
  Headers.insert(Other.Headers.begin(), Other.Headers.end());
  Runtime.insert(Other.Runtime.begin(), Other.Runtime.end());
  Unshared.insert(Other.Unshared.begin(), Other.Unshared.end());
  if (Requester.empty())
    Requester = Other.Requester;
}

static bool isUnshared(const VarDecl &Var) {
  return Var.isFileVarDecl() && !Var.hasAttr<CUDASharedAttr>() &&
         !Var.getType().isConstant(Var.getASTContext()) &&
         (!Var.isExternallyVisible() || Var.hasAttr<CUDADeviceAttr>() ||
          Var.hasAttr<CUDAConstantAttr>());
}

class NeedsFinder::Walker : public DynamicRecursiveASTVisitor {
public:
  /// \p Within is the chunk that is walked, if it is one.
  Walker(NeedsFinder &Finder, Needs &Found, const Chunk *Within = nullptr)
      : Finder(Finder), Found(Found), Within(Within),
        Requests(frontend::requestTemplates(Finder.Ctx)),
        // The user has seen to it that nvcc finds no request.
        IsGuarded(!Within || Within->Kind != Chunk::Code ||
                  Within->in(Finder.File.Text).contains("__CLAD__")) {
    ShouldVisitTemplateInstantiations = true;
    ShouldVisitImplicitCode = true;
  }

  void use(const Decl *D) {
    // What is local comes with its function, or not at all.
    if (!D || isa<NamespaceDecl>(D) || D->getParentFunctionOrMethod() ||
        !Used.insert(D).second)
      return;
    for (const Decl *Other : D->redecls())
      Finder.addPlace(Other->getLocation(), Found);
    if (const auto *Shadow = dyn_cast<UsingShadowDecl>(D))
      use(Shadow->getTargetDecl());
    if (const auto *Var = dyn_cast<VarDecl>(D)) {
      use(Var->getTemplateInstantiationPattern());
      if (isUnshared(*Var) && !isForeign(*Var))
        Found.Unshared.insert(Var->getNameAsString());
    }
    if (const auto *Class = dyn_cast<CXXRecordDecl>(D))
      useClass(*Class);
    if (const auto *F = dyn_cast<FunctionDecl>(D))
      useFunction(*F);
    // Of the runtime, only the kernels of libraries call the user's code.
    if (const auto *Template = dyn_cast<FunctionTemplateDecl>(D);
        Template && (!isOwnHeader(fileOf(*D)) ||
                     Template->getTemplatedDecl()->hasAttr<CUDAGlobalAttr>()))
      for (const FunctionDecl *Instance : Template->specializations())
        use(Instance);
    useDirectives(*D);
  }

  /// Walks the library's code that has been met, as it may call the user's.
  void finish() {
    while (!Pending.empty())
      TraverseDecl(const_cast<FunctionDecl *>(Pending.pop_back_val()));
  }

  bool TraverseDecl(Decl *D) override {
    auto *Method = dyn_cast_or_null<CXXMethodDecl>(D);
    if (!Method || !canLoseBody(*Method) || !makesRequest(Method->getBody()))
      return DynamicRecursiveASTVisitor::TraverseDecl(D);
    Finder.File.Changes.replace(
        Finder.File.spanOf(Method->getBody()->getSourceRange()), ";");
    return TraverseType(Method->getType());
  }

  bool TraverseCallExpr(CallExpr *Call) override {
    if (!isRequest(Call))
      return DynamicRecursiveASTVisitor::TraverseCallExpr(Call);
    if (const auto *Named = IsGuarded || Within->Decls.empty()
                                ? nullptr
                                : dyn_cast<NamedDecl>(Within->Decls.front()))
      Found.Requester = frontend::describe(*Named);
    return true;
  }

  bool VisitExpr(Expr *E) override {
    if (const auto *Ref = dyn_cast<DeclRefExpr>(E)) {
      use(Ref->getDecl());
      use(Ref->getFoundDecl());
    } else if (const auto *Member = dyn_cast<MemberExpr>(E)) {
      use(Member->getMemberDecl());
    } else if (const auto *Construct = dyn_cast<CXXConstructExpr>(E)) {
      use(Construct->getConstructor());
    } else if (const auto *New = dyn_cast<CXXNewExpr>(E)) {
      use(New->getOperatorNew());
    } else if (const auto *Delete = dyn_cast<CXXDeleteExpr>(E)) {
      use(Delete->getOperatorDelete());
    } else if (const auto *Overloads = dyn_cast<OverloadExpr>(E)) {
      for (const NamedDecl *D : Overloads->decls())
        Finder.addPlace(D->getLocation(), Found);
    }
    return true;
  }

  bool VisitType(Type *Ty) override {
    if (const auto *Tag = dyn_cast<TagType>(Ty))
      use(Tag->getDecl());
    else if (const auto *Typedef = dyn_cast<TypedefType>(Ty))
      use(Typedef->getDecl());
    else if (const auto *Using = dyn_cast<UsingType>(Ty))
      use(Using->getDecl());
    else if (const auto *Instance = dyn_cast<TemplateSpecializationType>(Ty))
      use(Instance->getTemplateName().getAsTemplateDecl());
    if (isa<TemplateSpecializationType>(Ty))
      use(Ty->getAsTagDecl());
    return true;
  }

  bool VisitNamedDecl(NamedDecl *D) override {
    if (const auto *Using = dyn_cast<BaseUsingDecl>(D))
      for (const UsingShadowDecl *Shadow : Using->shadows())
        use(Shadow);
    else if (const auto *Alias = dyn_cast<NamespaceAliasDecl>(D))
      Finder.addPlace(Alias->getNamespace()->getFirstDecl()->getLocation(),
                      Found);
    // What is defined here may have been declared elsewhere, by a class too.
    else if (isa<FunctionDecl, VarDecl, TagDecl>(D) &&
             !D->getParentFunctionOrMethod())
      Finder.addPlace(D->getCanonicalDecl()->getLocation(), Found);
    if (const auto *Instance = dyn_cast<ClassTemplateSpecializationDecl>(D))
      use(Instance->getSpecializedTemplate());
    if (const auto *F = dyn_cast<FunctionDecl>(D); F && F->getPrimaryTemplate())
      Finder.addPlace(F->getPrimaryTemplate()->getLocation(), Found);
    return true;
  }

private:
  StringRef fileOf(const Decl &D) const {
    const SourceManager &Sources = Finder.Ctx.getSourceManager();
    return Sources.getFilename(Sources.getExpansionLoc(D.getLocation()));
  }

  bool isForeign(const Decl &D) const {
    return Finder.Ctx.getSourceManager().isInSystemHeader(D.getLocation()) ||
           isOwnHeader(fileOf(D));
  }

  /// Some members are called where no expression shows it.
  void useClass(const CXXRecordDecl &Class) {
    use(Class.getTemplateInstantiationPattern());
    if (!Class.hasDefinition() || isForeign(*Class.getDefinition()))
      return;
    for (const CXXMethodDecl *Method : Class.getDefinition()->methods())
      if (!Method->getIdentifier() || Method->isVirtual())
        use(Method);
  }

  void useFunction(const FunctionDecl &F) {
    use(F.getTemplateInstantiationPattern());
    if (F.isTemplateInstantiation() && F.hasBody() && isForeign(F))
      Pending.push_back(F.getDefinition());
  }

  /// The using-directives through which \p D may have been found.
  void useDirectives(const Decl &D) {
    if (Within)
      Finder.addNamed("", Found, [&](const Decl &Other) {
        const auto *Using = dyn_cast<UsingDirectiveDecl>(&Other);
        return Using &&
               Using->getNominatedNamespace()->Encloses(D.getDeclContext());
      });
  }

  bool isRequest(const Stmt *S) const {
    const auto *Call = dyn_cast<CallExpr>(S);
    const FunctionDecl *F = Call ? Call->getDirectCallee() : nullptr;
    return F && llvm::is_contained(Requests, F->getPrimaryTemplate());
  }

  bool makesRequest(const Stmt *S) const {
    return S &&
           (isRequest(S) || llvm::any_of(S->children(), [&](const Stmt *Child) {
              return makesRequest(Child);
            }));
  }

  bool canLoseBody(const CXXMethodDecl &Method) const {
    return !IsGuarded && Method.getIdentifier() && !Method.isOutOfLine() &&
           !Method.isVirtual() && !Method.getParent()->isLocalClass() &&
           Method.doesThisDeclarationHaveABody() && Method.getBody() &&
           Method.getBody()->getBeginLoc().isFileID() && !isForeign(Method) &&
           !Method.getDeclaredReturnType()->getContainedAutoType();
  }

  NeedsFinder &Finder;
  Needs &Found;
  const Chunk *Within;
  std::vector<const FunctionTemplateDecl *> Requests;
  bool IsGuarded;
  llvm::DenseSet<const Decl *> Used;
  SmallVector<const FunctionDecl *> Pending;
};

NeedsFinder::NeedsFinder(ASTContext &Ctx, Outline &File,
                         const Preprocessing &Seen)
    : Ctx(Ctx), File(File) {
  for (auto [Number, C] : llvm::enumerate(File.Chunks)) {
    auto Add = [&, Number = Number](const Decl *D) {
      const auto *Named = dyn_cast<NamedDecl>(D);
      const FunctionDecl *F = D->getAsFunction();
      std::string Name = F && !F->getIdentifier() ? "operator" : "";
      if (Named && Named->getIdentifier())
        Name = Named->getName();
      ByName.insert({Name, {Number, D}});
    };
    for (const Decl *D : C.Decls) {
      Add(D);
      if (isa<EnumDecl, LinkageSpecDecl>(D))
        llvm::for_each(cast<DeclContext>(D)->decls(), Add);
    }
  }
  for (auto [Use, Definition] : Seen.Macros)
    if (std::optional<unsigned> Number = File.chunkAt(Use);
        Number && !isOwnHeader(Ctx.getSourceManager().getFilename(Use)))
      addPlace(Definition, ForMacros[*Number]);
}

void NeedsFinder::addPlace(SourceLocation Loc, Needs &To) {
  const SourceManager &Sources = Ctx.getSourceManager();
  Loc = Sources.getExpansionLoc(Loc);
  if (Loc.isInvalid() || !Sources.getFileEntryForID(Sources.getFileID(Loc)))
    return;
  if (StringRef Path = Sources.getFilename(Loc); isOwnHeader(Path))
    return (void)To.Runtime.insert(Path.str());

  // Of a library, the header that code outside it has included.
  bool IsSystem = Sources.isInSystemHeader(Loc);
  std::optional<unsigned> Number = File.chunkAt(Loc);
  if (!IsSystem && (Number || File.offsetOf(Loc)))
    return Number ? (void)To.Chunks.insert(*Number) : void();
  SourceLocation Directive = Sources.getIncludeLoc(Sources.getFileID(Loc));
  auto IsInFile = [&](SourceLocation At) {
    return At.isValid() && Sources.getFileEntryForID(Sources.getFileID(At));
  };
  while (IsInFile(Directive) &&
         (!IsSystem || (Sources.isInSystemHeader(Directive) &&
                        !isOwnHeader(Sources.getFilename(Directive))))) {
    Loc = Directive;
    Directive = Sources.getIncludeLoc(Sources.getFileID(Loc));
  }
  if (!IsSystem) { // It is from the command line.
    To.Headers.insert('"' + Sources.getFilename(Loc).str() + '"');
  } else if (Number && Sources.isWrittenInMainFile(Directive)) {
    To.Chunks.insert(*Number);
  } else if (IsInFile(Directive)) { // Each compiler includes the rest itself.
    StringRef Name = Sources.getCharacterData(Directive) + 1;
    To.Headers.insert('<' + Name.take_front(Name.find_first_of(">\"")).str() +
                      '>');
  }
}

void NeedsFinder::addNamed(StringRef Name, Needs &To,
                           llvm::function_ref<bool(const Decl &)> Test) {
  for (const auto &[Key, Entry] : llvm::make_range(ByName.equal_range(Name)))
    if (Test(*Entry.second))
      To.Chunks.insert(Entry.first);
}

const Needs &NeedsFinder::directly(unsigned Number) {
  auto [Known, IsNew] = Direct.try_emplace(Number, ForMacros[Number]);
  Needs &Found = Known->second;
  if (!IsNew)
    return Found;
  const Chunk &C = File.Chunks[Number];
  Walker References(*this, Found, &C);
  for (const Decl *D : C.Decls)
    References.TraverseDecl(const_cast<Decl *>(D));
  References.finish();
  if (C.Kind == Chunk::Code || C.Kind == Chunk::Setting)
    for (const Word &W : File.wordsIn(C))
      addNamed(W.Text, Found, [&](const Decl &D) {
        const FunctionDecl *F = D.getAsFunction();
        return C.IsConditional ? !F || !F->isMain()
                               : !F && !isa<ValueDecl, TagDecl>(D);
      });
  return Found;
}

Needs NeedsFinder::of(const std::string &Generated) {
  Needs All;
  Walker References(*this, All);
  std::vector<Word> Words = wordsOf(Generated, Ctx);
  for (const QualifiedName &Name : qualifiedNames(Words, Ctx))
    for (const NamedDecl *D :
         llvm::concat<const NamedDecl *const>(Name.Scopes, Name.Meanings))
      References.use(D);
  References.finish();
  for (const auto &[Before, W] :
       llvm::zip(Words, llvm::drop_begin(Words, !Words.empty())))
    if (llvm::is_contained({"->", ".", "::"}, Before.Text))
      addNamed(W.Text, All, [&W = W](const Decl &D) {
        return D.getDeclContext()->isRecord() || W.Text == "operator";
      });

  std::set<unsigned> Done;
  while (Done.size() < All.Chunks.size())
    for (unsigned Number : std::set(All.Chunks))
      if (Done.insert(Number).second)
        All.add(directly(Number));
  return All;
}

} // namespace clad::exporter
