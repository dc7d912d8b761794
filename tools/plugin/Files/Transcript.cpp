//===- Transcript.cpp - The words of the files of a program ---------------===//

#include "Files/Transcript.h"

#include "HeaderShield.h"

#include "llvm/Support/xxhash.h"

using namespace clang;

namespace clad::plugin {

bool isShared(SourceLocation Loc, const SourceManager &Sources) {
  if (Loc.isInvalid() || Sources.isWrittenInBuiltinFile(Loc))
    return true;
  // A pragma may make a system header of one whose guard is the user's.
  for (FileID File = Sources.getFileID(Sources.getExpansionLoc(Loc));
       File.isValid(); File = Sources.getFileID(Sources.getIncludeLoc(File)))
    if (SourceLocation End = Sources.getLocForEndOfFile(File);
        Sources.getFileEntryRefForID(File) &&
        (Sources.isInSystemHeader(End) || isOurs(Sources.getFilename(End))))
      return true;
  return false;
}

namespace {
class AssertionFinder : public PPCallbacks {
public:
  explicit AssertionFinder(SourceLocation &Last) : Last(Last) {}

  void MacroExpands(const Token &Name, const MacroDefinition &, SourceRange,
                    const MacroArgs *) override {
    if (Name.getIdentifierInfo()->isStr("assert"))
      Last = Name.getLocation();
  }

private:
  SourceLocation &Last;
};
} // namespace

Transcript::Transcript(Preprocessor &PP) : PP(PP) {
  PP.addPPCallbacks(std::make_unique<AssertionFinder>(Assertion));
}

void Transcript::add(const Token &Next) {
  const SourceManager &Sources = PP.getSourceManager();
  SourceLocation Loc = Next.getLocation();
  if (Sources.getExpansionLoc(Loc) == Assertion ||
      !Positions.try_emplace(Loc, All.size()).second)
    return;
  SourceLocation Written = Sources.getSpellingLoc(Loc);
  // `__FILE__` depends on how a header was reached.
  bool IsComputed = Sources.isWrittenInScratchSpace(Written);
  Word Added{Next.getKind(), Next.getIdentifierInfo(), false};
  if (Added.Name)
    Added.Hash = reinterpret_cast<uintptr_t>(Added.Name);
  else if (Next.isLiteral() && !IsComputed)
    Added.Hash = llvm::xxh3_64bits(PP.getSpelling(Next));
  Added.IsSetting =
      Next.isOneOf(tok::numeric_constant, tok::kw_float, tok::kw_double) &&
      Sources.isMacroBodyExpansion(Loc) && !IsComputed &&
      !isShared(Written, Sources);
  All.push_back(Added);
}

ArrayRef<Transcript::Word> Transcript::of(const Decl &D) const {
  auto First = Positions.find(D.getLocation()),
       Last = Positions.find(D.getEndLoc());
  if (First == Positions.end() || Last == Positions.end() ||
      Last->second < First->second)
    return {};
  return since(First->second).take_front(Last->second - First->second + 1);
}

} // namespace clad::plugin
