//===- RegisterCaching.cpp - Keeps a row in registers ---------------------===//
//
// A normalisation or a softmax passes over one row several times, and so does
// its reverse. Here the first iterations of those loops are unrolled. What they
// load from the row is loaded once, all together, and what they add to one
// adjoint is summed in registers. Sums for elements that all blocks share, such
// as those of a weight for each column, stay there while a block does the work
// of many.
//
// A load may be shared if nothing writes its memory, and the loop that made it
// first has run whenever a later one does. A sum may wait if the kernel does
// nothing to its memory but add to it. Further iterations run as they did.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Variants.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Analysis/Uniformity.h"
#include "Schedule/Cooperation.h"
#include "llvm/ADT/Sequence.h"

#include "llvm/ADT/MapVector.h"

namespace clad {
using namespace ir;
namespace {

constexpr uint64_t RowBytes = 96 * 4, SumBytes = 64 * 4;
/// In elements of one array.
constexpr int64_t Longest = 32, Shortest = 8;
/// Of the kernel's work.
constexpr double LeastShare = 0.25;

/// The elements, one for each iteration, that some accesses have in common.
struct Row {
  llvm::SmallVector<Op *> Accesses;
  bool IsCommonToBlocks = false;
  Value *Array = nullptr;

  Op &first() const { return *Accesses[0]; }
  bool isSum() const { return first().is(Opcode::Accumulate); }
};

class RowKeeper {
public:
  RowKeeper(Function &Kernel, Indices &Index)
      : Kernel(Kernel), M(Kernel.module()), Mem(Kernel), Uniform(Kernel, Mem),
        Index(Index) {}

  bool plan(bool AreShort) {
    findLoops();
    double Share = 0;
    for (Op *For : Loops)
      Share += costOf(*For) / costOf(*Kernel.Body);
    if (Loops.size() < 2 || Share < LeastShare)
      return false;
    for (Op &O : Kernel.Body->Ops)
      Examined |= examinedBy(O, Mem);
    std::map<std::tuple<Value *, Polynomial, bool, const Type *>, size_t> Seen;
    for (Op *For : Loops) {
      for (Op &O : For->Regions[0]->Ops) {
        if (!canBeKept(O, *For))
          continue;
        Value *Element = O.operand(0);
        auto [It, IsNew] =
            Seen.try_emplace({decompose(Element).Root, Index.expand(Element),
                              O.is(Opcode::Accumulate), accessedType(O)},
                             Rows.size());
        if (IsNew)
          Rows.push_back({{&O}, !(Uniform.of(Element) & Uniformity::Blocks)});
        else if (O.is(Opcode::Accumulate) ||
                 follows(O, Rows[It->second].first()))
          Rows[It->second].Accesses.push_back(&O);
      }
    }
    // The cache holds what all blocks read, and a lone sum need not wait.
    llvm::erase_if(Rows, [&](Row &R) {
      return R.IsCommonToBlocks ? !R.isSum() || !CanLoop
                                : R.isSum() && R.Accesses.size() == 1;
    });
    if (llvm::none_of(Rows, [](Row &R) {
          return R.IsCommonToBlocks || R.Accesses.size() > 1;
        }))
      return false;
    uint64_t Own = 0, Common = 0;
    int64_t Width = 1;
    std::map<Value *, int64_t> Lanes;
    for (Row &R : Rows) {
      (R.IsCommonToBlocks ? Common : Own) +=
          std::max<uint64_t>(accessedType(R.first())->Size, 4);
      Width = std::max(Width, ++Lanes[decompose(R.first().operand(0)).Root]);
    }
    // Common sums need the registers more, and vectors are quick to load again.
    if (Common && Width > 1 && (Common + Own) * Longest > RowBytes * Width) {
      llvm::erase_if(Rows, [](Row &R) { return !R.IsCommonToBlocks; });
      Own = 0;
    }
    // A row that a whole block shares has fewer elements for each thread.
    Value *Step = Loops[0]->operand(2);
    Length = (Step->isConstant() && Step->Int <= 2 * WarpSize * Width
                  ? Longest
                  : Longest / 2) /
             Width;
    while (Own * Length > RowBytes)
      Length /= 2;
    bool Pays = Length * Width >= Shortest;
    Length /= AreShort ? 4 : 1;
    if (Common * Length > SumBytes)
      llvm::erase_if(Rows, [](Row &R) { return R.IsCommonToBlocks; });
    return Pays && Length > 0;
  }

  /// With fewer iterations than this, the registers would mostly be idle.
  std::pair<Polynomial, Polynomial> condition() {
    return {Index.expand(Loops[0]->operand(1)),
            Index.expand(Loops[0]->operand(2)) * (Length / 4) + 1};
  }

  void apply() {
    for (Row &R : Rows) {
      Builder Top(Kernel.Body->front());
      R.Array =
          Top.allocaOf(M.arrayOf(accessedType(R.first()), Length),
                       decompose(R.first().operand(0)).Root->Name + "_row");
      R.Array->Def->Imm = R.isSum();
    }
    for (Op *For : Loops)
      fill(*For);
    llvm::SmallVector<Op *> Late;
    llvm::MapVector<std::tuple<Value *, Op *, unsigned>,
                    llvm::SmallVector<Row *>>
        Vectors;
    for (Row &R : Rows)
      if (R.isSum())
        Vectors[{decompose(R.first().operand(0)).Root, R.first().parentOp(),
                 R.IsCommonToBlocks}]
            .push_back(&R);
    for (llvm::ArrayRef<Row *> Lanes : llvm::make_second_range(Vectors)) {
      if (Op *Flush = flush(Lanes); Lanes[0]->IsCommonToBlocks) {
        for (Row *R : Lanes)
          Late.push_back(R->Array->Def);
        Late.push_back(Flush);
      }
    }
    for (Op *For : Loops)
      split(*For);
    if (!Late.empty())
      sumOverBlocks(Late);
  }

  bool CanLoop = false;

private:
  /// The most loops outside of others that pass over the same range.
  void findLoops() {
    constexpr unsigned MostOps = 600;
    std::map<std::array<Polynomial, 3>, std::vector<Op *>> Ranges;
    Kernel.Body->walk([&](Op &O) {
      if (!O.is(Opcode::For) || O.kind<Opcode>() != Opcode::Lt || isInLoop(O) ||
          O.Unroll == 1 || sizeOf(*O.Regions[0]) > MostOps ||
          O.any([&](Op &Inner) {
            return &Inner != &O && !Inner.isPure() && !isAccess(Inner) &&
                   !Inner.is(Opcode::If) && !Inner.is(Opcode::Yield);
          }) ||
          !(Uniform.of(O.operand(0)) & Uniformity::Lanes) ||
          (Uniform.of(O.operand(0)) & Uniformity::Blocks) ||
          !llvm::all_of(llvm::seq(3),
                        [&](int I) { return isComputable(O.operand(I), O); }))
        return;
      std::array Range = {Index.expand(O.operand(0)),
                          Index.expand(O.operand(1)),
                          Index.expand(O.operand(2))};
      if (!Index.isKnownAtLaunch(Range[1]) || !Index.isKnownAtLaunch(Range[2]))
        return;
      Ranges[Range].push_back(&O);
      if (Ranges[Range].size() > Loops.size())
        Loops = Ranges[Range];
    });
  }

  /// Whether arithmetic makes \p V from the arguments and the iteration of \p
  /// For.
  static bool isComputable(Value *V, Op &For) {
    if (!V->Def)
      return !V->Owner || !V->Owner->Parent || V == Loop(For).iteration() ||
             V == Loop(For).variable();
    return isSpeculatable(*V->Def) &&
           llvm::all_of(V->Def->operands(),
                        [&](Value *X) { return isComputable(X, For); });
  }

  bool canBeKept(Op &O, Op &For) {
    if (!isAccess(O) || O.IsVolatile || !accessedType(O)->isReal() ||
        isInvariant(O.operand(0), For) ||
        !Mem.isIn(O.operand(0), Space::Global) ||
        !isComputable(O.operand(0), For))
      return false;
    ObjectSet Objects = Mem.aliasesOf(Mem.targets(O.operand(0)));
    if (O.is(Opcode::Accumulate))
      return O.kind<Sharing>() != Sharing::Block &&
             !Objects.intersects(Examined);
    return O.IsFirst ||
           (O.is(Opcode::Load) && !Objects.intersects(Mem.total().Writes));
  }

  /// Whether the load \p Earlier has been made whenever \p Later is.
  static bool follows(Op &Later, Op &Earlier) {
    Facts Known = factsAt(Later);
    for (Op *O = Earlier.parentOp(); Op *If = O->parentOp(); O = If) {
      const auto *Fact = Known.find(If->operand(0));
      if (Fact == Known.end() || Fact->second != (O->Parent == If->Regions[0]))
        return false;
    }
    return true;
  }

  /// Builds an unrolled loop over the first iterations of \p For. \p B moves
  /// into it, and \p Map gets the iteration. Returns it, and whether that
  /// iteration is made.
  std::pair<Op *, Value *> unrolled(Op &For, Builder &B, ValueMap &Map) {
    Loop Old(For);
    auto Number = [&](int64_t N) { return B.constantLike(Old.iteration(), N); };
    Op *Head = B.createFor(Number(0), Number(Length), Number(1));
    Head->Unroll = -1;
    Value *Trip = Loop(*Head).variable();
    Trip->Name = "slot";
    B.moveToEnd(Head->Regions[0]);
    ValueMap Bounds;
    Value *Variable =
        B.add(computeAgain(For.operand(0), B, Bounds),
              B.mul(Trip, computeAgain(For.operand(2), B, Bounds)));
    Variable->Name = Old.variable()->Name;
    Map[Old.iteration()] = Trip;
    Map[Old.variable()] = Variable;
    return {Head, B.binary(Opcode::Lt, Variable,
                           computeAgain(For.operand(1), B, Bounds))};
  }

  static Value *slotOf(const Row &R, Builder &B, Value *Trip) {
    return B.index(R.Array, Trip, R.Array->Ty->Element->Element);
  }

  /// Loads the rows that \p For is the first to read. An iteration that is not
  /// made loads the first one's elements, since a branch would wait for each.
  void fill(Op &For) {
    Builder B(&For);
    ValueMap Map;
    B.moveToEnd(B.createIf(B.binary(Opcode::Lt, For.operand(0), For.operand(1)))
                    ->Regions[0]);
    Value *IsMade = unrolled(For, B, Map).second,
          *Slot = Map(Loop(For).iteration());
    Map[Loop(For).iteration()] =
        B.select(IsMade, Slot, B.constantLike(Slot, 0));
    Map[Loop(For).variable()] =
        B.select(IsMade, Map(Loop(For).variable()), For.operand(0));
    for (const Row &R : Rows) {
      if (R.isSum() || R.first().parentOp() != &For)
        continue;
      Value *V = B.load(computeAgain(R.first().operand(0), B, Map),
                        accessedType(R.first()));
      B.store(slotOf(R, B, Slot), V);
    }
  }

  /// The elements of an iteration exist if one of them has a sum.
  Op *flush(llvm::ArrayRef<Row *> Lanes) {
    Op &For = *Lanes[0]->first().parentOp();
    Builder B(Kernel.Body, Lanes[0]->first().Loc);
    ValueMap Map;
    Op *Head = unrolled(For, B, Map).first;
    Values Sums;
    Value *HasAny = M.boolean(false);
    for (Row *R : Lanes) {
      Value *Sum = Sums.emplace_back(B.load(
          slotOf(*R, B, Map(Loop(For).iteration())), accessedType(R->first())));
      HasAny = B.binary(Opcode::Or, HasAny,
                        B.binary(Opcode::Ne, Sum, B.constantLike(Sum, 0)));
    }
    B.moveToEnd(B.createIf(HasAny)->Regions[0]);
    for (auto [R, Sum] : llvm::zip_equal(Lanes, Sums))
      B.create(Opcode::Accumulate,
               {computeAgain(R->first().operand(0), B, Map), Sum})
          ->setKind(Sharing::Scattered);
    return Head;
  }

  void copyBody(Loop Old, Builder &B, ValueMap &Map) {
    std::vector<Op *> Ops = Old.body()->snapshot();
    for (Op *O : llvm::drop_end(Ops)) {
      const auto *R = llvm::find_if(Rows, [&](Row &Each) {
        return llvm::is_contained(Each.Accesses, O);
      });
      if (R == Rows.end()) {
        Op *Copy = B.clone(*O, Map);
        // An atomic does not wait for its element, as a load in each branch
        // would.
        if (Copy->is(Opcode::Accumulate) &&
            Copy->kind<Sharing>() == Sharing::Owned &&
            Mem.isIn(O->operand(0), Space::Global))
          Copy->setKind(Sharing::Scattered);
        continue;
      }
      Value *Slot = slotOf(*R, B, Map(Old.iteration()));
      Value *Held = B.load(Slot, accessedType(*O));
      if (R->isSum())
        B.store(Slot, B.add(Held, Map(O->operand(1))));
      else
        Map[O->result()] = Held;
      if (O->is(Opcode::Exchange))
        B.store(Map(O->operand(0)), Map(O->operand(1)));
    }
  }

  /// Takes the first iterations out of \p For, which keeps the order of all.
  void split(Op &For) {
    Loop Old(For);
    Builder Before(&For), B(For.IsReversed ? For.next() : &For);
    B.Loc = For.Loc;
    ValueMap Map;
    auto [Head, IsMade] = unrolled(For, B, Map);
    Head->IsReversed = For.IsReversed;
    Loop New(*Head);
    for (unsigned I = 0; I < Old.size(); ++I)
      Map[Old.current(I)] =
          New.current(New.add(Old.initial(I), Old.current(I)->Name));
    Op *If = B.createIf(IsMade);
    B.moveToEnd(If->Regions[0]);
    copyBody(Old, B, Map);
    for (unsigned I = 0; I < Old.size(); ++I)
      New.setNext(I, addIfResult(*If, Map(Old.next(I)), New.current(I)));

    Value *Skipped = Before.constantLike(Old.iteration(), Length);
    Values Results = {iterationsOf(Before, For)};
    Value *First = variableAt(Before, For, For.operand(0), Skipped);
    Loop Rest(*Before.createFor(First, For.operand(1), For.operand(2)));
    Op &Tail = *Rest.body()->Parent;
    Tail.IsReversed = For.IsReversed;
    Tail.Unroll = 1;
    Rest.variable()->Name = Old.variable()->Name;
    Old.iteration()->replaceWith(
        Builder(Rest.body()).add(Rest.iteration(), Skipped));
    Old.variable()->replaceWith(Rest.variable());
    for (unsigned I = 0; I < Old.size(); ++I) {
      Rest.add(For.IsReversed ? Old.initial(I) : New.final(I));
      Old.current(I)->replaceWith(Rest.current(I));
      Rest.setNext(I, Old.next(I));
      if (For.IsReversed)
        Head->setOperand(3 + I, Rest.final(I));
      Results.push_back((For.IsReversed ? New : Rest).final(I));
    }
    Old.body()->spliceBefore(Rest.body()->yield());
    For.replaceWith(Results);
  }

  /// \p Late has each array that outlives a block, and the loop that flushes
  /// it.
  void sumOverBlocks(llvm::ArrayRef<Op *> Late) {
    Op &Blocks = putInBlockLoop(Kernel);
    for (Op *O : Late)
      O->moveBefore(O->isLoop() ? Kernel.Body->yield() : &Blocks);
  }

  Function &Kernel;
  Module &M;
  PointsTo Mem;
  Uniformity Uniform;
  Indices &Index;
  ObjectSet Examined;
  std::vector<Op *> Loops;
  llvm::SmallVector<Row> Rows;
  int64_t Length = 0;
};

} // namespace

bool cacheRowsInRegisters(Function &Kernel, Variant &Large, bool AreShort) {
  AccessModel Model(Kernel);
  RowKeeper Pass(Kernel, Model.Index);
  Pass.CanLoop = canLoopOverBlocks(Kernel, /*MayWait=*/true);
  if (!Pass.plan(AreShort))
    return false;
  auto [Bound, Least] = Pass.condition();
  Large.Needs.add({Model.condition(detail::plan::at_least, Bound, Least)},
                  Model.Code);
  Large.Decisions.push_back(
      std::string(AreShort ? "short" : "long") +
      " rows stay in registers between the passes over them");
  Pass.apply();
  return true;
}

} // namespace clad
