//===- IndirectCalls.h - Calls through pointers with few targets ----------===//

#ifndef CLAD_CANONICALIZE_INDIRECTCALLS_H
#define CLAD_CANONICALIZE_INDIRECTCALLS_H

#include "IR/IR.h"

namespace clad {

/// Turns each call through a pointer that can only be one of the program's own
/// functions into a choice among direct calls, and inlines those.
void resolveIndirectCalls(ir::Function &Entry);

} // namespace clad

#endif // CLAD_CANONICALIZE_INDIRECTCALLS_H
