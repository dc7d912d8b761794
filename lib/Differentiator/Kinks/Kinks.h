//===- Kinks.h - Slopes where a function has none -------------------------===//
//
// Note [Kinks]. A kink is a choice between two values that are equal where its
// comparison ties: max, min and abs, however they are spelt. At the tie, each
// value gets half of the derivative. That is the mean of the one-sided slopes,
// so a smooth sum of kinks has its true slope.
//
// The mean is wrong beside a branch that is not a kink and tests the same
// boundary, since that branch is differentiated on one side only:
//
//   e = exp(-fabs(x));
//   sigmoid = x >= 0 ? 1 / (1 + e) : e / (1 + e);
//
// So the kinks whose values meet the branch's take its side. A search that
// keeps an index is such a branch. For higher derivatives too, all kinks of a
// boundary take one side, as a product of means is not the mean of the
// products.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_KINKS_KINKS_H
#define CLAD_DIFFERENTIATOR_KINKS_KINKS_H

#include "IR/Builder.h"

namespace clad {

/// Gives each kink its slope at the tie. No value changes. Unless
/// \p SharesTies, every kink takes one side.
void resolveKinks(ir::Function &Entry, bool SharesTies);

/// Has all threads that find one maximum or minimum use one subgradient of it.
void separateCommonExtremes(ir::Function &Entry);

/// Gives the root of what may be a sum of squares the slope 0 at 0. If
/// \p Entry \p IsStep of a larger program, its inputs may be such sums.
void flattenNorms(ir::Function &Entry, bool IsStep);

/// Replaces `choose` and `with_slope_of` by their values, once nothing more
/// will be differentiated.
void dropSlopes(ir::Function &Entry);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_KINKS_KINKS_H
