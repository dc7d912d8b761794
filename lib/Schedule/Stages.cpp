//===- Stages.cpp - Splits long straight-line code ------------------------===//
//
// The gradient of thousands of lines without a loop keeps thousands of values.
// The time that `ptxas` takes to spill them grows faster than their number, and
// it spills many of them again and again. Here the code is cut into functions
// that are not inlined. Each value that a later one needs is stored once, in a
// frame.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Passes.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Registers.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

constexpr unsigned StageOps = 300, LeastOps = 2000, SlotBytes = 8;

bool canMove(Op &Outer) {
  return !Outer.any([](Op &O) {
    if (llvm::any_of(O.Results,
                     [](Value *V) { return V->Ty->Size > SlotBytes; }))
      return true;
    if (O.is(Opcode::Accumulate) || O.is(Opcode::Exchange))
      return O.kind<Sharing>() > Sharing::Owned;
    return O.is(Opcode::External) || O.is(Opcode::Scratch) ||
           !(O.isPure() || isAccess(O) || O.is(Opcode::If) ||
             (O.is(Opcode::Yield) && O.parentOp()));
  }) && !Outer.is(Opcode::Yield);
}

unsigned opsIn(Op &O) {
  unsigned Count = 0;
  O.walk([&](Op &) { ++Count; });
  return Count;
}

class Stager {
public:
  explicit Stager(Block &B) : B(B), M(B.yield()->module()) {}

  void run() {
    divide();
    for (auto [Number, Part] : llvm::enumerate(Parts))
      for (Op *O : Part.Ops)
        for (Value *V : O->freeValues())
          if (V->Def && PartOf.count(V->Def) && PartOf[V->Def] != Number &&
              (Part.IsStage || Parts[PartOf[V->Def]].IsStage))
            LastUse[V] = Number;
    assignSlots();
    Frame = Builder(B.front()).allocaOf(
        M.arrayOf(M.intTy(64), std::max(Slots, 1U)), "frame");
    for (unsigned Number = 0; Number < Parts.size(); ++Number)
      rewrite(Number);
  }

private:
  struct Part {
    bool IsStage;
    std::vector<Op *> Ops = {};
  };

  void divide() {
    unsigned Size = 0;
    for (Op &O : B.Ops) {
      bool Moves = opsIn(O) < LeastOps && canMove(O);
      if (Parts.empty() || Moves != Parts.back().IsStage ||
          (Size >= StageOps && !Parts.back().Ops.back()->IsJoined)) {
        // A short run is not worth a call.
        if (!Parts.empty() && Size < StageOps / 8)
          Parts.back().IsStage = false;
        Parts.push_back({Moves});
        Size = 0;
      }
      Size += opsIn(O);
      Parts.back().Ops.push_back(&O);
      PartOf[&O] = Parts.size() - 1;
    }
  }

  void assignSlots() {
    std::vector<unsigned> Free;
    std::vector<std::vector<unsigned>> Ending(Parts.size());
    for (auto [Part, Ended] : llvm::zip_equal(Parts, Ending)) {
      for (Op *O : Part.Ops)
        for (Value *V : O->Results) {
          if (!LastUse.count(V))
            continue;
          if (Free.empty())
            Free.push_back(Slots++);
          Ending[LastUse[V]].push_back(SlotOf[V] = Free.back());
          Free.pop_back();
        }
      llvm::append_range(Free, Ended);
    }
  }

  Value *slot(Builder &At, Value *Start, Value *V) {
    return At.index(Start, M.constant(M.intTy(), SlotOf[V]), M.intTy(64));
  }

  void rewrite(unsigned Number) {
    Part &Own = Parts[Number];
    Function *Stage = nullptr;
    Op *Call = nullptr;
    ValueMap Map;
    auto Pass = [&](Value *V) {
      if (Stage && !Map.contains(V)) {
        Call->addOperand(V);
        Map[V] = Stage->addParam(V->Ty, V->Name);
      }
      return Map(V);
    };
    if (Own.IsStage) {
      Call = Builder(Own.Ops.front()).create(Opcode::Call);
      Call->Callee = Stage = M.createFunction("stage");
      Stage->IsStage = true;
    }
    for (Op *O : Own.Ops) {
      if (Stage)
        O->moveBefore(Stage->Body->yield());
      // Nothing comes between the lanes of a vector.
      Op *First = O;
      while (First->previous() && First->previous()->IsJoined)
        First = First->previous();
      for (Value *V : O->freeValues()) {
        bool IsOwn = V->Def && PartOf.count(V->Def) && PartOf[V->Def] == Number;
        if (Builder At(First); !IsOwn && SlotOf.count(V) && !Map.contains(V) &&
                               (Stage || Parts[PartOf[V->Def]].IsStage))
          Map[V] = At.load(slot(At, Pass(Frame), V), V->Ty);
        else if (!IsOwn)
          Pass(V);
      }
      O->walk([&](Op &Inner) {
        // Only the kernel can name its shared variables, and the adjoints of
        // others.
        for (auto [I, V] : llvm::enumerate(Inner.operands()))
          Inner.setOperand(I, V->Var ? Pass(V) : Map(V));
      });
    }
    for (Op *O : Own.Ops) {
      for (Value *V : O->Results) {
        Op *Last = O;
        while (Last->IsJoined)
          Last = Last->next();
        if (Builder At(Last->next()); SlotOf.count(V))
          At.store(slot(At, Pass(Frame), V), V);
      }
    }
  }

  Block &B;
  Module &M;
  std::vector<Part> Parts;
  llvm::DenseMap<Op *, unsigned> PartOf;
  llvm::DenseMap<Value *, unsigned> LastUse, SlotOf;
  unsigned Slots = 0;
  Value *Frame = nullptr;
};

void split(Block &B) {
  unsigned Movable = 0;
  for (Op *O : B.snapshot()) {
    if (unsigned Size = opsIn(*O); Size < LeastOps)
      Movable += canMove(*O) ? Size : 0;
    else
      for (Block *Inner : O->Regions)
        split(*Inner);
  }
  if (Movable >= LeastOps)
    Stager(B).run();
}

} // namespace

static bool isCrowded(Function &F) {
  return peakRegisters(F) > 2 * MostRegisters;
}

bool isAllStages(Function &Kernel) {
  return sizeOf(*Kernel.Body) >= 3 * LeastOps && isCrowded(Kernel) &&
         !Kernel.any([](Op &O) { return O.isLoop() || O.isCollective(); });
}

void splitIntoStages(Function &Kernel) {
  for (Function *F : Kernel.reachable())
    if (isCrowded(*F))
      split(*F->Body);
}

} // namespace clad
