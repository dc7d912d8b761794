//===- Indices.cpp - Addresses by thread, iteration and argument ----------===//

#include "Analysis/Indices.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace clad {
using namespace ir;

Guard Guard::cancelled() const {
  auto IsPositive = [](const auto &Term) { return Term.second > 0; };
  if (IsUnsigned && !(llvm::all_of(Left.Terms, IsPositive) &&
                      llvm::all_of(Right.Terms, IsPositive)))
    return *this;
  Polynomial Common;
  for (const auto &Term : Left.Terms)
    if (auto Same = Right.Terms.find(Term.first);
        !Term.first.empty() && Same != Right.Terms.end() && *Same == Term)
      Common.Terms.insert(Term);
  return {Left - Common, Test, Right - Common, IsUnsigned};
}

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
  if (V.isDivision())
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
  unsigned Carried = V->position() - (IsFor && !V->Def ? 2 : 1);
  std::optional<Induction> Counter = inductionOf(O, Carried);
  if (!Counter)
    return std::nullopt;
  int64_t Scale = Counter->Code == Opcode::Index ? Counter->Element->Size
                  : Counter->Code == Opcode::Add ? 1
                  : Counter->Code == Opcode::Sub ? -1
                                                 : 0;
  if (!Scale || (V->Def && !Counter->IsUnconditional))
    return std::nullopt;
  return expand(L.initial(Carried)) +
         expand(V->Def ? L.trips() : L.iteration()) * expand(Counter->Step) *
             Scale;
}

unsigned Indices::addCounter() {
  Variables.push_back({IndexVariable::Counter});
  return size() - 1;
}

bool Indices::isIndex(const Polynomial &P) const {
  return llvm::none_of(variablesOf(P, true), [&](unsigned Number) {
    return Variables[Number].Kind == IndexVariable::Opaque;
  });
}

bool Indices::isNonNegative(const Polynomial &P) const {
  return llvm::all_of(P.Terms, [](auto &Term) { return Term.second > 0; }) &&
         P.allVariables([&](unsigned Number) {
           const IndexVariable &V = Variables[Number];
           return V.isDivision() ? isNonNegative(V.Dividend) &&
                                       (V.Kind == IndexVariable::Remainder ||
                                        isNonNegative(V.Divisor))
                                 : V.Kind != IndexVariable::Argument &&
                                       V.Kind != IndexVariable::Opaque;
         });
}

/// A bound on \p P, if it is made of the thread's place and the block's shape.
std::optional<int64_t> Indices::largestInBlock(const Polynomial &P) const {
  constexpr int64_t MostThreads = 1024, LargestScale = 1 << 20;
  int64_t Sum = 0;
  for (const auto &[Factors, Scale] : P.Terms) {
    std::optional<int64_t> Most = Factors.empty() ? 1 : MostThreads;
    std::set<unsigned> Axes;
    for (unsigned Number : Factors) {
      const IndexVariable &V = Variables[Number];
      if (V.Kind == IndexVariable::Quotient && Factors.size() == 1 &&
          V.Divisor.asConstant() > 0)
        Most = largestInBlock(V.Dividend);
      else if (V.Kind > IndexVariable::Extent || Number % 6 >= 3 ||
               !Axes.insert(Number % 6).second)
        return std::nullopt;
    }
    if (!Most || Scale < 0 || Scale > LargestScale || *Most > LargestScale)
      return std::nullopt;
    Sum += *Most * Scale;
  }
  return Sum;
}

/// The quotient, if it needs no variable of its own.
std::optional<Polynomial>
Indices::plainQuotient(const Polynomial &Dividend,
                       const Polynomial &Divisor) const {
  // A shift up and down by more than this may be meant to lose bits.
  constexpr int64_t LargestScale = 64;
  int64_t Base = Divisor.asConstant().value_or(0);
  if (largestInBlock(Dividend).value_or(Base) < Base)
    return 0;
  if (!isIndex(Dividend) || Divisor.constant() > LargestScale)
    return std::nullopt;
  int64_t Rest =
      Base > 0 && isNonNegative(Dividend) ? Dividend.constant() % Base : 0;
  return (Dividend - Rest).dividedBy(Divisor);
}

Polynomial Indices::quotient(const Polynomial &Dividend,
                             const Polynomial &Divisor, bool RoundsDown) {
  if (std::optional<Polynomial> Plain = plainQuotient(Dividend, Divisor))
    return *Plain;
  if (Dividend.asConstant() >= 0 && Divisor.asConstant() > 0)
    return Dividend.constant() / Divisor.constant();
  IndexVariable New{IndexVariable::Quotient, nullptr, Dividend, Divisor};
  New.RoundsDown = RoundsDown && isKnownAtLaunch(Dividend);
  if (std::optional<unsigned> Inner = Dividend.asVariable();
      Inner && Variables[*Inner].Kind == IndexVariable::Quotient &&
      !isKnownAtLaunch(*Inner) &&
      Variables[*Inner].Divisor.constant() <
          INT32_MAX / std::max<int64_t>(Divisor.constant(), 1)) {
    New.Dividend = Variables[*Inner].Dividend;
    New.Divisor = Variables[*Inner].Divisor * Divisor;
  }
  Polynomial Result = intern({New.Dividend, New.Divisor, New.RoundsDown}, New);
  Spellings[*Result.asVariable()].emplace(Dividend, Divisor);
  return Result;
}

Polynomial Indices::remainder(const Polynomial &Dividend,
                              const Polynomial &Divisor) {
  if (std::optional<Polynomial> Plain = plainQuotient(Dividend, Divisor))
    return Dividend - *Plain * Divisor;
  if (std::optional<unsigned> Inner = Dividend.asVariable();
      Inner && Variables[*Inner].Kind == IndexVariable::Remainder &&
      Variables[*Inner].Divisor.dividedBy(Divisor))
    return remainder(Variables[*Inner].Dividend, Divisor);
  return intern({Dividend, Divisor},
                {IndexVariable::Remainder, nullptr, Dividend, Divisor});
}

/// `i - i / n * n` is a remainder.
Polynomial Indices::simplified(const Polynomial &Difference) {
  for (unsigned Number : variablesOf(Difference)) {
    for (const auto &[Dividend, Divisor] : Spellings[Number]) {
      Polynomial Rest = Dividend - Divisor * Polynomial::variable(Number);
      if (std::optional<Polynomial> Factor =
              Divisor == 0 ? std::nullopt : factorIn(Difference, Rest))
        return Difference + *Factor * (remainder(Dividend, Divisor) - Rest);
    }
  }
  return Difference;
}

std::optional<Polynomial> Indices::fromDivision(Op &O) {
  if (O.numOperands() != 2 || !O.result()->Ty->isInt())
    return std::nullopt;
  Value *Right = O.operand(1);
  auto Left = [&] { return expand(O.operand(0)); };
  if (O.is(Opcode::Div) || O.is(Opcode::Rem)) {
    Polynomial Divisor = expand(Right);
    return O.is(Opcode::Div) ? quotient(Left(), Divisor)
                             : remainder(Left(), Divisor);
  }
  if (!Right->isConstant())
    return std::nullopt;
  if (O.is(Opcode::Shr) && Right->Int > 0 && Right->Int < 31)
    return quotient(Left(), int64_t{1} << Right->Int, true);
  auto IsMask = [](uint64_t Bits) {
    return Bits < INT32_MAX && llvm::isMask_64(Bits);
  };
  if (!O.is(Opcode::And) || Right->Ty->Size < 4 || Right->Ty->Size > 8)
    return std::nullopt;
  if (IsMask(Right->Int))
    return remainder(Left(), Right->Int + 1);
  auto Cleared = static_cast<int64_t>(
      ~Right->Int & llvm::maskTrailingOnes<uint64_t>(Right->Ty->bits()));
  if (IsMask(Cleared))
    return quotient(Left(), Cleared + 1, true) * (Cleared + 1);
  return std::nullopt;
}

/// `n % b ? n / b + 1 : n / b`, `n / b + (n % b != 0)`, and `i % 2 ? 8 : 0`.
std::optional<Polynomial> Indices::fromRemainderTest(Op &O) {
  Op *Test = O.is(Opcode::Select) || O.is(Opcode::Convert) ? O.operand(0)->Def
                                                           : nullptr;
  if (!Test || !(Test->is(Opcode::Ne) || Test->is(Opcode::Eq)) ||
      !O.result()->Ty->isInt() || !Test->operand(0)->Ty->isInt() ||
      !Test->operand(1)->is(0))
    return std::nullopt;
  Polynomial Rest = expand(Test->operand(0));
  std::optional<unsigned> Number = Rest.asVariable();
  if (!Number || Variables[*Number].Kind != IndexVariable::Remainder)
    return std::nullopt;
  Polynomial Holds = Rest, Divisor = Variables[*Number].Divisor;
  // By way of squares, this is 1 for a remainder of either sign.
  if (isKnownAtLaunch(Rest))
    Holds = quotient(Rest * Rest + Divisor * Divisor - 1, Divisor * Divisor);
  else if (Divisor != 2 || !isNonNegative(Rest))
    return std::nullopt;
  if (Test->is(Opcode::Eq))
    Holds = Polynomial(1) - Holds;
  if (O.is(Opcode::Convert))
    return Holds;
  Polynomial Else = expand(O.operand(2));
  Polynomial Gap = expand(O.operand(1)) - Else;
  return Gap.asConstant() ? std::optional(Else + Holds * Gap) : std::nullopt;
}

std::map<Polynomial::Monomial, Polynomial>
Indices::stridesOf(const Polynomial &P) const {
  std::map<Polynomial::Monomial, Polynomial> Strides;
  for (const auto &[Factors, Coefficient] : P.Terms) {
    Polynomial::Monomial Fixed, Varying;
    for (unsigned Number : Factors)
      (isKnownAtLaunch(Number) ? Fixed : Varying).push_back(Number);
    Strides[Varying].addTerm(Fixed, Coefficient);
  }
  return Strides;
}

Polynomial Indices::varyingPart(const Polynomial &P) const {
  return P - P.partIn([&](unsigned Number) { return isKnownAtLaunch(Number); });
}

std::set<unsigned> Indices::variablesOf(const Polynomial &P, bool Deep) const {
  std::set<unsigned> Found;
  for (const auto &Term : P.Terms) {
    for (unsigned Number : Term.first) {
      const IndexVariable &V = Variables[Number];
      if (Deep && V.isDivision()) {
        Found.merge(variablesOf(V.Dividend, true));
        Found.merge(variablesOf(V.Divisor, true));
      } else if (!isKnownAtLaunch(Number)) {
        Found.insert(Number);
      }
    }
  }
  return Found;
}

Polynomial Indices::leaf(Value *V) {
  if (V->Var)
    return 0;
  if (Op *Register = V->definedBy(Opcode::Geometry))
    return Polynomial::variable(Register->Imm);
  std::optional<Polynomial> P = fromArgument(V);
  if (!P && V->Owner && V->Owner->Parent)
    P = fromLoop(V, *V->Owner->Parent);
  if (!P && V->Def && V->Def->isLoop() && V->position())
    P = fromLoop(V, *V->Def);
  if (!P && V->Def && V->Def->isPure())
    P = fromDivision(*V->Def);
  if (!P && V->Def)
    P = fromRemainderTest(*V->Def);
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

std::optional<std::vector<Guard>> Indices::guardsOf(Value *Condition,
                                                    bool Truth) {
  Op *O = Condition->Def;
  if (!O)
    return std::nullopt;
  if (O->is(Opcode::Not))
    return guardsOf(O->operand(0), !Truth);
  if (O->isComparison() && O->operand(0)->Ty->isInt()) {
    Facts One;
    One[Condition] = Truth;
    return guardsOf(One);
  }
  if (!O->is(Truth ? Opcode::And : Opcode::Or))
    return std::nullopt;
  auto Both = guardsOf(O->operand(0), Truth),
       More = guardsOf(O->operand(1), Truth);
  if (!Both || !More)
    return std::nullopt;
  llvm::append_range(*Both, *More);
  return Both;
}

Guard Indices::guardOf(Op &For) {
  return {expand(Loop(For).variable()), For.kind<Opcode>(),
          expand(For.operand(1)), !For.operand(1)->Ty->IsSigned};
}

std::optional<Polynomial> factorIn(const Polynomial &P, const Polynomial &Sum) {
  // The variable that was met last is the likeliest to occur only in the sum.
  auto Rank = [](const auto &Term) {
    constexpr unsigned FirstExtent = 6, Extents = 6;
    unsigned Highest = 0;
    for (unsigned Number : Term.first)
      if (Number - FirstExtent >= Extents)
        Highest = Number;
    return Highest;
  };
  Polynomial Lead, Factor;
  Lead.Terms.insert(*llvm::max_element(
      Sum.Terms, [&](auto &A, auto &B) { return Rank(A) < Rank(B); }));
  auto Holds = [&](const auto &Term) {
    auto Found = P.Terms.find(Term.first);
    return Found != P.Terms.end() && Found->second / Term.second > 0;
  };
  for (const auto &Term : P.Terms) {
    Polynomial Part;
    Part.Terms.insert(Term);
    std::optional<Polynomial> More = Part.dividedBy(Lead);
    if (More && llvm::all_of((*More * Sum).Terms, Holds))
      Factor = Factor + *More;
  }
  return Factor == 0 ? std::nullopt : std::optional(Factor);
}

} // namespace clad
