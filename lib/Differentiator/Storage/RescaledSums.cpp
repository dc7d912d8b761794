//===- RescaledSums.cpp - Sums that follow a running maximum --------------===//
//
//   for k: n = fmax(m, x[k])                     for k: m = fmax(m, x[k])
//          s = s * exp(m - n) + exp(x[k] - n)    for k: s += exp(x[k] - m)
//          m = n
//
// The loops on the right need no tape. They are the same if, for some rate,
// each iteration adds to `s * exp(rate * m)` a term that has nothing to do with
// `m` or `s`. That is checked by algebra, on each path through the iteration.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Storage/LoopForms.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "IR/Slopes.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace clad {

using namespace ir;
namespace {

/// Twice the numbers of some values, in order. One more is a reciprocal.
using Factors = std::vector<unsigned>;
/// A polynomial.
using Exponent = std::map<Factors, double>;
/// A sum of terms, each a number times factors times an exponential.
using Expression = std::map<std::pair<Factors, Exponent>, double>;

template <class Sum> Sum plus(Sum A, const Sum &B, double Scale = 1) {
  for (const auto &[Term, Number] : B)
    if ((A[Term] += Scale * Number) == 0)
      A.erase(Term);
  return A;
}

Factors times(const Factors &A, const Factors &B) {
  Factors Both;
  std::merge(A.begin(), A.end(), B.begin(), B.end(), std::back_inserter(Both));
  return Both;
}

Expression times(const Expression &A, const Expression &B) {
  Expression Product;
  for (const auto &[X, P] : A)
    for (const auto &[Y, Q] : B)
      Product =
          plus(std::move(Product),
               {{{times(X.first, Y.first), plus(X.second, Y.second)}, P * Q}});
  return Product;
}

std::optional<Exponent> asExponent(const Expression &E) {
  Exponent Plain;
  for (const auto &[Term, Number] : E) {
    if (!Term.second.empty())
      return std::nullopt;
    Plain[Term.first] = Number;
  }
  return Plain;
}

Expression exponential(const Exponent &E, double Scale = 1) {
  return {{{{}, plus({}, E, Scale)}, 1}};
}

class Rescaling {
public:
  Rescaling(Op &O, unsigned Carried) : O(O), L(O), Best(Carried) {}

  bool qualifies() {
    constexpr unsigned MostTests = 5;
    spreadFrom(L.current(Best));
    for (unsigned I : llvm::seq(L.size()))
      if (I != Best && Bound.contains(L.next(I)))
        Sums.push_back(I);
    if (Sums.empty() || !Bound.contains(L.next(Best)))
      return false;
    for (unsigned I : Sums)
      spreadFrom(L.current(I));
    for (unsigned I : llvm::seq(L.size()))
      if (Bound.contains(L.next(I)) &&
          (!Bound.contains(L.current(I)) || !L.current(I)->Ty->isReal()))
        return false;
    O.walk([&](Op &Inner) {
      if ((Inner.is(Opcode::If) || Inner.is(Opcode::Select)) &&
          llvm::any_of(Inner.Results,
                       [&](Value *V) { return Bound.contains(V); }))
        addTests(Inner.operand(0));
    });
    return Tests.size() <= MostTests && findRates() && findSteadyPath() &&
           llvm::all_of(Sums, [&](unsigned I) { return addsPlainTerms(I); });
  }

  /// With \p KeepsValues, the loop stays to give them to the last bit.
  void apply(bool KeepsValues) {
    Builder B(O.next());
    ValueMap First, Second;
    Loop Search(*B.clone(O, First)), Sum(*B.clone(O, Second));
    Value *Final = Search.final(Best);
    Value *Gap = B.sub(L.initial(Best), Final);
    Gap = B.select(B.binary(Opcode::Eq, Gap, Gap), Gap, B.constantLike(Gap, 0));
    Values Results = Search.body()->Parent->Results;
    Sum.current(Best)->replaceWith(Final);
    for (Value *V : Bound)
      if (isMaximum(V))
        Second(V)->replaceWith(Final);
    Path = Steady;
    for (Value *Test : Tests)
      if (Bound.contains(Test))
        Second(Test)->replaceWith(O.module().boolean(holds(Test)));
    for (unsigned I : Sums) {
      Value *Zero = B.constantLike(L.initial(I), 0);
      Sum.current(I)->replaceWith(Zero);
      unsigned J = Sum.add(Zero, L.current(I)->Name);
      Sum.setNext(J, Builder(Sum.body()).add(Sum.current(J), Sum.next(I)));
      Value *Total = Sum.final(J);
      if (!L.initial(I)->is(0))
        Total = B.add(
            Total,
            B.mul(L.initial(I),
                  B.convert(
                      B.math("exp", B.mul(build(B, Rates[I], Gap->Ty), Gap)),
                      Zero->Ty)));
      Results[I + 1] = Total;
    }
    dropProductsOfZero(*Sum.body());
    ValueMap Third;
    Loop Online(*B.clone(O, Third));
    for (unsigned I : Sums)
      if (KeepsValues)
        Results[I + 1] = withSlopeOf(B, Online.final(I), Results[I + 1]);
    O.replaceWith(Results);
  }

private:
  static bool isMaximum(Value *V) {
    return V->Def && isMath(*V->Def, {"fmax", "fmin"});
  }

  /// Adds to Bound all that an iteration computes from \p Start.
  void spreadFrom(Value *Start) {
    Bound.insert(Start);
    L.body()->walk([&](Op &Inner) {
      auto IsBound = [&](Value *V) { return Bound.contains(V); };
      if (!Inner.is(Opcode::Yield)) {
        if (llvm::any_of(Inner.isLoop() ? Inner.freeValues() : Inner.operands(),
                         IsBound))
          Bound.insert_range(Inner.Results);
      } else if (Op *If = Inner.parentOp(); If->is(Opcode::If)) {
        for (auto [V, Result] : llvm::zip_equal(Inner.operands(), If->Results))
          if (IsBound(V))
            Bound.insert(Result);
      }
    });
  }

  void addTests(Value *Condition) {
    Op *Def = Condition->Def;
    if (Def &&
        (Def->is(Opcode::Not) || Def->is(Opcode::And) || Def->is(Opcode::Or)))
      for (Value *Part : Def->operands())
        addTests(Part);
    else
      Tests.insert(Condition);
  }

  bool holds(Value *Condition) const {
    if (Tests.contains(Condition))
      return Path >> (llvm::find(Tests, Condition) - Tests.begin()) & 1;
    Op &Def = *Condition->Def;
    if (Def.is(Opcode::Not))
      return !holds(Def.operand(0));
    return Def.is(Opcode::And) ? holds(Def.operand(0)) && holds(Def.operand(1))
                               : holds(Def.operand(0)) || holds(Def.operand(1));
  }

  unsigned numberOf(Value *V) {
    Leaves.insert(V);
    return 2 * (llvm::find(Leaves, V) - Leaves.begin());
  }

  /// \p V on the current path.
  std::optional<Expression> expand(Value *V) {
    constexpr size_t MostTerms = 64;
    if (V->isConstant() && std::isfinite(V->Real))
      return plus(Expression(), {{{}, static_cast<double>(V->Real)}});
    auto [Known, IsNew] = Expanded.try_emplace({V, Path});
    std::optional<Expression> &Found = Known->second;
    if (!IsNew)
      return Found;
    if (V->Def && !isInvariant(V, O))
      Found = expandResult(V, *V->Def);
    if (Found && Found->size() <= MostTerms)
      return Found;
    if (Bound.contains(V) && V->Def && !isMaximum(V))
      return Found = std::nullopt;
    return Found = Expression{{{{numberOf(V)}, {}}, 1}};
  }

  std::optional<Expression> expandResult(Value *V, Op &Def) {
    if (Bound.contains(V) && Def.is(Opcode::If))
      return expand(
          Def.Regions[!holds(Def.operand(0))]->yield()->operand(V->position()));
    if (Bound.contains(V) && Def.is(Opcode::Select))
      return expand(Def.operand(holds(Def.operand(0)) ? 1 : 2));
    llvm::SmallVector<Expression, 3> X;
    for (Value *Operand : Def.operands()) {
      std::optional<Expression> Part =
          Operand->Ty->isReal() && !Operand->Ty->isNarrow() ? expand(Operand)
                                                            : std::nullopt;
      if (!Part)
        return std::nullopt;
      X.push_back(*Part);
    }
    if (Def.is(Opcode::Add) || Def.is(Opcode::Sub))
      return plus(X[0], X[1], Def.is(Opcode::Add) ? 1 : -1);
    if (Def.is(Opcode::Neg) || Def.is(Opcode::Convert))
      return plus({}, X[0], Def.is(Opcode::Neg) ? -1 : 1);
    if (Def.is(Opcode::Mul))
      return times(X[0], X[1]);
    if (Def.is(Opcode::Div) && !Bound.contains(Def.operand(1)))
      return times(X[0], Expression{{{{numberOf(Def.operand(1)) + 1}, {}}, 1}});
    if (isMath(Def, {"fma"}))
      return plus(times(X[0], X[1]), X[2]);
    std::optional<Exponent> Power =
        isMath(Def, {"exp", "exp2"}) ? asExponent(X[0]) : std::nullopt;
    return Power ? std::optional(
                       exponential(*Power, Def.Text == "exp" ? 1 : M_LN2))
                 : std::nullopt;
  }

  auto paths() const { return llvm::seq(1U << Tests.size()); }

  /// A rate is the factor of the old maximum, where the old sum is rescaled.
  bool findRates() {
    for (unsigned I : Sums) {
      for (unsigned Next : paths()) {
        Path = Next;
        for (const auto &[Term, Number] :
             expand(L.next(I)).value_or(Expression())) {
          Exponent Rate;
          for (const auto &[Product, Scale] : Term.second)
            if (Factors Rest = Product;
                llvm::erase(Rest, numberOf(L.current(Best))), Rest != Product)
              Rate[Rest] = Scale;
          if (Term.first == Factors{numberOf(L.current(I))} && !Rate.empty())
            Rates[I] = Rate;
        }
      }
      if (Rates[I].empty() || llvm::any_of(Rates[I], [&](const auto &Term) {
            return llvm::any_of(Term.first, [&](unsigned Number) {
              return !isInvariant(Leaves[Number / 2], O);
            });
          }))
        return false;
    }
    return true;
  }

  /// The bits of a path that the maximum and the sums decide.
  unsigned boundTests() const {
    unsigned Bits = 0;
    for (auto [I, Test] : llvm::enumerate(Tests))
      Bits |= unsigned{Bound.contains(Test)} << I;
    return Bits;
  }

  /// Finds how the tests come out if the maximum is already the final one.
  bool findSteadyPath() {
    auto Stays = [&](unsigned Other) {
      Path = Steady | (Other & ~boundTests());
      Expression Next = expand(L.next(Best)).value_or(Expression());
      return llvm::any_of(Bound, [&](Value *V) {
        return (V == L.current(Best) || isMaximum(V)) && expand(V) == Next;
      });
    };
    for (unsigned Next : paths()) {
      Steady = Next & boundTests();
      if (llvm::all_of(paths(), Stays))
        return true;
    }
    return false;
  }

  /// `Sum * exp(Rate * Maximum)`
  std::optional<Expression> unscaled(Value *Sum, Value *Maximum,
                                     const Exponent &Rate) {
    Expression Factor;
    for (const auto &[Product, Scale] : Rate)
      Factor[{Product, {}}] = Scale;
    std::optional<Expression> S = expand(Sum), M = expand(Maximum);
    std::optional<Exponent> Power =
        M ? asExponent(times(Factor, *M)) : std::nullopt;
    return S && Power ? std::optional(times(*S, exponential(*Power)))
                      : std::nullopt;
  }

  bool addsPlainTerms(unsigned I) {
    auto IsPlain = [&](const Factors &Product) {
      return llvm::none_of(Product, [&](unsigned Number) {
        return Bound.contains(Leaves[Number / 2]);
      });
    };
    std::map<unsigned, Expression> Terms;
    return llvm::all_of(paths(), [&](unsigned Next) {
      Path = Next;
      std::optional<Expression> After =
                                    unscaled(L.next(I), L.next(Best), Rates[I]),
                                Before = unscaled(L.current(I), L.current(Best),
                                                  Rates[I]);
      if (!After || !Before)
        return false;
      Expression Added = plus(*After, *Before, -1);
      return Terms.try_emplace(Path & ~boundTests(), Added).first->second ==
                 Added &&
             llvm::all_of(llvm::make_first_range(Added), [&](const auto &Term) {
               return IsPlain(Term.first) &&
                      llvm::all_of(llvm::make_first_range(Term.second),
                                   IsPlain);
             });
    });
  }

  Value *build(Builder &B, const Exponent &Rate, const Type *Ty) const {
    Value *Sum = O.module().constant(Ty, 0);
    for (const auto &[Product, Scale] : Rate) {
      Value *Term = O.module().realConstant(Ty, Scale);
      for (unsigned Number : Product)
        Term = B.binary(Number % 2 ? Opcode::Div : Opcode::Mul, Term,
                        B.convert(Leaves[Number / 2], Ty));
      Sum = B.add(Sum, Term);
    }
    return Sum;
  }

  static void dropProductsOfZero(Block &Body) {
    Body.walk([](Op &Step) {
      bool IsFused = isMath(Step, {"fma"});
      if ((Step.is(Opcode::Mul) || IsFused) &&
          (Step.operand(0)->is(0) || Step.operand(1)->is(0)))
        Step.replaceWith(IsFused
                             ? Step.operand(2)
                             : Step.module().constant(Step.result()->Ty, 0));
    });
  }

  Op &O;
  Loop L;
  /// The numbers of the carried values.
  unsigned Best;
  llvm::SmallVector<unsigned> Sums;
  /// What depends on those.
  llvm::SetVector<Value *> Bound;
  llvm::SetVector<Value *> Tests, Leaves;
  /// A path has a bit for each test.
  unsigned Path = 0, Steady = 0;
  std::map<unsigned, Exponent> Rates;
  std::map<std::pair<Value *, unsigned>, std::optional<Expression>> Expanded;
};

} // namespace

bool separateRescaledSums(Function &Entry, bool KeepsValues) {
  std::vector<Op *> Loops;
  Entry.walkAll([&](Op &O) {
    if (O.is(Opcode::For) && Loop(O).size() > 1 &&
        O.any([](Op &Inner) { return isMath(Inner, {"exp", "exp2"}); }))
      Loops.push_back(&O);
  });
  if (Loops.empty())
    return false;
  PointsTo Mem(Entry);
  llvm::erase_if(Loops,
                 [&](Op *O) { return !Mem.effectsOf(*O).isRepeatable(); });
  return llvm::count_if(llvm::reverse(Loops), [&](Op *O) {
    return llvm::any_of(llvm::seq(Loop(*O).size()), [&](unsigned I) {
      Rescaling Change(*O, I);
      if (!Loop(*O).current(I)->Ty->isReal() || !Change.qualifies())
        return false;
      Change.apply(KeepsValues);
      return true;
    });
  });
}

} // namespace clad
