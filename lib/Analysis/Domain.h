//===- Domain.h - All runs of an operation, as a box of counters ----------===//
//
// Threads and iterations start as one counter each. Two counters that are only
// used as `inner + extent * outer` become one, a counter that is divided
// becomes its digits, and a guard on one counter becomes its extent. What is
// left does not depend on how the kernel spells its indices, or shares them
// out.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_DOMAIN_H
#define CLAD_ANALYSIS_DOMAIN_H

#include "Analysis/Injectivity.h"

namespace clad {

class Domain {
public:
  /// It counts from 0.
  struct Counter {
    unsigned Number;
    /// It is known at launch. Without it, only guards bound the counter.
    std::optional<Polynomial> Extent;
    /// Whether threads are part of it, and not only iterations.
    bool IsParallel;
  };

  /// Reads the branches and loops around \p O.
  Domain(ir::Op &O, AccessModel &Model);

  /// Finds the counters, in which \p Uses are then written. Returns false if a
  /// loop or a division does not fit.
  bool simplify(std::vector<Polynomial> Used);
  /// Writes \p New for the variable \p Number everywhere.
  void replace(unsigned Number, const Polynomial &New);
  /// The factor of \p C in \p P, if that is known at launch.
  std::optional<Polynomial> strideOf(const Counter &C,
                                     const Polynomial &P) const;

  std::vector<Counter> Counters;
  /// Each is below 0 in a run.
  std::vector<Polynomial> Limits;
  std::vector<Polynomial> Uses;
  /// It is rewritten as the uses are, but has no say in the counters, so it may
  /// come to divide them.
  Polynomial Follower = 0;
  /// The conditions of branches that counters and limits stand for, and whether
  /// those are all.
  llvm::DenseMap<ir::Value *, bool> Decided;
  bool IsExact = true;
  Conditions Needs;

private:
  bool addGuard(const Guard &G);
  void addLoop(ir::Op &L);
  void need(Condition::KindType Kind, const Polynomial &X, const Polynomial &Y);
  Counter *find(unsigned Number);
  Polynomial rewritten(const Polynomial &P, unsigned Number,
                       const Polynomial &New);
  Polynomial divided(const IndexVariable &How, const Polynomial &Dividend,
                     const Polynomial &Divisor);
  /// The uses, the limits, and the dividends in them.
  std::vector<Polynomial> sums() const;
  bool applyLimit();
  bool merge(Counter &Inner, const Counter &Outer);
  bool mergeAny();
  bool split();
  bool boundByLimits(Counter &C);

  AccessModel &Model;
  Indices &Index;
  bool Fits = true;
};

} // namespace clad

#endif // CLAD_ANALYSIS_DOMAIN_H
