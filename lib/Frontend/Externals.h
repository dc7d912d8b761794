//===- Externals.h - Calls that run once, as the user wrote them ----------===//

#ifndef CLAD_FRONTEND_EXTERNALS_H
#define CLAD_FRONTEND_EXTERNALS_H

#include "Frontend/Program.h"

#include "llvm/ADT/StringExtras.h"

namespace clad::frontend {

/// Builds an External from operands that have C++ types.
class ExternalCall {
public:
  ExternalCall(Program &P, ir::Builder &B) : P(P), B(B) {}

  /// Adds \p V, and returns the text that passes it as an argument of type
  /// \p Ty. The effect is all that the type allows, unless one is given.
  std::string operand(Value *V, clang::QualType Ty,
                      std::optional<ir::Effect> Does = {});
  /// Emits \p Text, which has the type \p Ty. An aggregate goes to \p Result.
  ir::Op *finish(const std::string &Text, clang::QualType Ty, Value *Result);

private:
  Program &P;
  ir::Builder &B;
  ir::Values Operands;
  ir::EffectList Effects;
};

inline std::string argumentList(llvm::ArrayRef<std::string> Arguments) {
  return "(" + llvm::join(Arguments, ", ") + ")";
}

/// \p Text as a string literal in the text of an External.
std::string literalOf(llvm::StringRef Text);

inline constexpr const char *NotVisible =
    "its definition is not visible; define it in this file, or add its file "
    "with clad_whole_program or -fwhole-program";

/// Why the lowering does not look into the callee, if it does not.
std::optional<std::string> whyOpaque(const Program &P, const Invocation &Call);

/// Whether \p F is the user's, is defined in another file, and is not promised
/// to be non-differentiable.
bool isElsewhere(const clang::FunctionDecl &F);
/// Notes that the External \p O calls such a function.
void markElsewhere(const clang::FunctionDecl &F, ir::Op &O);

/// Emits the call as an External. \p Reason completes "cannot differentiate".
ir::Op *callExternal(Program &P, Invocation &Call, llvm::StringRef Reason);

/// The same for a callee that is known to be inert.
ir::Op *callInert(Program &P, Invocation &Call);

/// Calls \p Target, which points to a function of type \p Signature, with
/// arguments of the types \p Declared.
Value *callIndirect(Program &P, ir::Builder &B, Value *Target,
                    clang::QualType Signature,
                    llvm::ArrayRef<Value *> Arguments,
                    llvm::ArrayRef<clang::QualType> Declared, Value *Result);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_EXTERNALS_H
