//===- ZeroGuards.cpp - Runs loops without their gates first --------------===//
//
// A gate costs more than the product that it guards, and matters only where
// that product is 0 times an infinity or a NaN. Without the gate the product is
// then a NaN, and so is all arithmetic on it. So each result of a loop without
// gates is either right or a NaN. If the loop has no effects, it can run that
// way, and again with its gates in the rare case.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Registers.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"
#include "llvm/ADT/SetVector.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

static bool isRealGate(const Op &O) {
  return O.is(Opcode::Gate) && O.result()->Ty->isReal() &&
         O.operand(0)->Ty->isReal();
}

static bool isGatedProduct(const Op &O) {
  return O.is(Opcode::Tiles) && O.kind<TileKind>() == TileKind::GatedProduct;
}

/// Whether \p For is innermost, has no effects, and spends enough on gates.
/// The second loop is not unrolled, which would force a local array into
/// memory.
static bool isCandidate(Op &For, const PointsTo &Mem) {
  constexpr unsigned FewestIterations = 8, MostOps = 600, MostOpsForAGate = 24;
  unsigned Gates = 0, Size = 0;
  bool IsRepeatable = true, HasProducts = false;
  Loop(For).body()->walk([&](Op &O) {
    ++Size;
    Gates += isRealGate(O);
    HasProducts |= isGatedProduct(O);
    IsRepeatable &=
        O.isPure() || O.is(Opcode::If) || O.is(Opcode::Yield) ||
        O.is(Opcode::Shuffle) || O.is(Opcode::Tiles) ||
        (O.is(Opcode::Load) && !O.IsVolatile && !mayBeLocal(O, Mem));
  });
  return IsRepeatable &&
         (HasProducts || Size <= std::min(MostOps, Gates * MostOpsForAGate)) &&
         maxIterations(For).value_or(FewestIterations) >= FewestIterations;
}

/// Whether \p O gives a NaN if it makes use of a NaN in operand \p I, and takes
/// no notice of the sign of a zero there.
static bool passesNaNs(const Op &O, unsigned I) {
  switch (O.Code) {
  case Opcode::Add:
  case Opcode::Sub:
  case Opcode::Mul:
  case Opcode::Neg:
  case Opcode::Select:
  case Opcode::Tiles:
    return true;
  case Opcode::Gate:
    return isRealGate(O);
  case Opcode::Convert:
    return O.result()->Ty->isReal();
  case Opcode::Div:
    return I == 0;
  case Opcode::Shuffle:
    return I == 1;
  default:
    return false;
  }
}

/// Finds the values that depend on a gate in \p For. Returns whether a NaN
/// among them cannot turn into a number, or decide anything.
static bool findGated(Op &For, llvm::DenseSet<Value *> &Gated) {
  bool IsSafe = true;
  size_t Before = 0;
  do {
    Before = Gated.size();
    For.walk([&](Op &O) {
      if (isRealGate(O) || isGatedProduct(O))
        Gated.insert_range(O.Results);
      if (!O.Regions.empty())
        forEachEdge(O, [&](Value *From, Value *To) {
          if (Gated.contains(From))
            Gated.insert(To);
        });
      else if (!O.is(Opcode::Yield))
        for (auto [I, V] : llvm::enumerate(O.operands()))
          if (Gated.contains(V) && (IsSafe &= passesNaNs(O, I)))
            Gated.insert_range(O.Results);
    });
  } while (IsSafe && Gated.size() != Before);
  return IsSafe;
}

static Value *needsGates(Builder &B, Value *V) {
  if (V->Ty->isNarrow())
    V = B.convert(V, B.module().realTy(32));
  Op *Test = B.inert("clad::detail::needs_gates($0)", V, B.module().boolTy());
  Test->IsPure = true;
  return Test->result();
}

static void tryWithoutGates(Op &For, const llvm::DenseSet<Value *> &Gated) {
  Builder B(&For);
  Module &M = For.module();
  ValueMap First, Second;
  Op *Fast = B.clone(For, First);
  Fast->Regions[0]->walk([](Op &O) {
    if (isRealGate(O))
      O.replaceWith(O.operand(1));
    else if (isGatedProduct(O))
      O.setKind(TileKind::Product);
  });
  Value *Repeats = M.boolean(false);
  for (Value *Result : For.Results) {
    if (Gated.contains(Result))
      Repeats = B.binary(Opcode::Or, Repeats, needsGates(B, First(Result)));
  }
  if (For.any([](Op &O) { return O.mixesLanes(); })) {
    Op *Any =
        B.create(Opcode::Vote, {M.constant(M.intTy(32, false), -1), Repeats},
                 M.boolTy());
    Any->setKind(VoteKind::Any);
    Repeats = Any->result();
  }
  Op *If = B.createIf(Repeats);
  Builder(If->Regions[0]).clone(For, Second)->Unroll = 1;
  Values Results;
  for (Value *Result : For.Results)
    Results.push_back(
        Gated.contains(Result)
            ? addIfResult(*If, Second(Result), First(Result), Result->Name)
            : First(Result));
  For.replaceWith(Results);
}

void ungateLoops(Function &Kernel) {
  if (!Kernel.HasDistinctArguments)
    return;
  PointsTo Mem(Kernel);
  std::vector<Op *> Loops;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::For) && isCandidate(O, Mem))
      Loops.push_back(&O);
  });
  for (Op *For : Loops)
    if (llvm::DenseSet<Value *> Gated; findGated(*For, Gated))
      tryWithoutGates(*For, Gated);
}

namespace {

/// Arithmetic behind gates, and the updates that can wait for its end.
class Stretches {
public:
  explicit Stretches(Function &Kernel) : Mem(Kernel) {}

  void visit(Block &B) {
    // The inputs of a stretch stay in registers to its end.
    constexpr unsigned MostWaiting = 16;
    for (Op *O : B.snapshot()) {
      bool Follows = llvm::any_of(O->freeValues(), [&](Value *V) {
        return Arithmetic.contains(V->Def);
      });
      if (isGated(*O, Follows))
        Arithmetic.insert(O);
      else if (onlyAdds(*O) && Waiting.size() < MostWaiting)
        Waiting.push_back(O);
      else if (Follows || !mayOvertake(*O))
        finish(*O);
    }
  }

private:
  bool isGated(Op &O, bool Follows) const {
    return isRealGate(O) ||
           (Follows && O.isPure() &&
            llvm::all_of(llvm::enumerate(O.operands()), [&](auto Use) {
              return !Arithmetic.contains(Use.value()->Def) ||
                     passesNaNs(O, Use.index());
            }));
  }

  static bool onlyAdds(Op &O) {
    return O.is(Opcode::Accumulate)
               ? O.kind<Sharing>() != Sharing::Block
               : O.is(Opcode::If) && O.Results.empty() && !O.any([](Op &Inner) {
                   return !Inner.isPure() && !Inner.is(Opcode::Accumulate) &&
                          !Inner.is(Opcode::If) && !Inner.is(Opcode::Yield);
                 });
  }

  bool mayOvertake(Op &O) const {
    if (O.isPure())
      return true;
    ObjectSet Examined = examinedBy(O, Mem);
    return !O.is(Opcode::Yield) && !Mem.effectsOf(O).Synchronises &&
           !O.any([](Op &Inner) { return Inner.isLoop(); }) &&
           llvm::none_of(Waiting, [&](Op *A) {
             return Mem.effectsOf(*A).Writes.intersects(Examined);
           });
  }

  void finish(Op &End) {
    llvm::SetVector<Value *> Results;
    auto NoteUses = [&](Op &User) {
      for (Value *V : User.freeValues())
        if (Arithmetic.contains(V->Def))
          Results.insert(V);
    };
    for (Op *O : Waiting)
      NoteUses(*O);
    for (Op *O = &End; O && !Arithmetic.empty(); O = O->next())
      NoteUses(*O);
    // A gate costs a select, and keeps a product from being fused with its sum.
    constexpr size_t CostOfTest = 8;
    size_t Gates =
        llvm::count_if(Arithmetic, [](Op *O) { return isRealGate(*O); });
    if (!Results.empty() && 2 * Gates > Results.size() + CostOfTest)
      ungate(End, Results.getArrayRef());
    Arithmetic.clear();
    Waiting.clear();
  }

  /// Copies \p O, and the products that lead to it. Their inputs are hidden
  /// from
  /// the compiler, which would otherwise keep the first run's for this one.
  static void repeat(Op &O, Builder &B, ValueMap &Map, unsigned Depth) {
    constexpr unsigned MaxDepth = 2;
    for (Value *V : O.operands()) {
      if (Map.contains(V) || !V->block() || !V->Ty->isReal() ||
          V->Ty->isNarrow() || V->Ty->Size > 8)
        continue;
      if (Depth < MaxDepth && V->definedBy(Opcode::Mul) &&
          V->block() == O.Parent)
        repeat(*V->Def, B, Map, Depth + 1);
      else
        Map[V] = pin(B, V);
    }
    B.clone(O, Map);
  }

  void ungate(Op &End, llvm::ArrayRef<Value *> Results) {
    Builder B(&End);
    ValueMap Fast, Slow;
    for (Op *O : Arithmetic)
      if (isRealGate(*O))
        Fast.try_emplace(O->result(), Fast(O->operand(1)));
      else
        Builder(O).clone(*O, Fast);
    Value *Sum = nullptr;
    for (Value *V : Results)
      Sum = Sum ? B.add(Sum, B.convert(Fast(V), Sum->Ty)) : Fast(V);
    Op *If = B.createIf(needsGates(B, Sum));
    Builder Rare(If->Regions[0], End.Loc);
    for (Op *O : Arithmetic)
      repeat(*O, Rare, Slow, 0);
    for (Value *V : Results)
      V->replaceWith(addIfResult(*If, Slow(V), Fast(V), V->Name));
    for (Op *O : Arithmetic)
      O->erase();
    for (Op *O : Waiting)
      O->moveBefore(&End);
  }

  PointsTo Mem;
  llvm::SetVector<Op *> Arithmetic;
  llvm::SmallVector<Op *> Waiting;
};

} // namespace

void ungateStretches(Function &Kernel) {
  constexpr unsigned MostOps = 4000;
  if (!Kernel.HasDistinctArguments || peakRegisters(Kernel) > MostRegisters)
    return;
  std::vector<Block *> Hot;
  Kernel.Body->walk([&](Op &O) {
    // A loop that is not to be unrolled is a fallback, which seldom runs.
    bool IsRare = false;
    for (Op *Outer = &O; Outer; Outer = Outer->parentOp())
      IsRare |= Outer->Unroll == 1;
    if (!IsRare && (O.isLoop() || isInLoop(O)))
      for (Block *B : O.Regions)
        if (sizeOf(*B) <= MostOps)
          Hot.push_back(B);
  });
  Stretches Pass(Kernel);
  for (Block *B : llvm::reverse(Hot))
    Pass.visit(*B);
}

} // namespace clad
