//===- Segments.cpp - Cuts loops into segments that can be replayed -------===//

#include "Transforms/Passes.h"

#include "Analysis/Control.h"

namespace clad {
using namespace ir;

Op &stripMine(Op &O, unsigned Length) {
  Loop Old(O);
  Builder B(&O);
  bool IsFor = O.is(Opcode::For);
  auto Count = [&](int64_t N) { return B.constantLike(Old.trip(), N); };
  Value *Trips = IsFor ? tripsOf(B, O) : nullptr;
  Op *Segments = IsFor ? B.createFor(Count(0), Trips, Count(Length))
                       : B.createWhile(Old.initial(0));
  Loop Outer(*Segments);
  B.moveToEnd(Outer.body());
  Value *Start = IsFor ? Outer.variable() : B.mul(Outer.trip(), Count(Length));
  Start->Name = "segment";
  // The inner loop always makes all its trips, so that it unrolls and its saved
  // values stay in registers.
  Op *Steps = B.createFor(Count(0), Count(Length), Count(1));
  Steps->Unroll = -1;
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
  Value *Trip = B.add(Start, Inner.variable());
  Op *Guard =
      B.createIf(IsFor ? B.binary(Opcode::Lt, Trip, Trips) : Inner.current(0));
  B.moveToEnd(Guard->Regions[0]);
  Old.trip()->replaceWith(Trip);
  if (IsFor)
    Old.variable()->replaceWith(variableAt(B, O, O.operand(0), Trip));
  // Before differentiation, nothing uses the trips of a While.
  Values Results = {IsFor ? Trips : O.module().undefined(Old.trip()->Ty)};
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

/// Builds the trips of the For \p O from \p First to just below \p End.
static Values runRange(Builder &B, Op &O, Value *First, Value *End,
                       const Values &State) {
  Loop Old(O), New(*B.createFor(First, End, B.constantLike(First, 1)));
  Builder Inside(New.body(), O.Loc);
  ValueMap Map;
  Map[Old.trip()] = New.variable();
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

/// Builds at most \p Count more trips of the While \p O. The last of \p State
/// is the number of the next trip.
static Values runAtMost(Builder &B, Op &O, Value *Count, const Values &State) {
  Loop Old(O), New(*B.createWhile(State[0]));
  Builder Inside(New.body(), O.Loc);
  Value *Limit = Builder(New.body()->Parent).add(State.back(), Count);
  ValueMap Map;
  Values Finals;
  for (auto [I, V] : llvm::enumerate(State)) {
    Value *Own = I < Old.size() ? Old.current(I) : Old.trip();
    Map[Own] = New.current(New.add(V, Own->Name));
    Finals.push_back(New.final(I + 1));
  }
  Map[Old.current(0)] = O.module().boolean(true);
  Values Next = Inside.cloneBody(*Old.body(), Map);
  Next.push_back(Inside.add(Map(Old.trip()), B.constantLike(Count, 1)));
  Next.insert(
      Next.begin(),
      Inside.both(Next[0], Inside.binary(Opcode::Lt, Next.back(), Limit)));
  New.body()->yield()->setOperands(Next);
  return Finals;
}

void splitLongLoop(Op &O, unsigned Head) {
  Builder B(&O);
  Module &M = O.module();
  bool IsFor = O.is(Opcode::For);
  auto Count = [&](int64_t N) { return B.constantLike(Loop(O).trip(), N); };
  Values State = initialsOf(O);
  Value *Trips = nullptr, *Length = nullptr;
  Op *Segments = nullptr;
  if (IsFor) {
    Trips = tripsOf(B, O);
    State =
        runRange(B, O, Count(0), B.math("min", {Trips, Count(Head)}), State);
    Value *Root = B.math("sqrt", B.convert(Trips, M.realTy(32)));
    Length = B.math("max", {B.convert(Root, Trips->Ty), Count(Head)});
    Segments = B.createFor(Count(Head), Trips, Length);
    Loop(*Segments).variable()->Name = "segment";
  } else {
    State.push_back(Count(0));
    State = runAtMost(B, O, Count(Head), State);
    Segments = B.createWhile(State[0]);
  }

  Loop Outer(*Segments);
  Values Results = {IsFor ? Trips : M.undefined(Loop(O).trip()->Ty)};
  for (auto [I, V] : llvm::enumerate(State)) {
    if (IsFor || I > 0)
      Outer.add(V, V->Name);
    V = Outer.current(I);
    if (I < Loop(O).size())
      Results.push_back(Outer.final(I));
  }
  B.moveToEnd(Outer.body());
  if (IsFor) {
    Value *Left = B.sub(Trips, Outer.variable());
    State =
        runRange(B, O, Outer.variable(),
                 B.add(Outer.variable(), B.math("min", {Left, Length})), State);
  } else {
    // The trips are not known ahead, so each segment is longer than the last.
    State = runAtMost(B, O, B.add(Count(Head), Outer.trip()), State);
  }
  Outer.body()->yield()->setOperands(State);
  O.replaceWith(Results);
}

} // namespace clad
