//===- Segments.cpp - Cuts loops into segments that can be replayed -------===//

#include "Differentiator/Storage/Segments.h"

#include "Analysis/Control.h"

namespace clad {
using namespace ir;

Op &stripMine(Op &O, unsigned Length, bool HasState) {
  Loop Old(O);
  Builder B(&O);
  bool IsFor = O.is(Opcode::For);
  auto Count = [&](int64_t N) { return B.constantLike(Old.iteration(), N); };
  Value *Iterations = IsFor ? iterationsOf(B, O) : nullptr;
  Op *Segments = IsFor ? B.createFor(Count(0), Iterations, Count(Length))
                       : B.createWhile(Old.initial(0));
  Loop Outer(*Segments);
  B.moveToEnd(Outer.body());
  Value *Start =
      IsFor ? Outer.variable() : B.mul(Outer.iteration(), Count(Length));
  Start->Name = "segment";
  // The inner loop always makes all its iterations, so that it unrolls and its
  // saved values stay in registers.
  Op *Steps = B.createFor(Count(0), Count(Length), Count(1));
  Steps->Unroll = -1;
  Steps->IsSegment = HasState;
  Loop Inner(*Steps);
  Inner.variable()->Name = "step";
  for (unsigned I = 0; I < Old.size(); ++I) {
    llvm::StringRef Name = Old.current(I)->Name;
    if (IsFor || I > 0)
      Outer.add(Old.initial(I), Name);
    Inner.add(Outer.current(I), Name);
    Old.current(I)->replaceWith(Inner.current(I));
  }
  B.moveToEnd(Inner.body());
  Value *Iteration = B.add(Start, Inner.variable());
  Op *Guard = B.createIf(IsFor ? B.binary(Opcode::Lt, Iteration, Iterations)
                               : Inner.current(0));
  B.moveToEnd(Guard->Regions[0]);
  Old.iteration()->replaceWith(Iteration);
  if (IsFor)
    Old.variable()->replaceWith(variableAt(B, O, O.operand(0), Iteration));
  // Before differentiation, nothing uses the iterations of a While.
  Values Results = {IsFor ? Iterations
                          : O.module().undefined(Old.iteration()->Ty)};
  for (unsigned I = 0; I < Old.size(); ++I) {
    Inner.setNext(I, addIfResult(*Guard, Old.next(I), Inner.current(I),
                                 Inner.current(I)->Name));
    Outer.setNext(I, Inner.final(I));
    Results.push_back(Outer.final(I));
  }
  Old.body()->spliceBefore(B.position());
  O.replaceWith(Results);
  return *Segments;
}

static Values initialsOf(Op &O) {
  Values State;
  for (unsigned I = 0; I < Loop(O).size(); ++I)
    State.push_back(Loop(O).initial(I));
  return State;
}

/// Builds the iterations of the For \p O from \p First to just below \p End.
static Values runRange(Builder &B, Op &O, Value *First, Value *End,
                       const Values &State) {
  Loop Old(O), New(*B.createFor(First, End, B.constantLike(First, 1)));
  Builder Inside(New.body(), O.Loc);
  ValueMap Map;
  Map[Old.iteration()] = New.variable();
  Map[Old.variable()] = variableAt(Inside, O, O.operand(0), New.variable());
  New.variable()->Name = Old.variable()->Name;
  New.body()->Parent->Unroll = O.Unroll > 0 ? O.Unroll : 0;
  Values Finals;
  for (auto [I, V] : llvm::enumerate(State)) {
    Map[Old.current(I)] = New.current(New.add(V, Old.current(I)->Name));
    Finals.push_back(New.final(I));
  }
  New.body()->yield()->setOperands(Inside.cloneBody(*Old.body(), Map));
  return Finals;
}

/// Builds at most \p Count more iterations of the While \p O. The last of \p
/// State is the number of the next iteration.
static Values runAtMost(Builder &B, Op &O, Value *Count, const Values &State) {
  Loop Old(O), New(*B.createWhile(State[0]));
  Builder Inside(New.body(), O.Loc);
  Value *Limit = Builder(New.body()->Parent).add(State.back(), Count);
  ValueMap Map;
  Values Finals;
  for (auto [I, V] : llvm::enumerate(State)) {
    Value *Own = I < Old.size() ? Old.current(I) : Old.iteration();
    Map[Own] = New.current(New.add(V, Own->Name));
    Finals.push_back(New.final(I + 1));
  }
  Map[Old.current(0)] = O.module().boolean(true);
  Values Next = Inside.cloneBody(*Old.body(), Map);
  Next.push_back(Inside.add(Map(Old.iteration()), B.constantLike(Count, 1)));
  Next.insert(
      Next.begin(),
      Inside.both(Next[0], Inside.binary(Opcode::Lt, Next.back(), Limit)));
  New.body()->yield()->setOperands(Next);
  return Finals;
}

void splitLongLoop(Op &O, unsigned Head, bool HasState) {
  Builder B(&O);
  Module &M = O.module();
  bool IsFor = O.is(Opcode::For);
  auto Count = [&](int64_t N) {
    return B.constantLike(Loop(O).iteration(), N);
  };
  Values State = initialsOf(O);
  Value *Iterations = nullptr, *Length = nullptr;
  Op *Segments = nullptr;
  if (IsFor) {
    Iterations = iterationsOf(B, O);
    State = runRange(B, O, Count(0), B.math("min", {Iterations, Count(Head)}),
                     State);
    Value *Root = B.math("sqrt", B.convert(Iterations, M.realTy(32)));
    Length = B.math("max", {B.convert(Root, Iterations->Ty), Count(Head)});
    Segments = B.createFor(Count(Head), Iterations, Length);
    Loop(*Segments).variable()->Name = "segment";
  } else {
    State.push_back(Count(0));
    State = runAtMost(B, O, Count(Head), State);
    Segments = B.createWhile(State[0]);
  }

  Loop Outer(*Segments);
  Values Results = {IsFor ? Iterations : M.undefined(Loop(O).iteration()->Ty)};
  for (auto [I, V] : llvm::enumerate(State)) {
    if (IsFor || I > 0)
      Outer.add(V, V->Name);
    V = Outer.current(I);
    if (I < Loop(O).size())
      Results.push_back(Outer.final(I));
  }
  B.moveToEnd(Outer.body());
  if (IsFor) {
    Value *Left = B.sub(Iterations, Outer.variable());
    State =
        runRange(B, O, Outer.variable(),
                 B.add(Outer.variable(), B.math("min", {Left, Length})), State);
  } else {
    // The iterations are not known ahead, so each segment is longer than the
    // last.
    State = runAtMost(B, O, B.add(Count(Head), Outer.iteration()), State);
  }
  Outer.body()->yield()->previous()->IsSegment = HasState;
  Outer.body()->yield()->setOperands(State);
  O.replaceWith(Results);
}

} // namespace clad
