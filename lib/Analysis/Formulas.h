//===- Formulas.h - Integers that the launcher computes -------------------===//
//
// A formula stands for an interval. clad/Runtime/Launch/Plan.h describes each
// kind.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_FORMULAS_H
#define CLAD_ANALYSIS_FORMULAS_H

#include "Analysis/Indices.h"

#include <array>

namespace clad {

/// The number of a formula among Formulas.
using Formula = int64_t;

/// Equal formulas are kept once, and operands come before their users.
class Formulas {
public:
  enum Kind : uint8_t {
    Between,
    Argument,
    Dimension,
    Coordinate,
    PowerOfTwo,
    Count,
    Divide,
    Either,
    Add,
    Multiply,
    Modulo,
    CommonDivisor,
    Minimum,
    Maximum,
    BitwiseAnd,
    BitwiseOr,
    Unscale,
    Wrapped,
    IfLess,
    IfAtMost,
    IfGreater,
    IfAtLeast,
    IfEqual,
    IfUnequal
  };
  using Row = std::pair<Kind, std::array<int64_t, 3>>;

  /// The end of an interval that has no bound.
  static constexpr int64_t Far = int64_t{1} << 61;
  static constexpr Formula Nothing = 0, Everything = 1;
  /// clad::detail::plan::max_formulas.
  static constexpr size_t Capacity = 768;

  Formulas();

  llvm::ArrayRef<Row> rows() const { return Rows; }
  /// As the runtime spells it.
  static llvm::StringRef nameOf(Kind K);

  Formula make(Kind K, int64_t A, int64_t B = 0, int64_t C = 0);
  Formula constant(int64_t N) { return make(Between, N, N); }
  /// \p P, given the formula of each of its variables.
  Formula of(const Polynomial &P, llvm::function_ref<Formula(unsigned)> Leaf);
  /// \p P, which must be known at launch.
  Formula of(const Polynomial &P, const Indices &Index);
  /// Each is a formula, plus a number from the first to the second.
  using Spans = std::map<Formula, std::pair<int64_t, int64_t>>;
  /// All that one of them holds.
  Formula hull(const Spans &All);
  /// Whether \p F is the same in every launch.
  bool isConstant(Formula F) const;
  /// Formula \p F of \p From.
  Formula copy(Formula F, const Formulas &From);

private:
  std::optional<int64_t> asConstant(Formula F) const;
  std::optional<Formula> fold(Kind K, Formula X, Formula Y);

  std::vector<Row> Rows;
  std::map<Row, Formula> Numbers;
};

} // namespace clad

#endif // CLAD_ANALYSIS_FORMULAS_H
