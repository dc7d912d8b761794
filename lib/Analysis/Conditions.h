//===- Conditions.h - What a kernel needs of its launch -------------------===//

#ifndef CLAD_ANALYSIS_CONDITIONS_H
#define CLAD_ANALYSIS_CONDITIONS_H

#include "Analysis/Formulas.h"
#include "clad/Runtime/Launch/Intervals.h"

namespace clad {

struct Condition {
  using KindType = detail::plan::condition;
  KindType Kind;
  std::vector<Formula> Operands;

  bool operator<(const Condition &Other) const {
    return std::tie(Kind, Operands) < std::tie(Other.Kind, Other.Operands);
  }
};
using Conditions = std::set<Condition>;

/// Conditions with the formulas that they need, and no others.
struct LaunchConditions {
  Formulas Code;
  Conditions All;
  /// Whether bets are turned away.
  bool IsCautious = false;

  /// A condition that relates two arguments is a bet, as the sample cannot tell
  /// how they compare.
  bool hasBets() const;

  /// Adds \p More, whose formulas are of \p From. If a plan would have no room
  /// for them, it adds none and returns false.
  bool add(const Conditions &More, const Formulas &From);
  /// The same, but if there is no room, no launch meets the conditions.
  void merge(const LaunchConditions &More);
};

/// A made-up launch. A condition that it fails is not worth making, as a
/// failure costs the whole kernel.
class SampleLaunch {
public:
  /// Its blocks are small and its arguments large. So is its grid, along the
  /// axes whose bits are set in \p Guarded.
  SampleLaunch(const Formulas &Code, unsigned Guarded)
      : Code(Code), Guarded(Guarded) {}

  /// The same, but each argument is \p Step more than the one before.
  SampleLaunch tilted(int64_t Step) const {
    SampleLaunch Other(Code, Guarded);
    Other.Slope = Step;
    return Other;
  }

  detail::interval valueOf(Formula F);
  bool meets(const Condition &C);

private:
  detail::interval evaluate(const Formulas::Row &Row) const;

  const Formulas &Code;
  unsigned Guarded;
  int64_t Slope = 0;
  std::vector<detail::interval> Values;
};

} // namespace clad

#endif // CLAD_ANALYSIS_CONDITIONS_H
