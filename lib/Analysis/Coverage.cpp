//===- Coverage.cpp - How many bytes a launch is sure to touch ------------===//

#include "Analysis/Coverage.h"

#include "Analysis/Domain.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

using namespace ir;

/// The bytes of \p Site, which has the branches and loops of \p Place.
static std::optional<Formula> countSite(AccessModel &Model, Op &Place,
                                        const AccessSite &Site,
                                        Conditions &Needs) {
  Domain Runs(Place, Model);
  if (!Runs.IsExact || !Runs.simplify({Model.recomposed(Site.Address)}) ||
      !Runs.Limits.empty())
    return std::nullopt;
  Formulas &Code = Model.Code;
  Formula Bytes = Code.constant(Site.Size), One = Code.constant(1);
  Condition Digits{detail::plan::one_to_one,
                   {One, Code.make(Formulas::Between, 1, Site.Size)}};
  std::set<Polynomial> Strides;
  for (const Domain::Counter &C : Runs.Counters) {
    Polynomial Stride = *Runs.strideOf(C, Runs.Uses[0]);
    Formula Range = Code.make(Formulas::IfAtMost,
                              Code.make(Formulas::Between, 1, Formulas::Far),
                              Code.of(*C.Extent, Model.Index));
    Formula Count = Code.make(Formulas::Count, Range, Range);
    if (Stride == 0)
      Count = Code.make(Formulas::Minimum, Count, One);
    else if (Strides.insert(Stride).second)
      Digits.Operands.insert(Digits.Operands.end(),
                             {Code.of(Stride, Model.Index), Range});
    else
      return std::nullopt;
    Bytes = Code.make(Formulas::Multiply, Bytes, Count);
  }
  Needs = Runs.Needs;
  Needs.insert(Digits);
  return Bytes;
}

std::optional<Coverage> countBytes(AccessModel &Model,
                                   llvm::ArrayRef<Op *> Accesses) {
  constexpr size_t MostSites = 64;
  llvm::MapVector<Block *, std::vector<Op *>> Places;
  for (Op *O : Accesses)
    Places[O->Parent].push_back(O);
  std::vector<AccessSite> Counted;
  Conditions Needs;
  Formula Bytes = Model.Code.constant(0);
  for (auto &[Place, Ops] : Places) {
    for (const AccessSite &Site : joined(Model.sitesOf(Ops))) {
      Conditions Own;
      std::optional<Conditions> Apart =
          Counted.size() < MostSites
              ? Model.proveApart(
                    Site, Counted, [](unsigned) { return false; })
              : std::nullopt;
      std::optional<Formula> More =
          Apart ? countSite(Model, *Ops[0], Site, Own) : std::nullopt;
      if (!More)
        continue;
      Needs.merge(Own);
      Needs.merge(*Apart);
      Counted.push_back(Site);
      Bytes = Model.Code.make(Formulas::Add, Bytes, *More);
    }
  }
  Coverage Found;
  Found.Bytes = Found.Needs.Code.copy(Bytes, Model.Code);
  if (Counted.empty() || !Found.Needs.add(Needs, Model.Code))
    return std::nullopt;
  return Found;
}

} // namespace clad
