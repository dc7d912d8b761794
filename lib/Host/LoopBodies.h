//===- LoopBodies.h - The functions that parallel loops run ---------------===//

#ifndef CLAD_HOST_LOOPBODIES_H
#define CLAD_HOST_LOOPBODIES_H

#include "Driver/PassRunner.h"
#include "IR/ParallelLoop.h"
#include "Schedule/GatherIterations.h"

namespace clad {

/// The gradient of the body of a loop. It takes the indices, the address of its
/// sums if it has any, and then `Inputs`.
struct ReversedBody {
  /// The tuned one takes its buffers not to overlap, and Conditions to hold.
  ir::Function *Tuned = nullptr, *General = nullptr;
  std::vector<std::vector<Axis>> Conditions;
  /// Under these, no iteration of the primal uses an element that another
  /// writes through the same argument. None if that cannot be shown.
  std::optional<std::vector<std::vector<Axis>>> Independence;
  /// Stands for the tuned one in large loops.
  std::optional<GatheredBody> Gathered;
  /// Positions among the operands that follow the first of ir::Role::Reversed.
  llvm::SmallVector<unsigned> Inputs;
  /// The results of ir::Role::Reversed that it sums. The others are 0.
  llvm::SmallVector<unsigned> Sums;
  const ir::Type *SumType = nullptr;
  /// For each argument of the loop, the flags of a clad::detail::kokkos::use.
  std::vector<std::string> Flags;
};

/// \p Remember is the ir::Role::Remember of the loop.
ReversedBody reverseBody(ir::Op &Remember, PassRunner &Passes);

/// A copy of the body of \p Loop that adds its results to an array of sums,
/// whose address follows the indices.
ir::Function &summingBody(ir::Op &Loop, PassRunner &Passes);
/// The same, which also saves each element of an argument before writing it.
ir::Function &loggingBody(ir::Op &Loop, PassRunner &Passes);
/// What is left of the body if it only notes the addresses that it reads
/// through its \p Argument, in an array that follows the indices. Null if that
/// cannot run ahead of the loop.
ir::Function *reachingBody(ir::Op &Loop, unsigned Argument, PassRunner &Passes);

} // namespace clad

#endif // CLAD_HOST_LOOPBODIES_H
