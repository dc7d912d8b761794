//===- OtherFiles.h - Reads a whole program as one unit -------------------===//
//
// After the main file, the parser is given the program's other files, one by
// one. Each starts with its own macros and folders, and with none of the user's
// headers read. The object then holds all of them, so a private variable exists
// once, and a gradient sees the same one as the functions that set it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_PLUGIN_FILES_OTHERFILES_H
#define CLAD_PLUGIN_FILES_OTHERFILES_H

#include "Files/Isolation.h"
#include "Support/CompileCommands.h"

#include "clang/Lex/DirectoryLookup.h"
#include "llvm/ADT/StringSet.h"

namespace clad::plugin {

class OtherFiles {
public:
  /// Each of \p Paths is a source or a compilation database. This must come
  /// before the main file is entered.
  OtherFiles(clang::CompilerInstance &CI, llvm::ArrayRef<std::string> Paths);

  clang::ASTMutationListener &listener() { return Apart; }
  /// Ends the file that has been read, and enters the next one and then \p
  /// Trailer. A file with offers is taken if \p Requested needs it. Returns
  /// false if there is none.
  bool enterNext(llvm::ArrayRef<const clang::FunctionDecl *> Requested,
                 llvm::StringRef Trailer);
  /// The outputs of the commands whose files were taken.
  const Words &taken() const { return Taken; }

private:
  class Includes;
  struct Source {
    CompileCommand Command;
    /// Whether it does without the flags of the main file.
    bool HasOwnFlags;
  };

  void add(llvm::StringRef Path);
  void refuse(llvm::StringRef Path, llvm::StringRef Why) const;
  std::optional<Source>
  takeNext(llvm::ArrayRef<const clang::FunctionDecl *> Requested);
  void forgetMacros(bool KeepsCommandLine);
  void searchFirst(const Words &Folders, const Words &SystemFolders);
  void enterText(llvm::StringRef Text, clang::SourceLocation From);

  clang::CompilerInstance &CI;
  Isolation Apart;
  std::vector<Source> Waiting;
  Words Taken, AllFolders, AllSystemFolders;
  std::vector<clang::DirectoryLookup> MainFolders;
  /// What has been looked for, in angle brackets or not.
  llvm::StringSet<> Sought;
  std::vector<clang::FileID> Headers;
};

} // namespace clad::plugin

#endif // CLAD_PLUGIN_FILES_OTHERFILES_H
