//===- Interchange.cpp - Trades an axis of the block for a loop -----------===//
//
// Where all threads along an axis add to one shared element in each iteration,
//
//   thread t:  for k:  d_tile[k] += f(t, k)
//
// each thread takes some iterations instead, and sums over the threads:
//
//   thread t:  for k = t, t + extent, ...:  d_tile[k] += sum over u of f(u, k)
//
// To evaluate f for another thread, it computes that thread's indices again,
// and reads its other values from shared memory. This is sound if
//
// - f needs nothing from earlier iterations, and loads only common memory;
// - the loop, with the divergent branches around it, does not synchronise,
//   writes nothing that f loads, and only adds to the elements;
// - the whole block gets to those branches together, and agrees on the bounds.
//
// The sums follow the branches, between two barriers. The loop as it was stays
// for launches in which too few threads would get an iteration.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "Analysis/Uniformity.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

namespace clad {
using namespace ir;
namespace {

constexpr int64_t ShortestAxis = 8, ShortestBlock = 32;
constexpr uint64_t MostStagedBytes = 64;
constexpr unsigned LargestBody = 600;
/// Up to here, a constant number of iterations is taken to be the block's
/// extent.
constexpr uint64_t LongestFixedAxis = 32;

/// What a value is made of, as a set of bits. The lowest are the three axes.
enum Input : unsigned {
  Iteration = 8,
  /// Something that another thread cannot compute.
  Private = 16
};

/// The updates of a loop that are summed along one axis, and what they need.
struct AxisSums {
  unsigned Axis;
  llvm::SetVector<Op *> Updates = {};
  llvm::DenseSet<Op *> Ops = {};
  llvm::DenseSet<Value *> Needed = {};
  /// Those of the values that come from outside the loop.
  llvm::SetVector<Value *> Free = {};
  /// Whether the lanes would load from one column, and so from few banks.
  bool IsStaggered = false;
  /// Whether each such load is of a float at `threadIdx.x` in a row.
  bool CrossesFloatRows = true;
  /// Whether what is added depends on the iteration.
  bool Varies = false;
};

class Interchange {
public:
  Interchange(Op &For, const PointsTo &Mem, const Uniformity &Uniform)
      : For(For), L(For), M(For.module()), Mem(Mem), Uniform(Uniform) {}

  /// Changes nothing, and returns whether there is anything to do. \p HasRows
  /// is whether the kernel reads `threadIdx.y`.
  bool plan(bool HasRows) {
    std::optional<uint64_t> Most = maxIterations(For);
    if ((Most && *Most < ShortestAxis) || !findSite() || !isPlain() ||
        !For.operand(2)->isConstant() || For.operand(2)->Int <= 0 ||
        inputsOf(For.operand(0)) || inputsOf(For.operand(1)))
      return false;
    Effects Does = Mem.effectsOf(*Site);
    if (Does.Synchronises || Does.IsObservable ||
        Site->any([](Op &O) { return O.isCollective(); }))
      return false;
    Written = Mem.aliasesOf(Does.Writes);
    ObjectSet Examined = examinedBy(*Site, Mem);

    if (!HasRows && Most && *Most < ShortestBlock)
      return false;

    Slices = {{0}, {1}};
    L.body()->walk([&](Op &O) {
      if (!O.is(Opcode::Accumulate) || !accessedType(O)->isReal() ||
          !Mem.isIn(O.operand(0), Space::Shared) ||
          Mem.targets(O.operand(0)).intersects(Examined))
        return;
      unsigned Inputs = inputsOf(O.operand(0)), Axis = Inputs & 1;
      if ((Inputs & (Iteration | Private | 1 << Axis)) != Iteration ||
          (Axis && !HasRows))
        return;
      AxisSums Larger = Slices[Axis];
      Larger.Updates.insert(&O);
      if (need(O.operand(1), Larger) && needBranchesOf(O, Larger))
        Slices[Axis] = Larger;
    });
    // A loop that merely sums a tile ends a reduction, and has few iterations.
    llvm::erase_if(Slices, [](const AxisSums &S) { return !S.Varies; });
    for (const AxisSums &S : Slices)
      for (Value *V : S.Free)
        stageFor(V);
    std::optional<uint64_t> Count = constantIterations(For);
    if (Count && *Count <= LongestFixedAxis && llvm::isPowerOf2_64(*Count))
      Fixed = M.constant(M.intTy(32, false), static_cast<int64_t>(*Count));
    return !Slices.empty() && layOut();
  }

  void apply() {
    Builder Before(Site);
    ValueMap Own;
    for (unsigned I : {0, 1})
      recompute(For.operand(I), Before, Own);
    Iterations = iterationsOf(Before, For, Own);
    Value *Fits = fits(Before);
    llvm::SmallVector<Value *> Lifted;
    for (Record &R : Staged)
      Lifted.push_back(
          liftOut(R.V ? R.V : M.boolean(true), For.Parent, Site->Parent));

    Builder After(Site->next());
    After.Loc = For.Loc;
    Builder B(After.createIf(Fits)->Regions[0], For.Loc);
    if (!Staged.empty())
      Room = reserveRoom(*For.function(), RecordBytes);
    for (auto [R, V] : llvm::zip_equal(Staged, Lifted))
      B.store(cellOf(R, B, 0, B.geometry(Geometry::ThreadX)), V);
    B.create(Opcode::Barrier);
    for (const AxisSums &S : Slices)
      sum(S, B);
    B.create(Opcode::Barrier);
    dropUpdatesIf(Fits);
  }

private:
  /// A value that each thread leaves in shared memory. Null stands for whether
  /// the thread ran the loop.
  struct Record {
    Value *V;
    const Type *Ty;
    uint64_t Offset = 0;
  };

  bool findSite() {
    Site = &For;
    bool IsInLoop = false;
    for (Op *Outer = For.parentOp(); Outer; Outer = Outer->parentOp()) {
      IsInLoop |= Outer->isLoop();
      if (!(Uniform.ofControl(*Outer) & Uniformity::WithinBlock))
        continue;
      if (IsInLoop)
        return false;
      Site = Outer;
    }
    return true;
  }

  /// Whether the loop is innermost, and can be written twice.
  bool isPlain() const {
    return sizeOf(*L.body()) <= LargestBody && !For.any([&](Op &O) {
      return &O != &For && !O.isPure() && !isAccess(O) && !O.is(Opcode::If) &&
             !O.is(Opcode::Yield);
    });
  }

  /// Whether all threads have the same \p V where the sums are made.
  bool isCommon(Value *V) const {
    return isInvariant(V, *Site) && !(Uniform.of(V) & Uniformity::WithinBlock);
  }

  /// A set of Inputs.
  unsigned inputsOf(Value *V) {
    if (isCommon(V))
      return 0;
    if (V == L.iteration() || V == L.variable())
      return Iteration;
    if (auto It = Inputs.find(V); It != Inputs.end())
      return It->second;
    Op *O = V->Def;
    if (!O || !isSpeculatable(*O) || V->Ty->isReal())
      return Private;
    unsigned Bits = 0;
    if (O->is(Opcode::Geometry) && O->kind<Geometry>() <= Geometry::ThreadZ)
      Bits = 1 << O->Imm;
    for (Value *Operand : O->operands())
      Bits |= inputsOf(Operand);
    return Inputs[V] = Bits;
  }

  bool needBranchesOf(Op &O, AxisSums &S) {
    Op *If = O.parentOp();
    return If == &For || !S.Ops.insert(If).second ||
           (need(If->operand(0), S) && needBranchesOf(*If, S));
  }

  bool need(Value *V, AxisSums &S) {
    bool IsIteration = V == L.iteration() || V == L.variable();
    S.Varies |= IsIteration;
    if (IsIteration || !S.Needed.insert(V).second)
      return true;
    if (isInvariant(V, For)) {
      S.Free.insert(V);
      return true;
    }
    Op *O = V->Def;
    if (!O)
      return false;
    if (O->is(Opcode::If))
      return llvm::all_of(O->Regions, [&](Block *Branch) {
        return needBranchesOf(*Branch->yield(), S) &&
               need(Branch->yield()->operand(V->position()), S);
      });
    if (O->is(Opcode::Load)) {
      Value *Cell = O->operand(0);
      bool Crosses = S.Axis == 0 && (inputsOf(Cell) & Iteration) &&
                     (inputsOf(Cell) & (Private | 1));
      bool IsShared = Mem.isIn(Cell, Space::Shared);
      if (O->IsVolatile || Mem.targets(Cell).intersects(Written) ||
          !(IsShared || (Mem.isIn(Cell, Space::Global) && !Crosses)))
        return false;
      S.IsStaggered |= Crosses;
      Op *Element = Cell->definedBy(Opcode::Index);
      Op *Column = Element ? stripConversions(Element->operand(1))
                                 ->definedBy(Opcode::Geometry)
                           : nullptr;
      S.CrossesFloatRows &=
          !Crosses || (V->Ty->Size == 4 && Column && Column->Imm == 0);
    } else if (!O->isPure() || O->is(Opcode::External) ||
               O->is(Opcode::Geometry)) {
      // Code that we cannot see may read threadIdx for itself.
      S.Free.insert(V);
      return O->is(Opcode::Geometry);
    }
    S.Ops.insert(O);
    return needBranchesOf(*O, S) &&
           llvm::all_of(O->operands(), [&](Value *X) { return need(X, S); });
  }

  void stageFor(Value *V) {
    if ((inputsOf(V) & Private) &&
        llvm::none_of(Staged, [&](Record &R) { return R.V == V; }))
      Staged.push_back({V, V->Ty});
  }

  bool layOut() {
    if (Site != &For)
      Staged.push_back({nullptr, M.boolTy()});
    if (llvm::any_of(Staged, [](const Record &R) {
          return R.Ty->isPointer() || R.Ty->Size > 8;
        }))
      return false;
    for (uint64_t Size : {8, 4, 2, 1})
      for (Record &R : Staged)
        if (R.Ty->Size == Size)
          R.Offset = std::exchange(RecordBytes, RecordBytes + Size);
    // Records of whole vectors take fewer loads.
    if (RecordBytes)
      RecordBytes = RecordBytes > 8 ? llvm::alignTo(RecordBytes, 16)
                                    : llvm::bit_ceil(RecordBytes);
    return RecordBytes <= MostStagedBytes;
  }

  /// The block's extent, in a launch that fits.
  Value *extent(Builder &B, unsigned Axis) const {
    bool IsFixed = Fixed && llvm::any_of(Slices, [&](const AxisSums &S) {
                     return S.Axis == Axis;
                   });
    return IsFixed ? Fixed : along(B, Geometry::BlockDimX, Axis);
  }

  /// Whether at least half the threads get an iteration.
  Value *fits(Builder &B) const {
    Value *Fits = M.boolean(true);
    for (const AxisSums &S : Slices) {
      Value *Extent = along(B, Geometry::BlockDimX, S.Axis);
      if (Fixed) {
        Fits = B.both(Fits, B.binary(Opcode::Eq, Extent, Fixed));
        continue;
      }
      auto Number = [&](int64_t N) { return B.constantLike(Extent, N); };
      Value *Half = B.binary(Opcode::Shr, Extent, Number(1));
      Fits = B.both(Fits, B.binary(Opcode::Ge, Extent, Number(ShortestAxis)));
      Fits = B.both(Fits, B.binary(Opcode::Ge, Iterations,
                                   B.convert(Half, Iterations->Ty)));
      if (S.IsStaggered)
        Fits = B.both(Fits, B.binary(Opcode::Eq,
                                     B.both(Extent, B.sub(Extent, Number(1))),
                                     Number(0)));
    }
    Fits->Name = "interchanged";
    return Fits;
  }

  /// Where \p R is for the thread at \p Place along \p Axis from this one.
  Value *cellOf(const Record &R, Builder &B, unsigned Axis, Value *Place) {
    Value *&Start = Arrays[R.Ty];
    if (!Start) {
      Global Array;
      Array.Name = "staged";
      Array.Ty = R.Ty;
      Array.Where = Space::Shared;
      Array.IsDynamic = true;
      Start = M.createGlobal(Array);
    }
    Value *Rank = B.constantLike(Place, 0);
    for (unsigned I : {2, 1, 0})
      Rank = B.add(B.mul(Rank, extent(B, I)),
                   I == Axis ? Place : along(B, Geometry::ThreadX, I));
    // Signed, so that the compiler can fold constant offsets into the loads.
    const Type *Int = M.intTy(32);
    auto Elements = [&](uint64_t Bytes) {
      return M.constant(Int, static_cast<int64_t>(Bytes / R.Ty->Size));
    };
    Value *First = B.add(B.mul(B.convert(Room, Int), Elements(16)),
                         B.mul(B.convert(Rank, Int), Elements(RecordBytes)));
    return B.index(Start, B.add(First, Elements(R.Offset)), R.Ty);
  }

  /// Builds \p V, which has no private input. With \p Place, it is the value of
  /// the thread that is there along \p Axis.
  Value *recompute(Value *V, Builder &B, ValueMap &Map, unsigned Axis = 0,
                   Value *Place = nullptr) {
    if (isCommon(V) || Map.contains(V))
      return Map(V);
    Op &O = *V->Def;
    if (Place && O.is(Opcode::Geometry) && O.Imm == Axis)
      return Map[V] = Place;
    for (Value *Operand : O.operands())
      recompute(Operand, B, Map, Axis, Place);
    B.clone(O, Map);
    return Map(V);
  }

  using Parts = llvm::SmallMapVector<Op *, Value *, 4>;

  /// Copies what \p S needs of \p From, and gives what its updates would add.
  static Parts copy(Block &From, const AxisSums &S, Builder &B, ValueMap &Map) {
    Parts Found;
    for (Op &O : From.Ops) {
      if (S.Updates.contains(&O))
        Found[&O] = Map(O.operand(1));
      if (!S.Ops.contains(&O))
        continue;
      if (!O.is(Opcode::If)) {
        B.clone(O, Map);
        continue;
      }
      Op *If = B.createIf(Map(O.operand(0)));
      for (auto [Old, New] : llvm::zip_equal(O.Regions, If->Regions)) {
        Builder Inside(New, O.Loc);
        for (auto [Update, V] : copy(*Old, S, Inside, Map))
          Found[Update] = liftOut(V, New, B.block());
      }
      for (auto [I, V] : llvm::enumerate(O.Results)) {
        if (!S.Needed.contains(V))
          continue;
        Value *Result =
            addIfResult(*If, Map(O.Regions[0]->yield()->operand(I)),
                        Map(O.Regions[1]->yield()->operand(I)), V->Name);
        Map[V] = Result;
      }
    }
    return Found;
  }

  /// The thread that the one at \p Mine stands in for, in this \p Step.
  Value *stagger(const AxisSums &S, Builder &B, Value *Step,
                 Value *Mine) const {
    constexpr int64_t Vector = 4, Banks = 32;
    if (!Fixed || !S.CrossesFloatRows)
      return B.binary(Opcode::Xor, Step, Mine);
    // Four neighbours at a time, which are loaded as one.
    auto Number = [&](int64_t N) { return B.constantLike(Step, N); };
    Value *Skew = B.both(B.mul(Mine, Number(Fixed->Int * Vector / Banks)),
                         Number(Fixed->Int - Vector));
    return B.add(
        B.binary(Opcode::Xor, B.both(Step, Number(Fixed->Int - Vector)), Skew),
        B.both(Step, Number(Vector - 1)));
  }

  void sum(const AxisSums &S, Builder &B) {
    Value *Mine = along(B, Geometry::ThreadX, S.Axis);
    Value *Extent = extent(B, S.Axis), *Taken = B.convert(Mine, Iterations->Ty);
    Builder PerIteration = B;
    if (!Fixed) {
      Op *Outer =
          B.createFor(Taken, Iterations, B.convert(Extent, Iterations->Ty));
      Outer->Unroll = 1;
      Taken = Loop(*Outer).variable();
      Taken->Name = "taken";
      PerIteration.moveToEnd(Outer->Regions[0]);
    }
    ValueMap Own;
    Value *Variable = variableAt(
        PerIteration, For, recompute(For.operand(0), PerIteration, Own), Taken);
    ValueMap Theirs;
    Own[L.iteration()] = Theirs[L.iteration()] = Taken;
    Own[L.variable()] = Theirs[L.variable()] = Variable;

    Loop Each(*PerIteration.createFor(B.constantLike(Extent, 0), Extent,
                                      B.constantLike(Extent, 1)));
    Each.variable()->Name = "thread";
    // If all of a staggered loop were unrolled, its addresses would be hoisted.
    Each.body()->Parent->Unroll = !S.IsStaggered                ? 8
                                  : Fixed && S.CrossesFloatRows ? -1
                                                                : 4;
    Builder Inner(Each.body(), For.Loc);
    Value *Place = S.IsStaggered ? stagger(S, Inner, Each.variable(), Mine)
                                 : Each.variable();
    Value *Ran = nullptr;
    for (Record &R : Staged) {
      if (R.V && !S.Free.contains(R.V))
        continue;
      Value *V = Inner.load(cellOf(R, Inner, S.Axis, Place), R.Ty);
      V->Name = R.V ? R.V->Name : "ran";
      (R.V ? Theirs[R.V] : Ran) = V;
    }
    for (Value *V : S.Free)
      recompute(V, Inner, Theirs, S.Axis, Place);
    Builder Work(Ran ? Inner.createIf(Ran)->Regions[0] : Each.body(), For.Loc);
    for (auto [Update, V] : copy(*L.body(), S, Work, Theirs)) {
      unsigned I = Each.add(B.constantLike(V, 0), "sum");
      Each.setNext(
          I, Inner.add(Each.current(I), liftOut(V, Work.block(), Each.body())));
      addUnlessZero(PerIteration,
                    recompute(Update->operand(0), PerIteration, Own),
                    Each.final(I));
    }
  }

  void dropUpdatesIf(Value *Fits) {
    Op *If = Builder(&For).createIf(Fits);
    ValueMap Map;
    Op *Old = Builder(If->Regions[1]).clone(For, Map);
    // It seldom runs, but a local array stays in registers only by unrolling.
    if (!For.any([&](Op &O) { return mayBeLocal(O, Mem); }))
      Old->Unroll = 1;
    for (const AxisSums &S : Slices)
      for (Op *Update : S.Updates)
        Update->erase();
    Op *New = Builder(If->Regions[0]).clone(For, Map = ValueMap());
    Values Results;
    for (auto [A, B] : llvm::zip_equal(New->Results, Old->Results))
      Results.push_back(addIfResult(*If, A, B, A->Name));
    For.replaceWith(Results);
  }

  Op &For;
  Loop L;
  Module &M;
  const PointsTo &Mem;
  const Uniformity &Uniform;
  /// The loop, or the outermost divergent branch around it.
  Op *Site = nullptr;
  ObjectSet Written;
  llvm::DenseMap<Value *, unsigned> Inputs;
  std::vector<AxisSums> Slices;
  std::vector<Record> Staged;
  llvm::DenseMap<const Type *, Value *> Arrays;
  uint64_t RecordBytes = 0;
  /// The extent that the axes of the slices must have, if it is a constant.
  Value *Fixed = nullptr;
  Value *Iterations = nullptr, *Room = nullptr;
};

} // namespace

void interchangeLoops(Function &Kernel, bool MayRotate) {
  if (!Kernel.HasDistinctArguments)
    return;
  std::vector<Op *> Loops;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::For) &&
        O.any([](Op &Inner) { return Inner.is(Opcode::Accumulate); }))
      Loops.push_back(&O);
  });
  bool HasRows = Kernel.any([](Op &O) {
    return O.is(Opcode::Geometry) && O.kind<Geometry>() == Geometry::ThreadY;
  });
  std::optional<PointsTo> Mem;
  std::optional<Uniformity> Uniform;
  for (Op *For : Loops) {
    if (!Uniform)
      Uniform.emplace(Kernel, Mem.emplace(Kernel));
    Interchange Change(*For, *Mem, *Uniform);
    if (!(MayRotate && prefersRotation(*For, *Mem, *Uniform)) &&
        Change.plan(HasRows)) {
      Change.apply();
      Uniform.reset();
    }
  }
}

} // namespace clad
