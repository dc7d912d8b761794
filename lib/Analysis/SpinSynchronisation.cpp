//===- SpinSynchronisation.cpp - Waits without barriers -------------------===//

#include "Analysis/SpinSynchronisation.h"
#include "Analysis/Control.h"

namespace clad {
using namespace ir;

static Op *whileAround(const Op &O) {
  Op *Outer = O.parentOp();
  while (Outer && !Outer->is(Opcode::While))
    Outer = Outer->parentOp();
  return Outer;
}

bool isSpinning(const Op &O) {
  Op *While = O.is(Opcode::Load) ? whileAround(O) : nullptr;
  if (!While || !isInvariant(O.operand(0), *While) ||
      llvm::any_of(While->Results, [](Value *V) { return V->Ty->isReal(); }))
    return false;
  bool Works = false;
  Loop(*While).body()->walk([&](Op &Inner) {
    Works |= Inner.isBarrier() || Inner.is(Opcode::Call) ||
             (isAccess(Inner) && !Inner.is(Opcode::Load));
  });
  return !Works;
}

namespace {

class FlagFinder {
public:
  FlagFinder(llvm::ArrayRef<Function *> Functions, const PointsTo &Mem)
      : Mem(Mem) {
    for (Function *F : Functions)
      F->Body->walk([&](Op &O) { Used.insert_range(O.operands()); });
    for (Function *F : Functions)
      F->Body->walk([&](Op &O) {
        if (O.is(Opcode::Load) && Used.contains(O.result()))
          Loaded |= Mem.targets(O.operand(0));
        if (O.is(Opcode::Atomic) && O.Role == Role::Contest)
          Contested.insert(O.operand(0));
      });
  }

  void visit(Op &O) {
    // The first guess of a contest waits for nothing.
    if (O.Role == Role::Contest || (O.is(Opcode::Load) && !isSpinning(O) &&
                                    Contested.contains(O.operand(0))))
      return;
    if (O.is(Opcode::Atomic) && Used.contains(O.result())) {
      auto Kind = O.kind<AtomicKind>();
      bool IsLock = Kind > AtomicKind::Max && Kind != AtomicKind::Other;
      Polls = true;
      Publishes |= whileAround(O) && (IsLock || O.operand(1)->is(0));
    } else if (O.is(Opcode::Load) && O.IsVolatile) {
      bool IsGlobal = !Mem.isIn(O.operand(0), Space::Shared) &&
                      !Mem.isIn(O.operand(0), Space::Local);
      bool Spins = isSpinning(O);
      Polls |=
          Spins || (!O.result()->Ty->isReal() && (IsGlobal || whileAround(O)));
      Publishes |= Spins || IsGlobal;
    } else if (O.is(Opcode::External)) {
      Publishes |= O.IsFence;
      if (O.IsPoll)
        visitPoll(O);
      else if (O.isUnknown() && mayUpdateCommonInteger(O))
        Polls = Publishes = true;
    }
  }

  bool Polls = false, Publishes = false;

private:
  void visitPoll(Op &O) {
    for (auto [V, Does] : llvm::zip(O.operands(), O.Effects))
      if (Does == Effect::Write && Mem.targets(V).intersects(Loaded)) {
        Polls = true;
        Publishes |= whileAround(O) && O.MaySpin;
      }
  }

  /// Code that we cannot see could use that as a lock.
  bool mayUpdateCommonInteger(Op &O) const {
    if (O.IsLockFree)
      return false;
    for (auto [V, Does] : llvm::zip(O.operands(), O.Effects))
      if (Does == Effect::ReadWrite && V->Ty->isPointer() &&
          V->Ty->Element->isInt() && V->Ty->Element->Size > 1 &&
          !Mem.isIn(V, Space::Local))
        return true;
    return false;
  }

  const PointsTo &Mem;
  llvm::DenseSet<Value *> Used, Contested;
  ObjectSet Loaded;
};

} // namespace

bool maySynchroniseByFlags(llvm::ArrayRef<Function *> Functions,
                           const PointsTo &Mem) {
  FlagFinder Finder(Functions, Mem);
  for (Function *F : Functions)
    F->Body->walk([&](Op &O) { Finder.visit(O); });
  return Finder.Polls && Finder.Publishes;
}

} // namespace clad
