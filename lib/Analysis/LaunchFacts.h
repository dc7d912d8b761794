//===- LaunchFacts.h - What a launcher must know of a kernel's arguments --===//

#ifndef CLAD_ANALYSIS_LAUNCHFACTS_H
#define CLAD_ANALYSIS_LAUNCHFACTS_H

#include "Analysis/Activity.h"
#include "Analysis/KernelUses.h"

#include <set>

namespace clad {

/// A pointer among a kernel's arguments: a position and an offset in bytes.
using ArgumentPlace = std::pair<unsigned, int64_t>;

/// Where the pointer to the visible object \p Object is.
ArgumentPlace placeOf(const MemoryObject &Object);

/// The facts of both kernels of a gradient together.
struct LaunchFacts {
  struct Use {
    bool IsWritten = false, IsActive = false, IsRestrict = false;
    /// Whether that kernel must be given a copy of the memory to work on.
    bool TunedNeedsCopy = false, GeneralNeedsCopy = false;
  };
  std::map<ArgumentPlace, Use> Pointers;
  /// Pairs of a listed and an unlisted pointer between which derivatives would
  /// pass, if they were equal.
  std::set<std::pair<ArgumentPlace, ArgumentPlace>> Unequal;

  /// Memory whose adjoint the runtime supplies: a variable, or else a pointer.
  using Scratch = std::pair<const ir::Global *, ArgumentPlace>;
  std::vector<Scratch> ScratchAdjoints;

  // The rest is of a kernel that a host program launches.

  /// The extents of the block and the grid that the tuned kernel assumes, or 0.
  std::array<int64_t, 6> Shape = {};
  /// The arguments that it assumes, by position.
  std::map<unsigned, ir::Value *> Constants;
  /// Whether the pointers among the arguments lead to different allocations.
  bool AreDistinct = false;
  KernelUses Uses;
  /// Whether running it again gives the same, and whether that would print.
  bool IsRepeatable = true, Prints = false, SumsExactly = false;
  /// Of the host code that these facts were drawn from; 0 if they hold anyway.
  uint32_t Fingerprint = 0;

  /// Adds what the primal \p Kernel does with its pointers.
  void describe(ir::Function &Kernel, const Memory &Mem, const Activity &Act);
  /// Asks for a copy of each buffer of the primal that the gradient \p Kernel
  /// writes.
  void requestCopies(ir::Function &Kernel);

  /// The number of the scratch adjoint of \p Object, which is added if new.
  unsigned scratchNumber(const MemoryObject &Object);
};

} // namespace clad

#endif // CLAD_ANALYSIS_LAUNCHFACTS_H
