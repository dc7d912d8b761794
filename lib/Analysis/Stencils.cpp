//===- Stencils.cpp - Stencils that stay within their launch --------------===//

#include "Analysis/Stencils.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace plan = detail::plan;

std::optional<Conditions> proveClosed(AccessModel &Model,
                                      const std::array<Value *, 3> &Coordinates,
                                      llvm::ArrayRef<StencilPoint> Points) {
  Formulas &Code = Model.Code;
  std::vector<AccessSite> Sites;
  for (const StencilPoint &Point : Points)
    Sites.push_back(Model.siteOf(*Point.Access));
  const Polynomial Centre = Sites[0].Address;
  Conditions Needs, Unused;
  Condition Digits{
      plan::one_to_one,
      {Code.constant(1), Code.make(Formulas::Between, 1, Sites[0].Size)}};
  for (auto [Axis, Coordinate] : llvm::enumerate(Coordinates)) {
    Polynomial Extent = extentOf(Axis) * extentOf(Axis + 3);
    if (!Coordinate) {
      Unused.insert(Model.condition(plan::equal, Extent, 1));
      continue;
    }
    Polynomial Place = Model.Index.expand(Coordinate),
               Stride = Centre.substitute(Axis, 1) - Centre.substitute(Axis, 0);
    if (!Model.Index.isKnownAtLaunch(Stride))
      return std::nullopt;
    Formula Owners = Formulas::Nothing;
    for (auto [Point, Site] : llvm::zip_equal(Points, Sites)) {
      Polynomial Owner = Place + Point.Offset[Axis];
      Owners = Code.make(Formulas::Either, Owners,
                         Model.Values.of(Owner, Site.Guards));
      Site.Address = Site.Address - Stride * Owner;
    }
    Needs.insert({plan::at_least, {Owners, Code.constant(0)}});
    Needs.insert({plan::at_least, {Code.of(Extent - 1, Model.Index), Owners}});
    llvm::append_values(Digits.Operands, Code.of(Stride, Model.Index), Owners);
  }
  Needs.insert(Digits);
  // What is left of each address is where the array starts.
  SampleLaunch &Sample = Model.sampleFor(Sites[0].Guards);
  if (!Model.Index.isKnownAtLaunch(Sites[0].Address) ||
      llvm::any_of(
          Sites,
          [&](const AccessSite &S) { return S.Address != Sites[0].Address; }) ||
      !llvm::all_of(Needs, [&](const Condition &C) { return Sample.meets(C); }))
    return std::nullopt;
  Needs.merge(Unused);
  return Needs;
}

} // namespace clad
