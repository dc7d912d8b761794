//===- LoopState.h - What a loop needs to run again -----------------------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_LOOPSTATE_H
#define CLAD_DIFFERENTIATOR_STORAGE_LOOPSTATE_H

#include "Analysis/PointsTo.h"
#include "IR/Builder.h"

namespace clad {

/// The effects of a loop that can be replayed once its memory is put back.
struct LoopState {
  /// The shared and local objects that it writes.
  ObjectSet Objects;
  /// Its stores to the caller's memory, which a replay leaves out.
  llvm::DenseSet<ir::Op *> Outputs;
  /// Whether it has barriers of the block, and whether any collectives.
  bool Waits = false, Cooperates = false;
};

/// Gives nothing if \p L has other effects, or reads other memory by a load
/// that fails \p IsUnchanged.
std::optional<LoopState>
stateOf(ir::Op &L, const PointsTo &Mem,
        llvm::function_ref<bool(ir::Op &)> IsUnchanged);

/// Whether the iterations of \p L compute that state from earlier ones, as a
/// time loop does. A loop over tiles only fills it.
bool evolves(ir::Op &L, const LoopState &State, const PointsTo &Mem);

/// About how many bytes of it each thread would save.
uint64_t bytesPerThread(const LoopState &State, const PointsTo &Mem);

/// Puts the state on the tape just before \p L, and has \p Back take it from
/// there. Returns the Pushes.
llvm::SmallVector<ir::Op *> checkpoint(ir::Op &L, const LoopState &State,
                                       const PointsTo &Mem, ir::Builder &Back);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_LOOPSTATE_H
