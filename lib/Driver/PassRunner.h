//===- PassRunner.h - Runs passes, and verifies the IR after each ---------===//

#ifndef CLAD_DRIVER_PASSRUNNER_H
#define CLAD_DRIVER_PASSRUNNER_H

#include "Differentiator/ReverseMode.h"
#include "Schedule/Variants.h"

namespace clad {

enum class Pass : uint8_t {
#define CLAD_PASS(Name, Spelling, IsOn, Call) Name,
#include "Driver/Passes.def"
};

/// By Pass.
inline constexpr llvm::StringLiteral PassNames[] = {
#define CLAD_PASS(Name, Spelling, IsOn, Call) Spelling,
#include "Driver/Passes.def"
};

/// Does nothing once there is an error.
class PassRunner {
public:
  PassRunner(const Options &Opts, Diagnostics &Diags)
      : Opts(Opts), Diags(Diags) {}

  /// Returns false if the pass is off, or has declined.
  bool run(Pass Which, ir::Function &F);
  void run(std::initializer_list<Pass> Sequence, ir::Function &F) {
    for (Pass Next : Sequence)
      run(Next, F);
  }
  /// Verifies what something other than a pass has made.
  void check(llvm::StringRef Stage, ir::Function &F);

  const Options &Opts;
  Diagnostics &Diags;

  // What some passes take, and what some leave.
  std::vector<bool> Selected;
  bool AdjointOnly = false;
  /// The function is a kernel of a host program, or the body of a parallel
  /// loop.
  bool IsStep = false;
  /// The extents of the block and of the grid, or 0 for any.
  std::array<int64_t, 6> Shape = {};
  LaunchFacts Launch;
  ReversedFunction Reversed;
  std::vector<Checkpoint> Checkpoints;
  /// The variant that is being made, and the alternatives that are finished.
  Variant Current;
  std::vector<Variant> Alternatives;

private:
  /// Whether terms may be grouped by the lanes that happen to run together, or
  /// be added in the runtime.
  bool mayRegroup() const { return !Opts.Deterministic; }
};

} // namespace clad

#endif // CLAD_DRIVER_PASSRUNNER_H
