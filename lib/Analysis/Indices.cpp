//===- Indices.cpp - Addresses by thread, iteration and argument ----------===//

#include "Analysis/Indices.h"

#include "llvm/Support/MathExtras.h"

namespace clad {
using namespace ir;

Indices::Indices(Function &Kernel) : Kernel(Kernel) {
  Variables.insert(Variables.end(), 6, {IndexVariable::Coordinate});
  Variables.insert(Variables.end(), 6, {IndexVariable::Extent});
  for (Function *F : Kernel.reachable())
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::Geometry))
        Used.insert(O.Imm);
    });
}

bool Indices::isKnownAtLaunch(unsigned Number) const {
  const IndexVariable &V = Variables[Number];
  if (V.Kind == IndexVariable::Quotient)
    return isKnownAtLaunch(V.Dividend) && isKnownAtLaunch(V.Divisor);
  return V.Kind == IndexVariable::Extent || V.Kind == IndexVariable::Argument;
}

bool Indices::isKnownAtLaunch(const Polynomial &P) const {
  return P.allVariables(
      [&](unsigned Number) { return isKnownAtLaunch(Number); });
}

Polynomial Indices::intern(std::vector<Polynomial> Key,
                           const IndexVariable &New) {
  Key.emplace_back(New.Kind);
  auto [It, IsNew] = Numbers.try_emplace(Key, size());
  if (IsNew)
    Variables.push_back(New);
  return Polynomial::variable(It->second);
}

std::optional<Polynomial> Indices::fromArgument(Value *V) {
  Address At{V, 0};
  if (Op *Load = V->definedBy(Opcode::Load))
    At = decompose(Load->operand(0));
  if (At.Root->Owner != Kernel.Body || !At.Offset)
    return std::nullopt;
  unsigned Position = At.Root->position();
  if (At.Root != V && !Kernel.Params[Position].IsByValue)
    return std::nullopt;
  if (V->Ty->isPointer())
    return 0;
  if (V->Ty->Size > 8)
    return std::nullopt;
  return intern({Position, *At.Offset, V->Ty->bits(), V->Ty->IsSigned},
                {IndexVariable::Argument, V, 0, 0, Position, *At.Offset});
}

std::optional<Polynomial> Indices::fromLoop(Value *V, Op &O) {
  Loop L(O);
  bool IsFor = O.is(Opcode::For);
  if (V == L.iteration()) {
    if (!IsFor)
      return intern({O.module().freshId()}, {IndexVariable::Trip, V});
    int64_t Depth = 0;
    for (Op *Outer = &O; Outer; Outer = Outer->parentOp())
      Depth += Outer->isLoop();
    return intern({expand(O.operand(0)), expand(O.operand(1)),
                   expand(O.operand(2)), O.Imm, Depth},
                  {IndexVariable::Trip, V});
  }
  if (IsFor && V == L.variable()) {
    bool Up = isUpward(O.kind<Opcode>());
    return expand(O.operand(0)) +
           expand(L.iteration()) * expand(O.operand(2)) * (Up ? 1 : -1);
  }
  unsigned Carried = V->position() - (IsFor ? 2 : 1);
  std::optional<Induction> Counter = inductionOf(O, Carried);
  if (!Counter)
    return std::nullopt;
  int64_t Scale = Counter->Code == Opcode::Index ? Counter->Element->Size
                  : Counter->Code == Opcode::Add ? 1
                  : Counter->Code == Opcode::Sub ? -1
                                                 : 0;
  if (!Scale)
    return std::nullopt;
  return expand(L.initial(Carried)) +
         expand(L.iteration()) * expand(Counter->Step) * Scale;
}

std::optional<Polynomial> Indices::fromDivision(Op &O) {
  if (O.numOperands() != 2 || !O.result()->Ty->isInt())
    return std::nullopt;
  Value *Right = O.operand(1);
  bool IsSmall =
      Right->isConstant() && Right->Int > 0 && Right->Int < INT32_MAX;
  Polynomial Divisor;
  if (O.is(Opcode::Div) || O.is(Opcode::Rem))
    Divisor = expand(Right);
  else if (O.is(Opcode::Shr) && IsSmall && Right->Int < 31 &&
           !isKnownAtLaunch(expand(O.operand(0))))
    Divisor = int64_t{1} << Right->Int;
  else if (O.is(Opcode::And) && IsSmall && llvm::isMask_64(Right->Int))
    Divisor = Right->Int + 1;
  else
    return std::nullopt;
  Polynomial Dividend = expand(O.operand(0));
  bool IsQuotient = O.is(Opcode::Div) || O.is(Opcode::Shr);
  return intern({Dividend, Divisor}, {IsQuotient ? IndexVariable::Quotient
                                                 : IndexVariable::Remainder,
                                      O.result(), Dividend, Divisor});
}

Polynomial Indices::leaf(Value *V) {
  if (V->Var)
    return 0;
  if (Op *Register = V->definedBy(Opcode::Geometry))
    return Polynomial::variable(Register->Imm);
  std::optional<Polynomial> P = fromArgument(V);
  if (!P && V->Owner && V->Owner->Parent)
    P = fromLoop(V, *V->Owner->Parent);
  if (!P && V->Def && V->Def->isPure())
    P = fromDivision(*V->Def);
  return P ? *P
           : intern({Kernel.module().freshId()}, {IndexVariable::Opaque, V});
}

std::vector<Guard> Indices::guardsOf(const Facts &Known) {
  std::vector<Guard> Found;
  for (auto [Fact, Truth] : Known)
    if (Op *Test = Fact->Def;
        Test && Test->isComparison() && Test->operand(0)->Ty->isInt())
      Found.push_back(
          {expand(Test->operand(0)), Truth ? Test->Code : negated(Test->Code),
           expand(Test->operand(1)), !Test->operand(0)->Ty->IsSigned});
  return Found;
}

Guard Indices::guardOf(Op &For) {
  return {expand(Loop(For).variable()), For.kind<Opcode>(),
          expand(For.operand(1)), !For.operand(1)->Ty->IsSigned};
}

static Constraint constraintOf(const Guard &G) {
  if (G.Test == Opcode::Gt || G.Test == Opcode::Ge)
    return constraintOf({G.Right, swapped(G.Test), G.Left, G.IsUnsigned});
  return {G.Left - G.Right - (G.Test == Opcode::Le ? 1 : 0),
          G.Test == Opcode::Eq};
}

std::set<Constraint> Indices::constraintsAt(Op &O) {
  std::set<Constraint> Found;
  for (const Guard &G : guardsOf(factsAt(O))) {
    // As unsigned, a negative number is above everything: `(unsigned)i >= n`
    // does not bound i from below.
    bool IsLower = G.Test == Opcode::Gt || G.Test == Opcode::Ge;
    bool MayWrap = G.IsUnsigned && G.Test != Opcode::Eq &&
                   !isKnownAtLaunch(IsLower ? G.Left : G.Right);
    if (G.Test != Opcode::Ne && !MayWrap)
      Found.insert(constraintOf(G));
  }
  for (Op *Outer = O.parentOp(); Outer; Outer = Outer->parentOp())
    if (Outer->is(Opcode::For))
      Found.insert(constraintOf(guardOf(*Outer)));
  return Found;
}

} // namespace clad
