//===- Formulas.cpp - Integers that the launcher computes -----------------===//

#include "Analysis/Formulas.h"

#include "clad/Runtime/Launch/Intervals.h"

namespace clad {

Formulas::Formulas() {
  make(Between, Far, -Far);
  make(Between, -Far, Far);
}

llvm::StringRef Formulas::nameOf(Kind K) {
  static constexpr llvm::StringLiteral Names[] = {
      "between",    "argument",       "dimension", "coordinate", "power_of_two",
      "count",      "divide",         "either",    "add",        "multiply",
      "modulo",     "common_divisor", "minimum",   "maximum",    "bitwise_and",
      "bitwise_or", "unscale",        "wrapped",   "if_less",    "if_at_most",
      "if_greater", "if_at_least",    "if_equal",  "if_unequal"};
  static_assert(std::size(Names) == IfUnequal + 1);
  return Names[K];
}

std::optional<int64_t> Formulas::asConstant(Formula F) const {
  const auto &[K, Operands] = Rows[F];
  return K == Between && Operands[0] == Operands[1] ? std::optional(Operands[0])
                                                    : std::nullopt;
}

std::optional<Formula> Formulas::fold(Kind K, Formula X, Formula Y) {
  if (K == Either && (X == Y || X == Nothing || Y == Everything))
    return Y;
  if ((K == Either || K == Add) && X == Everything)
    return X;
  if (K == Add && (Y == Everything || asConstant(X) == 0))
    return Y;
  if (K == Add && asConstant(Y) == 0)
    return X;
  if (K == Multiply && asConstant(X) == 1)
    return Y;
  if ((K == Multiply || K == Unscale || K == Divide) && asConstant(Y) == 1)
    return X;
  if (K == Multiply && (X == Everything || Y == Everything))
    return Everything;
  if (K >= IfLess && Y == Everything)
    return X;
  return std::nullopt;
}

Formula Formulas::make(Kind K, int64_t A, int64_t B, int64_t C) {
  if (K >= PowerOfTwo && isConstant(A) && isConstant(B)) {
    auto Of = [&](Formula F) {
      return detail::interval{Rows[F].second[0], Rows[F].second[1]};
    };
    detail::interval Result =
        combine(static_cast<detail::plan::formula>(K), Of(A), Of(B), C);
    return Result.empty() ? Nothing : make(Between, Result.low, Result.high);
  }
  if (std::optional<Formula> Folded = fold(K, A, B))
    return *Folded;
  auto [Known, IsNew] = Numbers.try_emplace({K, {A, B, C}}, Rows.size());
  if (IsNew)
    Rows.push_back(Known->first);
  return Known->second;
}

Formula Formulas::of(const Polynomial &P,
                     llvm::function_ref<Formula(unsigned)> Leaf) {
  std::optional<Formula> Sum;
  for (const auto &[Factors, Coefficient] : P.Terms) {
    std::optional<Formula> Term;
    for (unsigned Number : Factors) {
      Formula Factor = Leaf(Number);
      Term = Term ? make(Multiply, *Term, Factor) : Factor;
    }
    if (!Term || Coefficient != 1)
      Term = Term ? make(Multiply, *Term, constant(Coefficient))
                  : constant(Coefficient);
    Sum = Sum ? make(Add, *Sum, *Term) : *Term;
  }
  return Sum ? *Sum : constant(0);
}

Formula Formulas::of(const Polynomial &P, const Indices &Index) {
  return of(P, [&](unsigned Number) {
    const IndexVariable &V = Index[Number];
    if (V.Kind == IndexVariable::Extent)
      return make(Dimension, Number - 6);
    if (V.isDivision()) {
      Formula Dividend = of(V.Dividend, Index), Divisor = of(V.Divisor, Index);
      return V.Kind == IndexVariable::Remainder
                 ? make(Modulo, Dividend, Divisor)
                 : make(Divide, Dividend, Divisor, V.RoundsDown ? -1 : 0);
    }
    auto Bytes = static_cast<int64_t>(V.Source->Ty->Size);
    return make(Argument, V.Position, V.Offset,
                V.Source->Ty->IsSigned ? -Bytes : Bytes);
  });
}

Formula Formulas::hull(const Spans &All) {
  Formula Range = Nothing;
  for (const auto &[From, Span] : All)
    Range = make(Either, Range,
                 make(Add, From, make(Between, Span.first, Span.second)));
  return Range;
}

bool Formulas::isConstant(Formula F) const { return Rows[F].first == Between; }

Formula Formulas::copy(Formula F, const Formulas &From) {
  llvm::DenseMap<Formula, Formula> Copies;
  auto Copy = [&](auto &Self, Formula Old) -> Formula {
    if (auto Known = Copies.find(Old); Known != Copies.end())
      return Known->second;
    auto [K, Operands] = From.Rows[Old];
    if (K >= PowerOfTwo)
      for (unsigned I : {0, 1})
        Operands[I] = Self(Self, Operands[I]);
    return Copies[Old] = make(K, Operands[0], Operands[1], Operands[2]);
  };
  return Copy(Copy, F);
}

} // namespace clad
