//===- Isolation.h - Keeps the files of one unit apart --------------------===//
//
// Several files are parsed into one unit, and each must mean what it means
// alone. When a file ends, its declarations are hidden as those of a module
// that has not been imported. Clang then takes a later declaration with
// external linkage for the same entity, and skips a repeated definition.
//
// What is private to a file is taken out of lookup as well, and gets an ABI
// tag, so that its symbol is its own.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_PLUGIN_FILES_ISOLATION_H
#define CLAD_PLUGIN_FILES_ISOLATION_H

#include "Files/Transcript.h"

#include "clang/AST/ASTMutationListener.h"
#include "clang/Frontend/CompilerInstance.h"
#include "llvm/ADT/MapVector.h"

namespace clad::plugin {

class Isolation : public clang::ASTMutationListener {
public:
  /// Must come before any declaration is made.
  explicit Isolation(clang::CompilerInstance &CI);

  void beginFile(clang::FileID Source, bool IsRelocatable);
  /// Reports what the file has defined otherwise than an earlier one.
  void endFile();
  /// Lets generated code name the declarations of all files.
  void finish();

  void AddedVisibleDecl(const clang::DeclContext *Scope,
                        const clang::Decl *D) override;

private:
  using Declarations = llvm::SmallVector<clang::NamedDecl *, 1>;
  struct File {
    clang::FileID Source;
    bool IsRelocatable;
    size_t FirstWord;
    std::vector<clang::NamedDecl *> All;
    /// Its typedefs, and what is private to it.
    llvm::DenseMap<const clang::IdentifierInfo *, Declarations> Own;
  };
  /// What has been read of the present declaration.
  struct Head {
    bool IsStatic = false, IsConstant = false, IsExtern = false,
         IsClass = false, IsPastName = false;
    unsigned Depth = 0;
    clang::Token Previous = {};
  };

  void read(const clang::Token &Next);
  void makeWayFor(const clang::Token &Name, bool IsClass);
  bool isPrivate(const clang::NamedDecl &D) const;
  bool hasEvictedTwin(const clang::NamedDecl &D) const;
  void collect(const clang::DeclContext &Scope);
  void evictWhatDependsOnFile();
  void evict(clang::NamedDecl &D);
  void checkRepeated(const clang::NamedDecl &D, const File &Earlier);
  const clang::NamedDecl *findDisagreement(const clang::NamedDecl &D,
                                           const File &Earlier);

  clang::CompilerInstance &CI;
  Transcript Words;
  Head Reading;
  std::vector<File> Files;
  llvm::DenseSet<const clang::Decl *> Collected, Private, Compared;
  /// With the namespaces of identifiers that they were in.
  llvm::MapVector<clang::NamedDecl *, unsigned> Evicted;
  /// Those that are out of lookup only until the end of this file.
  Declarations Displaced;
  bool IsFinished = false;
};

} // namespace clad::plugin

#endif // CLAD_PLUGIN_FILES_ISOLATION_H
