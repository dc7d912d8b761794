//===- Activity.h - Which values and objects carry derivatives ------------===//
//
// A value is varied if it depends differentiably on a selected input, and
// useful if a selected output depends on it. It is active if it is both.
//
// The passes over a file may see different bodies of a kernel, so host code
// does not look into a Launch: all that goes in is useful, and all that may
// come out is varied. Host/WholeProgram.h is more exact.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_ACTIVITY_H
#define CLAD_ANALYSIS_ACTIVITY_H

#include "Analysis/ElementTypes.h"
#include "Analysis/HiddenFlows.h"
#include "Support/Diagnostics.h"

namespace clad {

class Activity {
public:
  Activity(ir::Function &Entry, const PointsTo &Mem,
           const std::vector<bool> &Selected);

  /// Whether the number \p V has an adjoint.
  bool isActive(ir::Value *V) const {
    return Varied.contains(V) && Useful.contains(V);
  }
  bool isVaried(ir::Value *V) const { return Varied.contains(V); }
  bool isUseful(ir::Value *V) const { return Useful.contains(V); }
  /// Whether the caller passes the adjoint of the object \p Id.
  bool isListed(unsigned Id) const { return Listed.test(Id); }
  /// The objects that have adjoints: those with active elements, and those that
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
  /// Whether the adjoint of the object \p Id is found from its address at run
  /// time, so that no shadow need be carried along with its pointers.
  bool isAddressed(unsigned Id) const { return Addressed.test(Id); }
  /// Whether that holds of all that \p Pointer leads to and that has an
  /// adjoint.
  bool isAddressed(ir::Value *Pointer) const {
    return Addressed.contains(Mem.targets(Pointer) & Shadowed);
  }
  /// Whether the reals, or the integers, of one of \p Objects are active.
  bool hasActiveElement(const ObjectSet &Objects, bool Integers) const;
  bool isVaried(const ObjectSet &Objects) const {
    return cellsOf(Objects, false).intersects(VariedElements);
  }
  /// Whether an output would depend on the reals of \p Objects, if they varied.
  bool isUseful(const ObjectSet &Objects) const {
    return cellsOf(Objects, false).intersects(UsefulElements);
  }
  /// Whether the element of the access \p O may have an adjoint that is a
  /// number.
  bool hasActiveElement(const ir::Op &O) const;
  /// Whether \p O reads or writes a real's bytes as an integer.
  bool isPunned(const ir::Op &O) const;

  /// Whether the integer \p V is made from the bits of a varied real.
  bool isTainted(ir::Value *V) const { return Tainted.contains(V); }

  /// Whether the External \p O is given a varied value, or memory that holds
  /// one.
  bool takesVaried(ir::Op &O) const;
  /// Whether its result is useful, or memory that it may write.
  bool givesUseful(ir::Op &O) const;

  const ElementTypes &types() const { return Types; }
  const HiddenFlows &hiddenFlows() const { return Hidden; }

  /// An active load that may rely on flags or locks for its order.
  ir::Op *findHandOver() const;

  /// Reports each place where a derivative would be lost.
  void diagnose(Diagnostics &Diags) const;
  void diagnose(ir::Op &O, Diagnostics &Diags) const;

private:
  using ValueSet = llvm::DenseSet<ir::Value *>;
  /// A bit for each object's reals, and one for its integers.
  ObjectSet cellsOf(const ir::Op &Access) const;
  ObjectSet cellsOf(const ObjectSet &Objects, bool Integers) const;
  void mark(ValueSet &Set, ir::Value *V);
  void propagate(ir::Op &O);
  void propagateAccess(ir::Op &O);
  void propagateExternal(ir::Op &O);
  void propagateStep(ir::Op &O);
  bool isHarmless(const ir::Op &External) const;
  void propagateTaint(ir::Op &O);
  bool losesBits(ir::Op &Write) const;
  bool hasUnknownTarget(ir::Op &Load) const;
  void diagnosePools(Diagnostics &Diags) const;
  void diagnoseExternal(ir::Op &O, Diagnostics &Diags) const;

  std::vector<ir::Function *> Functions;
  const PointsTo &Mem;
  ElementTypes Types;
  HiddenFlows Hidden;
  llvm::DenseSet<ir::Op *> FixedPointSums;
  /// Objects in which a pointer may be stored as an integer.
  ObjectSet HoldAddresses;
  ValueSet Varied, Useful;
  /// Integers made from the bits of varied reals, and objects that hold them.
  ValueSet Tainted;
  ObjectSet TaintedObjects;
  ObjectSet VariedElements, UsefulElements, Listed, Shadowed, Addressed, Unreal;
  bool Changed = false;
};

bool isRealExchange(const ir::Op &O);

/// Whether the differentiation has a rule for \p O. No other operation may have
/// an active result.
bool hasRule(const ir::Op &O);
/// Reports that a derivative got as far as \p O, and no further. The analyses
/// should have refused that.
void reportLostDerivative(const ir::Op &O, Diagnostics &Diags);

/// Whether a derivative can pass from operand \p I of the pure operation or
/// shuffle \p O to its result.
bool isDifferentiableIn(const ir::Op &O, unsigned I);

} // namespace clad

#endif // CLAD_ANALYSIS_ACTIVITY_H
