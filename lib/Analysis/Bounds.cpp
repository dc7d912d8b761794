//===- Bounds.cpp - The values that an index can take ---------------------===//

#include "Analysis/Bounds.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

namespace clad {

using namespace ir;

Bounds::Bounds(Function &Kernel, Indices &Index, Formulas &Code)
    : Index(Index), Code(Code) {
  // `i / 4` and `i >> 2` are one variable, but differ for a negative i.
  Kernel.walkAll([&](Op &O) {
    if (O.is(Opcode::Div) || O.is(Opcode::Rem) || O.is(Opcode::Shr) ||
        O.is(Opcode::And))
      if (O.result()->Ty->isInt() &&
          !llvm::set_is_subset(Index.variablesOf(Index.expand(O.result())),
                               Index.variablesOf(Index.expand(O.operand(0)))))
        Spellings[Index.expand(O.result())].push_back(&O);
  });
}

void Bounds::widen(Formulas::Spans &All, const Polynomial &P,
                   llvm::ArrayRef<Guard> Guards, int64_t Width) {
  int64_t First = P.constant(), Last = First + Width - 1;
  auto &Span =
      All.try_emplace(of(P - First, Guards), First, Last).first->second;
  Span = {std::min(Span.first, First), std::max(Span.second, Last)};
}

Formula Bounds::of(const Polynomial &P, llvm::ArrayRef<Guard> Guards) {
  Effort = 0;
  return bound(P, with({}, Guards));
}

Bounds::Limits Bounds::with(Limits Known, llvm::ArrayRef<Guard> Guards) {
  for (const Guard &G : Guards) {
    ++Origins;
    for (const Guard &Side :
         {G, G.turned(), G.cancelled(), G.cancelled().turned()})
      if (Limit New = limitOf(Side);
          New.Scale && llvm::none_of(Known, [&](const Limit &L) {
            return L.Origin == Origins && L.Sum == New.Sum;
          }))
        Known.push_back(New);
  }
  llvm::sort(Known, [](const Limit &A, const Limit &B) {
    return std::tuple(B.Sum.Terms.size(), A.Origin, A.Test, A.Sum) <
           std::tuple(A.Sum.Terms.size(), B.Origin, B.Test, B.Sum);
  });
  return Known;
}

Bounds::Limit Bounds::limitOf(const Guard &G) const {
  Limit New{0, 0, 0, G.Test, G.Right, G.IsUnsigned, Origins};
  for (const auto &[Factors, Coefficient] : G.Left.Terms) {
    bool IsFixed = llvm::all_of(Factors, [&](unsigned Number) {
      return Index.isKnownAtLaunch(Number);
    });
    (IsFixed ? New.Offset : New.Sum).addTerm(Factors, Coefficient);
    New.Scale = IsFixed ? New.Scale : std::gcd(New.Scale, Coefficient);
  }
  if (!New.Scale)
    return New;
  if (New.Sum.Terms.begin()->second < 0)
    New.Scale = -New.Scale;
  for (auto &Term : New.Sum.Terms)
    Term.second /= New.Scale;
  return New;
}

Formula Bounds::bound(const Polynomial &P, const Limits &Known) {
  if (!Index.isKnownAtLaunch(P) && ++Effort > MostEffort)
    return Formulas::Everything;
  for (const Limit &L : Known) {
    std::optional<Polynomial> Factor =
        L.Sum.Terms.size() > 1 ? factorIn(P, L.Sum) : std::nullopt;
    if (!Factor)
      continue;
    Formula Sum = limited(L.Sum, Known);
    Limits Rest = without(Known, L.Sum);
    Formula Part = Code.make(Formulas::Multiply, Sum, bound(*Factor, Rest));
    return Code.make(Formulas::Add, Part, bound(P - *Factor * L.Sum, Rest));
  }
  return termwise(P, Known);
}

Formula Bounds::termwise(const Polynomial &P, const Limits &Known) {
  Formula Sum = Code.constant(0);
  for (const auto &[Varying, Stride] : Index.stridesOf(P)) {
    Formula Term = Code.of(Stride, Index);
    for (unsigned Number : Varying)
      Term = Code.make(Formulas::Multiply, Term,
                       limited(Polynomial::variable(Number), Known));
    Sum = Code.make(Formulas::Add, Sum, Term);
  }
  return Sum;
}

/// All but the guards that limit \p Sum.
Bounds::Limits Bounds::without(const Limits &Known, const Polynomial &Sum) {
  std::set<size_t> Used;
  for (const Limit &L : Known)
    if (L.Sum == Sum)
      Used.insert(L.Origin);
  Limits Rest = Known;
  llvm::erase_if(Rest, [&](const Limit &L) { return Used.count(L.Origin); });
  return Rest;
}

/// The values of \p Sum that pass its guards.
Formula Bounds::limited(const Polynomial &Sum, const Limits &Known) {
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

Formula Bounds::narrowed(Formula Sum, const Limit &L, const Limits &Known) {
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
  Side = Code.make(Kinds.at(L.Test), Side, bound(L.Other, Known), L.IsUnsigned);
  Side = Times(Plus(Side, L.Offset * -1), L.Scale < 0 ? -1 : 1);
  return Code.make(Formulas::Unscale, Side, Code.constant(std::abs(L.Scale)));
}

Formula Bounds::variable(unsigned Number, const Limits &Known) {
  const IndexVariable &V = Index[Number];
  if (V.Kind == IndexVariable::Coordinate)
    return Code.make(Formulas::Coordinate, Number);
  if (V.Kind == IndexVariable::Trip)
    return iterations(*V.Source->Owner->Parent, Known);
  if (V.Kind == IndexVariable::Opaque)
    return opaque(V.Source, Known);
  const std::vector<Op *> &Ops = Spellings[Polynomial::variable(Number)];
  if (Ops.empty()) {
    Formula Dividend = bound(V.Dividend, Known),
            Divisor = bound(V.Divisor, Known);
    if (V.Kind == IndexVariable::Remainder)
      return Code.make(Formulas::Modulo, Dividend, Divisor);
    Formula Down = Code.make(Formulas::Divide, Dividend, Divisor, -1);
    return Code.make(Formulas::Either, Down,
                     Code.make(Formulas::Divide, Dividend, Divisor));
  }
  Formula Range = Formulas::Nothing;
  for (Op *O : Ops)
    Range = Code.make(Formulas::Either, Range, computed(*O, Known));
  return Range;
}

Formula Bounds::iterations(Op &L, const Limits &Known) {
  Formula Any = Code.make(Formulas::Between, 0, Formulas::Far);
  if (!L.is(Opcode::For))
    return Any;
  auto Test = L.kind<Opcode>();
  Polynomial Span = (Index.expand(L.operand(1)) - Index.expand(L.operand(0))) *
                        (isUpward(Test) ? 1 : -1) -
                    (Test == Opcode::Lt || Test == Opcode::Gt ? 1 : 0);
  Formula Distance = bound(Span, Known);
  Formula Last =
      Code.make(Formulas::Divide, Distance, value(L.operand(2), Known), -1);
  return Code.make(Formulas::IfAtMost, Any, Last);
}

Formula Bounds::value(Value *V, const Limits &Known) {
  return V->isConstant() && V->Int >= 0 && V->Int < Formulas::Far
             ? Code.constant(V->Int)
             : bound(Index.expand(V), Known);
}

Formula Bounds::valuesOf(const Type *Ty) {
  if (Ty->isBool())
    return Code.make(Formulas::Between, 0, 1);
  int64_t End = Ty->Size < 8 ? int64_t{1} << (Ty->bits() - Ty->IsSigned)
                             : Formulas::Far + 1;
  return Code.make(Formulas::Between,
                   Ty->IsSigned ? -std::min(End, Formulas::Far) : 0, End - 1);
}

/// The same as value(), where it may have wrapped around.
Formula Bounds::operand(Value *V, const Limits &Known) {
  Formula Range = stripConversions(V) == V ? value(V, Known)
                                           : operand(V->Def->operand(0), Known);
  if (V->isConstant() && V->Int >= 0)
    return Range;
  return Code.make(Formulas::Wrapped, Range, valuesOf(V->Ty));
}

Formula Bounds::opaque(Value *V, const Limits &Known) {
  if (V->Ty->isPointer() && V->Owner && V->Owner->Parent)
    return swappedPointer(V, Known);
  Formula Range = V->Def ? computed(*V->Def, Known, V) : Formulas::Everything;
  return V->Ty->Size < 4 ? Code.make(Formulas::Wrapped, Range, valuesOf(V->Ty))
                         : Range;
}

/// Pointers that only trade places in a loop keep their first offsets.
Formula Bounds::swappedPointer(Value *V, const Limits &Known) {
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
Formula Bounds::chosen(Op &O, Value *Result, const Limits &Known) {
  Formula Range = Formulas::Nothing;
  for (bool Truth : {true, false}) {
    Facts Here;
    assume(O.operand(0), Truth, Here);
    Value *Arm = O.is(Opcode::Select)
                     ? O.operand(Truth ? 1 : 2)
                     : O.Regions[!Truth]->yield()->operand(Result->position());
    Range = Code.make(Formulas::Either, Range,
                      value(Arm, with(Known, Index.guardsOf(Here))));
  }
  return Range;
}

Formula Bounds::computed(Op &O, const Limits &Known, Value *Result) {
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
  case Opcode::For: {
    Formula All = iterations(O, Known),
            Most = Code.make(Formulas::Count, All, All);
    if (Result->position())
      return Formulas::Everything;
    return llvm::all_of(llvm::seq(3),
                        [&](int I) {
                          return Index.isKnownAtLaunch(
                              Index.expand(O.operand(I)));
                        })
               ? Most
               : Code.make(Formulas::Either, Code.constant(0), Most);
  }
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

} // namespace clad
