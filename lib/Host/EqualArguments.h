//===- EqualArguments.h - Launches that take one pointer twice ------------===//
//
// A kernel that works in place is often given its output as an input too. Its
// tuned gradient assumes that the two differ, and the general one is slow.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_EQUALARGUMENTS_H
#define CLAD_HOST_EQUALARGUMENTS_H

#include "IR/IR.h"

namespace clad {

/// Gives each such launch of \p Host a copy of its kernel that uses only one of
/// the two parameters. Every pass over the file must see the same host code.
void mergeEqualArguments(ir::Function &Host);

} // namespace clad

#endif // CLAD_HOST_EQUALARGUMENTS_H
