//===- Needs.h - What generated text needs of the file and its headers ----===//

#ifndef CLAD_EXPORT_NEEDS_H
#define CLAD_EXPORT_NEEDS_H

#include "Export/Outline.h"

#include <set>

namespace clang {
class ASTContext;
} // namespace clang

namespace clad::exporter {

struct Needs {
  std::set<unsigned> Chunks;
  /// Other headers than the main file names, as a directive would name them.
  std::set<std::string> Headers;
  /// The paths of Clad's own.
  std::set<std::string> Runtime;
  /// Variables that may change, and that the linker does not share.
  std::set<std::string> Unshared;
  /// A declaration that cannot be copied, because it makes a request.
  std::string Requester;

  void add(const Needs &Other);
};

class NeedsFinder {
public:
  NeedsFinder(clang::ASTContext &Ctx, Outline &File, const Preprocessing &Seen);

  /// All that must come before \p Generated.
  Needs of(const std::string &Generated);

private:
  class Walker;

  /// What the chunk itself refers to.
  const Needs &directly(unsigned Number);
  void addPlace(clang::SourceLocation Loc, Needs &To);
  /// Adds the chunks that declare \p Name, if \p Test takes the declaration.
  void addNamed(llvm::StringRef Name, Needs &To,
                llvm::function_ref<bool(const clang::Decl &)> Test);

  clang::ASTContext &Ctx;
  Outline &File;
  std::multimap<std::string, std::pair<unsigned, const clang::Decl *>,
                std::less<>>
      ByName;
  std::map<unsigned, Needs> Direct, ForMacros;
};

} // namespace clad::exporter

#endif // CLAD_EXPORT_NEEDS_H
