//===- CompileCommands.h - Reads a compilation database -------------------===//

#ifndef CLAD_SUPPORT_COMPILECOMMANDS_H
#define CLAD_SUPPORT_COMPILECOMMANDS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace clad {

using Words = std::vector<std::string>;

/// How one file is compiled. All paths are absolute.
struct CompileCommand {
  std::string File, Output, Compiler;
  /// `-DNAME=VALUE` and `-UNAME`, in their order.
  Words Macros;
  Words Folders, SystemFolders, ForcedIncludes;
  /// The other arguments, without the file and the output.
  Words Flags;
  /// In a database that clad-link writes: the file is wanted only for one of
  /// these symbols.
  std::optional<Words> Offers;

  bool isCuda() const;
  bool isC() const { return llvm::StringRef(File).ends_with(".c"); }
  /// Whether other files may use its device functions and variables.
  bool isRelocatable() const;
};

/// Takes the commands of Clang, GCC and nvcc.
llvm::Expected<std::vector<CompileCommand>>
readCompileCommands(llvm::StringRef Path);
llvm::Error writeCompileCommands(llvm::StringRef Path,
                                 llvm::ArrayRef<CompileCommand> Commands);

/// \p Command with the contents of its response files.
llvm::Expected<Words> expandResponseFiles(const Words &Command,
                                          llvm::StringRef Directory);

} // namespace clad

#endif // CLAD_SUPPORT_COMPILECOMMANDS_H
