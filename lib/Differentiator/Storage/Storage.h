//===- Storage.h - Gives the reverse sweep the primal's values ------------===//

#ifndef CLAD_DIFFERENTIATOR_STORAGE_STORAGE_H
#define CLAD_DIFFERENTIATOR_STORAGE_STORAGE_H

#include "Differentiator/Reverse.h"

namespace clad {

/// A loop that puts values on the tape in each iteration.
struct TapedLoop {
  ir::Op *Forward;
  int64_t Record; ///< The Imm of its first Push.
};

/// Joins the sweeps into one valid program, the entry. Each forward value that
/// the reverse uses is computed or loaded again, or else saved: in a register,
/// in a fixed array, or on the tape. Loads from the objects with \p Restored
/// roots may count on their writes being undone.
std::vector<TapedLoop> planStorage(Sweeps &S,
                                   const llvm::DenseSet<ir::Value *> &Restored,
                                   const Options &Opts);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_STORAGE_STORAGE_H
