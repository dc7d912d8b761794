//===- Verifier.h - Checks the rules of the IR ----------------------------===//

#ifndef CLAD_IR_VERIFIER_H
#define CLAD_IR_VERIFIER_H

#include "IR/IR.h"

#include "llvm/Support/Error.h"

namespace clad::ir {

/// Checks that in \p F and its callees every value is visible where it is used,
/// and that every operation has the shape and the types that Ops.def gives it.
llvm::Error verify(Function &F);

} // namespace clad::ir

#endif // CLAD_IR_VERIFIER_H
