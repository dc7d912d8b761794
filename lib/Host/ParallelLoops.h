//===- ParallelLoops.h - The bodies of a host function's parallel loops ---===//
//
// Each body is prepared, differentiated and printed by itself, as a function
// that any back end can run. clad/Libraries/Kokkos/Loops.h runs it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_PARALLELLOOPS_H
#define CLAD_HOST_PARALLELLOOPS_H

#include "Driver/Gradient.h"
#include "Driver/PassRunner.h"

namespace clad {

// BindLoops.cpp
/// Gives each ir::ParallelLoop of the inlined \p Entry its own prepared body,
/// and notes what that does with its arguments.
void bindParallelLoops(ir::Function &Entry, PassRunner &Passes);

// ParallelLoops.cpp
/// Turns the loops of the finished derivative \p Entry into calls of the
/// runtime, and returns the definitions of their bodies.
std::string writeParallelLoops(ir::Function &Entry,
                               const GradientRequest &Request, bool IsReverse,
                               PassRunner &Passes);

} // namespace clad

#endif // CLAD_HOST_PARALLELLOOPS_H
