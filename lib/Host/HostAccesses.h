//===- HostAccesses.h - Where host code touches what the GPU can see ------===//

#ifndef CLAD_HOST_HOSTACCESSES_H
#define CLAD_HOST_HOSTACCESSES_H

#include "Analysis/Activity.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

class RuleSites;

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

HostAccesses findHostAccesses(ir::Function &Entry, const PointsTo &Mem,
                              const Activity &Act, const RuleSites &Rules);

/// A pointer into the same buffer as \p Pointer, that changes less often.
ir::Value *bufferOf(ir::Value *Pointer);

/// Tells the runtime of the writes among \p Accesses, before they happen.
void announceHostWrites(const HostAccesses &Accesses);

} // namespace clad

#endif // CLAD_HOST_HOSTACCESSES_H
