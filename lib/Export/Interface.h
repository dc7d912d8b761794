//===- Interface.h - The functions that users of an export call -----------===//
//
// docs/reference/export.md promises their names and signatures.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_EXPORT_INTERFACE_H
#define CLAD_EXPORT_INTERFACE_H

#include "Frontend/Selection.h"

#include "Frontend/Program.h"

namespace clad::exporter {

class Interface {
public:
  Interface(const clang::FunctionDecl &F, const frontend::Request &R,
            const frontend::Selection &Chosen, frontend::Program &P);

  /// The name with its namespaces, joined by \p Separator.
  std::string qualifiedName(llvm::StringRef Separator) const;
  /// The types of the parameters.
  std::string signature() const;
  /// Calls the `__clad_run` in \p Code.
  std::string function(llvm::StringRef Specifiers, llvm::StringRef Code) const;
  /// The same for a host program.
  std::string program(llvm::StringRef Code) const;
  /// Launches one of the kernels in \p Code whose names start with \p Kernel.
  std::string launcher(llvm::StringRef Code, llvm::StringRef Kernel) const;

private:
  struct Parameter {
    std::string Type, Name;
  };

  void add(clang::QualType Ty, std::string Wish);
  void addDerivatives(llvm::ArrayRef<clang::QualType> Primals);
  /// For each parameter: \p Before, its name, or its type too, and \p After.
  std::string list(llvm::ArrayRef<Parameter> Some, llvm::StringRef Before,
                   llvm::StringRef After) const;
  std::string declarations() const;
  std::string run(llvm::StringRef Code, llvm::StringRef Value,
                  llvm::StringRef Before) const;
  std::string inNamespaces(std::string Text) const;
  bool isDeclaredVoid() const;

  const clang::FunctionDecl &F;
  const frontend::Request &R;
  const frontend::Selection &Chosen;
  frontend::Program &P;
  std::string Name;
  /// Innermost first.
  std::vector<const clang::NamespaceDecl *> Namespaces;
  std::vector<Parameter> Parameters;
  /// How many of those are the function's own.
  size_t Arguments;
  /// Empty if a call gives nothing.
  std::string Result;
};

} // namespace clad::exporter

#endif // CLAD_EXPORT_INTERFACE_H
