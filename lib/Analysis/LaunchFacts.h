//===- LaunchFacts.h - What a launcher must know of a kernel's arguments --===//

#ifndef CLAD_ANALYSIS_LAUNCHFACTS_H
#define CLAD_ANALYSIS_LAUNCHFACTS_H

#include "Analysis/Activity.h"
#include "Analysis/ByteRanges.h"
#include "Analysis/KernelUses.h"
#include "Analysis/WrittenSets.h"

namespace clad {

/// The facts of both kernels of a gradient together.
struct LaunchFacts {
  struct Use {
    bool IsWritten = false, IsActive = false, IsRestrict = false;
    /// Whether that kernel must be given a copy of the memory to work on.
    bool TunedNeedsCopy = false, GeneralNeedsCopy = false;
  };
  std::map<ArgumentPlace, Use> Pointers;
  /// What the primal touches through them. Unless it is found beforehand, which
  /// is more exact, describe() finds it.
  ByteRanges Ranges;
  bool HasRanges = false;
  /// Under the option `backward`: how much of each argument it is sure to read.
  bool IsBackward = false;
  std::map<unsigned, Coverage> Reads;
  /// Whether the launcher may time its variants.
  bool MayTry = false;
  /// Whether it has adjoints whose addresses it loads.
  bool LoadsAdjoints = false;
  /// Whether what stands for its adjoints are tangents.
  bool IsForward = false;

  /// A variable, or else a pointer among the arguments.
  using Name = std::pair<const ir::Global *, ArgumentPlace>;
  /// What is written under one name may be read under another. The launcher
  /// cannot see a name that is absent.
  struct Flow {
    std::optional<Name> Written, Read;
    uint64_t ElementBytes;
    /// As clad::detail::plan::flow_flag.
    bool MustDiffer, IsDropped;
  };
  std::vector<Flow> Flows;
  /// The variables among those names, in the order in which they were found.
  std::vector<const ir::Global *> NamedVariables;

  /// Memory whose adjoint the runtime supplies.
  std::vector<Name> ScratchAdjoints;

  // The rest is of a kernel that a host program launches.

  /// The extents of the block and the grid that the tuned kernel assumes, or 0.
  std::array<int64_t, 6> Shape = {};
  /// The arguments that it assumes, by position.
  std::map<unsigned, ir::Value *> Constants;
  /// Whether the pointers among the arguments lead to different allocations.
  bool AreDistinct = false;
  KernelUses Uses;
  /// By the position of an argument: as a clad::detail::written_set, with
  /// formulas that are among those of Ranges.
  std::map<unsigned, std::vector<int64_t>> Written;
  /// The bytes of each thread's record, which follows the primal's arguments.
  /// See Host/Twin.h.
  int64_t RecordBytes = 0;
  /// Whether one more argument follows; see Schedule/Shortcuts.cpp.
  bool HasShortcuts = false;
  /// The fewest bytes for which those are taken.
  int64_t LeastShortcut = 0;
  /// Whether it has values of 16 bits.
  bool IsNarrow = false;
  /// Whether running it again gives the same, and whether that would print.
  bool IsRepeatable = true, Prints = false, SumsExactly = false;
  /// Of the host code that these facts were drawn from; 0 if they hold anyway.
  uint32_t Fingerprint = 0;

  /// The scalars that the host passes at each launch.
  int64_t Arguments = 0;

  /// Adds what the primal \p Kernel does with its pointers.
  void describe(ir::Function &Kernel, const PointsTo &Mem, const Activity &Act);
  /// Fills in Written, as far as a plan has room to spare.
  void addWrittenSets(const std::map<unsigned, WrittenSet> &Sets);
  /// Has the plan hold the address of \p Var, if it can.
  std::optional<Name> nameOf(const ir::Global &Var);
  /// Asks for a copy of each buffer of the primal that the gradient \p Kernel
  /// writes.
  void requestCopies(ir::Function &Kernel);

  /// The number of the scratch adjoint of \p Object, which is added if new.
  unsigned scratchNumber(const MemoryObject &Object);
};

} // namespace clad

#endif // CLAD_ANALYSIS_LAUNCHFACTS_H
