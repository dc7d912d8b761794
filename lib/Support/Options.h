//===- Options.h - Switches for each optimisation -------------------------===//

#ifndef CLAD_SUPPORT_OPTIONS_H
#define CLAD_SUPPORT_OPTIONS_H

#include "llvm/ADT/StringRef.h"

namespace clad {

/// With all of them off, the gradient has its plain form: every update of
/// memory that threads can share is atomic, and every value is on the tape.
struct Options {
  /// Plain updates of the elements that one thread owns.
  bool Ownership = true;
  /// Sums in registers, warps and blocks before an update of a common element.
  bool Sums = true;
  /// Handing the updates of a stencil to the neighbouring threads.
  bool Gather = true;
  /// Trading an axis of the block for a loop that updates a shared tile.
  bool Interchange = true;
  /// Running a loop without its gates, and with them only after a NaN.
  bool Ungate = true;
  /// Copies in shared memory of small adjoints that are indexed by data.
  bool Tables = true;
  /// Passing the sums for a tile from lane to lane.
  bool Rotate = true;
  /// Copying the seed of a sum to all threads, in place of the reversed tree.
  bool Broadcast = true;
  /// Having a thread do the work of several, in a large launch.
  bool Join = true;
  /// Keeping a row in registers between the passes over it.
  bool Rows = true;
  /// Differentiating only the winner of a search for a maximum or a minimum.
  bool Winners = true;
  /// Computing values again, or loading them again, instead of saving them.
  bool Recompute = true;
  /// Fixed local arrays instead of the tape, for short loops.
  bool Arrays = true;
  /// Saving the state of a long loop once in several iterations.
  bool Checkpoints = true;
  /// Reversing each iteration of a loop at once, if the iterations are
  /// independent.
  bool Fusion = true;
  /// Early loads, late stores and the removal of needless barriers.
  bool Schedule = true;
  /// Using what a host program knows of its launches: constant shapes and
  /// arguments, and distinct allocations.
  bool Specialise = true;
  /// Having the kernels of a time loop save what their gradients need.
  bool Records = true;
  /// Loads, stores and atomics as wide as the primal's vectors.
  bool Vectors = true;
  /// A launch of its own in which each element sums its terms.
  bool Owners = true;
  /// Timing the kernels that suit a launch, in its first few calls.
  bool Trials = true;
  /// The contract of clad::opts::backward. No flag sets it.
  bool Backward = false;
  /// Use the kernel for large launches whatever their size, to test it.
  bool AssumeLarge = false;
  /// The same bits in every run. Not an optimisation: `-fplain` leaves it.
  bool Deterministic = false;
  /// Test each adjoint for NaNs and infinities. It turns off what would hide
  /// their thread or their line.
  bool ChecksFinite = false;
  /// Off for higher derivatives: see Note [Kinks]. No flag sets it.
  bool SharesTies = true;
  /// `-Rpass=clad` and `-Rpass-missed=clad`.
  bool RemarksPassed = false, RemarksMissed = false;
  /// Print the IR to the standard error stream after each pass, or after one.
  bool DumpIR = false;
  std::string DumpedPass;

  /// Applies a flag that sets one of these. Returns false for any other.
  bool parse(llvm::StringRef Flag);
};

} // namespace clad

#endif // CLAD_SUPPORT_OPTIONS_H
