//===- Choices.h - Recognises max, min and abs in any spelling ------------===//

#ifndef CLAD_DIFFERENTIATOR_KINKS_CHOICES_H
#define CLAD_DIFFERENTIATOR_KINKS_CHOICES_H

#include "IR/Builder.h"

#include <map>

namespace clad {

/// The boundary that lies where two reals are equal.
struct Boundary {
  /// The same for all pairs whose differences are multiples of each other.
  unsigned Id;
  /// Whether the first real is the greater on the boundary's upper side.
  bool IsRising;
};

/// Compares reals as sums of multiples of other values.
class Boundaries {
public:
  /// Nothing if the difference is a constant.
  std::optional<Boundary> between(ir::Value *A, ir::Value *B);
  std::optional<Boundary> of(const ir::Op &Comparison) {
    return between(Comparison.operand(0), Comparison.operand(1));
  }
  /// Whether \p A and \p B are equal where \p Comparison ties. One of them may
  /// be a choice of its own, as in a clamp. Then they only may be equal.
  bool meetAt(const ir::Op &Comparison, ir::Value *A, ir::Value *B);

private:
  /// The factor of each term, by its number. The constant term comes last.
  using Sum = std::map<unsigned, long double>;
  Sum sumOf(ir::Value *V);
  Sum expand(ir::Value *V);

  llvm::DenseMap<ir::Value *, Sum> Sums;
  std::map<std::vector<std::pair<unsigned, float>>, unsigned> Ids;
  unsigned Terms = 0;
};

/// Whether \p O asks which of two reals is the greater.
bool ordersReals(const ir::Op &O);
/// Those that the bool \p Condition is made of, by `and`, `or` and `not`.
llvm::SmallVector<ir::Op *, 2> orderingsIn(ir::Value *Condition);
/// Builds \p Condition again, with \p Truth for the result of \p Part.
ir::Value *substitute(ir::Builder &B, ir::Value *Condition, const ir::Op &Part,
                      ir::Value *Truth);

/// Turns each kink that is spelt with a branch, a conditional store or a choice
/// of pointers into a Select of reals. Returns whether there was any.
bool exposeChoices(ir::Function &Entry);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_KINKS_CHOICES_H
