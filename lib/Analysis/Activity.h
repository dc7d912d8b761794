//===- Activity.h - Which values and objects carry derivatives ------------===//
//
// A value is varied if it depends differentiably on a selected input, and
// useful if a selected output depends on it. It is active if it is both.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_ACTIVITY_H
#define CLAD_ANALYSIS_ACTIVITY_H

#include "Analysis/Memory.h"
#include "Support/Diagnostics.h"

namespace clad {

class Activity {
public:
  Activity(ir::Function &Entry, const Memory &Mem,
           const std::vector<bool> &Selected);

  /// Whether the number \p V has an adjoint.
  bool isActive(ir::Value *V) const {
    return Varied.contains(V) && Useful.contains(V);
  }
  /// Whether the caller passes the adjoint of the object \p Id.
  bool isListed(unsigned Id) const { return Listed.test(Id); }
  /// The objects that have adjoints: those with active cells, and those that
  /// hold pointers to them.
  const ObjectSet &shadowed() const { return Shadowed; }
  /// Whether \p Pointer may point into an object that has an adjoint.
  bool hasShadow(ir::Value *Pointer) const {
    return Mem.targets(Pointer).intersects(Shadowed);
  }
  /// Whether it may, but need not.
  bool isMixed(ir::Value *Pointer) const {
    return hasShadow(Pointer) && !Shadowed.contains(Mem.targets(Pointer));
  }
  /// Whether the cell of the access \p O may have an adjoint that is a number.
  bool hasActiveCell(const ir::Op &O) const;
  /// Whether \p O reads or writes a real's bytes as an integer.
  bool isPunned(const ir::Op &O) const;

  /// Reports each place where a derivative would be lost.
  void diagnose(Diagnostics &Diags) const;

private:
  using ValueSet = llvm::DenseSet<ir::Value *>;
  /// A bit for each object's reals, and one for its integers.
  ObjectSet cellsOf(const ir::Op &Access) const;
  ObjectSet cellsOf(const ObjectSet &Objects, bool Integers) const;
  void mark(ValueSet &Set, ir::Value *V);
  void propagate(ir::Op &O);
  void propagateAccess(ir::Op &O);
  void propagateExternal(ir::Op &O);
  void propagateTaint(ir::Op &O);
  bool takesVaried(ir::Op &External) const;
  bool givesUseful(ir::Op &External) const;
  void diagnose(ir::Op &O, Diagnostics &Diags) const;
  void diagnoseHandOver(Diagnostics &Diags) const;

  std::vector<ir::Function *> Functions;
  const Memory &Mem;
  ValueSet Varied, Useful;
  /// Integers made from the bits of varied reals, and objects that hold them.
  ValueSet Tainted;
  ObjectSet TaintedObjects;
  ObjectSet VariedCells, UsefulCells, Listed, Shadowed;
  bool Changed = false;
};

/// Whether a derivative can pass from operand \p I of the pure operation or
/// shuffle \p O to its result.
bool isDifferentiableIn(const ir::Op &O, unsigned I);

} // namespace clad

#endif // CLAD_ANALYSIS_ACTIVITY_H
