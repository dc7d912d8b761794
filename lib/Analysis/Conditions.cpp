//===- Conditions.cpp - What a kernel needs of its launch -----------------===//

#include "Analysis/Conditions.h"

namespace clad {

using detail::interval;

bool LaunchConditions::hasBets() const {
  return llvm::any_of(All, [&](const Condition &C) {
    Formulas Own;
    for (Formula F : C.Operands)
      Own.copy(F, Code);
    return llvm::count(llvm::make_first_range(Own.rows()), Formulas::Argument) >
           1;
  });
}

bool LaunchConditions::add(const Conditions &More, const Formulas &From) {
  LaunchConditions Larger = *this;
  for (Condition C : More) {
    for (Formula &F : C.Operands)
      F = Larger.Code.copy(F, From);
    Larger.All.insert(C);
  }
  if (Larger.Code.rows().size() > Formulas::Capacity / 3 ||
      (IsCautious && Larger.hasBets()))
    return false;
  *this = std::move(Larger);
  return true;
}

void LaunchConditions::merge(const LaunchConditions &More) {
  if (!add(More.All, More.Code))
    All = {{detail::plan::equal, {Formulas::Nothing, Formulas::Everything}}};
}

interval SampleLaunch::evaluate(const Formulas::Row &Row) const {
  constexpr int64_t Argument = 8192, SmallGrid = 2, LargeGrid = 1 << 16;
  auto [A, B, C] = Row.second;
  auto Extent = [&](int64_t Axis) -> int64_t {
    return Axis < 3                    ? 8 >> Axis
           : Guarded >> (Axis - 3) & 1 ? LargeGrid
                                       : SmallGrid;
  };
  switch (Row.first) {
  case Formulas::Between:
    return {A, B};
  case Formulas::Argument:
    return {Argument + Slope * (A + 1), Argument + Slope * (A + 1)};
  case Formulas::Dimension:
    return {Extent(A), Extent(A)};
  case Formulas::Coordinate:
    return {0, Extent(A) - 1};
  default:
    break;
  }
  // A real launch is large enough to reach every remainder.
  interval X = Values[A];
  if (Row.first == Formulas::Modulo && X.size() > 1)
    X.high = interval::far;
  // And a real block has at least one warp.
  if (Row.first == Formulas::Divide && X.is_exact() && X.low > 0)
    X.low = X.high = std::max(X.low, Values[B].low);
  return combine(static_cast<detail::plan::formula>(Row.first), X, Values[B],
                 C);
}

interval SampleLaunch::valueOf(Formula F) {
  while (Values.size() <= static_cast<size_t>(F))
    Values.push_back(evaluate(Code.rows()[Values.size()]));
  return Values[F];
}

bool SampleLaunch::meets(const Condition &C) {

  return detail::is_met(C.Kind, static_cast<int64_t>(C.Operands.size()),
                        [&](int64_t I) { return valueOf(C.Operands[I]); });
}

} // namespace clad
