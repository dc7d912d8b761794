//===- Gather.cpp - Turns the scatter of a stencil into a gather ----------===//
//
//   d_u[i - n] += f(t)             d_u[i] += f(t + n) + g(t) + h(t - n)
//   d_u[i]     += g(t)   becomes
//   d_u[i + n] += h(t)
//
// A thread computes what a neighbour in the grid would add to its own element,
// by running that neighbour's code without its effects. As in Note [Handing
// over] the neighbour is only a guess: both compare the two addresses, and
// where they differ, as at a periodic edge, the neighbour makes its update
// itself.
//
// This is sound if threads do not cooperate, know their place only by their
// coordinates in the grid, and compute these terms from memory that the kernel
// leaves alone or from seeds. The seeds are then updated by a second launch.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Variants.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Analysis/Overlap.h"
#include "Analysis/Stencils.h"
#include "Schedule/Cooperation.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

constexpr unsigned MostGathered = 32;
/// Beyond this for each term, handing it over is cheaper than computing it.
constexpr double MostCostOfTerm = 64;

/// From a thread to the owner of an element that it updates.
struct Reach {
  Probe::Offset Fixed = {};
  /// Or else, in a kernel with one axis: as far as these elements are apart.
  Op *Update = nullptr, *Centre = nullptr;

  /// Which of the distances that only the launch knows it is, from 1.
  unsigned Order = 0;

  bool operator<(const Reach &Other) const {
    return std::tie(Fixed, Order) < std::tie(Other.Fixed, Other.Order);
  }
};

/// The operations that some values are computed from, branches included.
class Origins {
public:
  void add(Value *V) {
    Op *O = V->Def;
    if (!O || !Needed.insert(V).second)
      return;
    if (O->is(Opcode::If))
      for (Block *Branch : O->Regions)
        add(Branch->yield()->operand(V->position()));
    for (Value *Operand : O->isLoop() ? O->freeValues() : O->operands())
      add(Operand);
    addPlace(*O);
  }

  void addPlace(Op &O) {
    Ops.insert(&O);
    if (Op *If = O.parentOp()) {
      add(If->operand(0));
      addPlace(*If);
    }
  }

  /// Copies the origins of \p From without their branches, so that loads can
  /// be in flight together. \p Visit gets each effect, and whether it happens.
  void copy(Block &From, Builder &B, ValueMap &Map, Value *Runs,
            llvm::function_ref<void(Op &, Value *)> Visit) const {
    for (Op &O : From.Ops) {
      if (!Ops.contains(&O) || (O.isPure() && Map.contains(O.result())))
        continue;
      if (O.is(Opcode::Accumulate) || O.is(Opcode::Store)) {
        Visit(O, Runs);
      } else if (isSpeculatable(O)) {
        B.clone(O, Map);
      } else if (!O.is(Opcode::If)) {
        Block *Inside = B.createIf(Runs)->Regions[0];
        Builder(Inside).clone(O, Map);
        for (Value *V : O.Results)
          Map[V] = liftOut(Map(V), Inside, B.block());
      } else {
        Value *Condition = Map(O.operand(0));
        copy(*O.Regions[0], B, Map, B.both(Runs, Condition), Visit);
        copy(*O.Regions[1], B, Map, B.both(Runs, B.invert(Condition)), Visit);
        for (auto [I, V] : llvm::enumerate(O.Results))
          if (Needed.contains(V))
            Map[V] = B.select(Condition, Map(O.Regions[0]->yield()->operand(I)),
                              Map(O.Regions[1]->yield()->operand(I)));
      }
    }
  }

  llvm::DenseSet<Op *> Ops;

private:
  llvm::DenseSet<Value *> Needed;
};

class StencilGatherer {
public:
  StencilGatherer(Function &Kernel, const BlockShape &Shape)
      : Kernel(Kernel), Shape(Shape), Mem(Kernel), Uniform(Kernel, Mem),
        Index(Kernel) {}

  bool plan() {
    if (!findCoordinates())
      return false;
    findStencils();
    // Along x alone, shuffles do as well and need no second launch.
    if (llvm::all_of(Terms, [](auto &Group) {
          const Reach &To = Group.first;
          return !To.Order && !To.Fixed[1] && !To.Fixed[2];
        }))
      return false;
    double Cost = 0;
    for (auto &[To, Updates] : Terms) {
      for (Op *O : originsOf(Updates).Ops) {
        if (!isRepeatable(*O))
          return false;
        Cost += O->is(Opcode::If) || O->is(Opcode::Accumulate) ? 1 : costOf(*O);
      }
    }
    return Cost <= MostCostOfTerm * static_cast<double>(CentreOf.size());
  }

  /// Finds the elements that have one owner among the threads that get to them.
  void findOwned(LaunchConditions &Needs) {
    AccessModel Model(Kernel);
    for (Op *Centre : llvm::make_second_range(CentreOf))
      if (!Owned.contains(Centre)) {
        std::optional<Conditions> Once =
            Model.proveAgreement(Model.siteOf(*Centre), {}, {0, 1, 2, 3, 4, 5},
                                 [](unsigned) { return false; });
        Owned[Centre] = Once && Needs.add(*Once, Model.Code);
      }
  }

  /// Finds the zeroed adjoints that the owners can store to.
  void findClosed(Variant &Large) {
    AccessModel Model(Kernel);
    Place Asked = {};
    for (auto [First, All] : llvm::zip_equal(Asked, Coordinates))
      First = All.empty() ? nullptr : All[0];
    for (auto &[Centre, Points] : Stencils) {
      auto Id =
          static_cast<unsigned>(Mem.targets(Centre->operand(0)).find_first());
      Value *Root = Mem[Id].Root;
      if (Mem[Id].Kind != MemoryObject::Argument ||
          Root->Owner != Kernel.Body || !Large.Zeroed.count(Root->position()) ||
          countWrites(Id) != Points.size())
        continue;
      std::optional<Conditions> Needs = proveClosed(Model, Asked, Points);
      if (!Needs || !Large.Needs.add(*Needs, Model.Code))
        continue;
      Closed[Centre] = Kernel.module().boolean(false);
      Op *Outermost = Centre;
      for (const StencilPoint &Point : Points)
        if (Point.Offset == Probe::Offset() &&
            Outermost->ancestorIn(Point.Access->Parent))
          Outermost = Point.Access;
      if (std::optional<Coverage> Bytes = countBytes(Model, Outermost))
        Large.Assigned.emplace(Root->position(), *Bytes);
    }
  }

  /// Returns whether a second launch is needed.
  bool apply() {
    Builder B(Kernel.Body, Kernel.Loc);
    Block &Old = *Kernel.module().createBlock();
    Kernel.Body->spliceBefore(Old.yield());
    for (unsigned Axis = 0; Axis < 3; ++Axis)
      if (!Coordinates[Axis].empty())
        Here[Axis] = B.add(B.mul(along(B, Geometry::BlockX, Axis),
                                 along(B, Geometry::BlockDimX, Axis)),
                           along(B, Geometry::ThreadX, Axis));
    if (!Clears.empty())
      B.moveToEnd(clearInSecondLaunch(Old, B));

    llvm::MapVector<Op *, Value *> Sums;
    for (auto &[To, Updates] : Terms)
      collect(Old, To, Updates, B, Sums);
    ValueMap Own = at(B, Here);
    llvm::DenseMap<Op *, Value *> Elements;
    for (auto &[To, Updates] : Terms) {
      auto [Place, Exists] = neighbour(B, To, 1);
      ValueMap Owner = at(B, Place);
      for (Op *O : Updates)
        if (Closed.contains(CentreOf[O]))
          O->erase();
        else
          leaveToOwner(*O, Exists,
                       computeAgain(CentreOf[O]->operand(0), B, Owner));
    }
    for (auto &[Centre, Sum] : Sums)
      Elements[Centre] = computeAgain(Centre->operand(0), B, Own);
    for (Op *O : Clears)
      O->erase();
    Old.spliceBefore(B.position());
    for (auto &[Centre, Sum] : Sums) {
      B.Loc = Centre->Loc;
      Value *Part = liftOut(Centre->operand(1), Centre->Parent, B.block());
      Value *Total = B.add(Sum, Part), *Element = Elements[Centre];
      Builder Rest = B;
      if (Value *HasTerms = Closed.lookup(Centre)) {
        Op *If =
            B.createIf(B.binary(Opcode::Or, HasTerms, arrives(*Centre, B)));
        Builder(If->Regions[0], B.Loc).store(Element, Total);
        Centre->erase();
        continue;
      }
      if (Owned.lookup(Centre)) {
        Op *If = B.createIf(arrives(*Centre, B));
        Builder Owner(If->Regions[0], B.Loc);
        Value *Old = Owner.load(Element, Total->Ty);
        Old->Def->Role = Owner.store(Element, Owner.add(Old, Total))->Role =
            Role::BesideExactSums;
        Rest.moveToEnd(If->Regions[1]);
      }
      Centre->erase();
      addUnlessZero(Rest, Element, Total);
    }
    for (Op *Sum : B.block()->snapshot())
      if (B.block() != Kernel.Body && isBlockSum(*Sum))
        moveToTop(*Sum);
    return !Clears.empty();
  }

private:
  using Place = std::array<Value *, 3>;

  /// Finds each `blockIdx * blockDim + threadIdx`. Nothing else may use those.
  bool findCoordinates() {
    llvm::DenseSet<Value *> Raw;
    return !Kernel.any([&](Op &O) {
      if (O.is(Opcode::Geometry) && O.kind<Geometry>() < Geometry::BlockDimX)
        Raw.insert(O.result());
      if (llvm::none_of(O.operands(),
                        [&](Value *V) { return Raw.contains(V); }))
        return O.isCollective() || O.is(Opcode::External) || O.IsVolatile ||
               O.is(Opcode::Call) || O.is(Opcode::Push) ||
               (isBlockSum(O) && !isComputable(O.operand(0)));
      if (!O.is(Opcode::Add) && !O.is(Opcode::Mul) && !O.is(Opcode::Convert))
        return true;
      auto Variable = Polynomial::variable;
      for (unsigned Axis = 0; Axis < 3; ++Axis) {
        Polynomial Start = Index.expand(O.result()) - Variable(Axis);
        if (Start == Variable(Axis + 3) * Variable(Axis + 6) ||
            (Shape[Axis] && Start == Variable(Axis + 3) * Shape[Axis])) {
          Coordinates[Axis].push_back(O.result());
          return false;
        }
      }
      Raw.insert(O.result());
      return false;
    });
  }

  /// Whether any thread can compute \p V for any coordinates.
  bool isComputable(Value *V) {
    if (!V->Def)
      return true;
    if (auto It = Pure.find(V); It != Pure.end())
      return It->second;
    Op &O = *V->Def;
    Value *Root = O.is(Opcode::Load) ? decompose(O.operand(0)).Root : nullptr;
    bool IsArgument = Root && Root->Owner == Kernel.Body &&
                      Kernel.Params[Root->position()].IsByValue &&
                      !Kernel.Params[Root->position()].IsAdjoint &&
                      decompose(O.operand(0)).Offset;
    bool Answer =
        (IsArgument || isSpeculatable(O)) &&
        llvm::all_of(O.operands(), [&](Value *X) { return isComputable(X); });
    return Pure[V] = Answer;
  }

  std::optional<Reach> reachOf(Op &Update, Op &Centre, Probe &Sample) {
    Value *Element = Update.operand(0), *Own = Centre.operand(0);
    auto RadiusOf = [&](unsigned Axis) {
      return Coordinates[Axis].empty() ? 0 : Probe::Radius;
    };
    for (int Z = -RadiusOf(2); Z <= RadiusOf(2); ++Z)
      for (int Y = -RadiusOf(1); Y <= RadiusOf(1); ++Y)
        for (int X = -RadiusOf(0); X <= RadiusOf(0); ++X)
          if (Sample.valueOf(Own, {X, Y, Z}) == Sample.valueOf(Element))
            return Reach{{X, Y, Z}};
    Polynomial Apart = Index.expand(Element) - Index.expand(Own);
    auto Size = static_cast<int64_t>(accessedType(Centre)->Size);
    if (RadiusOf(1) || RadiusOf(2) || !Index.isKnownAtLaunch(Apart) ||
        decompose(Element).Root != decompose(Own).Root ||
        !isComputable(Element) ||
        Sample.valueOf(Own, {1, 0, 0}) !=
            Sample.valueOf(Own).value_or(0) + Size)
      return std::nullopt;
    return Reach{
        {},
        &Update,
        &Centre,
        Distances.try_emplace(Apart, Distances.size() + 1).first->second};
  }

  void findStencils() {
    ObjectSet Examined;
    for (Op &O : Kernel.Body->Ops)
      Examined |= examinedBy(O, Mem);
    Probe Sample(Uniform);
    llvm::MapVector<std::pair<unsigned, const Type *>, std::vector<Op *>>
        Arrays;
    Kernel.Body->walk([&](Op &O) {
      if (!O.is(Opcode::Accumulate) ||
          O.kind<Sharing>() != Sharing::Scattered ||
          !accessedType(O)->isReal() || isInLoop(O))
        return;
      Value *Element = O.operand(0);
      if (Mem.targets(Element).count() == 1 &&
          Mem.isIn(Element, Space::Global) &&
          !Mem.targets(Element).intersects(Examined) && Sample.valueOf(Element))
        Arrays[{Mem.targets(Element).find_first(), accessedType(O)}].push_back(
            &O);
    });
    for (auto &[Key, Updates] : Arrays) {
      // The middle one by address is the middle of a symmetric stencil.
      llvm::sort(Updates, [&](Op *A, Op *B) {
        return Sample.valueOf(A->operand(0)) < Sample.valueOf(B->operand(0));
      });
      Op *Centre = Updates[Updates.size() / 2];
      if (Updates.size() > MostGathered || !isComputable(Centre->operand(0)))
        continue;
      for (Op *O : Updates) {
        if (std::optional<Reach> To =
                O == Centre ? std::nullopt : reachOf(*O, *Centre, Sample)) {
          Terms[*To].push_back(O);
          CentreOf[O] = Centre;
          if (!To->Order)
            Stencils.try_emplace(Centre, 1, StencilPoint{Centre, {}})
                .first->second.push_back({O, To->Fixed});
        }
      }
    }
  }

  size_t countWrites(unsigned Id) {
    size_t Count = 0;
    Kernel.Body->walk([&](Op &O) {
      Count +=
          O.Regions.empty() && Mem.aliasesOf(Mem.effectsOf(O).Writes).test(Id);
    });
    return Count;
  }

  /// Whether the thread has run \p O, by the time that it gets to \p B.
  static Value *arrives(Op &O, Builder &B) {
    Op *True = Builder(&O).create(Opcode::Not, B.module().boolean(false),
                                  B.module().boolTy());
    return liftOut(True->result(), O.Parent, B.block());
  }

  static bool isBlockSum(const Op &O) {
    return O.is(Opcode::Accumulate) && O.kind<Sharing>() == Sharing::Block;
  }

  static Origins originsOf(llvm::ArrayRef<Op *> Effects) {
    Origins S;
    for (Op *O : Effects) {
      S.addPlace(*O);
      for (Value *V : O->operands())
        S.add(V);
    }
    return S;
  }

  /// Whether all that the kernel does to the object is to load elements, and
  /// then to store what follows from them. If so, the stores are put off.
  bool isSeed(unsigned Id) {
    Overlap Elements(Mem);
    llvm::SmallVector<Op *> Stores;
    bool IsOther = Kernel.any([&](Op &O) {
      Effects Does = O.Regions.empty() ? Mem.effectsOf(O) : Effects();
      ObjectSet Objects = Mem.aliasesOf(Does.Reads | Does.Writes);
      if (!Objects.test(Id))
        return false;
      if (Objects.count() > 1 || isInLoop(O))
        return true;
      if (O.is(Opcode::Load))
        return llvm::any_of(Stores,
                            [&](Op *S) { return Elements.conflict(O, *S); });
      Stores.push_back(&O);
      return !O.is(Opcode::Store);
    });
    // The second launch must find the same elements, and the same values.
    ObjectSet Others = Mem.total().Writes;
    Others.reset(Id);
    if (IsOther || !Mem[Id].IsAdjoint ||
        llvm::any_of(originsOf(Stores).Ops, [&](Op *O) {
          return !O->is(Opcode::If) && !O->is(Opcode::Store) &&
                 (!Mem.effectsOf(*O).isRepeatable() ||
                  Mem.aliasesOf(Mem.effectsOf(*O).Reads).intersects(Others));
        }))
      return false;
    Clears.insert_range(Stores);
    return true;
  }

  bool isRepeatable(Op &O) {
    if (O.is(Opcode::If) || O.is(Opcode::Accumulate))
      return true;
    Effects Does = Mem.effectsOf(O);
    for (unsigned Id : Mem.aliasesOf(Does.Reads) & Mem.total().Writes)
      if (!isSeed(Id))
        return false;
    return Does.isRepeatable() && !O.is(Opcode::Alloca);
  }

  /// A map under which code runs as the thread at \p There.
  ValueMap at(Builder &B, const Place &There) {
    ValueMap Map;
    for (unsigned Axis = 0; Axis < 3; ++Axis)
      for (Value *V : Coordinates[Axis])
        Map[V] = B.convert(There[Axis], V->Ty);
    return Map;
  }

  /// The thread that is \p Sign times \p To away, and whether there is one.
  std::pair<Place, Value *> neighbour(Builder &B, const Reach &To, int Sign) {
    Module &M = B.module();
    Place There = Here;
    Value *Exists = M.boolean(true);
    for (unsigned Axis = 0; Axis < 3; ++Axis) {
      Value *Step = M.constant(M.intTy(32, false), std::abs(To.Fixed[Axis]));
      if (To.Order && Axis == 0) {
        ValueMap First = at(B, {M.constant(Step->Ty, 0)});
        Value *Bytes =
            B.distance(computeAgain(To.Update->operand(0), B, First),
                       computeAgain(To.Centre->operand(0), B, First));
        auto Size = static_cast<int64_t>(accessedType(*To.Centre)->Size);
        Step =
            B.convert(B.binary(Opcode::Div, Bytes, B.constantLike(Bytes, Size)),
                      Step->Ty);
      }
      if (Step->is(0))
        continue;
      bool IsBack = (To.Fixed[Axis] < 0) != (Sign < 0);
      There[Axis] =
          B.binary(IsBack ? Opcode::Sub : Opcode::Add, Here[Axis], Step);
      Value *Extent = B.mul(along(B, Geometry::GridDimX, Axis),
                            along(B, Geometry::BlockDimX, Axis));
      Exists = B.both(Exists, B.binary(Opcode::Lt, There[Axis], Extent));
    }
    return {There, Exists};
  }

  /// Whether two elements are the same, which is a constant if that is plain.
  Value *areSame(Builder &B, Value *A, Value *Other) {
    return decompose(A).Root == decompose(Other).Root &&
                   Index.expand(A) == Index.expand(Other)
               ? B.module().boolean(true)
               : B.binary(Opcode::Eq, A, Other);
  }

  void collect(Block &Old, const Reach &To, llvm::ArrayRef<Op *> Updates,
               Builder &B, llvm::MapVector<Op *, Value *> &Sums) {
    auto [Place, Exists] = neighbour(B, To, -1);
    ValueMap Theirs = at(B, Place), Own = at(B, Here);
    for (Op *O : Updates)
      computeAgain(CentreOf[O]->operand(0), B, Own);
    B.Loc = Updates[0]->Loc;
    originsOf(Updates).copy(Old, B, Theirs, Exists, [&](Op &O, Value *Runs) {
      Value *V = Theirs(O.operand(1)), *&Sum = Sums[CentreOf[&O]];
      Value *IsMine =
          areSame(B, Theirs(O.operand(0)), Own(CentreOf[&O]->operand(0)));
      Value *Part = B.select(B.both(Runs, IsMine), V, B.constantLike(V, 0));
      Sum = Sum ? B.add(Sum, Part) : Part;
      if (auto It = Closed.find(CentreOf[&O]); It != Closed.end())
        It->second = B.binary(Opcode::Or, It->second, Runs);
    });
  }

  void leaveToOwner(Op &Update, Value *OwnerExists, Value *OwnersElement) {
    Builder B(&Update);
    Value *IsTaken =
        B.both(OwnerExists, areSame(B, Update.operand(0), OwnersElement));
    Update.moveBefore(B.createIf(IsTaken)->Regions[1]->yield());
  }

  /// Returns the block that the first launch runs.
  Block *clearInSecondLaunch(Block &Old, Builder &B) {
    Op *If = B.createIf(secondLaunch(B));
    Builder Inside(If->Regions[0], B.Loc);
    ValueMap Map;
    originsOf(Clears.getArrayRef())
        .copy(Old, Inside, Map, B.module().boolean(true),
              [&](Op &O, Value *Runs) {
                Builder(Inside.createIf(Runs)->Regions[0]).clone(O, Map);
              });
    return If->Regions[1];
  }

  void moveToTop(Op &Sum) {
    Sum.setOperand(1, liftOut(Sum.operand(1), Sum.Parent, Kernel.Body));
    Sum.moveBefore(Kernel.Body->yield());
    Builder B(&Sum);
    ValueMap Map;
    Sum.setOperand(0, computeAgain(Sum.operand(0), B, Map));
  }

  Function &Kernel;
  BlockShape Shape;
  PointsTo Mem;
  Uniformity Uniform;
  Indices Index;
  std::array<Values, 3> Coordinates;
  Place Here = {};
  std::map<Reach, std::vector<Op *>> Terms;
  std::map<Polynomial, unsigned> Distances;
  llvm::MapVector<Op *, Op *> CentreOf;
  /// These are by the centre.
  llvm::MapVector<Op *, std::vector<StencilPoint>> Stencils;
  llvm::DenseMap<Op *, bool> Owned;
  /// For a closed stencil, whether another thread has a term for the element.
  llvm::DenseMap<Op *, Value *> Closed;
  llvm::DenseMap<Value *, bool> Pure;
  llvm::SetVector<Op *> Clears;
};

} // namespace

bool gatherStencils(Function &Kernel, Variant &Large, bool AreExact) {
  // The threads that pay for a second launch.
  constexpr int64_t LaunchThreads = 1 << 20;
  StencilGatherer Pass(Kernel, Large.Shape);
  if (!Pass.plan())
    return false;
  Pass.findClosed(Large);
  if (AreExact)
    Pass.findOwned(Large.Needs);
  Large.HasSecondLaunch = Pass.apply();
  Kernel.IsGathered = true;
  Large.LeastThreads = Large.HasSecondLaunch ? LaunchThreads : 0;
  Large.Decisions.push_back(
      std::string("each element gathers its terms") +
      (Large.HasSecondLaunch ? ", and a second launch clears the seeds" : ""));
  return true;
}

} // namespace clad
