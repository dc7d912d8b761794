//===- FiniteChecks.cpp - Finds where an adjoint stops being finite -------===//

#include "Differentiator/FiniteChecks.h"

#include "llvm/ADT/StringExtras.h"

namespace clad {

using namespace ir;

/// Completes "an infinity enters an adjoint".
static std::string causeOf(Op &O) {
  switch (O.Code) {
  case Opcode::Math:
    return "in the derivative of '" + O.Text + "'";
  case Opcode::Div:
    return "in the derivative of a division";
  case Opcode::Mul:
    return "in the derivative of a product";
  case Opcode::Store:
  case Opcode::Atomic:
    return "from the seed of what is written";
  default:
    return "from a sum or a custom derivative";
  }
}

void checkFinite(Builder &B, Value *Adjoint, Op &O, const Function &Entry) {
  if (Adjoint->isConstant())
    return;
  // An External reads `$$` as one.
  std::string Place =
      llvm::join(llvm::split(O.module().lineOf(O.Loc).text(), '$'), "$$");
  Op *Check = B.notify(std::string("clad::detail::check_finite(") +
                           (Entry.IsKernel ? "launch, " : "") + "$0, \"" +
                           causeOf(O) + " at " + Place + "\")",
                       Adjoint);
  if (Entry.IsKernel)
    Check->Role = Role::FiniteCheck;
}

} // namespace clad
