//===- Transcript.h - The words of the files of a program -----------------===//

#ifndef CLAD_PLUGIN_FILES_TRANSCRIPT_H
#define CLAD_PLUGIN_FILES_TRANSCRIPT_H

#include "clang/AST/Decl.h"
#include "clang/Lex/Preprocessor.h"

namespace clad::plugin {

/// Whether \p Loc is in a header that all files of a program share, as they do
/// those of the system and ours. Any other is read again for each file.
bool isShared(clang::SourceLocation Loc, const clang::SourceManager &Sources);

/// What the parser has been given of the user's code, after expansion.
class Transcript {
public:
  struct Word {
    uint64_t Hash;
    const clang::IdentifierInfo *Name;
    /// Whether it is a number or a type of reals that a user's macro gave.
    bool IsSetting;

    bool operator==(const Word &Other) const { return Hash == Other.Hash; }
  };

  explicit Transcript(clang::Preprocessor &PP);

  void add(const clang::Token &Next);
  size_t size() const { return All.size(); }
  llvm::ArrayRef<Word> since(size_t Start) const {
    return llvm::ArrayRef(All).drop_front(Start);
  }
  /// The words of \p D from its name on, until more are added.
  llvm::ArrayRef<Word> of(const clang::Decl &D) const;

private:
  clang::Preprocessor &PP;
  std::vector<Word> All;
  llvm::DenseMap<clang::SourceLocation, size_t> Positions;
  /// The last use of `assert`, which files may differ on.
  clang::SourceLocation Assertion;
};

} // namespace clad::plugin

#endif // CLAD_PLUGIN_FILES_TRANSCRIPT_H
