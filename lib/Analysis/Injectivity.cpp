//===- Injectivity.cpp - Proves that an address tells who computed it -----===//

#include "Analysis/Injectivity.h"

#include "Analysis/PointsTo.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <cmath>
#include <numeric>

namespace clad {
using namespace ir;

void LaunchConditions::add(const LaunchConditions &Other) {
  Injectivity.insert(Other.Injectivity.begin(), Other.Injectivity.end());
  Divisible.insert(Other.Divisible.begin(), Other.Divisible.end());
}

namespace {

/// A polynomial as strides of the variables that are not fixed, and a rest.
struct Linear {
  std::map<unsigned, Polynomial> Strides;
  Polynomial Rest;
};

Digit digit(const Polynomial &Stride, const Polynomial &Extent) {
  return {Stride, {{Extent, 1}}};
}

Polynomial extentOf(unsigned Coordinate) {
  return Polynomial::variable(Coordinate + 6);
}

class Prover {
public:
  Prover(Indices &Index, llvm::function_ref<bool(unsigned)> IsFixed)
      : Index(Index), IsFixed(IsFixed) {}

  std::optional<LaunchConditions> run(llvm::ArrayRef<Op *> Accesses,
                                      llvm::ArrayRef<unsigned> Wanted) {
    readConstraints(Accesses);
    if (!solveAddresses(Accesses))
      return std::nullopt;
    for (const Linear &Equation : Equations)
      solve(Equation.Strides, {});
    while (joinDivisions()) {
    }
    for (unsigned Number : Wanted) {
      if (Known.count(Number))
        continue;
      // A kernel that never reads a coordinate is usually launched without it.
      if (Index[Number].Kind != IndexVariable::Coordinate ||
          Index.isUsed(Number))
        return std::nullopt;
      Conditions.Divisible.insert({1, extentOf(Number)});
    }
    return Conditions;
  }

private:
  std::optional<Linear> linear(const Polynomial &P) const {
    Linear L;
    for (const auto &[M, Coefficient] : P.Terms) {
      Polynomial::Monomial Fixed, Free;
      for (unsigned Number : M)
        (IsFixed(Number) ? Fixed : Free).push_back(Number);
      if (Free.size() > 1)
        return std::nullopt;
      (Free.empty() ? L.Rest : L.Strides[Free[0]]).addTerm(Fixed, Coefficient);
    }
    return L;
  }

  bool isNonNegative(const Polynomial &P) const {
    return llvm::all_of(P.Terms, [](auto &Term) { return Term.second > 0; }) &&
           P.allVariables(
               [&](unsigned Number) { return isNonNegative(Number); });
  }
  bool isNonNegative(unsigned Number) const {
    const IndexVariable &V = Index[Number];
    switch (V.Kind) {
    case IndexVariable::Argument:
    case IndexVariable::Opaque:
      return false;
    case IndexVariable::Quotient:
    case IndexVariable::Remainder:
      // A divisor below 1 leaves an extent below 2, and is no index anyway.
      return isNonNegative(V.Dividend);
    default:
      return true;
    }
  }

  /// Keeps what holds at every access.
  void readConstraints(llvm::ArrayRef<Op *> Accesses) {
    std::set<Constraint> Common = Index.constraintsAt(*Accesses[0]);
    for (Op *O : Accesses.drop_front()) {
      std::set<Constraint> Here = Index.constraintsAt(*O), Both;
      for (const Constraint &C : Common)
        if (Here.count(C))
          Both.insert(C);
      Common = Both;
    }
    for (const Constraint &C : Common) {
      std::optional<Linear> L = linear(C.P);
      if (!L || L->Strides.empty())
        continue;
      if (C.IsEquality)
        Equations.push_back(*L);
      else if (Index.isKnownAtLaunch(L->Rest) &&
               llvm::all_of(L->Strides, [&](auto &Part) {
                 return isNonNegative(Part.first) &&
                        isNonNegative(Part.second) &&
                        Index.isKnownAtLaunch(Part.second);
               }))
        Guards.push_back(*L);
    }
    llvm::sort(Guards, [](const Linear &A, const Linear &B) {
      return A.Strides.size() > B.Strides.size();
    });
  }

  /// The accesses must move together, and lie at fixed distances from another.
  bool solveAddresses(llvm::ArrayRef<Op *> Accesses) {
    std::optional<Linear> First = linear(Index.expand(Accesses[0]->operand(0)));
    Polynomial Pitch;
    std::set<int64_t> Rows = {0}, Offsets;
    int64_t Size = 0, Gap = 0;
    for (Op *O : Accesses) {
      std::optional<Linear> L = linear(Index.expand(O->operand(0)));
      if (!L || L->Strides != First->Strides)
        return false;
      Polynomial Shift = L->Rest - First->Rest;
      int64_t Offset = Shift.Terms.count({}) ? Shift.Terms.at({}) : 0;
      Offsets.insert(Offset);
      Gap = std::gcd(Gap, Offset);
      Size = std::max<int64_t>(Size, accessedType(*O)->Size);
      Shift = Shift - Offset;
      if (Shift == 0)
        continue;
      if (Shift.Terms.size() > 1 ||
          (!(Pitch == 0) &&
           Pitch.Terms.begin()->first != Shift.Terms.begin()->first))
        return false;
      Pitch = 0;
      Pitch.addTerm(Shift.Terms.begin()->first, 1);
      Rows.insert(Shift.Terms.begin()->second);
    }
    int64_t RowGap = 0;
    for (int64_t Row : Rows)
      RowGap = std::gcd(RowGap, Row);
    std::vector<Digit> Extra;
    if (RowGap)
      Extra.push_back(
          digit(Pitch * RowGap, (*Rows.rbegin() - *Rows.begin()) / RowGap + 1));
    // The offsets are the fields of one element, or elements far apart.
    int64_t Span = *Offsets.rbegin() - *Offsets.begin();
    Extra.push_back(digit(1, Span + Size));
    if (solve(First->Strides, Extra))
      return true;
    if (Gap) {
      Extra.back() = digit(1, Size);
      Extra.push_back(digit(Gap, Span / Gap + 1));
    }
    return Gap && solve(First->Strides, Extra);
  }

  /// The factor by which \p Part stands in \p Whole, if it does.
  static std::optional<Polynomial>
  factorOf(const std::map<unsigned, Polynomial> &Part,
           const std::map<unsigned, Polynomial> &Whole) {
    auto Lead = Whole.find(Part.begin()->first);
    if (Lead == Whole.end())
      return std::nullopt;
    std::optional<Polynomial> Factor =
        Lead->second.dividedBy(Part.begin()->second);
    for (const auto &[Number, Stride] : Part)
      if (!Factor || !Whole.count(Number) ||
          !(Whole.at(Number) == Stride * *Factor))
        return std::nullopt;
    return Factor;
  }

  Digit digitOf(unsigned Number, const Polynomial &Stride) const {
    Digit D{Stride, {}};
    const IndexVariable &V = Index[Number];
    if (V.Kind == IndexVariable::Coordinate)
      D.Bounds.insert({extentOf(Number), 1});
    if (V.Kind == IndexVariable::Remainder && isNonNegative(Number) &&
        Index.isKnownAtLaunch(V.Divisor))
      D.Bounds.insert({V.Divisor, 1});
    for (const Linear &Guard : Guards)
      if (Guard.Strides.count(Number))
        D.Bounds.insert({Guard.Rest * -1, Guard.Strides.at(Number)});
    return D;
  }

  /// Given the sum of \p Strides times their variables and of \p Digits, learns
  /// the variables if it can.
  bool solve(std::map<unsigned, Polynomial> Strides,
             std::vector<Digit> Digits) {
    std::vector<const Linear *> Sums;
    for (const Linear &Guard : Guards) {
      bool IsWhole = Digits.empty() && Guard.Strides.size() == Strides.size();
      std::optional<Polynomial> Factor = factorOf(Guard.Strides, Strides);
      if (Guard.Strides.size() < 2 || IsWhole || !Factor)
        continue;
      Digit &D = Digits.emplace_back(Digit{*Factor, {}});
      for (const Linear &Same : Guards)
        if (Same.Strides == Guard.Strides)
          D.Bounds.insert({Same.Rest * -1, 1});
      for (const auto &Part : Guard.Strides)
        Strides.erase(Part.first);
      Sums.push_back(&Guard);
    }
    for (const auto &[Number, Stride] : Strides)
      Digits.push_back(digitOf(Number, Stride));
    if (!llvm::all_of(
            Digits,
            [&](Digit &D) { return Index.isKnownAtLaunch(D.Stride); }) ||
        !isPlausible(Digits))
      return false;
    if (!isCertain(Digits))
      Conditions.Injectivity.insert(Digits);
    for (const auto &Part : Strides)
      Known.insert(Part.first);
    for (const Linear *Sum : Sums)
      solve(Sum->Strides, {});
    return true;
  }

  /// Learns a number from its quotient and its remainder.
  bool joinDivisions() {
    for (unsigned Q : Known) {
      for (unsigned R : Known) {
        const IndexVariable &High = Index[Q], &Low = Index[R];
        if (High.Kind != IndexVariable::Quotient ||
            Low.Kind != IndexVariable::Remainder ||
            !(High.Divisor == Low.Divisor) ||
            !High.Divisor.allVariables(IsFixed) || !isNonNegative(Q) ||
            !isNonNegative(R) || !Joined.insert({Q, R}).second)
          continue;
        // `i / 32` goes with `threadIdx.x % 32` if 32 divides blockDim.x.
        Polynomial Apart = High.Dividend - Low.Dividend;
        bool IsExact = Apart == 0 || Apart.dividedBy(Low.Divisor);
        std::optional<Linear> Whole = linear(High.Dividend);
        if (!IsExact && (!Apart.dividedBy(extentOf(0)) ||
                         !Index.isKnownAtLaunch(Low.Divisor)))
          continue;
        if (Whole && solve(Whole->Strides, {}) && !IsExact)
          Conditions.Divisible.insert({extentOf(0), Low.Divisor});
        return true;
      }
    }
    return false;
  }

  /// The value of \p P in a small but typical launch on large data.
  double sample(const Polynomial &P) const {
    static constexpr std::array<double, 6> Extents = {8, 4, 2, 16, 16, 16};
    constexpr double Argument = 4096;
    double Sum = 0;
    for (const auto &[M, Coefficient] : P.Terms) {
      auto Product = static_cast<double>(Coefficient);
      for (unsigned Number : M) {
        const IndexVariable &V = Index[Number];
        if (V.Kind == IndexVariable::Extent)
          Product *= Extents[Number - 6];
        else if (V.Kind == IndexVariable::Quotient)
          Product *= std::trunc(sample(V.Dividend) / sample(V.Divisor));
        else
          Product *= Argument;
      }
      Sum += Product;
    }
    return Sum;
  }

  /// A failed condition costs the whole tuned kernel, so none is made that
  /// would fail for the sample.
  bool isPlausible(const std::vector<Digit> &Digits) const {
    std::vector<std::pair<double, double>> Samples;
    for (const Digit &D : Digits) {
      double Extent = HUGE_VAL;
      for (const auto &[Limit, Step] : D.Bounds)
        Extent = std::min(Extent, std::ceil(sample(Limit) / sample(Step)));
      if (Extent > 1 || !isConstant(D))
        Samples.emplace_back(std::fabs(sample(D.Stride)),
                             std::max(Extent, 2.0));
    }
    llvm::sort(Samples);
    double Span = 0;
    for (auto [Stride, Extent] : Samples) {
      if (!(Stride > Span))
        return false;
      Span += Stride * (Extent - 1);
    }
    return true;
  }

  static bool isConstant(const Digit &D) {
    return D.Stride.asConstant() && llvm::all_of(D.Bounds, [](auto &Bound) {
             return Bound.first.asConstant() && Bound.second.asConstant();
           });
  }

  /// Whether plausible \p Digits pass in every launch: all is constant but the
  /// extent of the one with the largest stride.
  static bool isCertain(const std::vector<Digit> &Digits) {
    if (!llvm::all_of(Digits, [](auto &D) { return D.Stride.asConstant(); }))
      return false;
    auto Top = llvm::max_element(Digits, [](auto &A, auto &B) {
      return std::abs(*A.Stride.asConstant()) <
             std::abs(*B.Stride.asConstant());
    });
    return llvm::all_of(
        Digits, [&](const Digit &D) { return &D == &*Top || isConstant(D); });
  }

  Indices &Index;
  llvm::function_ref<bool(unsigned)> IsFixed;
  /// Each is a sum of parts that are at least 0, and is below 0 with its rest.
  std::vector<Linear> Guards;
  std::vector<Linear> Equations;
  std::set<unsigned> Known;
  std::set<std::pair<unsigned, unsigned>> Joined;
  LaunchConditions Conditions;
};

} // namespace

std::optional<LaunchConditions>
proveOneToOne(Indices &Index, llvm::ArrayRef<Op *> Accesses,
              llvm::ArrayRef<unsigned> Wanted,
              llvm::function_ref<bool(unsigned)> IsFixed) {
  return Prover(Index, IsFixed).run(Accesses, Wanted);
}

} // namespace clad
