//===- MemoryOrder.cpp - Orders a kernel's operations for the hardware ----===//

#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Analysis/Overlap.h"
#include "Analysis/Registers.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"

#include "Canonicalize/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// The most bytes that early loads may hold in registers in one block.
constexpr uint64_t RegisterBudget = 160;
/// The most operations that one access moves past, which keeps the pass linear.
constexpr unsigned Reach = 400;

class Scheduler {
public:
  explicit Scheduler(Function &Kernel) : Mem(Kernel) {}

  void visit(Block &B) {
    uint64_t Held = 0;
    for (Op *O : B.snapshot()) {
      for (Block *Inner : O->Regions)
        visit(*Inner);
      if (O->is(Opcode::Load) && isGlobal(*O) &&
          (Held += O->result()->Ty->Size) <= RegisterBudget)
        startEarly(*O);
    }
    std::vector<Op *> Ops = B.snapshot();
    for (Op *O : llvm::reverse(Ops))
      if (O->is(Opcode::Store) && isGlobal(*O) && O->operand(1)->is(0))
        finishLate(*O);
    for (Op *O : B.snapshot())
      if (O->is(Opcode::Store) && Placed.contains(O))
        clearAfterLoad(*O);
  }

private:
  bool isGlobal(Op &O) const {
    return !O.IsVolatile && Mem.isIn(O.operand(0), Space::Global);
  }

  /// Loads that are in flight together cost one wait. The compiler cannot move
  /// them itself past the branches inside math functions, or past stores.
  void startEarly(Op &Load) {
    llvm::DenseSet<Value *> Wanted = {Load.operand(0)};
    llvm::SmallVector<Op *> Moved = {&Load};
    Op *Position = nullptr;
    size_t Count = 0;
    unsigned Passed = 0;
    bool IsWorthIt = false;
    for (Op *O = Load.previous(); O && ++Passed < Reach; O = O->previous()) {
      if (llvm::any_of(O->Results,
                       [&](Value *V) { return Wanted.contains(V); })) {
        if (!isSpeculatable(*O) || O->result()->Ty->isReal())
          break;
        Wanted.insert_range(O->operands());
        Moved.push_back(O);
        continue;
      }
      if (O->any([](Op &Inner) { return Inner.isLoop(); }) ||
          (!O->isPure() && Elements.conflict(Load, *O)))
        break;
      // Loads keep their order, and there is no gain in passing an address.
      if (O->is(Opcode::Load) && isGlobal(*O) && Placed.contains(O))
        break;
      IsWorthIt |= !O->isPure() || O->result()->Ty->isReal();
      if (IsWorthIt) {
        Position = O;
        Count = Moved.size();
      }
    }
    Placed.insert(&Load);
    Load.IsEarly = Count > 0;
    for (Op *O : llvm::reverse(llvm::ArrayRef(Moved).take_front(Count)))
      O->moveBefore(Position);
  }

  /// A store to an element whose load is still in flight is slow.
  void finishLate(Op &Store) {
    Op *Position = Store.next();
    for (unsigned Passed = 0; Passed < Reach; ++Passed) {
      bool IsClear = Position->is(Opcode::Store) && Position->operand(1)->is(0);
      if (Position->is(Opcode::Yield) ||
          (IsClear && Placed.contains(Position)) ||
          (!Position->isPure() && Elements.conflict(Store, *Position)))
        break;
      Position = Position->next();
    }
    Placed.insert(&Store);
    Store.moveBefore(Position);
  }

  /// What an earlier load in its block found in the element of \p Store, if the
  /// element still holds that.
  Value *contentOf(Op &Store) {
    unsigned Passed = 0;
    for (Op *O = Store.previous(); O && ++Passed < Reach; O = O->previous()) {
      if (O->is(Opcode::Load) && !O->IsVolatile &&
          O->operand(0) == Store.operand(0) &&
          accessedType(*O) == accessedType(Store))
        return O->result();
      // Whatever was cleared meanwhile, 0 is still right for this element.
      if (!O->isPure() && !O->is(Opcode::Load) && !Placed.contains(O) &&
          Elements.conflict(Store, *O))
        break;
    }
    return nullptr;
  }

  /// Distance alone does not keep the clearing of a seed behind its load, least
  /// of all in a loop. `if (seed != 0)` does, as it cannot be tested any
  /// sooner.
  void clearAfterLoad(Op &Store) {
    Value *Seed = contentOf(Store);
    if (!Seed ||
        !Mem.allTargets(Store.operand(0), [](auto &O) { return O.IsAdjoint; }))
      return;
    // Neighbouring elements share a test, so that their stores can become one.
    Op *If = Store.previous();
    bool Joins = If->is(Opcode::If) && Placed.contains(If) &&
                 Elements.distance(Store.operand(0),
                                   If->Regions[0]->front()->operand(0));
    Builder B(Joins ? If : &Store);
    Value *IsSet = B.binary(Opcode::Ne, Seed, Store.operand(1));
    if (Joins)
      If->setOperand(0, B.binary(Opcode::Or, If->operand(0), IsSet));
    else
      Placed.insert(If = B.createIf(IsSet));
    Store.moveBefore(If->Regions[0]->yield());
  }

  PointsTo Mem;
  Overlap Elements{Mem};
  llvm::DenseSet<Op *> Placed;
};

} // namespace

void unrollSeedLoops(Function &Kernel) {
  constexpr uint64_t MostIterations = 16, MostOps = 400;
  PointsTo Mem(Kernel);
  std::vector<Op *> Loops;
  Kernel.Body->walk([&](Op &O) {
    uint64_t Iterations = constantIterations(O).value_or(0);
    if (Iterations > 1 && Iterations <= MostIterations && O.Unroll != 1 &&
        Iterations * sizeOf(*O.Regions[0]) <= MostOps && !O.any([&](Op &Inner) {
          return Inner.isCollective() || Inner.is(Opcode::Pop) ||
                 Inner.is(Opcode::Push) || (&Inner != &O && Inner.isLoop());
        }) &&
        O.any([&](Op &Inner) {
          return Inner.is(Opcode::Exchange) &&
                 Inner.kind<Sharing>() == Sharing::Owned &&
                 Mem.isIn(Inner.operand(0), Space::Global);
        }))
      Loops.push_back(&O);
  });
  for (Op *For : Loops)
    unrollLoop(*For);
}

void scheduleMemory(Function &Kernel) { Scheduler(Kernel).visit(*Kernel.Body); }

void loadAheadOfBarriers(Function &Kernel) {
  constexpr int64_t MostRegistersInUse = 112, AcrossLongLoop = 4;
  constexpr double ShortLoop = 8;
  if (!Kernel.HasDistinctArguments || !Kernel.any(isBlockBarrier))
    return;
  int64_t Spare = MostRegistersInUse - peakRegisters(Kernel);
  PointsTo Mem(Kernel);
  // What no thread has written yet holds the same from the start.
  ObjectSet Written;
  // Since the last barrier, only this thread's own writes can matter.
  llvm::SmallVector<Op *> Recent;
  Overlap Elements(Mem);
  Op *Start = nullptr;
  auto Note = [&](Op &O) {
    Effects Does = Mem.effectsOf(O);
    if (!Does.Writes.empty())
      Recent.push_back(&O);
    if (Does.Synchronises)
      for (Op *Write : std::exchange(Recent, {}))
        Written |= Mem.aliasesOf(Mem.effectsOf(*Write).Writes);
  };
  auto Hoist = [&](Op &Load, Value *Condition, bool Truth) {
    if (!Start || !Load.is(Opcode::Load) || Load.IsVolatile ||
        Load.result()->Ty->isPointer() ||
        Mem.targets(Load.operand(0)).empty() ||
        !Mem.isIn(Load.operand(0), Space::Global) ||
        Mem.targets(Load.operand(0)).intersects(Written) ||
        Spare < registersOf(Load.result()) ||
        llvm::any_of(
            Recent,
            [&](Op *Write) { return Elements.conflict(Load, *Write); }) ||
        !hoistBefore(Condition, *Start) ||
        !hoistBefore(Load.operand(0), *Start))
      return;
    Spare -= registersOf(Load.result());
    Builder B(Start);
    B.Loc = Load.Loc;
    auto Again = [&](Builder &In) {
      ValueMap Map;
      Op *Copy = In.clone(Load, Map);
      Copy->IsEarly = !In.block()->Parent;
      return Copy->result();
    };
    Value *Early = Condition->is(1)
                       ? Again(B)
                       : B.guarded(Truth ? Condition : B.invert(Condition),
                                   Again, B.constantLike(Load.result(), 0));
    // The compiler would move a load of constant memory back to its use.
    if (Early->Ty->Size >= 4 && Early->Ty->Size <= 8)
      Early = pin(B, Early);
    Early->Name = Load.result()->Name.empty() ? "early" : Load.result()->Name;
    Load.replaceWith(Early);
  };
  for (Op *O : Kernel.Body->snapshot()) {
    // A long loop pays for the registers in every iteration.
    if (O->isLoop() && likelyIterations(*O) > ShortLoop)
      Spare = std::min(Spare, AcrossLongLoop);
    Effects Does = Mem.effectsOf(*O);
    if (Does.IsObservable ||
        O->any([](Op &Inner) { return Inner.is(Opcode::GridBarrier); }))
      return;
    if (!Start && !O->isPure() && !O->is(Opcode::Load) &&
        !O->is(Opcode::Alloca))
      Start = O;
    if (!O->is(Opcode::If)) {
      Note(*O);
      Hoist(*O, Kernel.module().boolean(true), true);
      continue;
    }
    for (Block *Branch : O->Regions) {
      for (Op *Inner : Branch->snapshot()) {
        Note(*Inner);
        Hoist(*Inner, O->operand(0), Branch == O->Regions[0]);
      }
    }
  }
}

void pairSinCos(Function &Kernel) {
  for (Function *F : Kernel.reachable()) {
    llvm::DenseMap<std::pair<Value *, Block *>, Op *> First;
    F->Body->walk([&](Op &O) {
      if (!O.is(Opcode::Math) || (O.Text != "sin" && O.Text != "cos") ||
          !O.Spelling.empty())
        return;
      Op *&Other = First[{O.operand(0), O.Parent}];
      if (!Other || Other->Text == O.Text) {
        Other = &O;
        return;
      }
      Op *Both = Builder(Other).create(Opcode::Math, O.operand(0));
      Both->Text = "sincos";
      Value *Sine = Both->addResult(O.result()->Ty, "sine");
      Value *Cosine = Both->addResult(O.result()->Ty, "cosine");
      for (Op *Single : {std::exchange(Other, nullptr), &O})
        Single->replaceWith(Single->Text == "sin" ? Sine : Cosine);
    });
  }
}

void clearAfterLoads(Function &Body) {
  llvm::DenseMap<Value *, Op *> Loads;
  Body.Body->walk([&](Op &O) {
    if (O.is(Opcode::Load))
      Loads[O.operand(0)] = &O;
    if (!O.is(Opcode::Store) || !O.operand(1)->Ty->isReal() ||
        !O.operand(1)->is(0))
      return;
    Op *Load = Loads.lookup(O.operand(0));
    if (!Load || Load->next() != &O || Load->result()->Ty != O.operand(1)->Ty)
      return;
    Builder B(&O);
    Op *If = B.createIf(B.binary(Opcode::Ne, Load->result(), O.operand(1)));
    O.moveBefore(If->Regions[0]->yield());
  });
}

} // namespace clad
