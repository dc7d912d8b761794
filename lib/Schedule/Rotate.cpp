//===- Rotate.cpp - Passes the sums for a tile round the warp -------------===//
//
// Where all lanes add to the element of the iteration, each lane starts at
// another of 32 iterations instead, and hands its running sum to the lane that
// has that iteration next:
//
//   for step < 32:  sum = from_next_lane(sum + f(lane, (lane + step) % 32))
//   d_tile[lane] += sum
//
// Unlike Interchange.cpp this evaluates f once, which pays if the thread needs
// it for sums of its own. It is sound if the loop only loads and sums, so that
// its iterations commute, and the whole warp runs it with the same bounds.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Passes.h"

#include "Analysis/Control.h"
#include "Analysis/Cost.h"

#include "Analysis/Polynomial.h"
#include "Analysis/Uniformity.h"
#include "Schedule/Cooperation.h"

namespace clad {
using namespace ir;
namespace {

class Rotation {
public:
  Rotation(Op &For, const PointsTo &Mem, const Uniformity &Uniform)
      : For(For), L(For), M(For.module()), Mem(Mem), Uniform(Uniform) {}

  bool plan() {
    constexpr unsigned MostOps = 600, MostSums = 16;
    Effects Does = Mem.effectsOf(For);
    if (likelyIterations(For) < WarpSize || sizeOf(*L.body()) > MostOps ||
        (Uniform.ofControl(For) & Uniformity::WithinWarp) ||
        Mem.aliasesOf(Does.Writes).intersects(Does.Reads) || !onlySums() ||
        For.any([&](Op &O) { return &O != &For && !suits(O); }))
      return false;
    Site = &For;
    for (Op *Outer = For.parentOp(); Outer; Outer = Outer->parentOp())
      if (Uniform.ofControl(*Outer) & Uniformity::WithinWarp)
        Site = Outer;
    for (Op *O = &For; O != Site; O = O->parentOp())
      if (O->parentOp()->isLoop())
        return false;
    return !Updates.empty() && Updates.size() <= MostSums;
  }

  /// Whether a second evaluation would cost more than the shuffles.
  bool beatsInterchange() {
    double Work = 0, Shuffles = 0;
    L.body()->walk([&](Op &O) {
      Work += O.isPure() && O.result()->Ty->isReal() && !O.is(Opcode::Gate)
                  ? ownCost(O)
                  : 0;
    });
    for (Op *O : Updates)
      Shuffles += 2 * static_cast<double>(accessedType(*O)->Size);
    return L.size() > 0 && Work > Shuffles;
  }

  void apply() {
    // The lanes meet before the outermost branch that could divide them.
    Value *Reaches = M.boolean(true);
    Builder Before(Site);
    for (Op *O = &For; O != Site; O = O->parentOp()) {
      Value *Condition = O->parentOp()->operand(0);
      if (!hoistBefore(Condition, *Site))
        return;
      bool InThen = O->Parent == O->parentOp()->Regions[0];
      Reaches =
          Before.both(Reaches, InThen ? Condition : Before.invert(Condition));
    }
    Value *Everyone = M.constant(M.intTy(32, false), -1);
    Op *Here = Before.create(Opcode::Vote, {Everyone, Reaches}, Everyone->Ty);
    Here->setKind(VoteKind::Ballot);

    Builder B(&For);
    Value *Iterations = iterationsOf(B, For);
    Op *If =
        B.createIf(B.both(B.binary(Opcode::Eq, Here->result(), Everyone),
                          B.binary(Opcode::Ge, Iterations,
                                   B.constantLike(Iterations, WarpSize / 2))));
    B.moveToEnd(If->Regions[0]);
    Op &Rotated = rotate(B, Iterations);
    ValueMap Map;
    Op *Plain = Builder(If->Regions[1]).clone(For, Map);
    Plain->Unroll = 1;
    Values Results = {Iterations};
    for (unsigned I = 0; I < L.size(); ++I)
      Results.push_back(addIfResult(*If, Loop(Rotated).final(I),
                                    Loop(*Plain).final(I), L.final(I)->Name));
    For.replaceWith(Results);
  }

private:
  /// Whether each carried value only has something added to it.
  bool onlySums() const {
    for (unsigned I = 0; I < L.size(); ++I) {
      Op *Step = L.next(I)->Def;
      auto UsesOf = [&](Value *V) {
        unsigned Uses = 0;
        L.body()->walk([&](Op &O) { Uses += llvm::count(O.operands(), V); });
        return Uses;
      };
      if (!Step || !(Step->is(Opcode::Add) || Step->is(Opcode::Sub)) ||
          Step->operand(0) != L.current(I) || UsesOf(L.current(I)) != 1 ||
          UsesOf(L.next(I)) != 1)
        return false;
    }
    return true;
  }

  /// Whether arithmetic makes \p V from the iteration and from outside the
  /// loop.
  bool followsIteration(Value *V) const {
    if (isInvariant(V, For) || V == L.iteration() || V == L.variable())
      return true;
    return V->Def && isSpeculatable(*V->Def) &&
           llvm::all_of(V->Def->operands(),
                        [&](Value *X) { return followsIteration(X); });
  }

  /// Whether 32 iterations' elements at \p Pointer can be loaded about as fast
  /// as one.
  bool isDense(Value *Pointer) {
    constexpr int64_t WidestStride = 32;
    if (!followsIteration(Pointer) ||
        (Uniform.of(Pointer) & Uniformity::WithinWarp) ||
        !For.operand(2)->isConstant())
      return false;
    Polynomial Element = Addresses.expand(Pointer);
    auto It =
        Element.Terms.find(Addresses.expand(L.variable()).Terms.begin()->first);
    int64_t Stride = It == Element.Terms.end()
                         ? 0
                         : std::abs(It->second) * For.operand(2)->Int;
    return Stride &&
           (Mem.isIn(Pointer, Space::Shared)
                ? Stride % WidestStride != 0
                : Mem.isIn(Pointer, Space::Global) && Stride <= WidestStride);
  }

  bool suits(Op &O) {
    if (O.is(Opcode::Load))
      return !O.IsVolatile &&
             (isInvariant(O.operand(0), For) || isDense(O.operand(0)));
    if (!O.is(Opcode::Accumulate))
      return O.isPure() || O.is(Opcode::If) || O.is(Opcode::Yield);
    Updates.push_back(&O);
    return O.kind<Sharing>() == Sharing::Neighbouring &&
           accessedType(O)->isReal() && followsIteration(O.operand(0)) &&
           !(Uniform.of(O.operand(0)) & Uniformity::WithinWarp);
  }

  ValueMap inIteration(Builder &B, Value *Iteration) {
    ValueMap Map;
    Map[L.iteration()] = Iteration;
    Map[L.variable()] = variableAt(B, For, For.operand(0), Iteration);
    return Map;
  }

  Op &rotate(Builder &B, Value *Iterations) {
    auto Number = [&](int64_t N) { return B.constantLike(Iterations, N); };
    const Type *Int = M.intTy();
    Value *Lane = B.convert(laneOf(B), Iterations->Ty);
    Lane->Name = "lane";
    Value *Next = B.add(B.convert(Lane, Int), M.constant(Int, 1));
    bool IsWhole = Iterations->isConstant() && Iterations->Int % WarpSize == 0;

    Loop Outer(*B.createFor(Number(0), Iterations, Number(WarpSize)));
    Outer.variable()->Name = "first";
    Outer.body()->Parent->Unroll = 1;
    B.moveToEnd(Outer.body());
    Loop Steps(*B.createFor(Number(0), Number(WarpSize), Number(1)));
    Steps.variable()->Name = "step";
    Steps.body()->Parent->Unroll = costOf(*L.body()) < 400 ? 4 : 1;
    Builder In(Steps.body(), For.Loc);
    Value *Iteration =
        In.add(Outer.variable(),
               In.both(In.add(Lane, Steps.variable()), Number(WarpSize - 1)));
    Op *If =
        In.createIf(IsWhole ? M.boolean(true)
                            : In.binary(Opcode::Lt, Iteration, Iterations));
    Builder Work(If->Regions[0], For.Loc);
    ValueMap Map = inIteration(Work, Iteration);
    for (unsigned I = 0; I < L.size(); ++I) {
      Outer.add(L.initial(I), L.current(I)->Name);
      Map[L.current(I)] =
          Steps.current(Steps.add(Outer.current(I), L.current(I)->Name));
    }
    for (auto [I, V] : llvm::enumerate(Work.cloneBody(*L.body(), Map))) {
      Steps.setNext(I, addIfResult(*If, V, Steps.current(I)));
      Outer.setNext(I, Steps.final(I));
    }

    ValueMap Own = inIteration(B, B.add(Outer.variable(), Lane));
    const auto *Update = Updates.begin();
    If->walk([&](Op &O) {
      if (!O.is(Opcode::Accumulate))
        return;
      Value *Part = liftOut(O.operand(1), O.Parent, Steps.body());
      unsigned I = Steps.add(B.constantLike(Part, 0), "passed");
      Op *Pass = In.create(Opcode::Shuffle,
                           {M.constant(M.intTy(32, false), -1),
                            In.add(Steps.current(I), Part), Next,
                            M.constant(Int, WarpSize)},
                           Part->Ty);
      Steps.setNext(I, Pass->result());
      B.Loc = O.Loc;
      addUnlessZero(B, computeAgain((*Update++)->operand(0), B, Own, &For),
                    Steps.final(I));
      O.erase();
    });
    return *Outer.body()->Parent;
  }

  Op &For;
  Loop L;
  Module &M;
  const PointsTo &Mem;
  const Uniformity &Uniform;
  Expander Addresses;
  Op *Site = nullptr;
  llvm::SmallVector<Op *> Updates;
};

} // namespace

bool prefersRotation(Op &For, const PointsTo &Mem, const Uniformity &Uniform) {
  Rotation Change(For, Mem, Uniform);
  return Change.plan() && Change.beatsInterchange();
}

void rotateLoops(Function &Kernel) {
  if (!Kernel.HasDistinctArguments)
    return;
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  std::deque<Rotation> Changes;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::For) && O.Unroll != 1 &&
        !Changes.emplace_back(O, Mem, Uniform).plan())
      Changes.pop_back();
  });
  for (Rotation &Change : Changes)
    Change.apply();
}

} // namespace clad
