//===- Variants.h - The kernels of one gradient ---------------------------===//
//
// The general kernel assumes nothing, and the tuned one what launches usually
// meet. Up to two alternatives assume more. They may have another shape than
// the primal, and may be launched twice. The launcher times those that suit.
// Where the tuned kernel makes bets, the cautious one is the same without them.
//
// A pass that returns false has changed nothing.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_SCHEDULE_VARIANTS_H
#define CLAD_SCHEDULE_VARIANTS_H

#include "Analysis/Coverage.h"
#include "Analysis/LaunchFacts.h"
#include "Analysis/OneThread.h"

namespace clad {

/// What follows the name of a gradient in that of each variant, in the order of
/// clad::detail::kernel_entry.
inline constexpr std::array<llvm::StringLiteral, 5> VariantSuffixes = {
    "_general", "", "_large", "_other", "_cautious"};
enum VariantNumber : uint8_t {
  GeneralVariant,
  TunedVariant,
  FirstAlternative,
  CautiousVariant = 4
};

/// One kernel of a gradient, and what it needs of its launch.
struct Variant {
  ir::Function *Kernel = nullptr;
  LaunchConditions Needs;
  /// Under the option `backward`, by the position of an adjoint: the seeds that
  /// it changes, and how much it assigns.
  std::set<unsigned> ChangedSeeds;
  std::map<unsigned, Coverage> Assigned;
  /// Those that the launcher zeroes, unless all is assigned, and that only
  /// their own pointers reach.
  std::set<unsigned> Zeroed;
  /// In a host program it assigns those if it is told to, and may be told to
  /// leave these seeds. Its second launch does nothing but clear the last.
  std::set<unsigned> KeptSeeds, ClearedSecond;

  // The rest is of an alternative.

  /// What was decided, for remarks.
  std::vector<std::string> Decisions;
  /// The extents of the primal's block, or 0 for any.
  std::array<int64_t, 3> Shape = {};
  int64_t LeastThreads = 0;
  /// How many of the primal's threads each is, and along which axis.
  unsigned Joined = 1, JoinedAxis = 0;
  /// Whether the axes before that one must hold whole warps.
  bool NeedsWholeRows = false;
  /// Whether it is launched twice, and whether once in a shape of its own.
  bool HasSecondLaunch = false, HasOwners = false;
  /// Whether it is used only once it has been timed as the fastest.
  bool IsGuess = false;
  /// What each thread leaves for the owners, which then come second.
  int64_t RelayBytes = 0;
  /// The work of the owners, until it is put into the kernel.
  ir::Function *Owners = nullptr;
};

/// By VariantNumber. Those that do not exist have no Kernel.
using Variants = std::array<Variant, VariantSuffixes.size()>;

/// Sets IsFirst and IsLast on accesses to adjoints that one thread owns. Those
/// of sums are set only if \p WantsSums or they are narrow.
void markFirstAndLast(ir::Function &Kernel, Variant &Own, bool WantsSums);

/// Leaves the seeds alone, and makes each first update of an input's adjoint a
/// store, as far as that can be done.
void keepBackwardContract(ir::Function &Kernel,
                          const std::vector<bool> &Selected,
                          const LaunchFacts &Launch, Variant &Own);

/// Has a kernel of a host program ignore what the adjoint of an input holds if
/// it is told to, and finds the seeds that it could leave.
void offerShortcuts(ir::Function &Kernel, const std::vector<bool> &Selected,
                    Variant &Own);
/// Puts the loads of those adjoints and the clearing of those seeds in
/// branches.
void takeShortcuts(ir::Function &Kernel, const std::vector<bool> &Selected,
                   Variant &Own);

/// Moves the updates that many threads make to one element into `Own.Owners`,
/// where one thread sums them. If they \p AreSecond, the kernel leaves them
/// what it computes outside loops.
bool splitOffOwners(ir::Function &Kernel, Variant &Own, bool AreSecond);
/// Makes that one of two launches of \p Kernel.
void attachOwners(ir::Function &Kernel, Variant &Own);

/// Has \p Kernel make do with fewer registers, if it has few warps otherwise.
bool limitRegisters(ir::Function &Kernel, Variant &Own);

bool mayHaveAlternatives(ir::Function &Kernel);

/// The extents of the block that the kernel's indices suggest, or 0.
BlockShape guessBlockShape(ir::Function &Kernel);

/// If \p Kernel uses tensor cores, assumes that a warp spans only those axes of
/// the block along which its indices count warps, and finds each lane from
/// them.
bool assumeWholeWarps(ir::Function &Kernel, LaunchConditions &Needs);

/// Has each thread do the work of two or four, if they share enough of it.
bool coarsenThreads(ir::Function &Kernel, Variant &Large);

/// Makes one update of those that a thread makes to the same element, even
/// under different conditions.
void mergeUpdates(ir::Function &Kernel);

/// Turns the atomic updates of shared memory into plain ones, with barriers
/// between those that could meet, in a block of this shape.
bool colourConflicts(ir::Function &Kernel, const BlockShape &Shape);

/// Has the owner of each element of a stencil compute what its neighbours would
/// add to it. A second launch may have to clear the seeds. If the other updates
/// \p AreExact, they do not touch the element, so the owner's need not be
/// atomic. It is a store if the stencil is closed and the adjoint is zeroed.
bool gatherStencils(ir::Function &Kernel, Variant &Large, bool AreExact);

/// Has each element of a shared tile gather what a filter would add to it.
bool transposeFilters(ir::Function &Kernel, Variant &Own);

/// Where several loops pass over one row, keeps the row and its adjoint in
/// registers. Notes the least length at which that pays.
/// With \p AreShort, it keeps a quarter as much.
bool cacheRowsInRegisters(ir::Function &Kernel, Variant &Large, bool AreShort);

} // namespace clad

#endif // CLAD_SCHEDULE_VARIANTS_H
