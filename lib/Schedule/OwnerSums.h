//===- OwnerSums.h - The loops in which elements sum their terms ----------===//

#ifndef CLAD_SCHEDULE_OWNERSUMS_H
#define CLAD_SCHEDULE_OWNERSUMS_H

#include "Analysis/Injectivity.h"
#include "Analysis/PointsTo.h"
#include "Schedule/Relay.h"

namespace clad {

/// The updates of one block that have their addresses from the same counters.
class OwnerSums {
public:
  /// Returns null unless the terms of \p Updates follow from the loads that are
  /// \p Untouched, and from what can be \p Left for the owners, if that is
  /// given. Adds what the sums \p Needs.
  static std::unique_ptr<OwnerSums>
  plan(llvm::ArrayRef<ir::Op *> Updates, AccessModel &Model,
       const PointsTo &Mem, const llvm::DenseSet<ir::Op *> &Untouched,
       const Relay *Left, LaunchConditions &Needs);
  virtual ~OwnerSums() = default;

  /// The values that must have a place in the relay before build().
  virtual ir::Values carried() const = 0;
  /// Whether the owners share their loads, as those of a product do.
  virtual bool sharesLoads() const = 0;
  /// Both launches are of one kernel, so the owners must leave registers for
  /// the primal's block. That may be large if each warp has one fragment.
  virtual bool isLean() const = 0;
  /// \p Source is the body of the kernel that has the updates.
  virtual void build(ir::Builder B, ir::Block &Source) = 0;
};

} // namespace clad

#endif // CLAD_SCHEDULE_OWNERSUMS_H
