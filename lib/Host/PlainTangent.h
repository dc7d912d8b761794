//===- PlainTangent.h - A host program's tangent, as a host program -------===//
//
// First derivatives leave the tangents of buffers to the runtime. A tangent
// that is differentiated again must show them: it allocates, copies and frees
// each beside its buffer, and launches kernels that compute both.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_PLAINTANGENT_H
#define CLAD_HOST_PLAINTANGENT_H

#include "Differentiator/Forward.h"

namespace clad {

class PassRunner;

/// As pushTangents, for a \p Host that gives the GPU work.
ir::Values pushPlainTangents(ir::Function &Host, Direction Along,
                             PassRunner &Passes);

} // namespace clad

#endif // CLAD_HOST_PLAINTANGENT_H
