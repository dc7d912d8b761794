//===- Injectivity.cpp - Which runs of some accesses can meet -------------===//

#include "Analysis/Injectivity.h"

#include "Analysis/AccessMap.h"
#include "Analysis/Alignment.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

namespace clad {

using namespace ir;
namespace plan = detail::plan;

std::vector<AccessSite> joined(llvm::ArrayRef<AccessSite> Sites) {
  std::map<std::pair<Polynomial, std::vector<Guard>>,
           std::multimap<int64_t, int64_t>>
      Rows;
  for (const AccessSite &S : Sites)
    Rows[{S.Address - S.Address.constant(), S.Guards}].emplace(
        S.Address.constant(), S.Size);
  std::vector<AccessSite> Found;
  for (const auto &[Key, Row] : Rows) {
    int64_t End = INT64_MIN;
    for (auto [Start, Size] : Row) {
      if (Start > End)
        Found.push_back({Key.first + Start, 0, Key.second});
      End = std::max(End, Start + Size);
      Found.back().Size = End - Found.back().Address.constant();
    }
  }
  return Found;
}

namespace {

class Prover {
public:
  /// Without \p Wanted, the others must all be apart.
  Prover(AccessModel &Model, std::vector<AccessSite> All, size_t Targets,
         std::optional<llvm::ArrayRef<unsigned>> Wanted,
         AccessModel::Sameness IsSame)
      : Model(Model), Index(Model.Index), Code(Model.Code),
        Sites(std::move(All)), Targets(Targets), Wanted(Wanted), IsSame(IsSame),
        Sample(Model.sampleFor(Sites[0].Guards)), IsApart(Sites.size()) {
    // What does not run where the arguments are equal is looked at where it
    // may.
    constexpr int64_t Slope = 37;
    if (llvm::any_of(Sites, [&](const AccessSite &S) {
          return Sample.valueOf(Model.Values.of(S.Address, S.Guards)).empty();
        }))
      for (int Sign : {1, -1})
        Uneven.push_back(Sample.tilted(Sign * Slope));
  }

  std::optional<Conditions> run() {
    std::vector<Part> Addresses;
    for (auto [I, S] : llvm::enumerate(Sites))
      Addresses.push_back({S.Address, S.Size, I});
    solve(Addresses);
    if (!Wanted)
      return llvm::is_contained(llvm::drop_begin(IsApart, Targets), false)
                 ? std::nullopt
                 : std::optional(Needs);
    for (const Guard &G : Sites[0].Guards)
      if (G.Test == Opcode::Eq && holdsForAll(G))
        solveForAll(G.Left - G.Right);
    while (!llvm::all_of(*Wanted, [&](unsigned Number) {
      return isAgreed(Number);
    }) && joinDivisions()) {
    }
    for (unsigned Number : *Wanted) {
      if (isAgreed(Number))
        continue;
      if (Index[Number].Kind == IndexVariable::Trip &&
          llvm::all_of(llvm::ArrayRef(Sites).take_front(Targets),
                       [&](const AccessSite &S) {
                         return Model.withShortTails(
                                    {Polynomial::variable(Number), 1, S.Guards},
                                    Needs) == 0;
                       }))
        continue;
      // A kernel that never reads a coordinate is usually launched without it.
      if (Index[Number].Kind != IndexVariable::Coordinate ||
          Index.isUsed(Number))
        return std::nullopt;
      Needs.insert(Model.condition(plan::equal, extentOf(Number), 1));
    }
    return Needs;
  }

private:
  /// A part of the address of one site: any number from Value up to Width more.
  /// Runs that meet agree on theirs.
  struct Part {
    Polynomial Value;
    int64_t Width;
    size_t Of;
  };
  using Parts = std::vector<Part>;

  bool isFixed(unsigned Number) const {
    return llvm::all_of(Index.variablesOf(Polynomial::variable(Number), true),
                        IsSame);
  }
  bool isAgreed(unsigned Number) const {
    const IndexVariable &V = Index[Number];
    auto Inner = [&](unsigned Other) { return isAgreed(Other); };
    return Agreed.count(Number) || isFixed(Number) ||
           (V.isDivision() && V.Dividend.allVariables(Inner) &&
            V.Divisor.allVariables(Inner));
  }

  bool holdsForAll(const Guard &G) const {
    return llvm::all_of(llvm::enumerate(Sites), [&](auto S) {
      return IsApart[S.index()] || llvm::is_contained(S.value().Guards, G);
    });
  }
  Parts forAll(const Polynomial &P) const {
    Parts Same;
    for (size_t I = 0; I < Sites.size(); ++I)
      if (!IsApart[I])
        Same.push_back({P, 1, I});
    return Same;
  }
  void solveForAll(const Polynomial &P) { solve(forAll(P)); }

  Formula rangeOf(llvm::ArrayRef<Part> Some) {
    Formulas::Spans Spans;
    for (const Part &P : Some)
      Model.Values.widen(Spans, P.Value, Sites[P.Of].Guards, P.Width);
    return Code.hull(Spans);
  }

  /// Makes \p C a condition, unless it is unlikely to be met.
  bool require(const Condition &C) {
    if (Uneven.empty() ? !Sample.meets(C)
                       : !llvm::all_of(Uneven, [&](SampleLaunch &S) {
                           return S.meets(C);
                         }))
      return false;
    if (!llvm::all_of(C.Operands,
                      [&](Formula F) { return Code.isConstant(F); }))
      Needs.insert(C);
    return true;
  }

  /// Takes from \p All what they have in common, and those that meet no target.
  void reduce(Parts &All, bool IsLastResort = false) {
    llvm::erase_if(All, [&](const Part &P) { return IsApart[P.Of]; });
    Polynomial Common =
        All[0].Value.partIn([&](unsigned Number) { return isFixed(Number); });
    int64_t Least = Common.constant();
    for (const Part &P : All)
      Least = std::min(Least, P.Value.constant());
    for (Part &P : All)
      P.Value = P.Value - Common + (Common.constant() - Least);
    llvm::ArrayRef<Part> Own = llvm::ArrayRef(All).take_front(Targets);
    // One split serves all that lie at fixed distances.
    for (const Part &P : llvm::drop_begin(All, Targets))
      if (IsLastResort || P.Value.asConstant() ||
          !Index.isKnownAtLaunch(P.Value - Own[0].Value))
        IsApart[P.Of] = require({plan::apart, {rangeOf(Own), rangeOf(P)}});
    llvm::erase_if(All, [&](const Part &P) { return IsApart[P.Of]; });
  }

  bool matters(const Parts &All) const {
    return All.size() > Targets ||
           (Wanted && llvm::any_of(All, [&](const Part &P) {
              return llvm::any_of(
                  Index.variablesOf(P.Value), [&](unsigned Number) {
                    return !isAgreed(Number) &&
                           (Index[Number].isDivision() ||
                            llvm::is_contained(*Wanted, Number));
                  });
            }));
  }

  void solve(Parts All) {
    reduce(All);
    if (!matters(All))
      return;
    const Polynomial &First = All[0].Value;
    if (llvm::all_of(All, [&](const Part &P) {
          return P.Width == 1 && P.Value == First;
        }))
      for (int Sign : {1, -1})
        if (std::optional<unsigned> Number = (First * Sign).asVariable()) {
          Agreed.insert(*Number);
          return;
        }
    std::vector<Polynomial> Strides = stridesIn(All);
    if (llvm::any_of(Strides,
                     [&](const Polynomial &S) { return split(All, S); }))
      return;
    size_t Before = All.size();
    reduce(All, /*IsLastResort=*/true);
    if (All.size() < Before)
      solve(All);
    else
      splitAtArguments(All, Strides);
  }

  /// The factors of the terms that are known at launch, the largest first.
  std::vector<Polynomial> stridesIn(const Parts &All) {
    std::map<Polynomial::Monomial, std::set<int64_t>> Scales;
    std::map<Polynomial::Monomial, int64_t> Gaps;
    for (const Part &P : All) {
      for (const auto &[Varying, Stride] : Index.stridesOf(P.Value)) {
        for (const auto &[Factors, Scale] : Stride.Terms) {
          if (Varying.empty())
            Gaps[Factors] = std::gcd(Gaps[Factors], Scale);
          else
            Scales[Factors].insert(std::abs(Scale));
        }
      }
    }
    for (const auto &[Factors, Gap] : Gaps)
      Scales[Factors].insert(Gap);
    std::set<std::tuple<int64_t, size_t, Polynomial>, std::greater<>> Ranked;
    for (auto &[Factors, Seen] : Scales) {
      Seen.insert(std::accumulate(Seen.begin(), Seen.end(), int64_t{0},
                                  std::gcd<int64_t, int64_t>));
      for (int64_t Scale : Seen) {
        Polynomial Stride;
        Stride.addTerm(Factors, Scale);
        if (Stride != 1)
          Ranked.emplace(Sample.valueOf(Code.of(Stride, Index)).high,
                         Factors.size(), Stride);
      }
    }
    std::vector<Polynomial> Strides;
    Strides.reserve(Ranked.size());
    for (const auto &Row : Ranked)
      Strides.push_back(std::get<Polynomial>(Row));
    return Strides;
  }

  /// Takes the multiples of \p Stride out of \p Low, and gives their factors.
  static Parts takeOut(Parts &Low, const Polynomial &Stride) {
    Parts High;
    for (Part &P : Low) {
      Polynomial Factor =
          Stride.asConstant() ? P.Value.constant() / Stride.constant() : 0;
      for (const auto &Term : P.Value.Terms) {
        Polynomial One;
        One.Terms.insert(Term);
        if (!Term.first.empty())
          Factor = Factor + One.dividedBy(Stride).value_or(0);
      }
      P.Value = P.Value - Factor * Stride;
      High.push_back({Factor, 1, P.Of});
    }
    return High;
  }

  Condition fitsWithin(const Parts &Low, const Polynomial &Stride) {
    return {plan::one_to_one,
            {Code.of(Stride, Index), Formulas::Everything, Code.constant(1),
             rangeOf(Low)}};
  }

  /// Whether \p Low is a coordinate, and \p Stride its extent.
  bool fitsSurely(const Parts &Low, const Polynomial &Stride) const {
    return llvm::all_of(Low, [&](const Part &P) {
      std::optional<unsigned> Number =
          P.Value.dividedBy(P.Width).value_or(0).asVariable();
      return Number && Index[*Number].Kind == IndexVariable::Coordinate &&
             Stride == extentOf(*Number) * P.Width;
    });
  }

  bool split(Parts Low, const Polynomial &Stride) {
    Parts High = takeOut(Low, Stride);
    if (llvm::all_of(High,
                     [&](const Part &P) {
                       return P.Value == High[0].Value && P.Value.asConstant();
                     }) ||
        !(fitsSurely(Low, Stride) || require(fitsWithin(Low, Stride))))
      return false;
    reduce(Low);
    solve(High);
    solve(Low);
    return true;
  }

  /// The strides of a tensor's axes may be arguments, of which only the launch
  /// knows the order. A window that slides is no such axis.
  void splitAtArguments(Parts Low, llvm::ArrayRef<Polynomial> Strides) {
    std::vector<Parts> Axes;
    std::vector<Polynomial> Steps;
    for (const Polynomial &Stride : llvm::reverse(Strides)) {
      const Polynomial::Monomial &Factors = Stride.Terms.begin()->first;
      if (Factors.size() != 1 ||
          Index[Factors[0]].Kind != IndexVariable::Argument ||
          llvm::any_of(Steps,
                       [&](const Polynomial &S) { return S.uses(Factors[0]); }))
        continue;
      auto IsLimit = [&](const Guard &G) {
        return G.Left.uses(Factors[0]) || G.Right.uses(Factors[0]);
      };
      Axes.push_back(takeOut(Low, Steps.emplace_back(Stride)));
      std::set<unsigned> Inputs = Index.variablesOf(Axes.back()[0].Value, true);
      if (llvm::any_of(Sites[0].Guards, IsLimit) || Inputs.empty() ||
          Index[*Inputs.begin()].Kind != IndexVariable::Coordinate)
        return;
    }
    if (Steps.size() < 2 || !llvm::all_of(Steps, [&](const Polynomial &S) {
          return Sample.meets(fitsWithin(Low, S));
        }))
      return;
    Axes.push_back(Low);
    Steps.emplace_back(1);
    Condition Digits{plan::one_to_one, {}};
    for (auto [Step, Axis] : llvm::zip_equal(Steps, Axes))
      Digits.Operands.insert(Digits.Operands.end(),
                             {Code.of(Step, Index), rangeOf(Axis)});
    Needs.insert(Digits);
    for (const Parts &Axis : Axes)
      solve(Axis);
  }

  /// Learns \p Dividend, if its quotient by \p Divisor is known as its
  /// remainder is.
  bool join(const Polynomial &Dividend, const Polynomial &Divisor) {
    if (!Index.quotient(Dividend, Divisor).allVariables([&](unsigned Number) {
          return isAgreed(Number);
        }) ||
        !Joined.insert(Dividend).second)
      return false;
    // Below 0, a division and a mask do not belong together.
    if (Index.isNonNegative(Dividend) ||
        require(
            {plan::at_least, {rangeOf(forAll(Dividend)), Code.constant(0)}}))
      solveForAll(Dividend);
    return true;
  }

  bool joinDivisions() {
    for (unsigned R : Agreed) {
      const IndexVariable &Low = Index[R];
      if (!Low.isDivision() || !Low.Divisor.allVariables([&](unsigned Number) {
            return isFixed(Number);
          }))
        continue;
      if (Index.remainder(Low.Dividend, Low.Divisor)
              .allVariables(
                  [&](unsigned Number) { return isAgreed(Number); }) &&
          join(Low.Dividend, Low.Divisor))
        return true;
      if (Low.Kind != IndexVariable::Remainder)
        continue;
      for (unsigned Q : Agreed) {
        const IndexVariable &High = Index[Q];
        if (High.Kind != IndexVariable::Quotient ||
            High.Divisor != Low.Divisor || Joined.count(High.Dividend) ||
            !Index.isNonNegative(Low.Dividend))
          continue;
        Polynomial Gap = High.Dividend - Low.Dividend;
        // `i / 32` goes with `threadIdx.x % 32` if 32 divides blockDim.x.
        bool IsExact = Gap.dividedBy(Low.Divisor).has_value();
        if (!IsExact &&
            !(Gap.dividedBy(extentOf(0)) && Index.isKnownAtLaunch(Low.Divisor)))
          continue;
        if (!IsExact)
          Needs.insert(
              Model.condition(plan::divisible, extentOf(0), Low.Divisor));
        return join(High.Dividend, Low.Divisor);
      }
    }
    return false;
  }

  AccessModel &Model;
  Indices &Index;
  Formulas &Code;
  /// The targets come first.
  std::vector<AccessSite> Sites;
  size_t Targets;
  std::optional<llvm::ArrayRef<unsigned>> Wanted;
  AccessModel::Sameness IsSame;
  SampleLaunch &Sample;
  std::vector<SampleLaunch> Uneven;
  std::vector<bool> IsApart;
  std::set<unsigned> Agreed;
  std::set<Polynomial> Joined;
  Conditions Needs;
};

} // namespace

AccessSite AccessModel::siteOf(Op &Access) {
  return {Index.expand(Access.operand(0)),
          static_cast<int64_t>(accessedType(Access)->Size),
          guardsAt(Access, Index)};
}

std::vector<AccessSite> AccessModel::sitesOf(llvm::ArrayRef<Op *> Accesses) {
  std::vector<AccessSite> Sites;
  for (Op *O : Accesses)
    Sites.push_back(siteOf(*O));
  return Sites;
}

bool AccessModel::isFixedInThread(unsigned Number) const {
  const IndexVariable &V = Index[Number];
  return V.Kind == IndexVariable::Coordinate || !V.Source->block() ||
         !isInLoop(*V.Source->block()->yield());
}

Condition AccessModel::condition(Condition::KindType Kind, const Polynomial &X,
                                 const Polynomial &Y) {
  return {Kind, {Code.of(X, Index), Code.of(Y, Index)}};
}

bool AccessModel::assumeAlways(Value *Test, bool Truth, Conditions &Needs) {
  Op *O = Test->Def;
  if (!O || !HasExactGrid)
    return false;
  if (O->is(Opcode::Not))
    return assumeAlways(O->operand(0), !Truth, Needs);
  if (O->is(Truth ? Opcode::Or : Opcode::And))
    return assumeAlways(O->operand(0), Truth, Needs);
  std::optional<std::vector<Guard>> Guards = Index.guardsOf(Test, Truth);
  return Guards && llvm::all_of(*Guards, [&](const Guard &G) {
           Condition Holds{plan::at_least,
                           {Values.of(G.Right - G.Left, {}), Code.constant(1)}};
           return G.Test == Opcode::Lt && Index.isNonNegative(G.Left) &&
                  sampleFor({}).meets(Holds) && (Needs.insert(Holds), true);
         });
}

SampleLaunch &AccessModel::sampleFor(llvm::ArrayRef<Guard> Guards) {
  unsigned Guarded = 0;
  for (const Guard &G : Guards)
    for (unsigned Axis = 0;
         Axis < 3 && G.Test != Opcode::Eq && G.Test != Opcode::Ne; ++Axis)
      Guarded |= unsigned{(isUpward(G.Test) ? G.Left : G.Right).uses(Axis + 3)}
                 << Axis;
  Guarded = HasExactGrid ? 0 : Guarded;
  return Samples.try_emplace(Guarded, Code, Guarded).first->second;
}

Polynomial AccessModel::recomposed(Polynomial P) {
  for (unsigned Number : Index.variablesOf(P)) {
    const IndexVariable &V = Index[Number];
    if (V.Kind != IndexVariable::Remainder)
      continue;
    Polynomial High = Index.quotient(V.Dividend, V.Divisor);
    Polynomial Whole = P.substitute(Number, V.Dividend - V.Divisor * High);
    if (std::optional<unsigned> Q = High.asVariable();
        Q && !Whole.uses(*Q) && Whole.Terms.size() < 64)
      return recomposed(Whole);
  }
  return P;
}

Polynomial AccessModel::withExactDivisions(const Polynomial &P,
                                           Conditions &Needs) {
  return P.substitute([&](unsigned Number) {
    const IndexVariable &V = Index[Number];
    if (!V.isDivision())
      return Polynomial::variable(Number);
    Polynomial Dividend = withExactDivisions(V.Dividend, Needs),
               Divisor = V.Divisor;
    auto Divide = [&](const Polynomial &Whole, int64_t Width) {
      Needs.insert(condition(plan::divisible, Whole, Width));
      return Index.quotient(Whole, Width);
    };
    int64_t Width = Divisor.asConstant().value_or(0), Scale = 0;
    for (const auto &Term : Dividend.Terms)
      Scale = std::gcd(Scale, Term.second);
    if (Width > 1 && Width <= WidestVector) {
      // `row * n / 4`
      std::set<unsigned> Lengths;
      Dividend.allVariables([&](unsigned Inner) {
        if (Index[Inner].Kind == IndexVariable::Argument)
          Lengths.insert(Inner);
        return true;
      });
      for (unsigned Inner : Lengths)
        if (Polynomial Length = Polynomial::variable(Inner);
            !Index.isKnownAtLaunch(Number) &&
            Dividend.substitute(Inner, Length * Width).dividedBy(Width))
          return V.Kind == IndexVariable::Remainder
                     ? (Divide(Length, Width), Polynomial())
                     : *Dividend
                            .substitute(Inner, Divide(Length, Width) * Width)
                            .dividedBy(Width);
    } else if (!Width && Scale > 1 && Scale <= WidestVector &&
               Index.isKnownAtLaunch(Divisor) &&
               !Index.isKnownAtLaunch(Number)) {
      // `4 * i % n`
      Dividend = *Dividend.dividedBy(Scale);
      Divisor = Divide(Divisor, Scale);
      if (V.Kind == IndexVariable::Remainder)
        return Index.remainder(Dividend, Divisor) * Scale;
    }
    return V.Kind == IndexVariable::Remainder
               ? Index.remainder(Dividend, Divisor)
               : Index.quotient(Dividend, Divisor, V.RoundsDown);
  });
}

Polynomial AccessModel::withShortTails(const AccessSite &Site,
                                       Conditions &Needs) {
  Polynomial Address = Site.Address;
  for (unsigned Number : Index.variablesOf(Address)) {
    if (Index[Number].Kind != IndexVariable::Trip)
      continue;
    Formula Trips = Values.of(Polynomial::variable(Number), Site.Guards);
    // One that the sample does not enter is taken to run once at most.
    if (!sampleFor({}).valueOf(Trips).empty())
      continue;
    Needs.insert({plan::at_least, {Code.constant(0), Trips}});
    Address = Address.substitute(Number, 0);
  }
  return Address;
}

std::optional<Conditions> AccessModel::prove(
    llvm::ArrayRef<AccessSite> Targets, llvm::ArrayRef<AccessSite> Others,
    std::optional<llvm::ArrayRef<unsigned>> Wanted, Sameness IsSame) {
  constexpr size_t MostSites = 256;
  std::vector<AccessSite> Sites = joined(Targets);
  size_t Count = Sites.size();
  llvm::append_range(Sites, joined(Others));
  if (Sites.size() > MostSites)
    return std::nullopt;
  auto Prove = [&] {
    return Prover(*this, Sites, Count, Wanted, IsSame).run();
  };
  Conditions Assumed;
  std::function<Polynomial(const AccessSite &)> Rewrites[] = {
      [&](auto &S) { return recomposed(S.Address); },
      [&](auto &S) { return withExactDivisions(S.Address, Assumed); },
      [&](auto &S) { return withShortTails(S, Assumed); }};
  std::optional<Conditions> Found = Prove();
  for (const auto *New = Rewrites; !Found && New != std::end(Rewrites); ++New) {
    bool Changed = false;
    for (AccessSite &S : Sites) {
      Polynomial Old = std::exchange(S.Address, (*New)(S));
      Changed |= Old != S.Address;
    }
    if (Changed)
      Found = Prove();
  }
  if (Found)
    Found->merge(Assumed);
  return Found;
}

std::optional<Conditions>
AccessModel::proveAgreement(llvm::ArrayRef<AccessSite> Targets,
                            llvm::ArrayRef<AccessSite> Others,
                            llvm::ArrayRef<unsigned> Wanted, Sameness IsSame) {
  return prove(Targets, Others, Wanted, IsSame);
}

std::optional<Conditions>
AccessModel::proveApart(llvm::ArrayRef<AccessSite> Targets,
                        llvm::ArrayRef<AccessSite> Others, Sameness IsSame) {
  return prove(Targets, Others, std::nullopt, IsSame);
}

} // namespace clad
