//===- Overlap.h - Whether two elements of one thread share a byte --------===//

#ifndef CLAD_ANALYSIS_OVERLAP_H
#define CLAD_ANALYSIS_OVERLAP_H

#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"

namespace clad {

/// Compares addresses that are computed in the same iteration of every loop.
class Overlap {
public:
  explicit Overlap(const PointsTo &Mem) : Mem(Mem) {}

  /// `To - From` in bytes, if it is a constant.
  std::optional<int64_t> distance(ir::Value *To, ir::Value *From) {
    if (To == From)
      return 0;
    Place A = placeOf(To), B = placeOf(From);
    return A.Form == B.Form ? std::optional(A.Offset - B.Offset) : std::nullopt;
  }

  /// Whether the \p Ty at \p Pointer may overlap the element of \p Access.
  bool mayTouch(ir::Op &Access, ir::Value *Pointer, const ir::Type *Ty) {
    ir::Value *Element = Access.operand(0);
    std::optional<int64_t> Gap = distance(Pointer, Element);
    if (Gap && (*Gap >= static_cast<int64_t>(accessedType(Access)->Size) ||
                -*Gap >= static_cast<int64_t>(Ty->Size)))
      return false;
    return Mem.aliasesOf(Mem.targets(Element)).intersects(Mem.targets(Pointer));
  }

  /// Whether the access \p Moved and \p Other may not trade places.
  bool conflict(ir::Op &Moved, ir::Op &Other) {
    bool Writes = !Moved.is(ir::Opcode::Load);
    if (isAccess(Other) && !Other.IsVolatile)
      return (Writes || !Other.is(ir::Opcode::Load)) &&
             mayTouch(Other, Moved.operand(0), accessedType(Moved));
    Effects Does = Mem.effectsOf(Other);
    ObjectSet Aliases = Mem.aliasesOf(Mem.targets(Moved.operand(0)));
    return Does.Synchronises || Does.IsObservable ||
           Does.Writes.intersects(Aliases) ||
           (Writes && Does.Reads.intersects(Aliases));
  }

private:
  /// An address as the number of its variable part, and its constant one.
  struct Place {
    unsigned Form;
    int64_t Offset;
  };

  Place placeOf(ir::Value *Pointer) {
    auto [Known, IsNew] = Places.try_emplace(Pointer);
    if (IsNew) {
      Polynomial Rest = Addresses.expand(Pointer);
      auto Constant = Rest.Terms.extract(Polynomial::Monomial());
      auto Form = Forms.try_emplace({decompose(Pointer).Root, std::move(Rest)},
                                    Forms.size());
      Known->second = {Form.first->second, Constant ? Constant.mapped() : 0};
    }
    return Known->second;
  }

  const PointsTo &Mem;
  Expander Addresses;
  llvm::DenseMap<ir::Value *, Place> Places;
  std::map<std::pair<ir::Value *, Polynomial>, unsigned> Forms;
};

} // namespace clad

#endif // CLAD_ANALYSIS_OVERLAP_H
