//===- Portable.h - Generated text, for a compiler without the plugin -----===//
//
// The plugin turns access control off, and gives aliases to what has no name.
// Here an alias becomes the name that it stands for. Failing that, a class
// becomes a twin of the same size, whose members are reached by their offsets,
// and a constant or a kernel becomes a copy.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_EXPORT_PORTABLE_H
#define CLAD_EXPORT_PORTABLE_H

#include "Export/Words.h"

#include "Frontend/Program.h"

namespace clad::exporter {

class Portable {
public:
  /// Takes their names from the fields of \p P that other compilers cannot
  /// name. So it must be made after the lowering, and before any C++.
  /// Twins and copies will be in \p Namespace.
  Portable(frontend::Program &P, std::string Namespace);

  /// \p Generated, after the twins and copies that it needs.
  std::string code(const std::string &Generated, bool OnDevice);
  /// \p Generated, in which the user must be able to name every type.
  std::string interface(const std::string &Generated);

  /// Why the text will not do, if it will not.
  std::string Problem;

private:
  using Text = std::optional<std::string>;

  void copyIfUnnamed(ir::Function &Kernel);
  void survey(const ir::Type *Ty);
  bool hidesField(const ir::Type &Record, llvm::StringRef Name) const;
  std::string layoutChecks(llvm::StringRef Generated) const;
  std::string rewrite(const std::string &Generated);
  Text replacement(const QualifiedName &Name, llvm::StringRef Generated);

  Text scope(const clang::DeclContext &DC);
  Text name(const clang::NamedDecl &D);
  Text arguments(llvm::ArrayRef<clang::TemplateArgument> List);
  Text argument(const clang::TemplateArgument &Argument);
  /// It can stand before one name, or after `const`.
  Text type(clang::QualType Ty, bool MayBeTwin = false);
  Text compound(clang::QualType Ty, bool MayBeTwin);
  Text twin(const clang::TagDecl &Tag);
  Text function(const clang::FunctionDecl &F, bool IsAddressed);
  Text copy(const clang::VarDecl &Var);
  Text value(const clang::APValue &V, clang::QualType Ty);
  Text refuse(const llvm::Twine &Why);

  clang::ASTContext &Ctx;
  std::string Namespace;
  llvm::SetVector<const ir::Type *> Types;
  /// The fields that are not public, with the names of their classes.
  std::multimap<llvm::StringRef, llvm::StringRef> Hidden;
  /// The text of all calls that run as the user wrote them.
  std::string Opaque;
  bool IsForDevice = false, IsInterface = false;
  std::string Added;
  /// The copies of kernels: their text, and their names by their aliases.
  std::string Kernels;
  llvm::StringMap<std::string> KernelNames;
  llvm::DenseMap<const clang::Decl *, std::string> Additions;
};

} // namespace clad::exporter

#endif // CLAD_EXPORT_PORTABLE_H
