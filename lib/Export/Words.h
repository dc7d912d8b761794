//===- Words.h - Reads and edits C++ text ---------------------------------===//

#ifndef CLAD_EXPORT_WORDS_H
#define CLAD_EXPORT_WORDS_H

#include "clang/Basic/TokenKinds.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <map>
#include <string>
#include <vector>

namespace clang {
class ASTContext;
class NamedDecl;
} // namespace clang

namespace clad::exporter {

/// Offsets in a text.
struct Span {
  size_t Begin = 0, End = 0;

  bool contains(size_t Offset) const { return Begin <= Offset && Offset < End; }
  bool contains(Span Other) const {
    return Begin <= Other.Begin && Other.End <= End;
  }
  llvm::StringRef in(llvm::StringRef Text) const {
    return Text.slice(Begin, End);
  }
};

/// A token, before preprocessing. Keywords are identifiers.
struct Word : Span {
  llvm::StringRef Text;
  bool IsIdentifier, StartsLine;
};

/// A null character must follow \p Text.
std::vector<Word> wordsOf(llvm::StringRef Text, const clang::ASTContext &Ctx);

/// A name in generated text that starts at the global scope.
struct QualifiedName : Span {
  /// The namespaces and classes that it leads through.
  llvm::SmallVector<const clang::NamedDecl *, 4> Scopes;
  /// All that its last part may mean.
  llvm::SmallVector<const clang::NamedDecl *, 1> Meanings;
};

std::vector<QualifiedName> qualifiedNames(llvm::ArrayRef<Word> Words,
                                          clang::ASTContext &Ctx);

/// Changes to a text. One that starts within another is dropped.
class Edits {
public:
  void replace(Span Old, std::string New) {
    List[{Old.Begin, Old.End}] = std::move(New);
  }
  /// \p Part of \p Text, with the changes that start in it.
  std::string apply(llvm::StringRef Text, Span Part) const;
  std::string apply(llvm::StringRef Text) const {
    return apply(Text, {0, Text.size()});
  }

private:
  std::map<std::pair<size_t, size_t>, std::string> List;
};

/// \p Text, if any, for all compilers but NVRTC.
std::string exceptAtRunTime(llvm::StringRef Text);

} // namespace clad::exporter

#endif // CLAD_EXPORT_WORDS_H
