//===- Adjoints.h - The adjoints of the values of one block ---------------===//
//
// Note [Gates]. A value that nothing uses may be infinite or NaN, and must
// still contribute exactly 0, which `0 * NaN` does not. So an adjoint that may
// be 0 becomes a gate of all that is multiplied out of it. The test is put off
// until the product is stored, or is added to something with other gates. A
// chain of operations then costs one test, not one for each.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ADJOINTS_H
#define CLAD_DIFFERENTIATOR_ADJOINTS_H

#include "IR/Builder.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

/// `V` if all gates are nonzero, and otherwise 0.
struct Adjoint {
  ir::Value *V = nullptr;
  llvm::SmallVector<ir::Value *, 2> Gates = {};
  /// Whether V may be 0 because a path was not taken or an output not seeded.
  bool MayVanish = true;

  /// The number, with all but the first \p Kept gates applied.
  ir::Value *settle(ir::Builder &B, unsigned Kept = 0) const;
  /// The adjoint of operand \p I of the pure \p O, of whose result this is one.
  Adjoint through(ir::Builder &B, const ir::Op &O, unsigned I) const;
};

/// A value without an entry has the adjoint 0, for which no code is made.
class Adjoints {
public:
  void add(ir::Builder &B, ir::Value *Primal, const Adjoint &More);
  /// Removes and returns the sum for \p Primal, which must be complete.
  std::optional<Adjoint> take(ir::Value *Primal);
  /// The same as a number.
  ir::Value *takeValue(ir::Builder &B, ir::Value *Primal);
  /// The values that still have adjoints.
  ir::Values remaining() const;

private:
  llvm::MapVector<ir::Value *, Adjoint> Sums;
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_ADJOINTS_H
