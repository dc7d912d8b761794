//===- Nested.h - Derivatives in differentiated code ----------------------===//
//
// A request gives a pointer to its entry, and `execute` calls through that.
// Here the entry gets a body, so the call is inlined wherever the pointer is
// known.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_NESTED_H
#define CLAD_FRONTEND_NESTED_H

#include "Frontend/Program.h"

namespace clad::frontend {

/// The IR of \p F itself, with the custom derivatives that the request can use.
ir::Function *bodyOf(Program &P, const clang::FunctionDecl &F, const Request &R,
                     const Selection &Chosen);

/// If \p Call is a request, replaces the entry that it passes.
void nestRequest(Program &P, Invocation &Call);

/// The intrinsics of these names.
Value *callDerivative(Program &P, Invocation &Call);
Value *pushForward(Program &P, Invocation &Call);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_NESTED_H
