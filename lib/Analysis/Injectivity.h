//===- Injectivity.h - Proves that an address tells who computed it -------===//
//
// An address is a sum of digits (thread coordinates, iterations) times strides.
// If each stride exceeds what the smaller ones can add up to, the address
// determines every digit. Strides and extents usually depend on arguments and
// on the launch's shape, so the proof ends in conditions for the launcher.
//
// A guarded sum such as `x = blockIdx.x * blockDim.x + threadIdx.x; x < nx` is
// a digit of its own, with the extent nx. Once it is known, it is taken apart
// in the same way. So is a number whose quotient and remainder are both known.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_INJECTIVITY_H
#define CLAD_ANALYSIS_INJECTIVITY_H

#include "Analysis/Indices.h"

namespace clad {

/// A value in [0, extent) that moves an address by a stride.
struct Digit {
  Polynomial Stride;
  /// The extent is the least of these fractions, rounded up. None is no bound.
  std::set<std::pair<Polynomial, Polynomial>> Bounds;

  bool operator<(const Digit &Other) const {
    return std::tie(Stride, Bounds) < std::tie(Other.Stride, Other.Bounds);
  }
};

/// What the launcher must check, in variables that it can compute.
struct LaunchConditions {
  std::set<std::vector<Digit>> Injectivity;
  /// Pairs of a number and its divisor.
  std::set<std::pair<Polynomial, Polynomial>> Divisible;

  void add(const LaunchConditions &Other);
};

/// Finds the conditions under which two runs of \p Accesses that touch the same
/// byte agree on all \p Wanted variables, given that they agree on those that
/// satisfy \p IsFixed. It gives up on conditions that launches seldom meet.
std::optional<LaunchConditions>
proveOneToOne(Indices &Index, llvm::ArrayRef<ir::Op *> Accesses,
              llvm::ArrayRef<unsigned> Wanted,
              llvm::function_ref<bool(unsigned)> IsFixed);

} // namespace clad

#endif // CLAD_ANALYSIS_INJECTIVITY_H
