//===- Outline.h - The main file, in parts that can be left out -----------===//
//
// The user's declarations are exported as they were written. Conditionals
// between them are decided as this compilation decided them, unless they ask
// for __CUDA_ARCH__: nvcc must see both sides of those.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_EXPORT_OUTLINE_H
#define CLAD_EXPORT_OUTLINE_H

#include "Export/Words.h"

#include "clang/Basic/SourceLocation.h"
#include "llvm/ADT/DenseMap.h"

#include <optional>

namespace clang {
class Decl;
class DeclContext;
class Preprocessor;
class SourceManager;
} // namespace clang

namespace clad::exporter {

/// Whether the file at \p Path is one of Clad's headers.
bool isOwnHeader(llvm::StringRef Path);

/// What the preprocessor has done.
struct Preprocessing {
  struct Inclusion {
    std::string Path;
    /// Whether it was found beside the main file, without a search path.
    bool IsBeside, IsSystem;
  };
  /// Those of the main file, by their offsets.
  std::map<size_t, Inclusion> Inclusions;
  std::vector<Span> Skipped;
  /// Where a macro was used or tested, and where it was defined.
  std::vector<std::pair<clang::SourceLocation, clang::SourceLocation>> Macros;

  /// Fills this in as \p PP runs.
  void watch(clang::Preprocessor &PP);
};

/// A declaration or a directive, or several that cannot be parted.
struct Chunk : Span {
  enum KindType : uint8_t {
    Code,
    /// A macro's definition, or a pragma that changes layouts.
    Setting,
    UserHeader,
    SystemHeader
  } Kind = Code;
  /// For a user's header, all that it and its own headers declare.
  llvm::SmallVector<const clang::Decl *, 1> Decls = {};
  /// Whether it has conditionals, and so text that was not parsed.
  bool IsConditional = false;
};

class Outline {
public:
  Outline(clang::ASTContext &Ctx, const Preprocessing &Seen);

  /// The offset of \p Loc, or else that of the directive that included it.
  std::optional<size_t> offsetOf(clang::SourceLocation Loc);
  Span spanOf(clang::SourceRange Range);
  /// The number of the chunk that holds \p Loc, or includes its file.
  std::optional<unsigned> chunkAt(clang::SourceLocation Loc);
  llvm::ArrayRef<Word> wordsIn(Span Part) const;
  /// The text of \p C, with its end of line.
  std::string textOf(const Chunk &C) const {
    return Changes.apply(Text, C) + "\n";
  }
  /// What opens each of the namespaces and linkage blocks around \p C.
  std::vector<std::string> scopesOf(const Chunk &C) const;

  /// In the order of the file. They do not overlap.
  std::vector<Chunk> Chunks;
  llvm::StringRef Text;
  Edits Changes;

private:
  struct Conditional : Span {
    std::vector<Span> Lines;
    bool AsksForSide = false;
  };

  void readDirectives();
  void readScope(const clang::DeclContext &Scope);
  void allowTwoDefinitions(const clang::Decl &D);
  void widen();
  void decideConditionals();
  void addDirectives();
  void mergeOverlaps();
  bool isSkipped(size_t Offset) const;

  clang::SourceManager &Sources;
  const Preprocessing &Seen;
  std::vector<Word> Words;
  std::vector<Span> Directives;
  std::vector<Conditional> Conditionals;
  /// Outer ones first.
  std::vector<std::pair<Span, std::string>> Scopes;
  /// The ends of macros that open or close a scope.
  std::vector<size_t> Cuts;
  std::vector<const clang::Decl *> Included;
  llvm::DenseMap<clang::FileID, std::optional<size_t>> IncludedAt;
};

} // namespace clad::exporter

#endif // CLAD_EXPORT_OUTLINE_H
