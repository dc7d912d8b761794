//===- OwnerSums.cpp - The loops in which elements sum their terms --------===//
//
// The runs of an update are a box of counters. Those in its address now go to
// the threads, and the others to loops. Where two move the address alike, as in
// a filter, their sum takes the place of one. A thread owns a tile of elements
// if that lets them share loads, and a long sum is cut up if there are few
// owners. If the terms come from tensor cores, the owner is a warp, and each
// lane keeps its place.
//
//===----------------------------------------------------------------------===//

#include "Schedule/OwnerSums.h"

#include "Analysis/Domain.h"
#include "Schedule/Cooperation.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace clad {

using namespace ir;
namespace {

using Counter = Domain::Counter;
/// The value of each counter.
using Point = std::map<unsigned, Value *>;

class Gatherer final : public OwnerSums, Slice {
public:
  Gatherer(llvm::ArrayRef<Op *> Updates, AccessModel &Model,
           const PointsTo &Mem, const llvm::DenseSet<Op *> &Untouched,
           const Relay *Left)
      : Slice(nullptr), Updates(Updates), M(Updates[0]->module()), Model(Model),
        Index(Model.Index), Mem(Mem), Untouched(Untouched), Left(Left),
        Runs(*Updates[0], Model) {}

  bool arrange(LaunchConditions &Needs) {
    constexpr unsigned MostCost = 400;
    for (Op *O : Updates)
      if (!isGiven(O->operand(0)) || !add(*O, O->operand(1)))
        return false;
    for (Op *O : Updates)
      Given.insert(O->operand(0));
    std::vector<Polynomial> Used;
    for (Value *V : Given)
      Used.push_back(V->Ty->isBool() || isCarried(V) ? 0 : offsetOf(V));
    if (!carried().empty())
      Runs.Follower = Left->Thread;
    IsByWarps = llvm::any_of(Ops, [](Op *O) { return O->is(Opcode::Tiles); });
    if (IsByWarps)
      Used.push_back(laneIn(Used));
    if (Cost > MostCost * threadsOfOwner() || !Runs.simplify(Used) ||
        (IsByWarps && !setLanesApart()))
      return false;
    absorbShifts();
    for (const Counter &C : Runs.Counters)
      (strideIn(C, Updates[0]->operand(0)) == 0 ? Summed : Owned).push_back(C);
    llvm::sort(Owned, [&](auto &A, auto &B) {
      const Polynomial &Element = useOf(Updates[0]->operand(0));
      return std::pair(weightOf(A, Element), A.Number) <
             std::pair(weightOf(B, Element), B.Number);
    });
    llvm::sort(Summed, [&](auto &A, auto &B) {
      return std::pair(weightInLoads(A), A.Number) >
             std::pair(weightInLoads(B), B.Number);
    });
    if (Summed.empty() || hasFewOwners())
      return false;
    chooseTile();
    // The threads count in 32 bits.
    Polynomial Elements = 1;
    for (const Counter &C : Owned)
      Elements = Elements * *C.Extent;
    Runs.Needs.insert(
        Model.condition(detail::plan::at_least, 1 << 30, Elements));
    for (const Counter &C : Runs.Counters)
      if (!C.Extent->asConstant())
        Runs.Needs.insert(
            {Model.condition(detail::plan::at_least, 1 << 30, *C.Extent),
             Model.condition(detail::plan::at_least, *C.Extent, 1)});
    return Needs.add(Runs.Needs, Model.Code);
  }

  Values carried() const override {
    return Values(llvm::make_filter_range(Given, isCarried));
  }

  bool sharesLoads() const override { return Tile.size() == 2; }

  bool isLean() const override {
    constexpr size_t OfFragment = 8;
    return IsByWarps && Updates.size() <= OfFragment;
  }

  void build(Builder B, Block &Source) override {
    B.Loc = Updates[0]->Loc;
    Value *Items = number(1);
    Values Tiles, Parts;
    for (const Counter &C : Owned)
      Items =
          B.mul(Items, Tiles.emplace_back(ceilDivide(
                           B, extentOf(B, C),
                           number(Tile.count(C.Number) ? Tile[C.Number] : 1))));
    for (const Counter &C : Summed)
      Items = B.mul(Items, Parts.emplace_back(partsOf(B, C, Items)));
    auto Place = [&](Geometry Which) {
      return B.convert(B.geometry(Which), M.intTy());
    };
    Value *Threads = Place(Geometry::BlockDimX);
    Value *First = B.add(B.mul(Place(Geometry::BlockX), Threads),
                         Place(Geometry::ThreadX));
    auto Owner = [&](Value *Thread) {
      return B.binary(Opcode::Div, Thread, number(threadsOfOwner()));
    };
    Point Lane;
    for (auto &[C, Stride] : Lanes)
      Lane[C.Number] = B.binary(
          Opcode::Rem,
          B.binary(Opcode::Div, Place(Geometry::ThreadX), number(Stride)),
          extentOf(B, C));
    Loop Each(*B.createFor(Owner(First), Items,
                           Owner(B.mul(Place(Geometry::GridDimX), Threads))));
    Each.variable()->Name = "owner";
    B.moveToEnd(Each.body());
    Value *Rest = B.convert(Each.variable(), M.intTy(32, false));
    auto NextDigit = [&](Value *Base) {
      Base = B.convert(Base, Rest->Ty);
      return B.convert(
          B.binary(Opcode::Rem,
                   std::exchange(Rest, B.binary(Opcode::Div, Rest, Base)),
                   Base),
          M.intTy());
    };

    Elements = {{Lane, M.boolean(true)}};
    for (auto [C, Count] : llvm::zip_equal(Owned, Tiles))
      spread(B, C, NextDigit(Count), Count);
    for (auto [C, Count] : llvm::zip_equal(Summed, Parts)) {
      Value *Extent = extentOf(B, C), *Length = ceilDivide(B, Extent, Count),
            *Start = B.mul(Count->is(1) ? number(0) : NextDigit(Count), Length);
      Ranges.emplace_back(Start, B.math("min", {B.add(Start, Length), Extent}));
    }
    Values Sums = sumFrom(0, B, Source,
                          Values(Elements.size() * Updates.size(),
                                 M.constant(accessedType(*Updates[0]), 0)));
    Value **Sum = Sums.begin();
    for (auto &[Where, Exists] : Elements) {
      Builder Inside(B.createIf(Exists)->Regions[0], B.Loc);
      At = &Where;
      for (Op *O : Updates)
        addUnlessZero(Inside, give(O->operand(0), Inside), *Sum++);
    }
  }

private:
  static bool isCarried(Value *Given) { return Given->Ty->isReal(); }
  bool canRepeat(Op &O) override { return Untouched.contains(&O); }

  bool isOfWarp() override { return true; }
  int64_t threadsOfOwner() const { return IsByWarps ? WarpSize : 1; }

  /// A warp lies in one row of the block, unless \p Used counts across rows.
  Polynomial laneIn(llvm::ArrayRef<Polynomial> Used) {
    Polynomial X = Polynomial::variable(0),
               Flat = X + clad::extentOf(0) * Polynomial::variable(1);
    std::optional<unsigned> Low = Index.remainder(Flat, 4).asVariable();
    bool IsFlat =
        llvm::any_of(Used, [&](const Polynomial &P) { return P.uses(*Low); });
    return Index.remainder(IsFlat ? Flat : X, WarpSize);
  }

  /// Takes the digits of the lane, which is the last use, out of the counters.
  /// Returns whether the whole warp makes each run.
  bool setLanesApart() {
    Polynomial Count = 1;
    llvm::erase_if(Runs.Counters, [&](const Counter &C) {
      int64_t Stride = Runs.strideOf(C, Runs.Uses.back())->constant();
      if (!Stride)
        return false;
      Lanes.emplace_back(C, Stride);
      Count = Count * *C.Extent;
      return true;
    });
    return Count == WarpSize && llvm::any_of(Ops, [&](Op *O) {
             return O->is(Opcode::Tiles) &&
                    Updates[0]->Parent->encloses(O->Parent);
           });
  }

  /// The argument, variable or scratch memory that \p Pointer leads into.
  Value *baseOf(Value *Pointer) const {
    const ObjectSet &Objects = Mem.targets(Pointer);
    const MemoryObject *Object =
        Objects.count() == 1 ? &Mem[Objects.find_first()] : nullptr;
    if (!Object || (Object->Kind != MemoryObject::Argument &&
                    Object->Kind != MemoryObject::Variable))
      return nullptr;
    Value *Root = decompose(Pointer).Root;
    return Root->definedBy(Opcode::Scratch) ? Root
           : Object->Root->Def              ? nullptr
                                            : Object->Root;
  }

  Polynomial offsetOf(Value *V) {
    return Index.expand(V) - (V->Ty->isPointer() ? Index.expand(baseOf(V)) : 0);
  }

  bool isGiven(Value *V) override {
    // A hash is meant to wrap around.
    constexpr int64_t LargestFactor = 1 << 16;
    if (V->Ty->isBool())
      return Runs.Decided.contains(V);
    if (isCarried(V))
      return Left && Relay::canCarry(V);
    if (V->Ty->isPointer())
      return baseOf(V) && Index.isIndex(offsetOf(V));
    return V->Ty->isInt() && V->Ty->Size >= 4 && V->Ty->Size <= 8 &&
           Index.isIndex(offsetOf(V)) &&
           llvm::all_of(offsetOf(V).Terms, [](auto &Term) {
             return std::abs(Term.second) <= LargestFactor;
           });
  }

  const Polynomial &useOf(Value *V) const {
    return Runs.Uses[llvm::find(Given, V) - Given.begin()];
  }
  Polynomial strideIn(const Counter &C, Value *V) const {
    return *Runs.strideOf(C, useOf(V));
  }
  int64_t weightOf(const Counter &C, const Polynomial &P) const {
    Formula Stride = Model.Code.of(Runs.strideOf(C, P).value_or(0), Index);
    return std::abs(Model.sampleFor({}).valueOf(Stride).high);
  }
  bool moves(const Counter &C, const Polynomial &P) const {
    return Index.variablesOf(P, true).count(C.Number);
  }
  /// The addresses of the loads.
  std::vector<Polynomial> loaded() const {
    std::vector<Polynomial> Addresses;
    for (Op *O : Ops)
      if (O->is(Opcode::Load) && Given.contains(O->operand(0)))
        Addresses.push_back(useOf(O->operand(0)));
    if (Runs.Follower != 0)
      Addresses.push_back(Runs.Follower * 4);
    return Addresses;
  }
  int64_t weightInLoads(const Counter &C) const {
    int64_t Most = 0;
    for (const Polynomial &P : loaded())
      Most = std::max(Most, weightOf(C, P));
    return Most;
  }

  void absorbShifts() {
    for (Counter &Window : Runs.Counters) {
      Polynomial Stride = strideIn(Window, Updates[0]->operand(0));
      auto Main = llvm::find_if(Runs.Counters, [&](const Counter &C) {
        Polynomial Other = strideIn(C, Updates[0]->operand(0));
        return C.IsParallel && (Other == Stride || Other == Stride * -1);
      });
      if (Window.IsParallel || Stride == 0 || Main == Runs.Counters.end())
        continue;
      Polynomial Step = Polynomial::variable(Window.Number),
                 Old = Polynomial::variable(Main->Number);
      if (strideIn(*Main, Updates[0]->operand(0)) != Stride)
        Step = *Window.Extent - 1 - Step;
      Runs.Limits.insert(Runs.Limits.end(),
                         {Old * -1 - 1, Old - *Main->Extent});
      Main->Extent = *Main->Extent + *Window.Extent - 1;
      Runs.replace(Main->Number, Old - Step);
    }
  }

  /// Then sums over warps and blocks do better.
  bool hasFewOwners() const {
    constexpr int64_t Fewest = 256;
    Polynomial Count = 1;
    for (const Counter &C : Owned)
      Count = Count * *C.Extent;
    return Count.asConstant().value_or(Fewest) * threadsOfOwner() < Fewest;
  }

  void chooseTile() {
    constexpr unsigned MostCost = 24;
    for (const Polynomial &Address : loaded()) {
      if ((Cost > MostCost && !IsByWarps) || sharesLoads() ||
          llvm::none_of(Summed, [&](auto &C) { return moves(C, Address); }))
        continue;
      for (const Counter &C : llvm::reverse(Owned)) {
        if (moves(C, Address) || llvm::any_of(Runs.Limits, [&](auto &P) {
              return P.uses(C.Number);
            }))
          continue;
        Tile[C.Number] = IsByWarps ? 2 : 4;
        break;
      }
    }
    if (isLean())
      return;
    // The lanes load different elements along the first, so a long side gains
    // more elsewhere.
    for (const Counter &C : llvm::reverse(Owned)) {
      if (sharesLoads() && Tile.count(C.Number)) {
        Tile[C.Number] *= 2;
        break;
      }
    }
    constexpr size_t MostSums = 64;
    size_t Sums = Updates.size();
    for (auto &[Number, Length] : Tile) {
      while (IsByWarps && Length > 1 && Sums * Length > MostSums)
        Length /= 2;
      Sums *= Length;
    }
  }

  Value *number(int64_t N) const { return M.constant(M.intTy(), N); }
  static Value *ceilDivide(Builder &B, Value *A, Value *Divisor) {
    return B.binary(Opcode::Div, B.add(A, B.sub(Divisor, B.constantLike(A, 1))),
                    Divisor);
  }
  Value *extentOf(Builder &B, const Counter &C) {
    return B.convert(evaluate(B, *C.Extent), M.intTy());
  }

  /// Into how many parts the sum along \p C is cut, if there are \p Items so
  /// far.
  Value *partsOf(Builder &B, const Counter &C, Value *Items) {
    constexpr int64_t BusyThreads = 1 << 18, ShortestPart = 32;
    bool IsInnermost = &C == &Summed.back();
    Value *Most = B.binary(Opcode::Div, extentOf(B, C),
                           number(IsInnermost ? ShortestPart : 1));
    if (C.Extent->asConstant().value_or(ShortestPart) < ShortestPart)
      return number(1);
    return B.math(
        "max",
        {B.math("min", {B.binary(Opcode::Div,
                                 number(BusyThreads / threadsOfOwner()), Items),
                        Most}),
         number(1)});
  }

  /// Gives the elements their place along \p C. A tile's are \p Count apart, so
  /// that lanes stay side by side.
  void spread(Builder &B, const Counter &C, Value *First, Value *Count) {
    for (const auto &[Where, Exists] : std::exchange(Elements, {})) {
      for (int64_t I : llvm::seq(Tile.count(C.Number) ? Tile[C.Number] : 1)) {
        Value *Place = B.add(First, B.mul(Count, number(I)));
        Value *IsInside =
            I ? B.binary(Opcode::Lt, Place, extentOf(B, C)) : M.boolean(true);
        Elements.emplace_back(Where, B.both(Exists, IsInside)).first[C.Number] =
            B.select(IsInside, Place, First);
      }
    }
  }

  Value *variable(Builder &B, unsigned Number) {
    if (Index[Number].Kind != IndexVariable::Extent)
      return At->at(Number);
    Op *Hook = B.inert("launch.extents[" + std::to_string(Number - 6) + "]", {},
                       M.intTy(32, false));
    Hook->IsPure = true;
    return Hook->result();
  }

  Value *evaluate(Builder &B, const Polynomial &P) {
    return clad::evaluate(B, P, Index,
                          [&](unsigned Number) { return variable(B, Number); });
  }

  Value *give(Value *V, Builder &B) override {
    if (V->Ty->isBool())
      return M.boolean(Runs.Decided.lookup(V));
    auto Leaf = [&](unsigned Number) { return variable(B, Number); };
    if (isCarried(V))
      return B.load(Left->addressOf(B, V, Runs.Follower, Leaf), V->Ty);
    if (!V->Ty->isPointer())
      return B.convert(evaluate(B, useOf(V)), V->Ty);
    ValueMap Map;
    return addressIn(B, computeAgain(baseOf(V), B, Map), V->Ty->Element,
                     useOf(V), alignmentOf(V), Index, Leaf);
  }

  /// The limits that the sum number \p Depth is the innermost to matter to, or
  /// none does if that is -1.
  std::vector<Polynomial> limitsAt(int Depth) const {
    std::vector<Polynomial> Found;
    for (const Polynomial &P : Runs.Limits) {
      int Last = static_cast<int>(Summed.size()) - 1;
      while (Last >= 0 && !P.uses(Summed[Last].Number))
        --Last;
      if (Last == Depth)
        Found.push_back(P);
    }
    return Found;
  }

  /// Whether the loop over \p C can start or end where \p Limit says. A short
  /// one is better unrolled.
  bool boundsLoop(const Polynomial &Limit, const Counter &C) const {
    constexpr int64_t LongestUnrolled = 64;
    return std::abs(Runs.strideOf(C, Limit)->asConstant().value_or(0)) == 1 &&
           C.Extent->asConstant().value_or(INT64_MAX) > LongestUnrolled;
  }

  /// Adds to \p Sums the terms along the counters from \p Depth on.
  Values sumFrom(unsigned Depth, Builder &B, Block &Source, Values Sums) {
    At = &Elements[0].first;
    Value *Passes = M.boolean(true);
    for (const Polynomial &P : limitsAt(static_cast<int>(Depth) - 1))
      if (!Depth || !boundsLoop(P, Summed[Depth - 1]))
        Passes = B.both(Passes, B.binary(Opcode::Lt,
                                         B.convert(evaluate(B, P), M.intTy()),
                                         number(0)));
    Op *If = B.createIf(Passes);
    Builder Inside(If->Regions[0], B.Loc);
    Values New = Depth < Summed.size() ? sumAlong(Depth, Inside, Source, Sums)
                                       : addTerms(Inside, Source, Sums);
    for (auto [Sum, Next] : llvm::zip_equal(Sums, New))
      Sum = addIfResult(*If, Next, Sum, "sum");
    return Sums;
  }

  Values sumAlong(unsigned Depth, Builder &B, Block &Source, Values Sums) {
    const Counter &C = Summed[Depth];
    auto [Start, End] = Ranges[Depth];
    for (const Polynomial &P : limitsAt(static_cast<int>(Depth))) {
      if (!boundsLoop(P, C))
        continue;
      Value *Rest =
          B.convert(evaluate(B, P.substitute(C.Number, 0)), M.intTy());
      if (*Runs.strideOf(C, P) == 1)
        End = B.math("min", {End, B.unary(Opcode::Neg, Rest)});
      else
        Start = B.math("max", {Start, B.add(Rest, number(1))});
    }
    Loop L(*B.createFor(Start, End, number(1)));
    for (auto &Element : Elements)
      Element.first[C.Number] = L.variable();
    for (Value *&Sum : Sums)
      Sum = L.current(L.add(Sum, "sum"));
    Builder Inside(L.body(), B.Loc);
    for (auto [I, Next] :
         llvm::enumerate(sumFrom(Depth + 1, Inside, Source, Sums))) {
      L.setNext(I, Next);
      Sums[I] = L.final(I);
    }
    return Sums;
  }

  Values addTerms(Builder &B, Block &Source, Values Sums) {
    Value **Sum = Sums.begin();
    for (auto &Element : Elements) {
      At = &Element.first;
      ValueMap Map;
      Results Terms = copy(Source, B, Map);
      for (Op *O : Updates) {
        *Sum = B.add(*Sum, Terms[O]);
        ++Sum;
      }
    }
    return Sums;
  }

  llvm::ArrayRef<Op *> Updates;
  Module &M;
  AccessModel &Model;
  Indices &Index;
  const PointsTo &Mem;
  const llvm::DenseSet<Op *> &Untouched;
  /// Null if the owners come first.
  const Relay *Left;
  Domain Runs;
  /// The first of Owned goes along the lanes, and the last of Summed is the
  /// innermost loop.
  std::vector<Counter> Owned, Summed;
  bool IsByWarps = false;
  /// Then the digits of the lane, and the weight of each.
  std::vector<std::pair<Counter, int64_t>> Lanes;
  /// How many elements a thread owns along a counter, if not one.
  std::map<unsigned, int64_t> Tile;
  /// Those elements, and whether each exists.
  std::vector<std::pair<Point, Value *>> Elements;
  /// The thread's part of each sum.
  std::vector<std::pair<Value *, Value *>> Ranges;
  const Point *At = nullptr;
};

} // namespace

std::unique_ptr<OwnerSums>
OwnerSums::plan(llvm::ArrayRef<Op *> Updates, AccessModel &Model,
                const PointsTo &Mem, const llvm::DenseSet<Op *> &Untouched,
                const Relay *Left, LaunchConditions &Needs) {
  auto Sums = std::make_unique<Gatherer>(Updates, Model, Mem, Untouched, Left);
  return Sums->arrange(Needs) ? std::move(Sums) : nullptr;
}

} // namespace clad
