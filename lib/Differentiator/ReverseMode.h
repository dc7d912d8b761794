//===- ReverseMode.h - Turns a function into its gradient -----------------===//

#ifndef CLAD_DIFFERENTIATOR_REVERSEMODE_H
#define CLAD_DIFFERENTIATOR_REVERSEMODE_H

#include "Analysis/LaunchFacts.h"
#include "Analysis/Ownership.h"
#include "Differentiator/Storage/Checkpoints.h"

namespace clad {

/// The analyses that the launch conditions of a gradient refer to.
struct ReversedFunction {
  std::unique_ptr<PointsTo> Mem;
  std::unique_ptr<Activity> Act;
  std::unique_ptr<Ownership> Owners;
  std::optional<CheckpointChooser> Loops;
  std::vector<TapedLoop> Taped;
};

/// Adds the reverse sweep to \p F, and plans its storage.
ReversedFunction reverseMode(ir::Function &F, const std::vector<bool> &Selected,
                             bool AdjointOnly, LaunchFacts &Launch,
                             const Options &Opts, Diagnostics &Diags);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_REVERSEMODE_H
