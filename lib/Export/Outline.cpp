//===- Outline.cpp - The main file, in parts that can be left out ---------===//

#include "Export/Outline.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/Support/Path.h"

using namespace clang;

namespace clad::exporter {

bool isOwnHeader(StringRef Path) {
  return Path.contains("clad/Runtime/") || Path.contains("clad/Libraries/") ||
         Path.contains("clad/Differentiator/");
}

namespace {
class Watcher : public PPCallbacks {
public:
  Watcher(const SourceManager &Sources, Preprocessing &Seen)
      : Sources(Sources), Seen(Seen) {}

  void InclusionDirective(SourceLocation Hash, const Token &, StringRef,
                          bool IsAngled, CharSourceRange,
                          OptionalFileEntryRef File, StringRef SearchPath,
                          StringRef, const Module *, bool,
                          SrcMgr::CharacteristicKind Kind) override {
    if (!File || !Sources.isWrittenInMainFile(Hash))
      return;
    OptionalFileEntryRef Main =
        Sources.getFileEntryRefForID(Sources.getMainFileID());
    Seen.Inclusions[Sources.getFileOffset(Hash)] = {
        File->getName().str(),
        !IsAngled && Main && SearchPath == Main->getDir().getName(),
        SrcMgr::isSystem(Kind)};
  }
  void SourceRangeSkipped(SourceRange Range, SourceLocation End) override {
    if (Sources.isWrittenInMainFile(End))
      Seen.Skipped.push_back({Sources.getFileOffset(Range.getBegin()),
                              Sources.getFileOffset(End)});
  }
  void MacroExpands(const Token &Name, const MacroDefinition &Macro,
                    SourceRange, const MacroArgs *) override {
    note(Name, Macro);
  }
  void Defined(const Token &Name, const MacroDefinition &Macro,
               SourceRange) override {
    note(Name, Macro);
  }
  void Ifdef(SourceLocation, const Token &Name,
             const MacroDefinition &Macro) override {
    note(Name, Macro);
  }
  void Ifndef(SourceLocation, const Token &Name,
              const MacroDefinition &Macro) override {
    note(Name, Macro);
  }

private:
  void note(const Token &Name, const MacroDefinition &Macro) {
    const MacroInfo *Info = Macro.getMacroInfo();
    if (!Info || Info->getDefinitionLoc().isInvalid())
      return;
    SourceLocation Use = Sources.getExpansionLoc(Name.getLocation());
    if (!Sources.isInSystemHeader(Use) ||
        !Sources.isInSystemHeader(Info->getDefinitionLoc()))
      Seen.Macros.emplace_back(Use, Info->getDefinitionLoc());
  }

  const SourceManager &Sources;
  Preprocessing &Seen;
};
} // namespace

void Preprocessing::watch(Preprocessor &PP) {
  PP.addPPCallbacks(std::make_unique<Watcher>(PP.getSourceManager(), *this));
}

Outline::Outline(ASTContext &Ctx, const Preprocessing &Seen)
    : Sources(Ctx.getSourceManager()), Seen(Seen) {
  Text = Sources.getBufferData(Sources.getMainFileID());
  Words = wordsOf(Text, Ctx);
  readDirectives();
  readScope(*Ctx.getTranslationUnitDecl());
  mergeOverlaps();
  widen();
  decideConditionals();
  addDirectives();
  for (const Decl *D : Included)
    if (std::optional<unsigned> Number = chunkAt(D->getLocation()))
      Chunks[*Number].Decls.push_back(D);
}

std::optional<size_t> Outline::offsetOf(SourceLocation Loc) {
  if (Loc.isInvalid())
    return std::nullopt;
  auto [File, Offset] = Sources.getDecomposedExpansionLoc(Loc);
  if (File == Sources.getMainFileID())
    return Offset;
  if (auto Known = IncludedAt.find(File); Known != IncludedAt.end())
    return Known->second;
  std::optional<size_t> Outer = offsetOf(Sources.getIncludeLoc(File));
  return IncludedAt[File] = Outer;
}

Span Outline::spanOf(SourceRange Range) {
  CharSourceRange Written = Sources.getExpansionRange(Range);
  size_t Begin = offsetOf(Written.getBegin()).value_or(0);
  size_t Last = offsetOf(Written.getEnd()).value_or(Begin);
  ArrayRef<Word> Rest = wordsIn({Last, Text.size()});
  return {Begin, Rest.empty() ? Last : Rest.front().End};
}

std::optional<unsigned> Outline::chunkAt(SourceLocation Loc) {
  std::optional<size_t> Offset = offsetOf(Loc);
  if (!Offset)
    return std::nullopt;
  auto Found = llvm::partition_point(
      Chunks, [&](const Chunk &C) { return C.End <= *Offset; });
  if (Found == Chunks.end() || !Found->contains(*Offset))
    return std::nullopt;
  return Found - Chunks.begin();
}

ArrayRef<Word> Outline::wordsIn(Span Part) const {
  auto From = [All = ArrayRef(Words)](size_t Offset) {
    return llvm::partition_point(
        All, [&](const Word &W) { return W.Begin < Offset; });
  };
  return {From(Part.Begin), From(std::max(Part.Begin, Part.End))};
}

std::vector<std::string> Outline::scopesOf(const Chunk &C) const {
  std::vector<std::string> Heads;
  for (const auto &[Whole, Head] : Scopes)
    if (Whole.Begin < C.Begin && C.End < Whole.End)
      Heads.push_back(Head);
  return Heads;
}

bool Outline::isSkipped(size_t Offset) const {
  return llvm::any_of(Seen.Skipped, [&](Span S) { return S.contains(Offset); });
}

void Outline::readDirectives() {
  std::vector<Conditional> Open;
  for (size_t I = 0; I + 1 < Words.size(); ++I) {
    if (Words[I].Text != "#" || !Words[I].StartsLine)
      continue;
    StringRef Name = Words[I + 1].Text;
    Span Line = Words[I];
    while (I + 1 < Words.size() && !Words[I + 1].StartsLine)
      Line.End = Words[++I].End;
    Directives.push_back(Line);
    if (Name.starts_with("if"))
      Open.push_back({Line, {}});
    if (Open.empty() ||
        !(Name.starts_with("if") || Name.starts_with("el") || Name == "endif"))
      continue;
    Open.back().Lines.push_back(Line);
    Open.back().End = Line.End;
    Open.back().AsksForSide |= Line.in(Text).contains("__CUDA_ARCH__");
    if (Name == "endif") {
      Conditionals.push_back(Open.back());
      Open.pop_back();
    }
  }
}

/// Each definition would run its own constructor and destructor on the object.
static bool mayBeMerged(const VarDecl &Var) {
  return Var.isThisDeclarationADefinition() && !Var.isInline() &&
         (!Var.hasInit() || Var.hasConstantInitialization() ||
          Var.getInit()->isConstantInitializer(Var.getASTContext(), false)) &&
         !Var.getType().isDestructedType() && !Var.hasAttr<CUDADeviceAttr>() &&
         !Var.hasAttr<CUDAConstantAttr>() && !Var.hasAttr<CUDASharedAttr>();
}

/// The program that links the export may link the original too.
void Outline::allowTwoDefinitions(const Decl &D) {
  const auto *F = dyn_cast<FunctionDecl>(&D);
  const auto *Var = dyn_cast<VarDecl>(&D);
  if (const auto *Block = dyn_cast<LinkageSpecDecl>(&D))
    for (const Decl *Inner : Block->decls())
      allowTwoDefinitions(*Inner);
  if (!(F ? F->isThisDeclarationADefinition() && !F->isInlined()
          : Var && mayBeMerged(*Var)) ||
      D.isTemplated() || !cast<NamedDecl>(D).isExternallyVisible())
    return;
  SourceLocation Start = cast<DeclaratorDecl>(D).getInnerLocStart();
  // A macro may stand for an attribute, or for the whole definition.
  if (D.getLocation().isMacroID() && D.getEndLoc().isMacroID())
    return;
  size_t Offset = spanOf(Start).Begin;
  Changes.replace({Offset, Offset}, D.hasAttr<CUDAGlobalAttr>()
                                        ? "__attribute__((weak)) "
                                        : "inline ");
}

void Outline::readScope(const DeclContext &Scope) {
  for (const Decl *D : Scope.decls()) {
    const auto *Named = dyn_cast<NamedDecl>(D);
    if (D->isImplicit() || !offsetOf(D->getLocation()) ||
        (Named && Named->getIdentifier() &&
         Named->getName().starts_with("__clad_")))
      continue;
    SourceLocation Loc = Sources.getExpansionLoc(D->getLocation());
    bool IsHere = Sources.isWrittenInMainFile(Loc);
    if (!IsHere && (Sources.isInSystemHeader(Loc) ||
                    isOwnHeader(Sources.getFilename(Loc))))
      continue;
    const auto *Namespace = dyn_cast<NamespaceDecl>(D);
    const auto *Block = dyn_cast<LinkageSpecDecl>(D);
    bool IsScope = Namespace || (Block && Block->hasBraces());
    Span Whole = spanOf(D->getSourceRange());
    if (IsScope && IsHere) {
      std::string Head = "extern \"C++\" {";
      if (Namespace)
        Head = (Namespace->isInline() ? "inline namespace " : "namespace ") +
               Namespace->getName().str() +
               (Namespace->isAnonymousNamespace() ? "{" : " {");
      else if (Block->getLanguage() == LinkageSpecLanguageIDs::C)
        Head = "extern \"C\" {";
      Scopes.emplace_back(Whole, Head);
      Cuts.insert(Cuts.end(), {spanOf(D->getBeginLoc()).End, Whole.End});
    }
    if (IsScope) {
      readScope(*cast<DeclContext>(D));
    } else if (!IsHere) {
      Included.push_back(D);
    } else {
      Chunks.push_back({Whole, Chunk::Code, {D}});
      allowTwoDefinitions(*D);
    }
  }
}

void Outline::mergeOverlaps() {
  llvm::sort(Chunks, [](const Chunk &A, const Chunk &B) {
    return std::tuple(A.Begin, B.End, A.Kind) <
           std::tuple(B.Begin, A.End, B.Kind);
  });
  for (Chunk &C : std::exchange(Chunks, {})) {
    if (Chunks.empty() || Chunks.back().End <= C.Begin) {
      Chunks.push_back(std::move(C));
      continue;
    }
    Chunks.back().End = std::max(Chunks.back().End, C.End);
    Chunks.back().Decls.append(C.Decls);
    Chunks.back().IsConditional |= C.IsConditional;
  }
}

/// Clang's ranges lack the semicolon, and some attributes at either end.
void Outline::widen() {
  auto IsCode = [&](const Word &W) {
    auto Line = llvm::partition_point(Directives,
                                      [&](Span S) { return S.End <= W.Begin; });
    return !isSkipped(W.Begin) &&
           (Line == Directives.end() || !Line->contains(W.Begin));
  };
  for (auto [I, C] : llvm::enumerate(Chunks)) {
    for (const Word &W :
         llvm::reverse(wordsIn({I ? Chunks[I - 1].End : 0, C.Begin}))) {
      if (!IsCode(W) || llvm::is_contained({";", "{", "}"}, W.Text) ||
          llvm::is_contained(Cuts, W.End))
        break;
      C.Begin = W.Begin;
    }
    const FunctionDecl *F = C.Decls.back()->getAsFunction();
    if ((F && F->doesThisDeclarationHaveABody() && !F->isDefaulted()) ||
        C.in(Text).ends_with(";"))
      continue;
    size_t Next = I + 1 < Chunks.size() ? Chunks[I + 1].Begin : Text.size();
    for (const Word &W : wordsIn({C.End, Next})) {
      if (!IsCode(W))
        continue;
      if (W.Text == ";")
        C.End = W.End;
      if (llvm::is_contained({";", "{", "}"}, W.Text))
        break;
    }
  }
}

void Outline::decideConditionals() {
  for (const Conditional &If : Conditionals)
    if (If.AsksForSide && !llvm::any_of(Seen.Skipped, [&](Span S) {
          return S.Begin < If.Begin && If.End < S.End;
        }))
      Chunks.push_back({If, Chunk::Code, {}, true});
  mergeOverlaps();
  for (const Conditional &If : Conditionals) {
    auto Around =
        llvm::find_if(Chunks, [&](const Chunk &C) { return C.contains(If); });
    if (Around != Chunks.end()) {
      Around->IsConditional = true;
      continue;
    }
    for (auto [I, Line] : llvm::enumerate(If.Lines)) {
      bool IsUntaken = I + 1 < If.Lines.size() && isSkipped(Line.End);
      Changes.replace(
          {Line.Begin, IsUntaken ? If.Lines[I + 1].Begin : Line.End}, "");
    }
  }
}

void Outline::addDirectives() {
  for (Span Line : Directives) {
    ArrayRef<Word> Parts = wordsIn(Line).drop_front();
    bool IsSetting = Parts.size() > 1 &&
                     (Parts[0].Text == "define" || Parts[0].Text == "undef" ||
                      (Parts[0].Text == "pragma" &&
                       llvm::is_contained({"pack", "push_macro", "pop_macro"},
                                          Parts[1].Text)));
    auto Header = Seen.Inclusions.find(Line.Begin);
    if (IsSetting && !isSkipped(Line.Begin))
      Chunks.push_back({Line, Chunk::Setting});
    else if (Header != Seen.Inclusions.end() &&
             !isOwnHeader(Header->second.Path))
      Chunks.push_back({Line, Header->second.IsSystem ? Chunk::SystemHeader
                                                      : Chunk::UserHeader});
  }
  mergeOverlaps();
}

} // namespace clad::exporter
