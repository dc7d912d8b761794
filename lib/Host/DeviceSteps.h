//===- DeviceSteps.h - Launches and copies in the two sweeps --------------===//
//
// The forward sweep hands each step to a clad::detail::device_program, which
// runs it and keeps it in a log. The reverse of a step only says "reverse the
// last one". So what to save, what to run again and how to order streams is
// decided at run time, and no host code ever runs twice.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_DEVICESTEPS_H
#define CLAD_HOST_DEVICESTEPS_H

#include "Differentiator/Adjoints.h"
#include "Host/HostAccesses.h"
#include "Host/MessageSteps.h"

namespace clad {

/// The text of a clad::detail::cell_layout. It lists integers only if asked.
std::string layoutOf(const ir::Type *Element, bool Integers);

class DeviceSteps {
public:
  /// Gives the steps of \p Entry their text, and adds what the runtime must
  /// hear of in the forward sweep. So too for its messages.
  DeviceSteps(ir::Function &Entry, const PointsTo &Mem, const Activity &Act,
              const RuleSites &Rules, Shadows &Shadow, bool Undoes);

  /// Build what comes before the reverse of \p O, and after it.
  void enter(ir::Op &O, ir::Builder &B);
  void leave(ir::Op &O, ir::Builder &B, Adjoints &Sums);

private:
  void findSent(ir::Op &Launch);
  bool mayBeCallers(ir::Value *Pointer) const;
  void describeLaunch(ir::Op &O);
  void describeTransfer(ir::Op &O);
  void describeOwnership(ir::Op &O);

  void reverseStep(ir::Op &O, ir::Builder &B);
  std::string withShadow(ir::Op &O, unsigned Operand);
  ObjectSet findEscaping(ir::Function &Entry) const;

  const PointsTo &Mem;
  const Activity &Act;
  Shadows &Shadow;
  bool Undoes, HasHeapAdjoints = false;
  MessageSteps Messages;
  HostAccesses Accesses;
  ObjectSet Escaping;
  llvm::DenseSet<std::pair<ir::Op *, size_t>> ShadowOperands;
  /// For each active number that kernels take, the first operation of its block
  /// that launches one. Its adjoint is summed on the device from there on.
  llvm::MapVector<ir::Value *, ir::Op *> FirstUses;
  /// The same by operation, and the runtime's name for each sum.
  llvm::DenseMap<ir::Op *, ir::Values> Sent;
  llvm::DenseMap<ir::Value *, ir::Value *> SumOf;
};

} // namespace clad

#endif // CLAD_HOST_DEVICESTEPS_H
