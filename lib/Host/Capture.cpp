//===- Capture.cpp - Kernels that save their inputs as they read them -----===//

#include "Host/Capture.h"

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// The copy must fit any block, so it has few registers.
static bool onlyStreams(Function &Kernel, unsigned &Stores) {
  constexpr unsigned MostOpsAnAccess = 25;
  unsigned Accesses = 0;
  bool IsSimple = !Kernel.any([&](Op &O) {
    Accesses += isAccess(O);
    Stores += O.is(Opcode::Store);
    return O.IsVolatile ||
           !(O.isPure() || O.is(Opcode::If) || O.is(Opcode::Yield) ||
             O.is(Opcode::Load) || O.is(Opcode::Store));
  });
  return IsSimple && sizeOf(*Kernel.Body) <= MostOpsAnAccess * Accesses;
}

static bool isComputed(Value *V, llvm::DenseSet<Value *> &Seen) {
  return !V->Def || !Seen.insert(V).second ||
         (V->Def->isPure() &&
          llvm::all_of(V->Def->operands(), [&](Value *Operand) {
            return isComputed(Operand, Seen);
          }));
}

/// The loads through \p Param, unless one is at an address that is looked up.
static std::vector<Op *> loadsThrough(Value *Param, const PointsTo &Mem) {
  std::vector<Op *> Loads;
  bool AreRegular = !Param->Owner->Of->any([&](Op &O) {
    if (!O.is(Opcode::Load) ||
        !Mem.targets(O.operand(0)).intersects(Mem.targets(Param)))
      return false;
    Loads.push_back(&O);
    llvm::DenseSet<Value *> Seen;
    return decompose(O.operand(0)).Root != Param ||
           !isComputed(O.operand(0), Seen);
  });
  return AreRegular ? Loads : std::vector<Op *>();
}

static Value *rebased(Builder &B, Value *Pointer, Value *Root) {
  if (!Pointer->Def)
    return Root;
  ValueMap Map;
  Map[Pointer->Def->operand(0)] = rebased(B, Pointer->Def->operand(0), Root);
  return B.clone(*Pointer->Def, Map)->result();
}

/// The stores wait for the next of the kernel's own, so as not to hold up
/// loads.
static void capture(llvm::ArrayRef<Op *> Loads, Value *Spare) {
  llvm::DenseMap<Op *, Op *> Guards;
  for (Op *Load : Loads) {
    Op *Position = Load->next();
    while (!Position->is(Opcode::Yield) && !Position->is(Opcode::Store))
      Position = Position->next();
    Op *&Guard = Guards[Position];
    if (Builder B(Position); !Guard)
      Guard = B.createIf(B.binary(Opcode::Ne, Spare, B.constantLike(Spare, 0)));
    Builder Inside(Guard->Regions[0]);
    Inside.store(rebased(Inside, Load->operand(0), Spare), Load->result());
  }
}

Function *capturingCopy(Function &Kernel, KernelUses &Uses) {
  unsigned Stores = 0;
  if (!onlyStreams(Kernel, Stores))
    return nullptr;
  Function &Copy = *cloneFunction(Kernel);
  PointsTo Mem(Copy);
  for (auto &[Way, Flags] : Uses.Flags) {
    if (Way.Source < 0 || Way.Depth > 0 ||
        (Flags & (KernelUses::Written | KernelUses::Followed)))
      continue;
    // With many more loads than stores, threads probably read each other's
    // elements.
    Value *Param = Copy.Body->Args[Way.Source];
    std::vector<Op *> Loads = loadsThrough(Param, Mem);
    if (Loads.empty() || Loads.size() > Stores + Stores / 4)
      continue;
    capture(Loads, Copy.addParam(Copy.module().pointerTo(Param->Ty->Element),
                                 Param->Name + "_saved"));
    Flags |= KernelUses::Captured;
  }
  return Copy.Params.size() > Kernel.Params.size() ? &Copy : nullptr;
}

} // namespace clad
