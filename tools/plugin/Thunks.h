//===- Thunks.h - The functions through which a derivative is called ------===//

#ifndef CLAD_PLUGIN_THUNKS_H
#define CLAD_PLUGIN_THUNKS_H

#include "Driver/Derivative.h"
#include "Frontend/Program.h"
#include "Frontend/Selection.h"

#include "llvm/ADT/SmallPtrSet.h"

namespace clad::plugin {

/// Writes C++ for the derivative of \p F, which is no kernel.
class Thunks {
public:
  Thunks(const clang::FunctionDecl &F, const frontend::Request &R,
         const frontend::Selection &Chosen, const DerivativeRequest &Asked,
         frontend::Program &P);

  /// `__clad_run`, the `run` of a clad::detail::gradient_info.
  std::string defineRun(bool UsesDevice) const;
  /// `__clad_thunk`, its `function`.
  std::string definePointer() const;
  /// The same as a constexpr function \p Name, which calls the derivative in
  /// the namespace `Name_code` directly.
  std::string defineConstant(llvm::StringRef Name) const;
  /// The functions that the user has declared with the derivative's name and
  /// signature, unless they are in \p Defined. \p Scope holds `__clad_run`.
  std::string
  defineDeclared(llvm::StringRef Scope,
                 llvm::SmallPtrSetImpl<const clang::Decl *> &Defined) const;

private:
  using Texts = llvm::SmallVector<std::string>;

  Texts arguments() const;
  Texts derivatives(unsigned First) const;
  std::string call(Texts Arguments, const Texts &More) const;
  std::string fillJacobian(const std::string &Program) const;
  std::string fillHessian(const std::string &Program) const;
  std::string forward(llvm::StringRef Run, const Texts &Arguments,
                      const Texts &Adjoints) const;
  std::vector<clang::QualType> expectedPointees() const;
  bool fits(const clang::FunctionDecl &Declared) const;
  std::string define(const clang::FunctionDecl &Declared,
                     llvm::StringRef Scope) const;

  const clang::FunctionDecl &F;
  const frontend::Request &R;
  const frontend::Selection &Chosen;
  const DerivativeRequest &Asked;
  frontend::Program &P;
  /// The types of the parameters, the object first.
  llvm::SmallVector<clang::QualType> Parameters;
  /// What `execute` returns.
  clang::QualType Result;
};

} // namespace clad::plugin

#endif // CLAD_PLUGIN_THUNKS_H
