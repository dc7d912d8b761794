//===- Capture.h - Kernels that save their inputs as they read them -------===//
//
// To save a buffer before it is overwritten takes a read and a write. A kernel
// that streams through the buffer has done the read anyway. Its gradient loads
// no other elements than it does, so those are all that it need keep.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_CAPTURE_H
#define CLAD_HOST_CAPTURE_H

#include "Analysis/KernelUses.h"

namespace clad {

/// If \p Kernel does little but stream, a copy of it that also stores what it
/// loads through some of its parameters. These are marked in \p Uses. For each
/// the copy takes one more pointer, to the same place in a spare buffer, or
/// null.
ir::Function *capturingCopy(ir::Function &Kernel, KernelUses &Uses);

} // namespace clad

#endif // CLAD_HOST_CAPTURE_H
