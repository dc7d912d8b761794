//===- Large.h - The kernel for large launches ----------------------------===//

#ifndef CLAD_DRIVER_LARGE_H
#define CLAD_DRIVER_LARGE_H

#include "Driver/PassRunner.h"
#include "Emit/Emit.h"

namespace clad {

/// A copy of the tuned gradient \p Kernel, not yet optimised, made faster for
/// large launches. \p Known has the extents that the tuned kernel assumes.
std::optional<emit::LargeKernel> makeLargeKernel(ir::Function &Kernel,
                                                 llvm::ArrayRef<int64_t> Known,
                                                 PassRunner &Passes);

} // namespace clad

#endif // CLAD_DRIVER_LARGE_H
