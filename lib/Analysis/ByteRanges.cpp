//===- ByteRanges.cpp - The bytes that each argument of a kernel touches --===//

#include "Analysis/ByteRanges.h"

#include "Analysis/AccessMap.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

namespace clad {
using namespace ir;

ArgumentPlace placeOf(const MemoryObject &Object) {
  return {Object.Root->position(), Object.Offset.value_or(0)};
}

namespace {

/// A guard, read as a limit on one side: `Scale * Sum + Offset`, where only Sum
/// varies within a launch.
struct Limit {
  Polynomial Sum;
  int64_t Scale;
  Polynomial Offset;
  Opcode Test;
  Polynomial Other;
  bool IsUnsigned;
  /// The same for both sides of a guard.
  size_t Origin;
};
using Limits = std::vector<Limit>;

/// The F for which `F * Sum` is a part of \p P, if there is one.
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

class Bounder {
public:
  Bounder(Function &Kernel, Indices &Index, Formulas &Code)
      : Index(Index), Code(Code) {
    // `i / 4` and `i >> 2` are one variable, but differ for a negative i.
    Kernel.walkAll([&](Op &O) {
      if (O.is(Opcode::Div) || O.is(Opcode::Rem) || O.is(Opcode::Shr) ||
          O.is(Opcode::And))
        if (O.result()->Ty->isInt())
          Spellings[Index.expand(O.result())].push_back(&O);
    });
  }

  /// The offsets of the bytes of \p Accesses.
  Formula bytes(llvm::ArrayRef<const Access *> Accesses) {
    return hull(Accesses, [&](const Access &A, const Polynomial &Address) {
      Effort = 0;
      return bound(Address, with({}, A.Guards));
    });
  }

  /// The same, if all that varies within a launch were 0.
  Formula phase(llvm::ArrayRef<const Access *> Accesses) {
    return hull(Accesses, [&](const Access &, const Polynomial &Address) {
      return Code.of(stridesOf(Address)[{}], Index);
    });
  }

  /// The greatest common divisor of their strides.
  Formula period(llvm::ArrayRef<const Access *> Accesses) {
    std::set<Polynomial> All;
    for (const Access *A : Accesses)
      for (const auto &[Varying, Stride] : stridesOf(A->Address.value_or(0)))
        if (!Varying.empty())
          All.insert(Stride);
    Formula Common = Code.constant(0);
    for (const Polynomial &Stride : All)
      if (llvm::none_of(All, [&](const Polynomial &Other) {
            return Stride.dividedBy(Other) &&
                   (Other < Stride || !Other.dividedBy(Stride));
          }))
        Common =
            Code.make(Formulas::CommonDivisor, Common, Code.of(Stride, Index));
    return Common;
  }

private:
  /// Long chains of selects and guards are given up after so many steps.
  static constexpr unsigned MostEffort = 400;

  /// Accesses that differ by a constant share the formula that \p Start gives.
  Formula
  hull(llvm::ArrayRef<const Access *> Accesses,
       llvm::function_ref<Formula(const Access &, const Polynomial &)> Start) {
    std::map<Formula, std::pair<int64_t, int64_t>> Spans;
    for (const Access *A : Accesses) {
      if (!A->Address)
        return Formulas::Everything;
      Polynomial Address = *A->Address;
      auto Constant = Address.Terms.extract(Polynomial::Monomial());
      int64_t First = Constant ? Constant.mapped() : 0;
      int64_t Last = First + static_cast<int64_t>(A->Size) - 1;
      auto &Span =
          Spans.try_emplace(Start(*A, Address), First, Last).first->second;
      Span = {std::min(Span.first, First), std::max(Span.second, Last)};
    }
    Formula Range = Formulas::Nothing;
    for (const auto &[From, Span] : Spans) {
      Formula Bytes = Code.make(Formulas::Between, Span.first, Span.second);
      Range = Code.make(Formulas::Either, Range,
                        Code.make(Formulas::Add, From, Bytes));
    }
    return Range;
  }

  Limits with(Limits Known, llvm::ArrayRef<Guard> Guards) {
    for (const Guard &G : Guards) {
      ++Origins;
      addLimit(Known, G);
      addLimit(Known, {G.Right, swapped(G.Test), G.Left, G.IsUnsigned});
    }
    llvm::sort(Known, [](const Limit &A, const Limit &B) {
      return std::tuple(B.Sum.Terms.size(), A.Origin, A.Test, A.Sum) <
             std::tuple(A.Sum.Terms.size(), B.Origin, B.Test, B.Sum);
    });
    return Known;
  }

  void addLimit(Limits &Known, const Guard &G) const {
    Limit New{0, 0, 0, G.Test, G.Right, G.IsUnsigned, Origins};
    for (const auto &[Factors, Coefficient] : G.Left.Terms) {
      bool IsFixed = llvm::all_of(Factors, [&](unsigned Number) {
        return Index.isKnownAtLaunch(Number);
      });
      (IsFixed ? New.Offset : New.Sum).addTerm(Factors, Coefficient);
      New.Scale = IsFixed ? New.Scale : std::gcd(New.Scale, Coefficient);
    }
    if (!New.Scale)
      return;
    if (New.Sum.Terms.begin()->second < 0)
      New.Scale = -New.Scale;
    for (auto &Term : New.Sum.Terms)
      Term.second /= New.Scale;
    Known.push_back(New);
  }

  Formula bound(const Polynomial &P, const Limits &Known) {
    if (!Index.isKnownAtLaunch(P) && ++Effort > MostEffort)
      return Formulas::Everything;
    auto TakeOut = [&](const Polynomial &Sum, const Polynomial &Factor,
                       Formula OfSum, const Limits &Rest) {
      Formula Part = Code.make(Formulas::Multiply, OfSum, bound(Factor, Rest));
      return Code.make(Formulas::Add, Part, bound(P - Factor * Sum, Rest));
    };
    // `i - i / n * n` is a remainder.
    for (unsigned Number : quotientsIn(P)) {
      const IndexVariable &Q = Index[Number];
      Polynomial Sum = Q.Dividend - Q.Divisor * Polynomial::variable(Number);
      if (std::optional<Polynomial> Factor = factorIn(P, Sum)) {
        Formula Dividend = bound(Q.Dividend, Known);
        Formula Rest =
            Code.make(Formulas::Modulo, Dividend, bound(Q.Divisor, Known));
        return TakeOut(Sum, *Factor, Rest, Known);
      }
    }
    for (const Limit &L : Known)
      if (L.Sum.Terms.size() > 1)
        if (std::optional<Polynomial> Factor = factorIn(P, L.Sum))
          return TakeOut(L.Sum, *Factor, limited(L.Sum, Known),
                         without(Known, L.Sum));
    return termwise(P, Known);
  }

  llvm::SmallSetVector<unsigned, 4> quotientsIn(const Polynomial &P) const {
    llvm::SmallSetVector<unsigned, 4> Found;
    for (const auto &Term : P.Terms)
      for (unsigned Number : Term.first)
        if (Index[Number].Kind == IndexVariable::Quotient &&
            !Index.isKnownAtLaunch(Number) && !(Index[Number].Divisor == 0))
          Found.insert(Number);
    return Found;
  }

  /// For each product of variables that vary within a launch, its factor.
  std::map<Polynomial::Monomial, Polynomial>
  stridesOf(const Polynomial &P) const {
    std::map<Polynomial::Monomial, Polynomial> Strides;
    for (const auto &[Factors, Coefficient] : P.Terms) {
      Polynomial::Monomial Fixed, Varying;
      for (unsigned Number : Factors)
        (Index.isKnownAtLaunch(Number) ? Fixed : Varying).push_back(Number);
      Strides[Varying].addTerm(Fixed, Coefficient);
    }
    return Strides;
  }

  Formula termwise(const Polynomial &P, const Limits &Known) {
    Formula Sum = Code.constant(0);
    for (const auto &[Varying, Stride] : stridesOf(P)) {
      Formula Term = Code.of(Stride, Index);
      for (unsigned Number : Varying)
        Term = Code.make(Formulas::Multiply, Term,
                         limited(Polynomial::variable(Number), Known));
      Sum = Code.make(Formulas::Add, Sum, Term);
    }
    return Sum;
  }

  /// All but the guards that limit \p Sum.
  static Limits without(const Limits &Known, const Polynomial &Sum) {
    std::set<size_t> Used;
    for (const Limit &L : Known)
      if (L.Sum == Sum)
        Used.insert(L.Origin);
    Limits Rest = Known;
    llvm::erase_if(Rest, [&](const Limit &L) { return Used.count(L.Origin); });
    return Rest;
  }

  /// The values of \p Sum that pass its guards.
  Formula limited(const Polynomial &Sum, const Limits &Known) {
    Limits Rest = without(Known, Sum);
    const auto &[Factors, Coefficient] = *Sum.Terms.begin();
    bool IsVariable = Sum.Terms.size() == 1 && Factors.size() == 1;
    Formula Range = IsVariable ? variable(Factors[0], Rest) : bound(Sum, Rest);
    // An unsigned limit from below needs what the others say of the sign.
    for (bool IsLate : {false, true})
      for (const Limit &L : Known)
        if (L.Sum == Sum && IsLate == (L.IsUnsigned && !isUpward(L.Test)))
          Range = narrowed(Range, L, Rest);
    return Range;
  }

  Formula narrowed(Formula Sum, const Limit &L, const Limits &Known) {
    static const std::map<Opcode, Formulas::Kind> Kinds = {
        {Opcode::Lt, Formulas::IfLess},    {Opcode::Le, Formulas::IfAtMost},
        {Opcode::Gt, Formulas::IfGreater}, {Opcode::Ge, Formulas::IfAtLeast},
        {Opcode::Eq, Formulas::IfEqual},   {Opcode::Ne, Formulas::IfUnequal}};
    auto Times = [&](Formula X, int64_t N) {
      return Code.make(Formulas::Multiply, X, Code.constant(N));
    };
    auto Plus = [&](Formula X, const Polynomial &P) {
      return Code.make(Formulas::Add, X, Code.of(P, Index));
    };
    Formula Side = Plus(Times(Sum, L.Scale), L.Offset);
    Side =
        Code.make(Kinds.at(L.Test), Side, bound(L.Other, Known), L.IsUnsigned);
    Side = Times(Plus(Side, L.Offset * -1), L.Scale < 0 ? -1 : 1);
    return Code.make(Formulas::Unscale, Side, Code.constant(std::abs(L.Scale)));
  }

  Formula variable(unsigned Number, const Limits &Known) {
    const IndexVariable &V = Index[Number];
    if (V.Kind == IndexVariable::Coordinate)
      return Code.make(Formulas::Coordinate, Number);
    if (V.Kind == IndexVariable::Trip)
      return iterations(*V.Source->Owner->Parent, Known);
    if (V.Kind == IndexVariable::Opaque)
      return opaque(V.Source, Known);
    Formula Range = Formulas::Nothing;
    for (Op *O : Spellings[Polynomial::variable(Number)])
      Range = Code.make(Formulas::Either, Range, computed(*O, Known));
    return Range;
  }

  Formula iterations(Op &L, const Limits &Known) {
    Formula Any = Code.make(Formulas::Between, 0, Formulas::Far);
    if (!L.is(Opcode::For))
      return Any;
    auto Test = L.kind<Opcode>();
    Polynomial Span =
        (Index.expand(L.operand(1)) - Index.expand(L.operand(0))) *
            (isUpward(Test) ? 1 : -1) -
        (Test == Opcode::Lt || Test == Opcode::Gt ? 1 : 0);
    Formula Distance = bound(Span, Known);
    Formula Last =
        Code.make(Formulas::Divide, Distance, value(L.operand(2), Known), -1);
    return Code.make(Formulas::IfAtMost, Any, Last);
  }

  Formula value(Value *V, const Limits &Known) {
    return V->isConstant() && V->Int >= 0 && V->Int < Formulas::Far
               ? Code.constant(V->Int)
               : bound(Index.expand(V), Known);
  }

  Formula valuesOf(const Type *Ty) {
    if (Ty->isBool())
      return Code.make(Formulas::Between, 0, 1);
    int64_t End = Ty->Size < 8 ? int64_t{1} << (Ty->bits() - Ty->IsSigned)
                               : Formulas::Far + 1;
    return Code.make(Formulas::Between,
                     Ty->IsSigned ? -std::min(End, Formulas::Far) : 0, End - 1);
  }

  /// The same as value(), where it may have wrapped around.
  Formula operand(Value *V, const Limits &Known) {
    Formula Range = stripConversions(V) == V
                        ? value(V, Known)
                        : operand(V->Def->operand(0), Known);
    if (V->isConstant() && V->Int >= 0)
      return Range;
    return Code.make(Formulas::Wrapped, Range, valuesOf(V->Ty));
  }

  Formula opaque(Value *V, const Limits &Known) {
    if (V->Ty->isPointer() && V->Owner && V->Owner->Parent)
      return swappedPointer(V, Known);
    Formula Range = V->Def ? computed(*V->Def, Known, V) : Formulas::Everything;
    return V->Ty->Size < 4
               ? Code.make(Formulas::Wrapped, Range, valuesOf(V->Ty))
               : Range;
  }

  /// Pointers that only trade places in a loop keep their first offsets.
  Formula swappedPointer(Value *V, const Limits &Known) {
    Loop L(*V->Owner->Parent);
    llvm::SmallSetVector<Value *, 4> Cycle;
    Cycle.insert(V);
    Formula Range = Formulas::Nothing;
    for (size_t I = 0; I < Cycle.size(); ++I) {
      if (Cycle[I]->Owner != V->Owner)
        return Formulas::Everything;
      unsigned Carried = Cycle[I]->position() - L.current(0)->position();
      Range =
          Code.make(Formulas::Either, Range, value(L.initial(Carried), Known));
      Cycle.insert(L.next(Carried));
    }
    return Range;
  }

  /// The Select or If \p O chooses \p Result.
  Formula chosen(Op &O, Value *Result, const Limits &Known) {
    Formula Range = Formulas::Nothing;
    for (bool Truth : {true, false}) {
      Facts Here;
      assume(O.operand(0), Truth, Here);
      Value *Arm =
          O.is(Opcode::Select)
              ? O.operand(Truth ? 1 : 2)
              : O.Regions[!Truth]->yield()->operand(Result->position());
      Range = Code.make(Formulas::Either, Range,
                        value(Arm, with(Known, Index.guardsOf(Here))));
    }
    return Range;
  }

  Formula computed(Op &O, const Limits &Known, Value *Result = nullptr) {
    auto Apply = [&](Formulas::Kind K, int64_t Detail = 0) {
      Formula Left = operand(O.operand(0), Known);
      Formula Right = operand(O.operand(1), Known);
      if (O.is(Opcode::Shl) || O.is(Opcode::Shr))
        Right = Code.make(Formulas::PowerOfTwo, Right, Right);
      return Code.make(K, Left, Right, Detail);
    };
    switch (O.Code) {
    case Opcode::Select:
    case Opcode::If:
      return chosen(O, Result, Known);
    case Opcode::Detach:
      return value(O.operand(0), Known);
    case Opcode::Convert:
      return Result->Ty->isInt() &&
                     (O.operand(0)->Ty->isInt() || O.operand(0)->Ty->isBool())
                 ? value(O.operand(0), Known)
                 : Formulas::Everything;
    case Opcode::Div:
      return Apply(Formulas::Divide);
    case Opcode::Rem:
      return Apply(Formulas::Modulo);
    case Opcode::Shr:
      return Apply(Formulas::Divide, -1);
    case Opcode::Shl:
      return Apply(Formulas::Multiply);
    case Opcode::And:
      return Apply(Formulas::BitwiseAnd);
    case Opcode::Or:
    case Opcode::Xor:
      return Apply(Formulas::BitwiseOr);
    case Opcode::Math:
      if (O.Text == "min" || O.Text == "max")
        return Apply(O.Text == "min" ? Formulas::Minimum : Formulas::Maximum);
      return Formulas::Everything;
    default:
      return Formulas::Everything;
    }
  }

  Indices &Index;
  Formulas &Code;
  std::map<Polynomial, std::vector<Op *>> Spellings;
  size_t Origins = 0;
  unsigned Effort = 0;
};

} // namespace

/// Copies \p F and its operands.
static Formula copy(Formula F, const Formulas &From, Formulas &To,
                    llvm::DenseMap<Formula, Formula> &Copies) {
  if (auto Known = Copies.find(F); Known != Copies.end())
    return Known->second;
  auto [Kind, Operands] = From.rows()[F];
  if (Kind >= Formulas::PowerOfTwo)
    for (unsigned I : {0, 1})
      Operands[I] = copy(Operands[I], From, To, Copies);
  return Copies[F] = To.make(Kind, Operands[0], Operands[1], Operands[2]);
}

ByteRanges findByteRanges(Function &Kernel) {
  PointsTo Mem(Kernel);
  Indices Index(Kernel);
  Formulas Draft;
  Bounder Bounds(Kernel, Index, Draft);
  std::vector<Access> Accesses = mapAccesses(Kernel, Mem, Index);
  ByteRanges Result;
  // A quarter of the formulas is left to the plan's conditions.
  auto Keep = [&](Formula F) {
    Formulas Larger = Result.Code;
    llvm::DenseMap<Formula, Formula> Copies;
    F = copy(F, Draft, Larger, Copies);
    if (Larger.rows().size() > Formulas::Capacity * 3 / 4)
      return Formulas::Everything;
    Result.Code = std::move(Larger);
    return F;
  };
  for (unsigned Id = 0; Id < Mem.size(); ++Id) {
    if (!Mem[Id].IsVisible || !Mem[Id].Root->Owner)
      continue;
    std::vector<const Access *> Reads, Writes, All;
    for (const Access &A : Accesses) {
      if (A.Reads.test(Id))
        Reads.push_back(&A);
      if (A.Writes.test(Id))
        Writes.push_back(&A);
      if (A.Reads.test(Id) || A.Writes.test(Id))
        All.push_back(&A);
    }
    if (!All.empty())
      Result.Pointers[placeOf(Mem[Id])] = {
          Keep(Bounds.bytes(Reads)), Keep(Bounds.bytes(Writes)),
          Keep(Bounds.period(All)), Keep(Bounds.phase(All))};
  }
  return Result;
}

} // namespace clad
