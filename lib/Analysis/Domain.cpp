//===- Domain.cpp - All runs of an operation, as a box of counters --------===//

#include "Analysis/Domain.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
using detail::plan::at_least, detail::plan::divisible, detail::plan::equal;

static bool isPositive(const Polynomial &P) {
  return llvm::all_of(P.Terms, [](auto &Term) { return Term.second > 0; });
}

Domain::Domain(Op &O, AccessModel &Model) : Model(Model), Index(Model.Index) {
  for (unsigned Axis = 0; Axis < 6; ++Axis) {
    if (Index.isUsed(Axis))
      Counters.push_back({Axis, extentOf(Axis), true});
    else
      need(equal, extentOf(Axis), 1);
  }
  for (Op *Inner = &O; Op *Outer = Inner->parentOp(); Inner = Outer) {
    if (Outer->isLoop()) {
      addLoop(*Outer);
      continue;
    }
    bool Truth = Inner->Parent == Outer->Regions[0];
    auto Guards = Index.guardsOf(Outer->operand(0), Truth);
    if (Guards
            ? llvm::all_of(*Guards, [&](const Guard &G) { return addGuard(G); })
            : Model.assumeAlways(Outer->operand(0), Truth, Needs))
      Decided[Outer->operand(0)] = Truth;
    else
      IsExact = false;
  }
}

void Domain::need(Condition::KindType Kind, const Polynomial &X,
                  const Polynomial &Y) {
  Condition C = Model.condition(Kind, X, Y);
  bool IsConstant = X.asConstant() && Y.asConstant();
  if (IsConstant)
    Fits &= Model.sampleFor({}).meets(C);
  else if (X != Y)
    Needs.insert(C);
}

bool Domain::addGuard(const Guard &G) {
  Polynomial Gap = G.Left - G.Right;
  if (G.Test == Opcode::Ne || !Index.isIndex(Gap))
    return false;
  for (const Polynomial &Side : {G.Left, G.Right}) {
    if (!G.IsUnsigned)
      break;
    Polynomial Varying = Index.varyingPart(Side);
    if (!isPositive(Varying) || (Varying != 0 && !isPositive(Side)))
      return false;
    if (!isPositive(Side))
      need(at_least, Side - Varying, 0);
  }
  if (G.Test != Opcode::Gt && G.Test != Opcode::Ge)
    Limits.push_back(Gap - (G.Test != Opcode::Lt));
  if (!isUpward(G.Test))
    Limits.push_back(Gap * -1 - (G.Test != Opcode::Gt));
  return true;
}

void Domain::addLoop(Op &L) {
  Fits &= L.is(Opcode::For);
  if (!Fits)
    return;
  auto Test = L.kind<Opcode>();
  Counter &Trip =
      Counters.emplace_back(Counter{Index.tripOf(L), std::nullopt, false});
  Polynomial Step = Index.expand(L.operand(2));
  Polynomial Span = (Index.expand(L.operand(1)) - Index.expand(L.operand(0))) *
                        (isUpward(Test) ? 1 : -1) +
                    (Test == Opcode::Le || Test == Opcode::Ge);
  Fits &= Index.isKnownAtLaunch(Step);
  if (!Index.isKnownAtLaunch(Span) || !Fits) {
    Fits &= addGuard(Index.guardOf(L));
    return;
  }
  Trip.Extent =
      Span.dividedBy(Step).value_or(Index.quotient(Span + Step - 1, Step));
}

Domain::Counter *Domain::find(unsigned Number) {
  auto Found = llvm::find_if(
      Counters, [&](const Counter &C) { return C.Number == Number; });
  return Found == Counters.end() ? nullptr : &*Found;
}

std::optional<Polynomial> Domain::strideOf(const Counter &C,
                                           const Polynomial &P) const {
  Polynomial Part = P - P.substitute(C.Number, 0);
  Polynomial Stride = *Part.dividedBy(Polynomial::variable(C.Number));
  return Index.isKnownAtLaunch(Stride) ? std::optional(Stride) : std::nullopt;
}

/// A digit that lies below the divisor leaves the division.
Polynomial Domain::divided(const IndexVariable &How, const Polynomial &Dividend,
                           const Polynomial &Divisor) {
  bool IsQuotient = How.Kind == IndexVariable::Quotient;
  for (const Counter &Low : Counters) {
    if (!Low.Extent || *Low.Extent == 1 || !isPositive(Dividend) ||
        strideOf(Low, Dividend) != Polynomial(1))
      continue;
    Polynomial Digit = Polynomial::variable(Low.Number);
    auto Above = (Dividend - Digit).dividedBy(*Low.Extent),
         Rest = Divisor.dividedBy(*Low.Extent);
    if (!Above || !Rest)
      continue;
    Polynomial Result = divided(How, *Above, *Rest);
    return IsQuotient ? Result : Result * *Low.Extent + Digit;
  }
  return IsQuotient ? Index.quotient(Dividend, Divisor, How.RoundsDown)
                    : Index.remainder(Dividend, Divisor);
}

Polynomial Domain::rewritten(const Polynomial &P, unsigned Number,
                             const Polynomial &New) {
  return P.substitute([&](unsigned Other) {
    const IndexVariable &V = Index[Other];
    if (Other == Number)
      return New;
    // What stands in for an extent may be a quotient of it.
    if (!V.isDivision() || New.uses(Other))
      return Polynomial::variable(Other);
    Polynomial Dividend = rewritten(V.Dividend, Number, New);
    return divided(V, Dividend, rewritten(V.Divisor, Number, New));
  });
}

void Domain::replace(unsigned Number, const Polynomial &New) {
  for (Counter &C : Counters)
    if (C.Extent)
      C.Extent = rewritten(*C.Extent, Number, New);
  for (Polynomial &P : llvm::concat<Polynomial>(Uses, Limits))
    P = rewritten(P, Number, New);
  Follower = rewritten(Follower, Number, New);
}

std::vector<Polynomial> Domain::sums() const {
  std::vector<Polynomial> All = Uses;
  llvm::append_range(All, Limits);
  for (size_t I = 0; I < All.size(); ++I)
    for (unsigned Number : Index.variablesOf(All[I]))
      if (const IndexVariable &V = Index[Number]; V.isDivision())
        All.insert(All.end(), {V.Dividend, V.Divisor});
  return All;
}

bool Domain::applyLimit() {
  for (auto It = Limits.begin(); It != Limits.end(); ++It) {
    Polynomial Varying = Index.varyingPart(*It), Room = Varying - *It;
    if (Varying == 0) {
      need(at_least, Room, 1);
      Limits.erase(It);
      return true;
    }
    const auto &[Factors, Scale] = *Varying.Terms.begin();
    Counter *C = Varying.Terms.size() == 1 && Factors.size() == 1
                     ? find(Factors[0])
                     : nullptr;
    if (C && Scale == -1 && Room.asConstant()) {
      int64_t First = std::max<int64_t>(1 - Room.constant(), 0);
      Limits.erase(It);
      if (C->Extent)
        C->Extent = *C->Extent - First;
      replace(C->Number, Polynomial::variable(C->Number) + First);
      return true;
    }
    if (!C || Scale < 0 || (C->Extent && !C->IsParallel))
      continue;
    // A launch is taken to have threads for all that its guards let through.
    Polynomial Extent =
        Room.dividedBy(Scale).value_or(Index.quotient(Room + Scale - 1, Scale));
    std::optional<int64_t> Slack =
        C->Extent ? (*C->Extent - Extent).asConstant() : 0;
    if (!Slack)
      need(at_least, *C->Extent, Extent);
    if (Slack.value_or(0) >= 0)
      C->Extent = Extent;
    Limits.erase(It);
    return true;
  }
  return false;
}

bool Domain::merge(Counter &Inner, const Counter &Outer) {
  constexpr int64_t NarrowestBlock = 4;
  std::vector<Polynomial> All = sums();
  std::optional<Polynomial> Ratio;
  for (const Polynomial &P : All) {
    auto Low = strideOf(Inner, P), High = strideOf(Outer, P);
    if (!Low || !High)
      return false;
    if (!Ratio && *Low != 0)
      Ratio = High->dividedBy(*Low);
    if (*High != *Low * Ratio.value_or(0))
      return false;
  }
  bool IsAssumed = Inner.Number < 3 &&
                   *Inner.Extent == extentOf(Inner.Number) && Ratio &&
                   Ratio->asConstant() >= NarrowestBlock;
  if (!Ratio || (*Ratio != *Inner.Extent && !IsAssumed) ||
      llvm::any_of(All, [&](const Polynomial &P) {
        return *strideOf(Outer, P) != *strideOf(Inner, P) * *Ratio;
      }))
    return false;
  // The least stride is the likeliest extent of the block.
  if (IsAssumed && llvm::any_of(Counters, [&](const Counter &Other) {
        return llvm::any_of(All, [&](const Polynomial &P) {
          auto Stride =
              strideOf(Other, P).value_or(0).dividedBy(*strideOf(Inner, P));
          int64_t Size = Stride ? Stride->asConstant().value_or(0) : 0;
          return Size >= NarrowestBlock && Size < Ratio->constant();
        });
      }))
    return false;
  // The variable must be new, as the index knows the bounds of a coordinate.
  unsigned Gone = Outer.Number,
           Digit = std::exchange(Inner.Number, Index.addCounter());
  Polynomial Whole = Polynomial::variable(Inner.Number);
  Inner.Extent =
      Outer.Extent ? std::optional(*Ratio * *Outer.Extent) : std::nullopt;
  Inner.IsParallel |= Outer.IsParallel;
  if (Follower != 0)
    Follower =
        rewritten(rewritten(Follower, Digit, Index.remainder(Whole, *Ratio)),
                  Gone, Index.quotient(Whole, *Ratio));
  replace(Digit, Whole);
  if (IsAssumed) {
    need(equal, extentOf(Digit), *Ratio);
    replace(*extentOf(Digit).asVariable(), *Ratio);
  }
  replace(Gone, 0);
  Follower = Model.recomposed(Follower);
  llvm::erase_if(Counters, [&](const Counter &C) { return C.Number == Gone; });
  return true;
}

bool Domain::mergeAny() {
  for (Counter &Inner : Counters)
    for (Counter &Outer : Counters)
      if (&Inner != &Outer && Inner.Extent && merge(Inner, Outer))
        return true;
  return false;
}

bool Domain::split() {
  std::map<unsigned, Polynomial> Divisors;
  for (const Polynomial &P : sums()) {
    for (unsigned Number : Index.variablesOf(P)) {
      const IndexVariable &V = Index[Number];
      std::optional<unsigned> Whole = V.Dividend.asVariable();
      if (!Whole || !find(*Whole) || V.Divisor.Terms.size() != 1 ||
          !Index.isKnownAtLaunch(V.Divisor))
        continue;
      Polynomial &Least = Divisors.try_emplace(*Whole, V.Divisor).first->second;
      if (Least.dividedBy(V.Divisor))
        Least = V.Divisor;
    }
  }
  if (Divisors.empty())
    return false;
  auto [Number, Base] = *Divisors.begin();
  Counter Whole = *find(Number),
          High{Index.addCounter(), std::nullopt, Whole.IsParallel};
  need(at_least, Base, 1);
  if (Whole.Extent)
    High.Extent = Whole.Extent->dividedBy(Base);
  if (Whole.Extent && !High.Extent) {
    need(divisible, *Whole.Extent, Base);
    High.Extent = Index.quotient(*Whole.Extent, Base);
    if (std::optional<unsigned> Extent = Whole.Extent->asVariable())
      replace(*Extent, *High.Extent * Base);
  }
  Counter Low{Index.addCounter(), Base, Whole.IsParallel};
  *find(Number) = Low;
  Counters.push_back(High);
  replace(Number, Polynomial::variable(High.Number) * Base +
                      Polynomial::variable(Low.Number));
  return true;
}

/// Gives a triangle the extent of its longest row.
bool Domain::boundByLimits(Counter &C) {
  for (const Polynomial &Limit : Limits) {
    int64_t Scale = strideOf(C, Limit).value_or(0).asConstant().value_or(0);
    Polynomial Least = Limit.substitute(C.Number, 0);
    for (const Counter &Other : Counters) {
      std::optional<int64_t> Stride =
          strideOf(Other, Least).value_or(Least).asConstant();
      if (Stride && (*Stride >= 0 || Other.Extent))
        Least = Least.substitute(Other.Number,
                                 *Stride >= 0 ? 0 : *Other.Extent - 1);
    }
    if (Scale > 0 && Index.isKnownAtLaunch(Least)) {
      C.Extent = Index.quotient(Least * -1 + Scale - 1, Scale);
      return true;
    }
  }
  return false;
}

bool Domain::simplify(std::vector<Polynomial> Used) {
  constexpr unsigned MostSteps = 64;
  Uses = std::move(Used);
  for (unsigned Step = 0;
       Step < MostSteps && Fits && (applyLimit() || mergeAny() || split());
       ++Step) {
  }
  auto IsLinear = [&](const Polynomial &P) {
    return llvm::all_of(Index.stridesOf(P), [&](const auto &Term) {
      return Term.first.empty() ||
             (Term.first.size() == 1 && find(Term.first[0]));
    });
  };
  return Fits && llvm::all_of(sums(), IsLinear) &&
         llvm::all_of(Counters,
                      [&](Counter &C) { return C.Extent || boundByLimits(C); });
}

} // namespace clad
