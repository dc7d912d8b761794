//===- Loops.cpp - Raises, unrolls and strip-mines loops ------------------===//

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// Moves the body and the carried values of the While \p Old into \p For.
void transplant(Op &Old, Op &For) {
  Loop From(Old), To(For);
  Builder Inside(To.body(), Old.Loc), After(&Old);
  For.Unroll = Old.Unroll;
  From.trip()->replaceWith(Inside.convert(To.trip(), From.trip()->Ty));
  From.current(0)->replaceWith(Old.module().boolean(true));
  Values Results = {After.convert(To.trips(), From.trip()->Ty),
                    Old.module().boolean(false)};
  for (unsigned I = 1; I < From.size(); ++I) {
    unsigned New = To.add(From.initial(I), From.final(I)->Name);
    To.current(New)->Ty = To.final(New)->Ty = From.final(I)->Ty;
    From.current(I)->replaceWith(To.current(New));
    To.setNext(New, From.next(I));
    Results.push_back(To.final(New));
  }
  From.body()->spliceBefore(To.body()->yield());
  Old.replaceWith(Results);
}

bool isNonNegative(Value *V) {
  if (V->isConstant())
    return V->Int >= 0;
  Op *O = V->Def;
  if (O && (O->is(Opcode::Mul) || O->is(Opcode::Add) || O->is(Opcode::Convert)))
    return llvm::all_of(O->operands(), isNonNegative);
  return !V->Ty->IsSigned;
}

/// Whether \p Condition is the comparison \p Test of \p First with \p Bound.
bool isEntryTest(Op &L, Value *Condition, Opcode Test, Value *First,
                 Value *Bound) {
  if (First->isConstant() && Bound->isConstant())
    return Condition == Builder(&L).binary(
                            Test, Builder(&L).convert(First, Bound->Ty), Bound);
  Op *O = Condition->Def;
  if (!O || !O->isComparison())
    return false;
  Value *Converted = Builder(&L).convert(First, Bound->Ty);
  auto IsFirst = [&](Value *V) {
    return V == Converted ||
           (V->definedBy(Opcode::Convert) && V->Def->operand(0) == First);
  };
  return (O->is(Test) && IsFirst(O->operand(0)) && O->operand(1) == Bound) ||
         (O->is(swapped(Test)) && IsFirst(O->operand(1)) &&
          O->operand(0) == Bound);
}

/// `for (i = first; i < bound; i += step)`, with \p Carried as i.
bool raiseCounted(Op &O, unsigned Carried, const Induction &Counter,
                  Opcode Test, Value *Bound) {
  Loop L(O);
  Builder B(&O);
  const Type *Ty = Bound->Ty, *Own = L.current(Carried)->Ty;
  if (Ty->Size < Own->Size ||
      !isEntryTest(O, L.initial(0), Test, L.initial(Carried), Bound))
    return false;
  bool Up = Counter.Code == Opcode::Add;
  Value *Step = B.convert(Counter.Step, Own);
  if (Step->isConstant() && Step->Int < 0) {
    Up = !Up;
    Step = B.unary(Opcode::Neg, Step);
  }
  if (Test == Opcode::Ne && Step->is(1) && Ty->IsSigned)
    Test = Up ? Opcode::Lt : Opcode::Gt;
  bool Fits = Up ? isUpward(Test) : Test == Opcode::Gt || Test == Opcode::Ge;
  // A signed counter that steps away from its bound overflows, which a valid
  // program does not. An unsigned one may be meant to wrap.
  if (!Fits || Step->is(0) ||
      (!(Ty->IsSigned && Own->IsSigned) && !isNonNegative(Step)))
    return false;

  Value *First = L.initial(Carried), *Current = L.current(Carried);
  Value *Final = L.final(Carried);
  Op *For = B.createFor(B.convert(First, Ty), Bound, B.convert(Step, Ty), Test);
  Loop New(*For);
  Current->replaceWith(Builder(New.body(), O.Loc).convert(New.variable(), Own));
  New.variable()->Name = Current->Name;
  Final->replaceWith(Counter.at(B, First, New.trips()));
  L.erase(Carried);
  transplant(O, *For);
  return true;
}

/// `for (m = 16; m > 0; m /= 2)`: the trips are counted by running it.
bool raiseConstant(Op &O, unsigned Carried, const Induction &Counter,
                   Op &Test) {
  constexpr int MostTrips = 64;
  Loop L(O);
  Builder B(&O);
  if (!L.initial(0)->is(1) || !L.initial(Carried)->isConstant() ||
      Test.operand(0) != L.next(Carried) || !Test.operand(1)->isConstant())
    return false;
  auto Int = [&](int N) { return O.module().constant(O.module().intTy(), N); };
  for (int Trips = 1; Trips <= MostTrips; ++Trips) {
    Value *Next = Counter.at(B, L.initial(Carried), Int(Trips));
    if (B.binary(Test.Code, Next, Test.operand(1))->is(0)) {
      transplant(O, *B.createFor(Int(0), Int(Trips), Int(1)));
      return true;
    }
  }
  return false;
}

void raise(Op &O) {
  Loop L(O);
  Op *Test = L.next(0)->Def;
  if (!Test || !Test->isComparison() || !Test->operand(0)->Ty->isInt())
    return;
  for (unsigned I = 1; I < L.size(); ++I) {
    std::optional<Induction> Counter = inductionOf(O, I);
    if (!Counter || !Counter->IsUnconditional || Counter->Code == Opcode::Index)
      continue;
    if (Counter->Code != Opcode::Add && Counter->Code != Opcode::Sub) {
      if (raiseConstant(O, I, *Counter, *Test))
        return;
      continue;
    }
    uint64_t Size = L.next(I)->Ty->Size;
    for (unsigned Side : {0, 1}) {
      Value *Bound = Test->operand(1 - Side);
      if (stripConversions(Test->operand(Side), Size) ==
              stripConversions(L.next(I), Size) &&
          isInvariant(Bound, O) &&
          raiseCounted(O, I, *Counter, Side ? swapped(Test->Code) : Test->Code,
                       Bound))
        return;
    }
  }
}

bool dependsOn(Value *V, Value *Variable, unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 6;
  return V == Variable || (Depth < MaxDepth && V->Def && V->Def->isPure() &&
                           llvm::any_of(
                               V->Def->operands(),
                               [&](Value *Operand) {
                                 return dependsOn(Operand, Variable, Depth + 1);
                               }));
}

bool shouldUnroll(Op &O) {
  constexpr uint64_t MostTrips = 8, MostOps = 256;
  std::optional<uint64_t> Trips = constantTrips(O);
  if (!Trips || *Trips > MostTrips || O.Unroll == 1 || O.IsReversed ||
      *Trips * sizeOf(*O.Regions[0]) > MostOps ||
      O.any([&](Op &Inner) { return &Inner != &O && Inner.isLoop(); }))
    return false;
  bool IsNested = false;
  for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp())
    IsNested |= Outer->isLoop();
  return O.any([&](Op &Inner) {
    if (!Inner.is(Opcode::Index))
      return false;
    Value *Root = decompose(Inner.operand(0)).Root;
    // The arguments of a call inside a kernel are often the caller's locals.
    Function *Of = Root->Owner ? Root->Owner->Of : nullptr;
    bool IsPassed =
        Of && (Of->IsInKernel || Of->Params[Root->position()].IsByValue);
    // Each of a few weights can then be summed in a register of an outer loop.
    if (Of && Of->IsKernel && IsNested && Inner.operand(0) == Root &&
        stripConversions(Inner.operand(1)) == Loop(O).variable())
      return true;
    return (IsPassed || Root->definedBy(Opcode::Alloca)) &&
           dependsOn(Inner.operand(1), Loop(O).variable());
  });
}

Value *variableAt(Builder &B, Op &For, Value *Trip) {
  bool Up = isUpward(For.kind<Opcode>());
  return B.binary(Up ? Opcode::Add : Opcode::Sub, For.operand(0),
                  B.mul(Trip, For.operand(2)));
}

void unroll(Op &O) {
  Loop L(O);
  Builder B(&O);
  Values State;
  for (unsigned I = 0; I < L.size(); ++I)
    State.push_back(L.initial(I));
  auto Trips = static_cast<int64_t>(*constantTrips(O));
  for (int64_t Trip = 0; Trip < Trips; ++Trip) {
    ValueMap Map;
    Map[L.trip()] = B.constantLike(L.trip(), Trip);
    Map[L.variable()] = variableAt(B, O, B.constantLike(L.trip(), Trip));
    for (unsigned I = 0; I < L.size(); ++I)
      Map[L.current(I)] = State[I];
    State = B.cloneBody(*L.body(), Map);
  }
  State.insert(State.begin(), B.constantLike(L.trip(), Trips));
  O.replaceWith(State);
}

void unrollIn(Block &B) {
  for (Op *O : B.snapshot()) {
    for (Block *Inner : O->Regions)
      unrollIn(*Inner);
    if (shouldUnroll(*O))
      unroll(*O);
  }
}

} // namespace

void raiseLoops(Function &Entry) {
  for (Function *F : Entry.reachable()) {
    std::vector<Op *> Whiles;
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::While))
        Whiles.push_back(&O);
    });
    for (Op *O : Whiles)
      raise(*O);
  }
}

void unrollArrayLoops(Function &Entry) {
  for (Function *F : Entry.reachable())
    unrollIn(*F->Body);
}

void stripMine(Op &O, unsigned Length) {
  Loop Old(O);
  Builder B(&O);
  bool IsFor = O.is(Opcode::For);
  auto Count = [&](int64_t N) { return B.constantLike(Old.trip(), N); };
  Value *Trips = nullptr;
  if (IsFor) {
    Op *Total =
        B.create(Opcode::Trips, {O.operand(0), O.operand(1), O.operand(2)},
                 Old.trip()->Ty);
    Total->Imm = O.Imm;
    Trips = Builder::folded(Total);
  }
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
    Old.variable()->replaceWith(variableAt(B, O, Trip));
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
}

} // namespace clad
