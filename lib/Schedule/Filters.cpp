//===- Filters.cpp - Transposes a filter over a shared tile ---------------===//
//
//   for j: d_s[c + j] += seed * w[j]
//
// becomes, with one atomic in place of many,
//
//   seeds[c] += seed
//   barrier
//   thread e:  d_s[e] += sum over j of seeds[e - j] * w[j]
//
// Nothing need be known of `c`. The term must be the seed times something that
// is the same in the whole block, so that seeds which meet may be summed first.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Canonicalize/Passes.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Variants.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

class SharedFilter {
public:
  SharedFilter(Op &Update, const PointsTo &Mem, const Uniformity &Uniform,
               Indices &Index)
      : Update(Update), M(Update.module()), Mem(Mem), Uniform(Uniform),
        Index(Index), Tile(decompose(Update.operand(0)).Root),
        Ty(accessedType(Update)) {}

  bool plan() {
    constexpr int64_t FewestTaps = 5, MostTaps = 256, MostBytes = 24 << 10;
    if (!Tile->Var || Tile->Var->Where != Space::Shared ||
        Tile->Var->IsDynamic || !Ty->isReal() || Tile->Var->Ty->Size % Ty->Size)
      return false;
    Count = static_cast<int64_t>(Tile->Var->Ty->Size / Ty->Size);
    Top = &Update;
    for (Op *Outer; (Outer = Top->parentOp()) && !Outer->any(isBlockBarrier);)
      Top = Outer;
    for (Op *Outer = Top->parentOp(); Outer; Outer = Outer->parentOp())
      if (Uniform.ofControl(*Outer) & Uniformity::WithinBlock)
        return false;
    for (Op *Inner = &Update; Inner != Top && addWindow(*Inner->parentOp());)
      Inner = Inner->parentOp();
    while (!Windows.empty() &&
           !(isShifted(Update.operand(0), *Windows.back().For) &&
             seedOf(Update.operand(1), *Windows.back().For)))
      Windows.pop_back();
    int64_t Taps = 1;
    for (const Window &W : Windows) {
      (W.Stride < 0 ? Below : Above) += std::abs(W.Stride) * (W.Length - 1);
      Taps *= W.Length;
    }
    return Taps >= FewestTaps && Taps <= MostTaps &&
           (Count + Below + Above) * static_cast<int64_t>(Ty->Size) <=
               MostBytes &&
           !examinedBy(*Top, Mem).intersects(Mem.targets(Tile));
  }

  void apply() {
    Global Copy = *Tile->Var;
    Copy.Name += "_seeds";
    Copy.Ty = M.arrayOf(Ty, Count + Below + Above);
    Value *Seeds = M.createGlobal(Copy);
    Value *Seed = seedOf(Update.operand(1), *Windows.back().For);

    Builder Start(Top);
    Value *IsUsed = Start.allocaOf(M.boolTy(), "is_used");
    Start.store(IsUsed, M.boolean(false));
    Builder Before(Windows.back().For);
    Before.store(IsUsed, M.boolean(true));
    ValueMap First;
    for (const Window &W : Windows)
      enter(W, Before, number(0), First);
    Value *Bytes = Before.distance(
        computeAgain(Update.operand(0), Before, First, Windows.back().For),
        Tile);
    Value *Place = Before.binary(Opcode::Shr, Before.convert(Bytes, M.intTy()),
                                 number(llvm::Log2_64(Ty->Size)));
    add(Before, Before.index(Seeds, Before.add(Place, number(Above)), Ty),
        Seed);

    Builder B(Top->next());
    B.Loc = Update.Loc;
    // The weights need not exist if no thread reads them.
    Op *Any = B.create(Opcode::Barrier, B.load(IsUsed, M.boolTy()), M.boolTy());
    Any->setKind(BarrierKind::Or);
    Loop Each = eachOf(B, B.select(Any->result(), number(Count), number(0)));
    Builder Inside(Each.body(), B.Loc);
    ValueMap Map;
    Value *Sum = gather(
        Inside, Windows.size(), Map, Seed,
        Inside.index(Seeds, Inside.add(Each.variable(), number(Above)), Ty),
        M.constant(Ty, 0));
    addUnlessZero(Inside, Inside.index(Tile, Each.variable(), Ty), Sum);
    B.create(Opcode::Barrier);
    if (isInLoop(*Top)) {
      Loop Clear = eachOf(B, number(Count + Below + Above));
      Builder Clearing(Clear.body(), B.Loc);
      Clearing.store(Clearing.index(Seeds, Clear.variable(), Ty),
                     M.constant(Ty, 0));
      B.create(Opcode::Barrier);
    }
    Update.erase();
  }

private:
  /// A loop that moves the element by a constant.
  struct Window {
    Op *For;
    int64_t Length, Stride;
  };

  bool addWindow(Op &For) {
    constexpr size_t MostWindows = 4;
    constexpr int64_t Longest = 256;
    auto Length = static_cast<int64_t>(constantIterations(For).value_or(0));
    if (!Length || Length > Longest || Windows.size() == MostWindows)
      return false;
    Polynomial Address = Index.expand(Update.operand(0));
    unsigned Trip = Index.tripOf(For);
    int64_t Stride = (Address - Address.substitute(Trip, 0))
                         .dividedBy(Polynomial::variable(Trip) *
                                    static_cast<int64_t>(Ty->Size))
                         .value_or(0)
                         .asConstant()
                         .value_or(0);
    if (Stride)
      Windows.push_back({&For, Length, Stride});
    return Stride != 0;
  }

  bool isWindowVariable(Value *V) const {
    return llvm::any_of(Windows, [&](const Window &W) {
      return V == Loop(*W.For).iteration() || V == Loop(*W.For).variable();
    });
  }

  /// Whether sums and products make \p V from the windows' variables.
  bool isShifted(Value *V, Op &For) const {
    if (isInvariant(V, For) || isWindowVariable(V))
      return true;
    return V->Def &&
           llvm::is_contained({Opcode::Add, Opcode::Sub, Opcode::Mul,
                               Opcode::Convert, Opcode::Index, Opcode::Field},
                              V->Def->Code) &&
           stripConversions(V, 1) == stripConversions(V) &&
           llvm::all_of(V->Def->operands(),
                        [&](Value *X) { return isShifted(X, For); });
  }

  /// Whether any thread can compute \p V after Top.
  bool isWeight(Value *V, unsigned Depth = 0) const {
    constexpr unsigned MaxDepth = 12;
    if (isWindowVariable(V))
      return true;
    if (isInvariant(V, *Top))
      return !(Uniform.of(V) & Uniformity::WithinBlock);
    Op *O = V->Def;
    if (!O || Depth == MaxDepth)
      return false;
    bool IsConstant = O->is(Opcode::Load) && !O->IsVolatile &&
                      !Mem.aliasesOf(Mem.targets(O->operand(0)))
                           .intersects(Mem.total().Writes) &&
                      !(Uniform.of(V) & Uniformity::WithinBlock);
    return (IsConstant || (O->isPure() && O->numOperands())) &&
           llvm::all_of(O->operands(),
                        [&](Value *X) { return isWeight(X, Depth + 1); });
  }

  /// The value from outside \p For that \p V is a multiple of.
  Value *seedOf(Value *V, Op &For) const {
    if (isInvariant(V, For))
      return V->Ty == Ty && !isWeight(V) ? V : nullptr;
    Op *O = V->Def;
    if (!O)
      return nullptr;
    if (O->is(Opcode::Gate) || O->is(Opcode::Neg))
      return seedOf(O->operands().back(), For);
    if ((O->is(Opcode::Mul) || O->is(Opcode::Div)) && isWeight(O->operand(1)))
      return seedOf(O->operand(0), For);
    return O->is(Opcode::Mul) && isWeight(O->operand(0))
               ? seedOf(O->operand(1), For)
               : nullptr;
  }

  Value *number(int64_t N) const { return M.constant(M.intTy(), N); }

  static void add(Builder &B, Value *Element, Value *V) {
    B.create(Opcode::Accumulate, {Element, V})->setKind(Sharing::Scattered);
  }

  static void enter(const Window &W, Builder &B, Value *Trip, ValueMap &Map) {
    Loop L(*W.For);
    Trip = Map[L.iteration()] = B.convert(Trip, L.iteration()->Ty);
    Map[L.variable()] = variableAt(B, *W.For, W.For->operand(0), Trip);
  }

  /// A loop in which the block visits so many elements.
  Loop eachOf(Builder &B, Value *Elements) const {
    Value *Rank = number(0), *Threads = number(1);
    for (unsigned Axis = 0; Axis < 3; ++Axis) {
      Rank = B.add(
          Rank, B.mul(Threads,
                      B.convert(along(B, Geometry::ThreadX, Axis), M.intTy())));
      Threads = B.mul(
          Threads, B.convert(along(B, Geometry::BlockDimX, Axis), M.intTy()));
    }
    Loop Each(*B.createFor(Rank, Elements, Threads));
    Each.variable()->Name = "element";
    return Each;
  }

  /// The term \p V, with the seed \p New.
  Value *termWith(Builder &B, Value *V, Value *Seed, Value *New,
                  ValueMap &Map) const {
    if (V == Seed)
      return New;
    if (isWeight(V))
      return computeAgain(V, B, Map, Top);
    Op &O = *V->Def;
    if (O.is(Opcode::Gate))
      return termWith(B, O.operand(1), Seed, New, Map);
    for (Value *Operand : O.operands()) {
      Value *Copy = termWith(B, Operand, Seed, New, Map);
      Map[Operand] = Copy;
    }
    return B.clone(O, Map)->result();
  }

  /// Adds to \p Sum the terms along the first \p Depth windows.
  Value *gather(Builder &B, size_t Depth, ValueMap &Map, Value *Seed,
                Value *Centre, Value *Sum) {
    if (!Depth) {
      Value *New = B.load(Centre, Ty);
      return B.add(Sum,
                   B.gate(New, termWith(B, Update.operand(1), Seed, New, Map)));
    }
    const Window &W = Windows[Depth - 1];
    Loop L(*B.createFor(number(0), number(W.Length), number(1)));
    L.body()->Parent->Unroll = -1;
    Builder Inside(L.body(), B.Loc);
    enter(W, Inside, L.variable(), Map);
    L.add(Sum, "sum");
    Centre =
        Inside.index(Centre, Inside.mul(L.variable(), number(-W.Stride)), Ty);
    L.setNext(0, gather(Inside, Depth - 1, Map, Seed, Centre, L.current(0)));
    return L.final(0);
  }

  Op &Update;
  Module &M;
  const PointsTo &Mem;
  const Uniformity &Uniform;
  Indices &Index;
  Value *Tile;
  const Type *Ty;
  /// What holds the update, in a block that all threads run together.
  Op *Top = nullptr;
  /// The innermost comes first.
  llvm::SmallVector<Window, 2> Windows;
  /// In elements: the tile, and how far the windows reach to each side.
  int64_t Count = 0, Below = 0, Above = 0;
};

} // namespace

bool transposeFilters(Function &Kernel, Variant &Own) {
  constexpr size_t MostFilters = 4;
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  Indices Index(Kernel);
  std::deque<SharedFilter> Filters;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Accumulate) && O.kind<Sharing>() == Sharing::Scattered &&
        Filters.size() < MostFilters &&
        !Filters.emplace_back(O, Mem, Uniform, Index).plan())
      Filters.pop_back();
  });
  if (Filters.empty())
    return false;
  for (SharedFilter &Filter : Filters)
    Filter.apply();
  Own.Decisions.emplace_back("each element of a shared tile gathers its terms, "
                             "as a filter would add to it many times");
  return true;
}

} // namespace clad
