//===- Pressure.h - How many registers a gradient wants -------------------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_PRESSURE_H
#define CLAD_DIFFERENTIATOR_STORAGE_PRESSURE_H

#include "IR/IR.h"

namespace clad {

/// Marks a gradient inside a kernel that is likely to run faster with a few
/// spills and twice the warps: one whose loop waits for memory, and which wants
/// more than half of the registers that a thread can have.
/// tools/plugin/RegisterLimit.h acts on it.
void markCrowded(ir::Function &Entry);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_PRESSURE_H
