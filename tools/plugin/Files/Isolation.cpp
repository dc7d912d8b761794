//===- Isolation.cpp - Keeps the files of one unit apart ------------------===//

#include "Files/Isolation.h"

#include "Frontend/Program.h"
#include "Frontend/Report.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Lex/HeaderSearch.h"
#include "clang/Sema/Sema.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::plugin {

namespace {
/// Clang has a way out of lookup, but none back.
struct LookupSwitch : Decl {
  static void set(Decl &D, unsigned Namespaces) {
    static_cast<LookupSwitch &>(D).IdentifierNamespace = Namespaces;
  }
};
} // namespace

static NamedDecl &patternOf(const NamedDecl &D) {
  const auto *Template = dyn_cast<TemplateDecl>(&D);
  return Template && Template->getTemplatedDecl()
             ? *Template->getTemplatedDecl()
             : const_cast<NamedDecl &>(D);
}

/// All whose visibility Clang asks for.
static SmallVector<Decl *> partsOf(NamedDecl &D) {
  SmallVector<Decl *> Parts = {&D, &patternOf(D)};
  if (const TemplateParameterList *List =
          patternOf(D).getDescribedTemplateParams())
    for (const NamedDecl *Parameter : *List)
      Parts.push_back(const_cast<NamedDecl *>(Parameter));
  return Parts;
}

static bool isDeviceVariable(const Decl &D) {
  return isa<VarDecl>(D) && llvm::any_of(D.attrs(), [](const Attr *A) {
           return isa<CUDADeviceAttr, CUDAConstantAttr>(A) && !A->isImplicit();
         });
}

static bool isMutable(const Decl &D) {
  const auto *Var = dyn_cast<VarDecl>(&D);
  return Var && !Var->getType().isConstant(D.getASTContext());
}

static bool isDefinition(const Decl &D) {
  if (const auto *F = dyn_cast<FunctionDecl>(&D))
    return F->doesThisDeclarationHaveABody();
  if (const auto *Var = dyn_cast<VarDecl>(&D))
    return Var->hasInit();
  return isa<TagDecl>(D) && cast<TagDecl>(D).isCompleteDefinition();
}

/// Whether each file that uses \p F has to define it.
static bool isRepeatable(const FunctionDecl &F) {
  return !isa<CXXMethodDecl, CXXDeductionGuideDecl>(F) &&
         (F.getDescribedFunctionTemplate() ||
          (F.isInlined() && !F.isFunctionTemplateSpecialization()));
}

/// Whether a program could tell if each file had its own \p F.
static bool hasIdentity(const FunctionDecl &F) {
  const FunctionTemplateDecl *Template = F.getDescribedFunctionTemplate();
  return llvm::any_of(F.decls(),
                      [](const Decl *D) {
                        return isMutable(*D) &&
                               cast<VarDecl>(D)->isStaticLocal() &&
                               !D->hasAttr<CUDASharedAttr>();
                      }) ||
         (Template &&
          llvm::any_of(Template->specializations(), [](FunctionDecl *Each) {
            return isTemplateExplicitInstantiationOrSpecialization(
                Each->getTemplateSpecializationKind());
          }));
}

Isolation::Isolation(CompilerInstance &CI)
    : CI(CI), Words(CI.getPreprocessor()) {
  CI.getLangOpts().ModulesLocalVisibility = true;
  CI.getDiagnostics().setSeverityForGroup(diag::Flavor::WarningOrError,
                                          "modules-ambiguous-internal-linkage",
                                          diag::Severity::Ignored);
  CI.getPreprocessor().setTokenWatcher([this](const Token &Next) {
    if (IsFinished || Next.isAnnotation() || Next.is(tok::eof) ||
        this->CI.getSourceManager().isInSystemHeader(Next.getLocation()))
      return;
    Words.add(Next);
    if (Files.size() > 1)
      read(Next);
  });
}

void Isolation::beginFile(FileID Source, bool IsRelocatable) {
  File &Begun = Files.emplace_back();
  Begun.Source = Source;
  Begun.IsRelocatable = IsRelocatable;
  Begun.FirstWord = Words.size();
}

// Clang would take a static function for a redeclaration of another file's
// function, and a class for that file's class. Its lookup comes after the word
// that follows the name, so there is time to prevent that.
void Isolation::read(const Token &Next) {
  Token Previous = std::exchange(Reading.Previous, Next);
  if (Previous.is(tok::identifier) && !Reading.Depth && !Reading.IsPastName) {
    if (Reading.IsClass && Next.isOneOf(tok::l_brace, tok::colon))
      makeWayFor(Previous, /*IsClass=*/true);
    else if (Next.is(tok::l_paren)
                 ? Reading.IsStatic
                 : Next.isOneOf(tok::equal, tok::l_square, tok::l_brace,
                                tok::comma, tok::semi) &&
                       (Reading.IsStatic ||
                        (Reading.IsConstant && !Reading.IsExtern)))
      makeWayFor(Previous, /*IsClass=*/false);
  }
  if (Next.isOneOf(tok::semi, tok::l_brace, tok::r_brace))
    Reading = {};
  else if (Next.isOneOf(tok::l_paren, tok::l_square))
    ++Reading.Depth;
  else if (Reading.Depth)
    Reading.Depth -= Next.isOneOf(tok::r_paren, tok::r_square);
  else if (Next.isOneOf(tok::kw_static, tok::kw_typedef))
    Reading.IsStatic = true;
  else if (Next.isOneOf(tok::kw_const, tok::kw_constexpr, tok::star, tok::amp))
    Reading.IsConstant = Next.isOneOf(tok::kw_const, tok::kw_constexpr);
  else if (Next.isOneOf(tok::kw_extern, tok::kw_inline, tok::kw_template))
    Reading.IsExtern = true;
  else if (Next.isOneOf(tok::equal, tok::comma))
    Reading.IsPastName = Next.is(tok::equal);
  else
    Reading.IsClass |= Next.isOneOf(tok::kw_struct, tok::kw_class,
                                    tok::kw_union, tok::kw_enum);
}

/// Whether the source at \p Loc goes on as \p Defined does after its name.
static bool isWrittenAgain(const TagDecl &Defined, SourceLocation Loc) {
  const ASTContext &Ctx = Defined.getASTContext();
  const SourceManager &Sources = Ctx.getSourceManager();
  if (Loc.isMacroID())
    return true;
  const char *New = Sources.getCharacterData(Loc);
  for (char Old :
       Lexer::getSourceText(CharSourceRange::getTokenRange(
                                Defined.getLocation(), Defined.getEndLoc()),
                            Sources, Ctx.getLangOpts())) {
    while (llvm::isSpace(*New))
      ++New;
    if (!llvm::isSpace(Old) && Old != *New++)
      return false;
  }
  return true;
}

void Isolation::makeWayFor(const Token &Name, bool IsClass) {
  const DeclContext *Scope = CI.getSema().CurContext->getRedeclContext();
  if (!Scope->isFileContext())
    return;
  for (NamedDecl *Other : Scope->lookup(Name.getIdentifierInfo())) {
    const auto *Tag = dyn_cast<TagDecl>(&patternOf(*Other));
    if (Other->isUnconditionallyVisible() || Evicted.contains(Other) ||
        (IsClass ? !Tag || !Tag->getDefinition() ||
                       isWrittenAgain(*Tag->getDefinition(), Name.getLocation())
                 : !isa<ValueDecl>(patternOf(*Other))))
      continue;
    for (Decl *Each : Other->redecls()) {
      Displaced.push_back(cast<NamedDecl>(Each));
      evict(*Displaced.back());
    }
  }
}

void Isolation::evict(NamedDecl &D) {
  Evicted.try_emplace(&D, D.getIdentifierNamespace());
  D.clearIdentifierNamespace();
}

static bool areTwins(const NamedDecl &A, const NamedDecl &B) {
  const auto *F = A.getAsFunction(), *G = B.getAsFunction();
  return !declaresSameEntity(&A, &B) &&
         (F ? G && ASTContext::hasSameType(F->getType(), G->getType())
            : isa<TagDecl>(patternOf(A)) && isa<TagDecl>(patternOf(B)));
}

bool Isolation::hasEvictedTwin(const NamedDecl &D) const {
  return llvm::any_of(
      D.getDeclContext()->getRedeclContext()->lookup(D.getDeclName()),
      [&](NamedDecl *Other) {
        const FunctionDecl *F = Other->getAsFunction();
        return Evicted.contains(Other) && areTwins(D, *Other) &&
               !(F && F->isStatic());
      });
}

// Asking Clang for the linkage would fix it too early.
bool Isolation::isPrivate(const NamedDecl &D) const {
  if (D.isInAnonymousNamespace())
    return true;
  bool OwnsDeviceCode = CI.getLangOpts().CUDA && !Files.back().IsRelocatable;
  if (const FunctionDecl *F = D.getAsFunction())
    return F->isStatic() ||
           (isRepeatable(*F) ? hasEvictedTwin(D)
                             : OwnsDeviceCode && frontend::isDeviceOnly(*F) &&
                                   !F->hasAttr<CUDAGlobalAttr>());
  if (const auto *Var = dyn_cast<VarDecl>(&patternOf(D)))
    return Var->getStorageClass() == SC_Static ||
           (!Var->hasExternalStorage() && !Var->isInline() &&
            ((OwnsDeviceCode && isDeviceVariable(*Var)) ||
             (!isMutable(*Var) && Var == &D)));
  return hasEvictedTwin(D);
}

void Isolation::AddedVisibleDecl(const DeclContext *Scope, const Decl *D) {
  const auto &Named = *cast<NamedDecl>(D);
  NamedDecl *Tagged = &patternOf(Named);
  if (const auto *Typedef = dyn_cast<TypedefNameDecl>(D))
    Tagged = D->isInAnonymousNamespace() ? Typedef->getAnonDeclWithTypedefName()
                                         : nullptr;
  if (IsFinished || !Scope->isFileContext() || !Tagged ||
      !isa<FunctionDecl, VarDecl, TagDecl>(Tagged) || !D->isFirstDecl() ||
      D->isImplicit() || isShared(D->getLocation(), CI.getSourceManager()) ||
      !isPrivate(Named) || !Private.insert(D).second || Files.size() == 1)
    return;
  std::string Text = "file" + std::to_string(Files.size() - 1);
  StringRef Tag = Text;
  Tagged->addAttr(AbiTagAttr::CreateImplicit(D->getASTContext(), &Tag, 1));
}

void Isolation::collect(const DeclContext &Scope) {
  for (Decl *D : Scope.noload_decls()) {
    if ((!isa<TranslationUnitDecl>(Scope) && D->isImplicit() &&
         !isa<UsingShadowDecl>(D)) ||
        !Collected.insert(D).second ||
        isShared(D->getLocation(), CI.getSourceManager()))
      continue;
    if (isa<NamespaceDecl, LinkageSpecDecl>(D))
      collect(*cast<DeclContext>(D));
    else if (isa<NamedDecl>(D) && (!D->isImplicit() || isa<UsingShadowDecl>(D)))
      Files.back().All.push_back(cast<NamedDecl>(D));
  }
}

// An inline function or a template may mean something else in the next file.
void Isolation::evictWhatDependsOnFile() {
  const SourceManager &Sources = CI.getSourceManager();
  File &Ended = Files.back();
  llvm::DenseSet<const IdentifierInfo *> Dependent;
  for (NamedDecl *D : Ended.All) {
    const NamedDecl &Pattern = patternOf(*D);
    const auto *F = dyn_cast<FunctionDecl>(&Pattern);
    bool Depends =
        Sources.getFileID(Sources.getExpansionLoc(D->getLocation())) ==
            Ended.Source ||
        (isMutable(Pattern) && Private.contains(D->getCanonicalDecl())) ||
        (!isa<TagDecl>(Pattern) &&
         (llvm::any_of(Words.of(Pattern),
                       [&](const Transcript::Word &W) {
                         return W.IsSetting ||
                                (W.Name && Dependent.contains(W.Name));
                       }) ||
          Lexer::getSourceText(Sources.getExpansionRange(D->getSourceRange()),
                               Sources, CI.getLangOpts())
              .contains("#if")));
    if (Depends && D->getIdentifier())
      Dependent.insert(D->getIdentifier());
    if (Depends && F && isDefinition(*F) && isRepeatable(*F) &&
        !hasIdentity(*F))
      Private.insert(D->getCanonicalDecl());
  }
  for (NamedDecl *D : Ended.All) {
    bool IsPrivate = Private.contains(D->getCanonicalDecl());
    if (IsPrivate || isa<TypedefNameDecl>(D))
      Ended.Own[D->getIdentifier()].push_back(D);
    if (IsPrivate)
      for (Decl *Each : D->redecls())
        evict(*cast<NamedDecl>(Each));
  }
}

/// Something that \p D of the \p Earlier file names, and that the last file
/// has defined otherwise.
const NamedDecl *Isolation::findDisagreement(const NamedDecl &D,
                                             const File &Earlier) {
  auto Agree = [&](const NamedDecl &Old, const NamedDecl &New) {
    if (const auto *Typedef = dyn_cast<TypedefNameDecl>(&Old))
      return isa<TypedefNameDecl>(New) &&
             ASTContext::hasSameType(
                 Typedef->getUnderlyingType(),
                 cast<TypedefNameDecl>(New).getUnderlyingType());
    // Of several copies of a host function, the linker too keeps one.
    if (isMutable(Old))
      return !isDeviceVariable(Old);
    return Words.of(patternOf(Old)) == Words.of(patternOf(New)) &&
           !findDisagreement(patternOf(Old), Earlier);
  };
  ArrayRef<Transcript::Word> Text = Words.of(D);
  for (const Transcript::Word &W : Text) {
    if (!W.Name)
      continue;
    for (const NamedDecl *Old : Earlier.Own.lookup(W.Name)) {
      Declarations Rivals = Files.back().Own.lookup(W.Name);
      llvm::erase_if(Rivals, [&](const NamedDecl *New) {
        return !New->getDeclContext()->getRedeclContext()->Equals(
            Old->getDeclContext()->getRedeclContext());
      });
      if (!Rivals.empty() && Words.of(*Old).begin() < Text.begin() &&
          Compared.insert(Old).second &&
          llvm::none_of(Rivals, [&](auto *New) { return Agree(*Old, *New); }))
        return Old;
    }
  }
  return nullptr;
}

void Isolation::checkRepeated(const NamedDecl &D, const File &Earlier) {
  ArrayRef<Transcript::Word> Old = Words.of(D),
                             New = Words.since(Files.back().FirstWord);
  auto Hash = [](const Transcript::Word &W) { return W.Hash; };
  std::string Why = "its text differs";
  if (Old.empty() ||
      std::search(New.begin(), New.end(),
                  std::boyer_moore_horspool_searcher(Old.begin(), Old.end(),
                                                     Hash)) != New.end()) {
    const NamedDecl *Other = findDisagreement(D, Earlier);
    if (!Other)
      return;
    Why = "each has its own " + frontend::describe(*Other);
  }
  auto NameOf = [&](const File &Each) {
    return CI.getSourceManager().getFileEntryRefForID(Each.Source)->getName();
  };
  Diagnostics Diags;
  Diags.report(
      Diag::DefinedTwice, frontend::locationOf(D.getLocation()),
      ("'" + NameOf(Earlier) + "' and '" + NameOf(Files.back()) + "'").str(),
      Why);
  frontend::show(Diags, CI.getDiagnostics());
}

void Isolation::endFile() {
  for (NamedDecl *D : std::exchange(Displaced, {})) {
    LookupSwitch::set(*D, Evicted[D]);
    Evicted.erase(D);
  }
  collect(*CI.getASTContext().getTranslationUnitDecl());
  evictWhatDependsOnFile();
  Compared.clear();
  Module *Hidden =
      CI.getPreprocessor()
          .getHeaderSearchInfo()
          .getModuleMap()
          .findOrCreateModuleFirst("other_files", nullptr, false, false);
  for (const File &Each : Files)
    for (NamedDecl *D : Each.All) {
      // Clang shows a definition again where it skips one.
      if (const NamedDecl &Pattern = patternOf(*D);
          &Each != &Files.back() && Pattern.isUnconditionallyVisible() &&
          isDefinition(Pattern))
        checkRepeated(Pattern, Each);
      for (Decl *Part : partsOf(*D)) {
        Part->setModuleOwnershipKind(
            Decl::ModuleOwnershipKind::VisibleWhenImported);
        Part->setLocalOwningModule(Hidden);
      }
    }
}

void Isolation::finish() {
  IsFinished = true;
  for (const File &Each : Files)
    for (NamedDecl *D : Each.All)
      for (Decl *Part : partsOf(*D))
        Part->setVisibleDespiteOwningModule();
  // A function that stays out of lookup is called through an alias.
  for (auto &Entry : Evicted) {
    NamedDecl &D = *Entry.first;
    if (!D.getAsFunction() ||
        llvm::none_of(
            D.getDeclContext()->getRedeclContext()->lookup(D.getDeclName()),
            [&](const NamedDecl *Other) {
              return Other->getIdentifierNamespace() && areTwins(D, *Other);
            }))
      LookupSwitch::set(D, Entry.second);
  }
}

} // namespace clad::plugin
