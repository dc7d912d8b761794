//===- Broadcast.cpp - The reverse of a sum is a broadcast ----------------===//
//
// The reverse of a sum tree, or of a sum by shuffles, is linear. It is run
// here, on a seed of 1 in the first element and 0 in the rest, for each likely
// size of the block. If that leaves 1 everywhere, the kernel tests for such a
// block and such seeds, and copies the first element to all. Otherwise it runs
// the tree.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Passes.h"

#include "Analysis/Control.h"
#include "Analysis/OneThread.h"
#include "Analysis/PointsTo.h"

#include "Analysis/Polynomial.h"
#include "Schedule/Cooperation.h"
#include "llvm/ADT/Sequence.h"

#include <map>

namespace clad {
using namespace ir;
namespace {

constexpr int64_t LargestBlock = 1024;

/// Sums of the elements of one shared array, between barriers.
class Tree {
public:
  /// Takes in \p O, if it is a part of such a tree.
  bool add(Op &O) {
    Value *Known = Array;
    bool IsOther = O.any([&](Op &Inner) {
      if (isAccess(Inner)) {
        Value *Root = decompose(Inner.operand(0)).Root;
        Known = Known ? Known : Root;
        return Root != Known || !Root->Var || !Root->Var->IsAdjoint ||
               Root->Var->Where != Space::Shared || Inner.is(Opcode::Atomic) ||
               Inner.is(Opcode::Exchange) ||
               accessedType(Inner) != cellOf(Root);
      }
      return llvm::any_of(Inner.Results,
                          [&](Value *V) {
                            return V->Ty->isReal() && !Inner.is(Opcode::Add);
                          }) ||
             !(Inner.isPure() || !Inner.Regions.empty() ||
               Inner.is(Opcode::Yield) || isPlainBarrier(Inner));
    });
    // What puts the seed there comes before the tree.
    IsOther |= llvm::any_of(
        O.freeValues(), [](Value *V) { return V->block() && V->Ty->isReal(); });
    if (IsOther || O.Results.size() > unsigned{O.isLoop()} ||
        O.is(Opcode::While))
      return false;
    Array = Known;
    Ops.push_back(&O);
    return true;
  }

  /// The sizes of the block for which it broadcasts, as bits.
  int64_t sizes() {
    constexpr unsigned FewestPhases = 5;
    int64_t Sizes = 0;
    // Only then is the whole block known to be here.
    if (llvm::none_of(Ops, [](Op *O) { return O->any(isBlockBarrier); }))
      return 0;
    for (int64_t Size = WarpSize; Array && Size <= LargestBlock; Size *= 2) {
      Phases.clear();
      if ((Array->Var->IsDynamic ||
           Size * cellOf(Array)->Size <= Array->Var->Ty->Size) &&
          llvm::all_of(llvm::seq(Size),
                       [&](int64_t Rank) { return trace(Size, Rank); }) &&
          Phases.size() >= FewestPhases && spreadsFirst(Size))
        Sizes |= Size;
    }
    return Sizes;
  }

  void replace(int64_t Sizes) {
    Builder B(Ops.back()->next());
    B.Loc = Ops.back()->Loc;
    Module &M = B.module();
    const Type *Ty = cellOf(Array);
    Value *Size = B.geometry(Geometry::BlockDimX),
          *Rank = B.geometry(Geometry::ThreadX);
    auto Number = [&](int64_t N) { return B.constantLike(Size, N); };
    Value *Rows =
        B.mul(B.geometry(Geometry::BlockDimY), B.geometry(Geometry::BlockDimZ));
    Value *Fits =
        B.both(B.binary(Opcode::Eq, Rows, Number(1)),
               B.both(B.binary(Opcode::Eq, B.both(Size, Number(Sizes)), Size),
                      B.binary(Opcode::Eq, B.both(Size, B.sub(Size, Number(1))),
                               Number(0))));
    Value *IsFirst = B.binary(Opcode::Eq, Rank, Number(0));
    B.create(Opcode::Barrier);
    Value *IsClear = B.guarded(
        Fits,
        [&](Builder &In) {
          Value *Seed = In.load(In.index(Array, Rank, Ty), Ty);
          return In.binary(Opcode::Or, IsFirst,
                           In.binary(Opcode::Eq, Seed, M.constant(Ty, 0)));
        },
        M.boolean(false));
    Op *All = B.create(Opcode::Barrier, IsClear, M.boolTy());
    All->setKind(BarrierKind::And);
    All->result()->Name = "broadcasts";
    Op *If = B.createIf(All->result());
    B.create(Opcode::Barrier);
    B.moveToEnd(Builder(If->Regions[0]).createIf(IsFirst)->Regions[1]);
    B.store(B.index(Array, Rank, Ty),
            B.load(B.index(Array, Number(0), Ty), Ty));
    for (Op *O : Ops) {
      if (O->isLoop()) {
        Builder Before(If);
        O->result()->replaceWith(iterationsOf(Before, *O));
        O->Results.clear();
        O->addResult(O->operand(0)->Ty);
      }
      O->moveBefore(If->Regions[1]->yield());
    }
  }

private:
  /// An element gets, or has added to it, the sum of some as they were.
  struct Write {
    int64_t Cell;
    llvm::SmallVector<int64_t, 2> Sources;
    bool Adds;
  };

  static const Type *cellOf(Value *Root) {
    const Type *Ty = Root->Var->Ty;
    return Ty->isArray() ? Ty->Element : Ty;
  }

  static bool isPlainBarrier(const Op &O) {
    return (O.is(Opcode::Barrier) || O.is(Opcode::WarpBarrier)) &&
           O.Results.empty();
  }

  bool trace(int64_t Size, int64_t Rank) {
    OneThread Thread({Size, 1, 1}, Rank);
    Phase = 0;
    Loaded.clear();
    Written.clear();
    return llvm::all_of(Ops, [&](Op *O) { return trace(*O, Thread); });
  }

  bool trace(Op &O, OneThread &Thread) {
    auto TraceAll = [&](Block &B) {
      return llvm::all_of(B.Ops,
                          [&](Op &Inner) { return trace(Inner, Thread); });
    };
    if (O.isLoop())
      return Thread.forEachIteration(O,
                                     [&] { return TraceAll(*O.Regions[0]); });
    if (O.isBarrier()) {
      ++Phase;
      Loaded.clear();
      Written.clear();
    }
    if (O.is(Opcode::Add) && O.result()->Ty->isReal()) {
      auto Sum = Loaded.lookup(O.operand(0));
      Sum.append(Loaded.lookup(O.operand(1)));
      Loaded[O.result()] = Sum;
      return Loaded.contains(O.operand(0)) && Loaded.contains(O.operand(1));
    }
    if (!O.is(Opcode::If) && !isAccess(O))
      return true;
    std::optional<int64_t> First = Thread.valueOf(O.operand(0));
    if (!First || O.is(Opcode::If))
      return First && TraceAll(*O.Regions[!*First]);
    int64_t Cell = *First / static_cast<int64_t>(cellOf(Array)->Size);
    if (O.is(Opcode::Load)) {
      Loaded[O.result()] = {Cell};
      return !llvm::is_contained(Written, Cell);
    }
    Written.push_back(Cell);
    Phases[Phase].push_back(
        {Cell, Loaded.lookup(O.operand(1)), O.is(Opcode::Accumulate)});
    return Loaded.contains(O.operand(1)) || O.operand(1)->is(0);
  }

  bool spreadsFirst(int64_t Size) const {
    std::vector<int64_t> Elements(Size);
    Elements[0] = 1;
    auto IsInside = [&](int64_t Cell) { return Cell >= 0 && Cell < Size; };
    for (const auto &[Number, Writes] : Phases) {
      const std::vector<int64_t> Before = Elements;
      for (const Write &W : Writes) {
        if (!IsInside(W.Cell) || !llvm::all_of(W.Sources, IsInside))
          return false;
        Elements[W.Cell] *= W.Adds;
        for (int64_t Source : W.Sources)
          Elements[W.Cell] += Before[Source];
      }
    }
    return llvm::all_of(Elements, [](int64_t N) { return N == 1; });
  }

  Value *Array = nullptr;
  llvm::SmallVector<Op *> Ops;
  std::map<unsigned, std::vector<Write>> Phases;
  // Of the thread that is being traced, since its last barrier.
  unsigned Phase = 0;
  llvm::DenseMap<Value *, llvm::SmallVector<int64_t, 2>> Loaded;
  llvm::SmallVector<int64_t> Written;
};

/// If \p For reverses `v += shuffle(v)` so that a seed in the first lane of
/// each group reaches all of the group once, the size of a group.
std::optional<int64_t> groupOfShuffleSum(Op &For) {
  Loop L(For);
  uint64_t Iterations = constantIterations(For).value_or(0);
  Op *Sum = L.size() == 1 ? L.next(0)->definedBy(Opcode::Add) : nullptr;
  Op *Back = Sum ? Sum->operand(1)->definedBy(Opcode::Shuffle) : nullptr;
  if (!Back || Iterations < 3 || Iterations > 5 || !Back->IsReversed ||
      Back->IsDivergent || Sum->operand(0) != L.current(0) ||
      Back->operand(1) != L.current(0) ||
      llvm::any_of(L.body()->Ops, [&](Op &O) {
        return &O != Back && !O.isPure() && !O.is(Opcode::Yield);
      }))
    return std::nullopt;
  int64_t Group = int64_t{1} << Iterations;
  OneThread Thread({WarpSize, 1, 1}, 0);
  int64_t Seen = 0;
  auto Kind = Back->kind<ShuffleKind>();
  // Each step along another bit doubles the lanes that have the seed.
  bool Doubles = Thread.forEachIteration(For, [&] {
    int64_t Distance = Thread.valueOf(Back->operand(2)).value_or(0);
    Seen |= Distance;
    return Thread.valueOf(Back->operand(3)).value_or(0) >= Group &&
           llvm::isPowerOf2_64(Distance);
  });
  bool UsesThreads = llvm::any_of(For.freeValues(), [](Value *V) {
    return V->block() && !V->Ty->isReal();
  });
  if (!Doubles || UsesThreads || Seen != Group - 1 ||
      (Kind != ShuffleKind::Down && Kind != ShuffleKind::Xor))
    return std::nullopt;
  return Group;
}

void broadcastInWarp(Op &For, int64_t Group) {
  Loop L(For);
  Builder B(&For);
  Module &M = For.module();
  Value *Seed = L.initial(0), *Everyone = M.constant(M.intTy(32, false), -1);
  Value *Place = B.both(laneOf(B), B.constantLike(Everyone, Group - 1));
  Value *IsClear = B.binary(
      Opcode::Or, B.binary(Opcode::Eq, Place, B.constantLike(Place, 0)),
      B.binary(Opcode::Eq, Seed, B.constantLike(Seed, 0)));
  Op *All = B.create(Opcode::Vote, {Everyone, IsClear}, Everyone->Ty);
  All->setKind(VoteKind::Ballot);
  Value *Broadcasts = B.binary(Opcode::Eq, All->result(), Everyone);
  Broadcasts->Name = "broadcasts";
  Op *If = B.createIf(Broadcasts);
  Op *Copy = Builder(If->Regions[0], For.Loc)
                 .create(Opcode::Shuffle,
                         {Everyone, Seed, M.constant(M.intTy(), 0),
                          M.constant(M.intTy(), Group)},
                         Seed->Ty);
  ValueMap Map;
  Op *Slow = Builder(If->Regions[1]).clone(For, Map);
  For.replaceWith(
      {iterationsOf(B, For),
       addIfResult(*If, Copy->result(), Slow->result(1), L.final(0)->Name)});
}

void visit(Block &B) {
  Tree Current;
  auto Finish = [&] {
    if (int64_t Sizes = Current.sizes())
      Current.replace(Sizes);
    Current = {};
  };
  for (Op *O : B.snapshot()) {
    if ((O->isPure() && !O->result()->Ty->isReal()) ||
        (!O->is(Opcode::Yield) && Current.add(*O)))
      continue;
    Finish();
    // Only a seed that some threads lack is likely to be in the first lanes.
    std::optional<int64_t> Group =
        O->is(Opcode::For) ? groupOfShuffleSum(*O) : std::nullopt;
    Op *Source = Group ? Loop(*O).initial(0)->Def : nullptr;
    if (Group && Source &&
        (Source->is(Opcode::If) || Source->is(Opcode::Select)))
      broadcastInWarp(*O, *Group);
    else
      for (Block *Inner : O->Regions)
        visit(*Inner);
  }
}

} // namespace

void broadcastSeeds(Function &Kernel) {
  if (Kernel.HasDistinctArguments)
    visit(*Kernel.Body);
}

} // namespace clad
