//===- CommonExtremes.cpp - Maxima that each thread finds by itself -------===//
//
// A thread often folds the values of all threads into its own:
//
//   part[warp] = m; __syncthreads();
//   for (int k = 0; k < warps; ++k) m = fmax(m, part[k]);
//
// Its own value is then there twice, so at a tie each thread would give more to
// its own. But a softmax is right only if all threads use one subgradient, as
// their derivatives by the maximum cancel. So a tie with the start goes to the
// list.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Uniformity.h"
#include "Differentiator/Kinks/Kinks.h"
#include "IR/Slopes.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace clad {
using namespace ir;
namespace {

/// One step of such a fold.
struct Step {
  Value *Other;
  /// "fmax" or "fmin".
  llvm::StringRef Kind;
};

/// \p O as the greater or the less of \p Running and another value.
std::optional<Step> asStep(Op &O, Value *Running) {
  bool IsSelect = O.is(Opcode::Select);
  if (!IsSelect && !isMath(O, {"fmax", "fmin"}))
    return std::nullopt;
  Value *A = O.operand(IsSelect), *B = O.operand(IsSelect + 1);
  if ((A == Running) == (B == Running))
    return std::nullopt;
  Value *Other = A == Running ? B : A;
  if (!IsSelect)
    return Step{Other, O.Text == "fmax" ? "fmax" : "fmin"};
  Op *Test = O.operand(0)->Def;
  if (!Test || !Test->isComparison() || Test->is(Opcode::Eq) ||
      Test->is(Opcode::Ne) ||
      (Test->operands() != Values{A, B} && Test->operands() != Values{B, A}))
    return std::nullopt;
  bool AsksGreater = Test->is(Opcode::Gt) || Test->is(Opcode::Ge);
  return Step{Other, AsksGreater == (Test->operand(0) == A) ? "fmax" : "fmin"};
}

class Folds {
public:
  explicit Folds(Function &Kernel) : Mem(Kernel), Uniform(Kernel, Mem) {
    Kernel.Body->walk([&](Op &O) {
      for (Value *V : O.operands())
        if (V->Ty->isReal() && V->block() && !V->Ty->isNarrow())
          Users[V].insert(&O);
    });
  }

  void run() {
    std::vector<std::pair<Value *, Op *>> Starts;
    for (auto &[Own, Ops] : Users)
      for (Op *O : Ops)
        if (std::optional<Step> First = stepOf(*O, Own);
            First && isPublished(Own, First->Other, O->isLoop()))
          Starts.emplace_back(Own, O);
    for (auto [Own, First] : Starts)
      if (!Done.contains(First))
        separate(Own, First);
  }

private:
  static unsigned positionIn(Op &L, Value *Initial) {
    unsigned I = 0;
    while (I < Loop(L).size() && Loop(L).initial(I) != Initial)
      ++I;
    return I;
  }

  /// The same as asStep, also for a loop of steps, if the other value is one
  /// that neighbouring threads all get.
  std::optional<Step> stepOf(Op &O, Value *Running) const {
    Op *Choice = &O;
    if (O.isLoop()) {
      unsigned I = positionIn(O, Running);
      if (I == Loop(O).size())
        return std::nullopt;
      Choice = Loop(O).next(I)->Def;
      Running = Loop(O).current(I);
    }
    std::optional<Step> Found =
        Choice ? asStep(*Choice, Running) : std::nullopt;
    Op *Source = Found ? Found->Other->Def : nullptr;
    // One element that differs by warp is another warp's part, and no list.
    unsigned Differences =
        O.isLoop() ? Uniformity::Lanes : Uniformity::WithinBlock;
    auto IsCommon = [&](Value *V) { return !(Uniform.of(V) & Differences); };
    if (Source && Source->is(Opcode::Load) &&
        !Mem.isIn(Source->operand(0), Space::Local) &&
        IsCommon(Source->operand(0)))
      return Found;
    if (Source && Source->is(Opcode::Shuffle) &&
        Source->kind<ShuffleKind>() == ShuffleKind::Index &&
        IsCommon(Source->operand(2)))
      return Found;
    return std::nullopt;
  }

  /// Whether \p Own may be among the values that \p Other is one of. \p IsList
  /// says that a loop goes through them.
  bool isPublished(Value *Own, Value *Other, bool IsList) const {
    if (Own->definedBy(Opcode::Load) && Other->definedBy(Opcode::Load) &&
        (Uniform.of(Own->Def->operand(0)) & Uniformity::Lanes) && IsList &&
        Mem.targets(Own->Def->operand(0))
            .intersects(Mem.targets(Other->Def->operand(0))))
      return true;
    llvm::SetVector<Value *> Copies;
    Copies.insert(Own);
    for (size_t I = 0; I < Copies.size(); ++I) {
      for (Op *O : Users.lookup(Copies[I])) {
        if (O == Other->Def ||
            (O->is(Opcode::Store) && Other->definedBy(Opcode::Load) &&
             Mem.targets(O->operand(0))
                 .intersects(Mem.targets(Other->Def->operand(0)))))
          return true;
        // What the fold itself gives comes too late.
        if (stepOf(*O, Copies[I]))
          continue;
        if (O->is(Opcode::Shuffle) || asStep(*O, Copies[I]))
          Copies.insert(O->result());
        forEachEdge(O->is(Opcode::Yield) && O->parentOp() ? *O->parentOp() : *O,
                    [&](Value *From, Value *To) {
                      if (From == Copies[I])
                        Copies.insert(To);
                    });
      }
    }
    return false;
  }

  /// Folds the list alone beside the fold that starts at \p Own, and gives the
  /// result the slope of that, unless \p Own beats it.
  void separate(Value *Own, Op *O) {

    llvm::StringRef Kind = stepOf(*O, Own)->Kind;
    Value *None = O->module().realConstant(Own->Ty, Kind == "fmax" ? -INFINITY
                                                                   : INFINITY);
    Value *Running = Own, *List = None;
    Op *Last = nullptr;
    while (O) {
      Done.insert(Last = O);
      Value *Other = stepOf(*O, Running)->Other;
      if (O->isLoop()) {
        Loop L(*O);
        Running = L.final(positionIn(*O, Running));
        unsigned J = L.add(List);
        L.setNext(J, Builder(L.body()).math(Kind, {L.current(J), Other}));
        List = L.final(J);
      } else {
        Running = O->result();
        List = List == None ? Other : Builder(O).math(Kind, {List, Other});
      }
      O = nullptr;
      for (Op *User : Users.lookup(Running))
        if (std::optional<Step> Next = stepOf(*User, Running);
            Next && Next->Kind == Kind && User->Parent == Last->Parent)
          O = User;
    }
    Builder After(Last->next());
    Value *Beats =
        After.binary(Kind == "fmax" ? Opcode::Gt : Opcode::Lt, Own, List);
    Value *Slope =
        choose(After, Beats, After.module().boolean(false), Own, List);
    Value *Result = withSlopeOf(After, Running, Slope);
    for (Op *User : Users.lookup(Running))
      for (auto [I, V] : llvm::enumerate(User->operands()))
        if (V == Running)
          User->setOperand(I, Result);
  }

  PointsTo Mem;
  Uniformity Uniform;
  llvm::MapVector<Value *, llvm::SmallSetVector<Op *, 2>> Users;
  llvm::DenseSet<Op *> Done;
};

} // namespace

void separateCommonExtremes(Function &Entry) {
  if (Entry.IsKernel)
    Folds(Entry).run();
}

} // namespace clad
