//===- Limits.h - How large a program may be ------------------------------===//
//
// Time grows as the square of each depth, so these bound it.
// docs/reference/supported.md states them.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_CANONICALIZE_LIMITS_H
#define CLAD_CANONICALIZE_LIMITS_H

#include "IR/IR.h"
#include "Support/Diagnostics.h"

namespace clad {

/// Of all functions together, once they are inlined.
inline constexpr unsigned MostOperations = 500000;

/// Reports the first place where \p Entry and its callees are too large, or
/// their branches, loops or calls too deeply nested.
void checkLimits(ir::Function &Entry, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_CANONICALIZE_LIMITS_H
