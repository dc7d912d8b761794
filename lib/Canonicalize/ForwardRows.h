//===- ForwardRows.h - Takes rows from where they came from ---------------===//

#ifndef CLAD_CANONICALIZE_FORWARDROWS_H
#define CLAD_CANONICALIZE_FORWARDROWS_H

#include "Analysis/Conditions.h"

namespace clad {

/// Replaces the loads of a row that \p Kernel has parked in memory. Adds what
/// that \p Needs, and returns whether there were any.
bool forwardRows(ir::Function &Kernel, LaunchConditions &Needs);

/// The same for shared tiles that are copies of global memory, if they feed
/// tensor cores or are rings of buffers.
bool forwardTiles(ir::Function &Kernel, LaunchConditions &Needs);

} // namespace clad

#endif // CLAD_CANONICALIZE_FORWARDROWS_H
