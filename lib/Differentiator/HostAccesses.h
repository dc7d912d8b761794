//===- HostAccesses.h - Where host code touches what the GPU can see ------===//

#ifndef CLAD_DIFFERENTIATOR_HOSTACCESSES_H
#define CLAD_DIFFERENTIATOR_HOSTACCESSES_H

#include "Analysis/Activity.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

/// What an operation that gives the GPU no work does to one buffer.
struct HostAccess {
  bool Writes = false;
  /// Whether its reverse touches the buffer's adjoint.
  bool IsActive = false;
};

/// For the largest such operations, the accesses by a pointer into each buffer.
/// A null pointer stands for all buffers.
using HostAccesses =
    llvm::MapVector<ir::Op *, llvm::MapVector<ir::Value *, HostAccess>>;

HostAccesses findHostAccesses(ir::Function &Entry, const Memory &Mem,
                              const Activity &Act);

/// A pointer into the same buffer as \p Pointer, that changes less often.
ir::Value *bufferOf(ir::Value *Pointer);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_HOSTACCESSES_H
