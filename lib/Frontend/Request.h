//===- Request.h - Finds requests and reads their specs -------------------===//

#ifndef CLAD_FRONTEND_REQUEST_H
#define CLAD_FRONTEND_REQUEST_H

#include "Support/Diagnostics.h"
#include "Support/Mode.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Expr.h"

namespace clad::frontend {

/// A call of clad::gradient, or of one of its kind.
struct Request {
  /// The values of clad::opts, and the bits of the order.
  enum Option : unsigned {
    Order = 0xff,
    AdjointOnly = 1U << 8,
    VectorMode = 1U << 9,
    DiagonalOnly = 1U << 10,
    /// Each is followed by the option that disables the same analysis.
    EnableTBR = 1U << 11,
    EnableVA = 1U << 13,
    EnableUA = 1U << 15,
    Immediate = 1U << 18,
    Deterministic = 1U << 19,
    Backward = 1U << 20
  };

  Mode Kind = Mode::Gradient;
  unsigned Options = 0;
  clang::CallExpr *Call = nullptr;
  /// Null if the first argument does not say which function it is.
  const clang::FunctionDecl *Function = nullptr;
  /// Empty if it was left out. An index is given as text.
  std::optional<std::string> Spec;
  bool IsSpecConstant = true;
  /// Where the code around it runs. In a `__host__ __device__` function, both.
  bool RunsOnHost = true, RunsOnDevice = false;

  bool has(unsigned Bits) const { return (Options & Bits) == Bits; }
  unsigned order() const { return std::max(Options & Order, 1U); }
  /// What messages call the derivative.
  llvm::StringRef noun() const;
  /// Where the spec is, or else the function.
  ir::Location specLocation() const;
  /// Text that tells this request from most that need other code, and that is
  /// the same in every pass over the file.
  std::string identity() const;
  /// That of Function, or its declaration if it has none.
  const clang::FunctionDecl &definition() const;
};

/// Whether device code can call \p F.
bool isDeviceCallable(const clang::FunctionDecl &F);

/// The function templates that make requests, once they are declared.
std::vector<const clang::FunctionTemplateDecl *>
requestTemplates(clang::ASTContext &Ctx);

/// What \p Call asks for, if it is a request.
std::optional<Request> requestAt(const clang::CallExpr &Call);

/// Adds the requests in \p D that still have their default entry. Those in a
/// template are found in its instances.
void findRequests(clang::Decl &D, std::vector<Request> &Requests);

/// The definition of the function. Reports what is wrong with it, with the
/// options or with the form of the spec instead, if anything.
const clang::FunctionDecl *checkRequest(const Request &R, Diagnostics &Diags);

/// For each parameter of the definition \p F, the object first, whether the
/// spec selects it. Reports what is wrong with the spec instead, if anything.
std::optional<std::vector<bool>> selectParameters(const Request &R,
                                                  const clang::FunctionDecl &F,
                                                  Diagnostics &Diags);

/// A request, and the function that gives its clad::detail::gradient_info.
struct Entry {
  frontend::Request Request;
  clang::FunctionDecl *Function;
  /// Whether that is a device function.
  bool IsInKernel;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_REQUEST_H
