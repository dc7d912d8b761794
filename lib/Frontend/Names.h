//===- Names.h - C++ text that names the user's types and declarations ----===//
//
// Generated code is parsed at the end of the file, in a namespace of its own.
// Whatever has no qualified name there (a local class, a lambda, a hidden
// friend, a static local) gets an alias, which is added straight to the AST.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_NAMES_H
#define CLAD_FRONTEND_NAMES_H

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclCXX.h"

#include <optional>
#include <string>

namespace clad::frontend {

class Names {
public:
  explicit Names(clang::ASTContext &Ctx) : Ctx(Ctx) {}

  /// \p Ty as it can be written in a cast or before one parameter's name.
  std::string type(clang::QualType Ty);
  /// \p Ty without `*` or `&`, so that `const` can stand before it.
  std::string specifier(clang::QualType Ty);
  /// A variable or a function, with no overloads to choose from.
  std::string entity(const clang::ValueDecl &D);
  /// What to call with arguments of exactly the parameters' types. For a
  /// method that needs an object, the part after `->`.
  std::string callee(const clang::FunctionDecl &F);

private:
  std::optional<std::string> scope(const clang::DeclContext &DC);
  std::optional<std::string> tag(const clang::TagDecl &Tag);
  std::optional<std::string>
  templateArguments(llvm::ArrayRef<clang::TemplateArgument> Arguments);
  std::string typeAlias(clang::QualType Ty);
  std::string declAlias(const clang::ValueDecl &D, clang::DeclContext &Home);
  clang::IdentifierInfo &freshName(llvm::StringRef Hint);

  clang::ASTContext &Ctx;
  llvm::DenseMap<const void *, std::string> Aliases;
  unsigned AliasCount = 0;
};

/// An identifier for \p D: its own, or one such as `operator_call`.
std::string identifierFor(const clang::NamedDecl &D);

/// \p Text as a C++ string literal.
std::string quoted(llvm::StringRef Text);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_NAMES_H
