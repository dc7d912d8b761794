//===- Loops.cpp - Raises, unrolls and strip-mines loops ------------------===//

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "Canonicalize/Passes.h"
#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// Moves the body and the carried values of the While \p Old into \p For.
void transplant(Op &Old, Op &For) {
  Loop From(Old), To(For);
  Builder Inside(To.body(), Old.Loc), After(&Old);
  For.Unroll = Old.Unroll;
  For.IsParallel = Old.IsParallel;
  From.iteration()->replaceWith(
      Inside.convert(To.iteration(), From.iteration()->Ty));
  From.current(0)->replaceWith(Old.module().boolean(true));
  Values Results = {After.convert(To.trips(), From.iteration()->Ty),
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

/// `for (m = 16; m > 0; m /= 2)`: the iterations are counted by running it.
bool raiseConstant(Op &O, unsigned Carried, const Induction &Counter,
                   Op &Test) {
  constexpr int MostIterations = 64;
  Loop L(O);
  Builder B(&O);
  if (!L.initial(0)->is(1) || !L.initial(Carried)->isConstant() ||
      Test.operand(0) != L.next(Carried) || !Test.operand(1)->isConstant())
    return false;
  auto Int = [&](int N) { return O.module().constant(O.module().intTy(), N); };
  for (int Iterations = 1; Iterations <= MostIterations; ++Iterations) {
    Value *Next = Counter.at(B, L.initial(Carried), Int(Iterations));
    if (B.binary(Test.Code, Next, Test.operand(1))->is(0)) {
      transplant(O, *B.createFor(Int(0), Int(Iterations), Int(1)));
      return true;
    }
  }
  return false;
}

/// `for (x : array)`: a pointer that steps to an end at a constant distance.
void raiseRange(Op &O, Op &Test) {
  Loop L(O);
  Op *Entry = L.initial(0)->definedBy(Opcode::Ne);
  for (unsigned I = 1; I < L.size(); ++I) {
    std::optional<Induction> Counter = inductionOf(O, I);
    Value *First = L.initial(I), *End = Test.operand(1);
    if (!Counter || Counter->Code != Opcode::Index || !Counter->Step->is(1) ||
        Test.operand(0) != L.next(I) || !Entry ||
        Entry->operands() != Values{First, End})
      continue;
    Address From = decompose(First), To = decompose(End);
    auto Size = static_cast<int64_t>(Counter->Element->Size);
    if (From.Root != To.Root || !From.Offset || !To.Offset || !Size ||
        *To.Offset < *From.Offset || *To.Offset - *From.Offset > INT32_MAX)
      return;
    Module &M = O.module();
    auto Int = [&](int64_t N) { return M.constant(M.intTy(), N); };
    Op *For = Builder(&O).createFor(
        Int(0), Int((*To.Offset - *From.Offset) / Size), Int(1));
    L.current(I)->replaceWith(
        Builder(For->Regions[0], O.Loc)
            .index(First, Loop(*For).variable(), Counter->Element));
    L.final(I)->replaceWith(End);
    L.erase(I);
    return transplant(O, *For);
  }
}

void raise(Op &O) {
  Loop L(O);
  Op *Test = L.next(0)->Def;
  if (Test && Test->is(Opcode::Ne) && Test->operand(0)->Ty->isPointer())
    return raiseRange(O, *Test);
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

bool shouldUnroll(Op &O, bool HasTiles) {
  uint64_t MostIterations =
      O.function()->IsKernel && (O.Unroll || HasTiles) ? 32 : 8;
  // A kernel's local array is slow unless it becomes values. What is one
  // instruction on a fragment is some hundreds of operations here.
  uint64_t MostOps = HasTiles                                 ? 16384
                     : O.function()->IsKernel && !isInLoop(O) ? 1024
                     : O.function()->IsKernel                 ? 512
                                                              : 256;
  std::optional<uint64_t> Iterations = constantIterations(O);
  if (!Iterations || *Iterations > MostIterations || O.Unroll == 1 ||
      O.IsReversed || *Iterations * sizeOf(*O.Regions[0]) > MostOps ||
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

void unrollIn(Block &B, bool HasTiles) {
  for (Op *O : B.snapshot()) {
    for (Block *Inner : O->Regions)
      unrollIn(*Inner, HasTiles);
    if (shouldUnroll(*O, HasTiles))
      unrollLoop(*O);
  }
}

} // namespace

void unrollLoop(Op &For) {
  Loop L(For);
  Builder B(&For);
  auto Iterations = static_cast<int64_t>(constantIterations(For).value_or(0));
  Values State;
  for (unsigned I = 0; I < L.size(); ++I)
    State.push_back(L.initial(I));
  for (int64_t Done = 0; Done < Iterations; ++Done) {
    Value *Iteration = B.constantLike(
        L.iteration(), For.IsReversed ? Iterations - 1 - Done : Done);
    ValueMap Map;
    Map[L.iteration()] = Iteration;
    Map[L.variable()] = variableAt(B, For, For.operand(0), Iteration);
    for (auto [I, V] : llvm::enumerate(State))
      Map[L.current(I)] = V;
    State = B.cloneBody(*L.body(), Map);
  }
  State.insert(State.begin(), B.constantLike(L.trips(), Iterations));
  For.replaceWith(State);
}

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
    unrollIn(*F->Body, usesTiles(*F));
}

} // namespace clad
