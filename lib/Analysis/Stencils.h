//===- Stencils.h - Stencils that stay within their launch ----------------===//
//
// A stencil is *closed* if each element that it touches is the centre of one
// thread of the launch, its owner, which gets all its terms by gathering. That
// holds if the owners lie within the grid, and the address of the centre is
// one-to-one on their hull.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_STENCILS_H
#define CLAD_ANALYSIS_STENCILS_H

#include "Analysis/Injectivity.h"
#include "Analysis/Probe.h"

namespace clad {

/// An access to the centre of the thread that is so far away.
struct StencilPoint {
  ir::Op *Access;
  Probe::Offset Offset;
};

/// The conditions under which \p Points are closed. The first is the centre.
/// \p Coordinates has the thread's place in the grid along each axis, or null
/// where the kernel does not ask for it.
std::optional<Conditions>
proveClosed(AccessModel &Model, const std::array<ir::Value *, 3> &Coordinates,
            llvm::ArrayRef<StencilPoint> Points);

} // namespace clad

#endif // CLAD_ANALYSIS_STENCILS_H
