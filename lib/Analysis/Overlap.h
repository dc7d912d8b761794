//===- Overlap.h - Whether two cells of one thread share a byte -----------===//

#ifndef CLAD_ANALYSIS_OVERLAP_H
#define CLAD_ANALYSIS_OVERLAP_H

#include "Analysis/Memory.h"
#include "Analysis/Polynomial.h"

namespace clad {

/// Compares addresses that are computed in the same trip of every loop.
class Overlap {
public:
  explicit Overlap(const Memory &Mem) : Mem(Mem) {}

  /// `To - From` in bytes, if it is a constant.
  std::optional<int64_t> distance(ir::Value *To, ir::Value *From) {
    if (To == From)
      return 0;
    if (decompose(To).Root != decompose(From).Root)
      return std::nullopt;
    return (Addresses.expand(To) - Addresses.expand(From)).asConstant();
  }

  /// Whether the \p Ty at \p Pointer may overlap the cell of \p Access.
  bool mayTouch(ir::Op &Access, ir::Value *Pointer, const ir::Type *Ty) {
    ir::Value *Cell = Access.operand(0);
    if (!Mem.aliasesOf(Mem.targets(Cell)).intersects(Mem.targets(Pointer)))
      return false;
    std::optional<int64_t> Gap = distance(Pointer, Cell);
    return !Gap || (*Gap < static_cast<int64_t>(accessedType(Access)->Size) &&
                    -*Gap < static_cast<int64_t>(Ty->Size));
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
  const Memory &Mem;
  Expander Addresses;
};

} // namespace clad

#endif // CLAD_ANALYSIS_OVERLAP_H
