//===- HeaderShield.cpp - Hides the user's macros from our headers --------===//

#include "HeaderShield.h"

#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::plugin {

/// Whether the macro \p Name may configure our headers or a library of theirs.
static bool isSetting(StringRef Name) {
  constexpr std::array Prefixes = {
      "_",           "CLAD_", "CUDA", "CUB_",    "CUBLAS", "CCCL_", "THRUST_",
      "LIBCUDACXX_", "NV_",   "NVTX", "KOKKOS_", "MPI",    "OMPI_", "NCCL_"};
  return Name == "NDEBUG" || llvm::any_of(Prefixes, [&](const char *Prefix) {
           return Name.starts_with(Prefix);
         });
}

/// Those that our headers use need not be on the system's include path.
static bool isOfLibrary(SourceLocation Loc, const SourceManager &Sources) {
  constexpr std::array Parts = {
      "/cub/",    "/thrust/",     "/cuda/std/", "/cuda/__", "/nv/",   "/cublas",
      "/Kokkos_", "/KokkosCore_", "/desul/",    "/mpi.h",   "/nccl.h"};
  StringRef Path = Sources.getFilename(Loc);
  return Sources.isInSystemHeader(Loc) ||
         (!Sources.isWrittenInMainFile(Loc) &&
          llvm::any_of(Parts,
                       [&](const char *Part) { return Path.contains(Part); }));
}

/// As are `I` of complex.h and `Status` of X11.
static bool isLikeTemplateParameter(StringRef Name) {
  return llvm::isUpper(Name[0]) && !Name.contains('_') &&
         (Name.size() == 1 || llvm::isLower(Name[1]));
}

bool isOurs(StringRef Path) {
  return Path.contains("clad/Differentiator/") ||
         Path.contains("clad/Runtime/") || Path.contains("clad/Libraries/");
}

namespace {

class HeaderShield : public PPCallbacks {
public:
  explicit HeaderShield(Preprocessor &PP)
      : PP(PP), Sources(PP.getSourceManager()) {}

  void LexedFileChanged(FileID File, LexedFileChangeReason Reason,
                        SrcMgr::CharacteristicKind, FileID Previous,
                        SourceLocation Loc) override {
    if (Reason == LexedFileChangeReason::EnterFile)
      enter(File);
    else if (Outermost.isValid() && Previous == Outermost)
      restore(Loc);
  }

  void enter(FileID File);

private:
  void keepWhatIsUsedBy(const MacroInfo &Macro);
  void hide(IdentifierInfo *Name, SourceLocation Loc);
  void restore(SourceLocation Loc);

  Preprocessor &PP;
  const SourceManager &Sources;
  /// The header of ours that other code has included, while it is read.
  FileID Outermost;
  llvm::MapVector<IdentifierInfo *, MacroInfo *> Hidden;
};

} // namespace

void HeaderShield::keepWhatIsUsedBy(const MacroInfo &Macro) {
  for (const Token &Word : Macro.tokens()) {
    IdentifierInfo *Name = Word.getIdentifierInfo();
    if (const MacroInfo *Used = Hidden.lookup(Name);
        Used && !llvm::is_contained(Macro.params(), Name)) {
      Hidden.erase(Name);
      keepWhatIsUsedBy(*Used);
    }
  }
}

void HeaderShield::enter(FileID File) {
  SourceLocation Start = Sources.getLocForStartOfFile(File);
  if (Outermost.isValid() || File == Sources.getMainFileID() ||
      !isOurs(Sources.getFilename(Start)))
    return;
  Outermost = File;

  SmallVector<const MacroInfo *> Kept;
  for (const auto &Entry : PP.macros()) {
    auto *Name = const_cast<IdentifierInfo *>(Entry.first);
    MacroInfo *Macro = PP.getMacroInfo(Name);
    if (!Macro || Macro->isBuiltinMacro() || Macro->isUsedForHeaderGuard())
      continue;
    if (isOfLibrary(Macro->getDefinitionLoc(), Sources) &&
        (Macro->isFunctionLike() || !isLikeTemplateParameter(Name->getName())))
      continue;
    if (!isSetting(Name->getName()))
      Hidden.insert({Name, Macro});
    else if (!Name->getName().starts_with("__") &&
             !isOurs(Sources.getFilename(Macro->getDefinitionLoc())))
      Kept.push_back(Macro);
  }
  for (const MacroInfo *Macro : Kept)
    keepWhatIsUsedBy(*Macro);
  for (IdentifierInfo *Name : Hidden.keys())
    hide(Name, Start);
}

/// The system's own definition, which the user may have replaced, comes back.
void HeaderShield::hide(IdentifierInfo *Name, SourceLocation Loc) {
  for (MacroDirective *Earlier = PP.getLocalMacroDirectiveHistory(Name);
       Earlier && !isLikeTemplateParameter(Name->getName());
       Earlier = Earlier->getPrevious())
    if (auto *Definition = dyn_cast<DefMacroDirective>(Earlier);
        Definition &&
        Sources.isInSystemHeader(Definition->getInfo()->getDefinitionLoc())) {
      PP.appendDefMacroDirective(Name, Definition->getInfo(), Loc);
      return;
    }
  PP.appendMacroDirective(Name, new (PP.getPreprocessorAllocator())
                                    UndefMacroDirective(Loc));
}

void HeaderShield::restore(SourceLocation Loc) {
  for (auto [Name, Macro] : Hidden)
    PP.appendDefMacroDirective(Name, Macro, Loc);
  Hidden.clear();
  Outermost = {};
}

void shieldHeaders(Preprocessor &PP, SourceLocation Here) {
  auto Shield = std::make_unique<HeaderShield>(PP);
  const SourceManager &Sources = PP.getSourceManager();
  SmallVector<FileID> Open;
  for (; Here.isValid(); Here = Sources.getIncludeLoc(Open.back()))
    Open.push_back(Sources.getFileID(Sources.getExpansionLoc(Here)));
  for (FileID File : llvm::reverse(Open))
    Shield->enter(File);
  PP.addPPCallbacks(std::move(Shield));
}

} // namespace clad::plugin
