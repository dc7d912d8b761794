//===- Iterations.h - Elements that only one iteration of a loop uses -----===//
//
// An address is a sum over axes, each a stride times a number of steps. The
// strides of a View are known only at run time, and in no fixed order. So this
// shows that iterations keep apart along each axis, and leaves it to the
// runtime to check that the axes do not run into each other.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_ITERATIONS_H
#define CLAD_ANALYSIS_ITERATIONS_H

#include "Analysis/Polynomial.h"

namespace clad {

/// The variables of its polynomials are the positions of the body's parameters.
struct Axis {
  /// In bytes.
  Polynomial Stride;
  /// The steps that one iteration takes up: the greatest of these.
  std::vector<Polynomial> Widths;
  /// How many steps further the next iteration along Dimension is, or 0.
  int64_t Pitch = 0;
  unsigned Dimension = 0;
};

/// The axes of \p Accesses, which go through one parameter of \p Body, if no
/// two iterations meet on them. The first \p Rank parameters are the indices.
std::optional<std::vector<Axis>> findAxes(ir::Function &Body, unsigned Rank,
                                          llvm::ArrayRef<ir::Op *> Accesses);

/// Accesses that go to the elements of nearby iterations.
struct Stencil {
  /// For each access, how far along each dimension that iteration is.
  std::vector<llvm::SmallVector<int64_t, 3>> Shifts;
  /// For each access, a number for which of that iteration's elements it is.
  std::vector<unsigned> Elements;
  /// Of those elements.
  std::vector<Axis> Axes;
  /// Where the first of them is: its distance in bytes from the parameter, and
  /// then what each index is multiplied by.
  std::vector<Polynomial> First;
};
/// \p Accesses must be in no inner loop.
std::optional<Stencil> findStencil(ir::Function &Body, unsigned Rank,
                                   llvm::ArrayRef<ir::Op *> Accesses);

} // namespace clad

#endif // CLAD_ANALYSIS_ITERATIONS_H
