//===- ThreadCoarsening.cpp - Has one thread do the work of several -------===//
//
// The threads that are joined run in step. What does not depend on the thread
// is done once: loops, barriers, loads of a tile, and above all the update of a
// common element, whose parts are first added in a register. A short kernel
// gains even without those, as more loads are in flight.
//
// Each operation is made for every part before the next is, which is one of the
// orders in which the threads could have run. A branch or loop on which the
// parts may disagree is run by each in turn. That is sound if it holds no
// barrier, and if the tape gives each part back what it put there. Whole warps
// are joined lane by lane, so shuffles keep their meaning.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Variants.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Analysis/Indices.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Registers.h"
#include "Analysis/SharedLayout.h"
#include "Canonicalize/Passes.h"
#include "Schedule/Cooperation.h"

namespace clad {
using namespace ir;
namespace {

struct Coarsening {
  unsigned Axis = 0, Count = 1;
  /// The primal's extent along that axis, or 0 if it is unknown.
  int64_t Extent = 0;
  /// Whether the parts are neighbours along it, or else evenly spaced.
  bool AreAdjacent = false;
};

/// Whether \p Kernel is short, and has too few bytes in flight for each thread
/// to keep memory busy.
bool isStarved(Function &Kernel) {
  constexpr uint64_t MostOps = 250, MostBytes = 24;
  PointsTo Mem(Kernel);
  uint64_t Bytes = 0;
  if (Kernel.IsGathered)
    return true;
  return sizeOf(*Kernel.Body) <= MostOps && !Kernel.any([&](Op &O) {
    if (O.is(Opcode::Load) && Mem.isIn(O.operand(0), Space::Global) &&
        !decompose(O.operand(0)).Offset)
      Bytes += accessedType(O)->Size;
    return O.isLoop() || O.isCollective() || O.is(Opcode::Accumulate);
  }) && Bytes <= MostBytes;
}

/// Which values differ between the threads that are joined, and what follows.
class Differences {
public:
  Differences(Function &Kernel, unsigned Axis)
      : Axis(Axis), Index(Kernel), IsStarved(isStarved(Kernel)) {
    for (size_t Before = SIZE_MAX; Before != Varying.size();) {
      Before = Varying.size();
      Kernel.Body->walk([&](Op &O) { propagate(O); });
    }
  }

  bool varies(Value *V) const { return Varying.contains(V); }

  /// Whether the parts may take different branches or numbers of iterations.
  bool splits(Op &O) const {
    if (O.is(Opcode::For))
      return varies(O.operand(0)) || varies(O.operand(1)) ||
             varies(O.operand(2));
    return !O.Regions.empty() &&
           varies(O.is(Opcode::If) ? O.operand(0) : Loop(O).current(0));
  }

  /// The branch of \p O, which splits, that is worth running in step when all
  /// parts agree on it.
  Block *jointBranch(Op &O) {
    constexpr double LeastGain = 200;
    constexpr unsigned MostPredicated = 6;
    if (!O.is(Opcode::If) ||
        recordsOf(O, Opcode::Push) != recordsOf(O, Opcode::Pop))
      return nullptr;
    // Guarded loads are predicated, and so are in flight together anyway.
    if (!O.any([&](Op &Inner) {
          return &Inner != &O && !Inner.isPure() && !Inner.is(Opcode::Load) &&
                 !Inner.is(Opcode::Yield);
        }) &&
        sizeOf(*O.Regions[0]) + sizeOf(*O.Regions[1]) <= MostPredicated)
      return nullptr;
    if (IsStarved)
      return O.Regions[sizeOf(*O.Regions[0]) < sizeOf(*O.Regions[1])];
    double Then = gainOf(*O.Regions[0]), Else = gainOf(*O.Regions[1]);
    return std::max(Then, Else) < LeastGain ? nullptr : O.Regions[Then < Else];
  }

  /// The cost of what is done once for all parts.
  double gainOf(Block &B) {
    if (auto It = Gains.find(&B); It != Gains.end())
      return It->second;
    double Sum = 0;
    for (Op &O : B.Ops) {
      if (splits(O)) {
        Block *Joint = jointBranch(O);
        Sum += Joint ? gainOf(*Joint) : 0;
      } else if (!O.Regions.empty()) {
        for (Block *Inner : O.Regions)
          Sum += gainOf(*Inner) * (O.isLoop() ? likelyIterations(O) : 1);
      } else if (O.is(Opcode::Accumulate) ? !varies(O.operand(0))
                                          : isDoneOnce(O)) {
        Sum += ownCost(O);
      }
    }
    return Gains[&B] = Sum;
  }

  bool isDoneOnce(Op &O) const {
    auto Varies = [&](Value *V) { return varies(V); };
    if (O.isPure() || O.is(Opcode::Load))
      return llvm::none_of(O.Results, Varies);
    return O.isBarrier() ||
           (O.is(Opcode::Store) && llvm::none_of(O.operands(), Varies));
  }

  static std::set<int64_t> recordsOf(Op &O, Opcode Code) {
    std::set<int64_t> Records;
    O.walk([&](Op &Inner) {
      if (Inner.is(Code))
        Records.insert(Inner.Imm);
    });
    return Records;
  }

private:
  /// Along x the parts are whole warps apart, so they agree on their lane.
  bool isLane(Op &O) {
    if (Axis != 0 || (!O.is(Opcode::Rem) && !O.is(Opcode::And)) ||
        !O.result()->Ty->isInt() || !O.operand(1)->isConstant())
      return false;
    int64_t Modulus = O.operand(1)->Int + O.is(Opcode::And);
    return Modulus > 0 && WarpSize % Modulus == 0 &&
           llvm::all_of(Index.expand(O.operand(0)).Terms, [&](auto &Term) {
             return Term.second > 0 &&
                    llvm::all_of(Term.first, [&](unsigned Number) {
                      return Index[Number].Kind <= IndexVariable::Extent;
                    });
           });
  }

  void propagate(Op &O) {
    if (O.Regions.empty()) {
      bool Follows = O.isPure() || O.is(Opcode::Load);
      if (Follows ? (O.is(Opcode::Geometry) && O.Imm == Axis) ||
                        (llvm::any_of(O.operands(),
                                      [&](Value *V) { return varies(V); }) &&
                         !isLane(O))
                  : !O.is(Opcode::Barrier))
        Varying.insert_range(O.Results);
      return;
    }
    forEachEdge(O, [&](Value *From, Value *To) {
      if (varies(From))
        Varying.insert(To);
    });
    if (!splits(O))
      return;
    Varying.insert_range(O.Results);
    Varying.insert_range(O.Regions[0]->Args);
  }

  unsigned Axis;
  Indices Index;
  bool IsStarved;
  llvm::DenseSet<Value *> Varying;
  llvm::DenseMap<Block *, double> Gains;
};

/// Finds the Pushes and the Pops that the parts make together or in turn.
class TapeCheck {
public:
  explicit TapeCheck(Differences &Parts) : Parts(Parts) {}

  bool holdsFor(Block &Body) { return visit(Body, 0) && Pushed == Popped; }

private:
  bool visit(Block &B, unsigned Depth) {
    return llvm::all_of(B.Ops, [&](Op &O) {
      if (!O.Regions.empty() && !Parts.splits(O))
        return llvm::all_of(O.Regions, [&](Block *Inner) {
          return visit(*Inner, Depth + O.isLoop());
        });
      if (Block *Joint = Parts.splits(O) ? Parts.jointBranch(O) : nullptr)
        return visit(*Joint, Depth);
      std::set<int64_t> In = Differences::recordsOf(O, Opcode::Push),
                        Out = Differences::recordsOf(O, Opcode::Pop);
      if (In != Out)
        (Out.empty() ? Pushed : Popped)
            .insert({Out.empty() ? In : Out, Depth, O.Regions.empty()});
      return In == Out || In.empty() || Out.empty();
    });
  }

  Differences &Parts;
  /// Records that go together, the loops around them, and whether in step.
  std::set<std::tuple<std::set<int64_t>, unsigned, bool>> Pushed, Popped;
};

class Joiner {
public:
  Joiner(Function &Kernel, Differences &Parts, const Coarsening &How)
      : Kernel(Kernel), M(Kernel.module()), Parts(Parts), How(How),
        Maps(How.Count) {}

  void run() {
    std::vector<Op *> Old = Kernel.Body->snapshot();
    Old.pop_back();
    Builder B(Kernel.Body, Kernel.Loc);
    for (Op *O : Old)
      join(*O, B);
    for (Op *O : Old)
      O->erase();
  }

private:
  unsigned copiesOf(Value *V) const { return Parts.varies(V) ? How.Count : 1; }

  /// Makes \p New the counterpart of \p Old in part \p K, or in all.
  void bind(Value *Old, unsigned K, Value *New) {
    for (unsigned Part = 0; Part < How.Count; ++Part)
      if (Part == K || !Parts.varies(Old))
        Maps[Part][Old] = New;
  }

  void joinGeometry(Op &O, Builder &B) {
    auto Number = [&](int64_t N) { return B.constantLike(O.result(), N); };
    Value *Count = Number(How.Count);
    Value *Extent = How.Extent ? Number(How.Extent / How.Count)
                               : along(B, Geometry::BlockDimX, How.Axis);
    if (O.Imm != How.Axis)
      return bind(O.result(), 0, B.mul(Extent, Count));
    Value *Own = Extent->is(1) ? Number(0) : B.geometry(O.kind<Geometry>());

    for (unsigned K = 0; K < How.Count; ++K)
      bind(O.result(), K,
           How.AreAdjacent ? B.add(B.mul(Own, Count), Number(K))
                           : B.add(Own, B.mul(Extent, Number(K))));
  }

  void joinBody(Block &From, Block &To) {
    Builder B(&To);
    for (Op &O : From.Ops)
      if (!O.is(Opcode::Yield))
        join(O, B);
  }

  void joinIf(Op &O, Builder &B) {
    Op *If = B.createIf(Maps[0](O.operand(0)));
    for (unsigned Side : {0, 1})
      joinBody(*O.Regions[Side], *If->Regions[Side]);
    for (auto [I, V] : llvm::enumerate(O.Results))
      for (unsigned K = 0; K < copiesOf(V); ++K)
        bind(V, K,
             addIfResult(*If, Maps[K](O.Regions[0]->yield()->operand(I)),
                         Maps[K](O.Regions[1]->yield()->operand(I)), V->Name));
  }

  void joinLoop(Op &O, Builder &B) {
    bool IsFor = O.is(Opcode::For);
    ValueMap &First = Maps[0];
    Op *Copy = IsFor ? B.createFor(First(O.operand(0)), First(O.operand(1)),
                                   First(O.operand(2)))
                     : B.createWhile(First(O.operand(0)));
    static_cast<Attributes &>(*Copy) = O;
    Loop Old(O), New(*Copy);
    bind(Old.iteration(), 0, New.iteration());
    bind(Old.trips(), 0, New.trips());
    if (IsFor) {
      bind(Old.variable(), 0, New.variable());
      New.variable()->Name = Old.variable()->Name;
    }
    for (unsigned I = 0; I < Old.size(); ++I) {
      for (unsigned K = 0; K < copiesOf(Old.current(I)); ++K) {
        unsigned J =
            IsFor || I ? New.add(Maps[K](Old.initial(I)), Old.current(I)->Name)
                       : 0;
        bind(Old.current(I), K, New.current(J));
        for (unsigned Part = K; Part < How.Count; ++Part)
          Maps[Part][Old.final(I)] = New.final(J);
      }
    }
    joinBody(*Old.body(), *New.body());
    unsigned J = 0;
    for (unsigned I = 0; I < Old.size(); ++I)
      for (unsigned K = 0; K < copiesOf(Old.current(I)); ++K)
        New.setNext(J++, Maps[K](Old.next(I)));
  }

  /// Gives the records in \p Copy numbers of their own, the same for each \p K.
  void renumber(Op &Copy, int64_t K) {
    Copy.walk([&](Op &O) {
      if (O.is(Opcode::Push) || O.is(Opcode::Pop))
        O.Imm = Records.try_emplace({O.Imm, K}, M.freshId()).first->second;
    });
  }

  void inTurn(Op &O, Builder &B) {
    bool Pops = O.any([](Op &Inner) { return Inner.is(Opcode::Pop); });
    for (unsigned I = 0; I < How.Count; ++I) {
      unsigned K = Pops ? How.Count - 1 - I : I;
      renumber(*B.clone(O, Maps[K]), K);
    }
  }

  /// The same in a loop over the parts, which is slower but takes less code.
  Values inLoop(Op &O, Builder &B) {
    auto Int = [&](int64_t N) { return M.constant(M.intTy(), N); };
    Loop Each(*B.createFor(Int(0), Int(How.Count), Int(1)));
    Each.variable()->Name = "part";
    Each.body()->Parent->Unroll = 1;
    Builder Inside(Each.body(), O.Loc);
    auto Is = [&](unsigned K) {
      return Inside.binary(Opcode::Eq, Each.variable(), Int(K));
    };
    ValueMap Map;
    for (Value *V : O.freeValues()) {
      Value *Own = Maps[0](V);
      for (unsigned K = 1; K < copiesOf(V); ++K)
        Own = Inside.select(Is(K), Maps[K](V), Own);
      Map[V] = Own;
    }
    renumber(*Inside.clone(O, Map), -M.freshId());
    Values Results;
    for (Value *V : O.Results) {
      for (unsigned K = 0; K < How.Count; ++K) {
        unsigned I = Each.add(M.constant(V->Ty, 0), V->Name);
        Each.setNext(I, Inside.select(Is(K), Map(V), Each.current(I)));
        Results.push_back(Each.final(I));
      }
    }
    return Results;
  }

  void joinIfAgreed(Op &O, Block &Joint, Builder &B) {
    Value *All = M.boolean(true);
    for (ValueMap &Map : Maps)
      All = B.both(All, &Joint == O.Regions[0] ? Map(O.operand(0))
                                               : B.invert(Map(O.operand(0))));
    Op *If = B.createIf(All);
    joinBody(Joint, *If->Regions[0]);
    Builder Otherwise(If->Regions[1], O.Loc);
    Values Apart = inLoop(O, Otherwise);
    for (auto [I, V] : llvm::enumerate(O.Results))
      for (unsigned K = 0; K < How.Count; ++K)
        bind(V, K,
             addIfResult(*If, Maps[K](Joint.yield()->operand(I)),
                         Apart[I * How.Count + K], V->Name));
  }

  /// One record for all parts keeps the tape's rows full.
  void joinRecord(Op &O, Builder &B) {
    Op *Joint = B.create(O.Code);
    Joint->Imm = O.Imm;
    for (Value *V : O.operands())
      for (ValueMap &Map : Maps)
        Joint->addOperand(Map(V));
    for (Value *V : O.Results)
      for (ValueMap &Map : Maps)
        Map[V] = Joint->addResult(V->Ty, V->Name);
  }

  /// Makes \p O once, with its last operand combined over the parts.
  void combine(Op &O, Opcode Code, Builder &B) {
    unsigned Last = O.numOperands() - 1;
    Value *Whole = Maps[0](O.operand(Last));
    for (ValueMap &Map : llvm::drop_begin(Maps))
      Whole = B.binary(Code, Whole, Map(O.operand(Last)));
    once(O, B)->setOperand(Last, Whole);
  }

  Op *once(Op &O, Builder &B) {
    Op *Copy = B.clone(O, Maps[0]);
    for (auto [Old, New] : llvm::zip_equal(O.Results, Copy->Results))
      bind(Old, 0, New);
    return Copy;
  }

  void join(Op &O, Builder &B) {
    constexpr unsigned LongestRecord = 4;
    B.Loc = O.Loc;
    if (O.is(Opcode::Geometry) && O.Imm % 6 == How.Axis)
      return joinGeometry(O, B);
    if (Parts.splits(O)) {
      Block *Joint = Parts.jointBranch(O);
      return Joint ? joinIfAgreed(O, *Joint, B) : inTurn(O, B);
    }
    if (!O.Regions.empty())
      return O.isLoop() ? joinLoop(O, B) : joinIf(O, B);
    if ((O.is(Opcode::Push) || O.is(Opcode::Pop)) &&
        O.numOperands() + O.Results.size() <= LongestRecord)
      return joinRecord(O, B);
    if (O.is(Opcode::Accumulate) && !Parts.varies(O.operand(0)))
      return combine(O, Opcode::Add, B);
    if (O.is(Opcode::Barrier) && O.numOperands())
      return combine(O,
                     O.kind<BarrierKind>() == BarrierKind::And ? Opcode::And
                                                               : Opcode::Or,
                     B);
    if (Parts.isDoneOnce(O))
      once(O, B);
    else
      inTurn(O, B);
  }

  Function &Kernel;
  Module &M;
  Differences &Parts;
  const Coarsening &How;
  std::vector<ValueMap> Maps;
  std::map<std::pair<int64_t, int64_t>, int64_t> Records;
};

bool canBeJoined(Op &O, Differences &Parts) {
  if (O.is(Opcode::External))
    return O.Role == Role::Room || O.Role == Role::Lane;
  if (O.is(Opcode::Barrier))
    return O.kind<BarrierKind>() != BarrierKind::Count;
  // A local array for each part would not fit in registers.
  return !O.is(Opcode::Alloca) && !O.is(Opcode::Call) &&
         !O.is(Opcode::Allocate) && !O.is(Opcode::Free) &&
         !O.is(Opcode::GridBarrier) && !O.IsVolatile &&
         !(Parts.splits(O) && O.any(isBlockBarrier));
}

} // namespace

/// The share of the kernel's work that joined threads would do once for all, or
/// 0 if they cannot be joined.
static double gainOfCoarsening(Function &Kernel, unsigned Axis) {
  Differences Parts(Kernel, Axis);
  if (Kernel.any([&](Op &O) { return !canBeJoined(O, Parts); }) ||
      !TapeCheck(Parts).holdsFor(*Kernel.Body))
    return 0;
  return isStarved(Kernel)
             ? 1
             : Parts.gainOf(*Kernel.Body) / std::max(costOf(*Kernel.Body), 1.0);
}

static void coarsen(Function &Kernel, const Coarsening &How) {
  Differences Parts(Kernel, How.Axis);
  Joiner(Kernel, Parts, How).run();
}

/// Whether \p How leaves whole warps, if the shape is known.
static bool fitsShape(const Coarsening &How, const Variant &Large) {
  const BlockShape &S = Large.Shape;
  int64_t Row = S[0] * (How.Axis == 2 ? S[1] : 1);
  bool KeepsWarps =
      How.Axis == 0 || Row % WarpSize == 0 || !Large.NeedsWholeRows;
  return KeepsWarps &&
         How.Extent % (How.Count * (How.Axis ? 1 : WarpSize)) == 0 &&
         S[0] * S[1] * S[2] % (How.Count * WarpSize) == 0;
}

/// Whether shared memory would leave room for few of the joined threads.
static bool starvesOfWarps(Function &Kernel, unsigned Count) {
  constexpr uint64_t MostBytesAThread = 160;
  uint64_t Bytes = 0;
  SharedLayout Layout(Kernel);
  for (Value *V : Layout.Variables)
    Bytes += V->Var->Ty->Size;
  return Kernel.MaxThreads &&
         Bytes * Count > MostBytesAThread * Kernel.MaxThreads;
}

bool coarsenThreads(Function &Kernel, Variant &Large) {
  constexpr double LeastGain = 0.3;
  constexpr unsigned MostRegistersInUse = 160;
  // The threads that keep a large card busy.
  constexpr int64_t BusyThreads = 1 << 15;
  unsigned Axis = 0;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Geometry) && O.kind<Geometry>() <= Geometry::ThreadZ)
      Axis = std::max<unsigned>(Axis, O.Imm);
    Large.NeedsWholeRows |= O.isCollective() && !isBlockBarrier(O);
  });
  if (gainOfCoarsening(Kernel, Axis) < LeastGain)
    return false;
  // Neighbouring rows read and update the same elements. But if a warp has
  // several rows of staged values, those further apart share their banks.
  bool SharesBanks = Large.Shape[0] % WarpSize &&
                     Kernel.any([](Op &O) { return O.Role == Role::Room; });
  for (unsigned Count : {4, 2}) {
    Coarsening How{Axis, Count, Large.Shape[Axis], Axis > 0 && !SharesBanks};
    auto Apply = [&](Function &F) -> Function & {
      coarsen(F, How);
      cleanUp(F);
      mergeUpdates(F);
      return F;
    };
    if (!fitsShape(How, Large) ||
        (Count > 2 && starvesOfWarps(Kernel, Count)) ||
        peakRegisters(Apply(*cloneFunction(Kernel))) > MostRegistersInUse)
      continue;
    Large.IsGuess = isStarved(Kernel);
    Apply(Kernel).MaxThreads /= Count;
    Large.JoinedAxis = Axis;
    Large.Joined = Count;
    Large.Decisions.push_back("each thread does the work of " +
                              std::to_string(Count));
    Large.LeastThreads = 2 * BusyThreads * Count;
    return true;
  }
  return false;
}

} // namespace clad
