//===- Injectivity.h - Which runs of some accesses can meet ---------------===//
//
// Two runs meet if they touch the same byte. An address is split at one of its
// strides, as `stride * high + low`. If all values of `low` lie within one
// stride, runs that meet agree on both parts, and each is split in turn. What
// is left is a variable on which they agree, or two ranges that keep them
// apart. A number is also agreed on if its quotient and its remainder are.
//
// Strides and ranges usually depend on the arguments and the shape of the
// launch, so a proof ends in conditions for the launcher.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_INJECTIVITY_H
#define CLAD_ANALYSIS_INJECTIVITY_H

#include "Analysis/Bounds.h"
#include "Analysis/Conditions.h"
#include "IR/Tiles.h"

namespace clad {

/// The bytes that an access touches, and when.
struct AccessSite {
  Polynomial Address;
  int64_t Size;
  std::vector<Guard> Guards;
};

/// The addresses of one kernel. Its answers stay true while operations move, if
/// they keep their branches and loops.
class AccessModel {
public:
  explicit AccessModel(ir::Function &Kernel)
      : Index(Kernel), Values(Kernel, Index, Code),
        HasExactGrid(ir::usesTiles(Kernel)) {}

  /// Whether the runs that are compared have the same value of a variable. It
  /// is asked of no division, and of none that is known at launch.
  using Sameness = llvm::function_ref<bool(unsigned)>;

  AccessSite siteOf(ir::Op &Access);
  std::vector<AccessSite> sitesOf(llvm::ArrayRef<ir::Op *> Accesses);

  /// The conditions under which a run of \p Targets meets another, or one of \p
  /// Others, only if they agree on all \p Wanted variables. All must go to one
  /// object.
  std::optional<Conditions> proveAgreement(llvm::ArrayRef<AccessSite> Targets,
                                           llvm::ArrayRef<AccessSite> Others,
                                           llvm::ArrayRef<unsigned> Wanted,
                                           Sameness IsSame);
  /// Those under which it meets none of \p Others.
  std::optional<Conditions> proveApart(llvm::ArrayRef<AccessSite> Targets,
                                       llvm::ArrayRef<AccessSite> Others,
                                       Sameness IsSame);

  /// Whether a thread has one value of the variable \p Number throughout.
  bool isFixedInThread(unsigned Number) const;

  /// A condition on polynomials that are known at launch.
  Condition condition(Condition::KindType Kind, const Polynomial &X,
                      const Polynomial &Y);
  /// Adds what it \p Needs for \p Test to be \p Truth throughout a launch, if
  /// that is likely.
  bool assumeAlways(ir::Value *Test, bool Truth, Conditions &Needs);
  /// The sample for accesses with these \p Guards.
  SampleLaunch &sampleFor(llvm::ArrayRef<Guard> Guards);

  /// \p P with each `i / n * n + i % n` put together again.
  Polynomial recomposed(Polynomial P);
  /// \p P with divisions taken to be exact where a vector's width makes that
  /// likely. Adds what that \p Needs.
  Polynomial withExactDivisions(const Polynomial &P, Conditions &Needs);

  /// The address of \p Site without the iterations of loops over a remainder.
  Polynomial withShortTails(const AccessSite &Site, Conditions &Needs);

  Indices Index;
  Formulas Code;
  Bounds Values;

private:
  std::optional<Conditions>
  prove(llvm::ArrayRef<AccessSite> Targets, llvm::ArrayRef<AccessSite> Others,
        std::optional<llvm::ArrayRef<unsigned>> Wanted, Sameness IsSame);

  std::map<unsigned, SampleLaunch> Samples;
  /// No guard can cut a fragment, so the grid is taken to fit whatever they
  /// say.
  bool HasExactGrid;
};

/// \p Sites, with those made one that lie side by side and have the same
/// guards.
std::vector<AccessSite> joined(llvm::ArrayRef<AccessSite> Sites);

} // namespace clad

#endif // CLAD_ANALYSIS_INJECTIVITY_H
