//===- Reverse.h - Builds the reverse sweep -------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_REVERSE_H
#define CLAD_DIFFERENTIATOR_REVERSE_H

#include "Analysis/LaunchFacts.h"
#include "Analysis/Ownership.h"

namespace clad {

class RuleSites;

/// A forward sweep and its reverse, which are not yet one program: the reverse
/// uses the forward's values wherever it likes. Storage planning settles that.
struct Sweeps {
  ir::Function *Entry = nullptr;
  /// The reverse of the entry's body. It belongs to no function yet.
  ir::Block *Reverse = nullptr;
  /// The reverse half of each callee. Its parameters begin with the callee's.
  std::vector<std::pair<ir::Function *, ir::Function *>> Halves;
  /// The reverse of each branch and loop.
  llvm::DenseMap<ir::Op *, ir::Op *> Mirrors;

  /// A write of the primal, and an empty If where it would have to be undone.
  struct Write {
    ir::Op *Forward, *Place;
  };
  std::vector<Write> Writes;
  /// The loops whose reversed iterations hand no adjoint of a value to each
  /// other.
  llvm::DenseSet<ir::Op *> Unordered;
  /// The branches and loops of the entry, outermost first and at most one in a
  /// block, in which the reverse follows the forward at once.
  llvm::SmallVector<ir::Op *> Fused;
};

/// Adds adjoint parameters and shadows to \p Entry, and builds its reverse.
/// \p Undoes says that the writes to the caller's memory will be undone.
Sweeps reverseSweep(ir::Function &Entry, const std::vector<bool> &Selected,
                    const PointsTo &Mem, const Activity &Act, Ownership &Owners,
                    RuleSites &Rules, LaunchFacts &Launch, bool Undoes,
                    const Options &Opts, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_REVERSE_H
