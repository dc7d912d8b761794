//===- Polynomial.cpp - Integers and addresses as polynomials -------------===//

#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>

namespace clad {
using namespace ir;

/// Hashes and random number generators would otherwise expand without end.
static bool isTame(const Polynomial &P) {
  return P.Terms.size() <= 48 && llvm::all_of(P.Terms, [](auto &Term) {
           return Term.first.size() <= 6 && Term.second < INT32_MAX &&
                  Term.second > INT32_MIN;
         });
}

Polynomial Polynomial::variable(unsigned Number) {
  Polynomial P;
  P.addTerm({Number}, 1);
  return P;
}

void Polynomial::addTerm(const Monomial &M, int64_t Coefficient) {
  int64_t &Sum = Terms[M];
  Sum = static_cast<uint64_t>(Sum) + static_cast<uint64_t>(Coefficient);
  if (Sum == 0)
    Terms.erase(M);
}

std::optional<int64_t> Polynomial::asConstant() const {
  if (Terms.empty())
    return 0;
  if (Terms.size() == 1 && Terms.begin()->first.empty())
    return Terms.begin()->second;
  return std::nullopt;
}

bool Polynomial::allVariables(llvm::function_ref<bool(unsigned)> Test) const {
  return llvm::all_of(
      Terms, [&](auto &Term) { return llvm::all_of(Term.first, Test); });
}

std::optional<Polynomial>
Polynomial::dividedBy(const Polynomial &Divisor) const {
  if (Divisor.Terms.size() != 1)
    return std::nullopt;
  const auto &[Factors, Scale] = *Divisor.Terms.begin();
  Polynomial Quotient;
  for (const auto &[M, Coefficient] : Terms) {
    Monomial Rest;
    std::set_difference(M.begin(), M.end(), Factors.begin(), Factors.end(),
                        std::back_inserter(Rest));
    if (Coefficient % Scale || Rest.size() + Factors.size() != M.size())
      return std::nullopt;
    Quotient.addTerm(Rest, Coefficient / Scale);
  }
  return Quotient;
}

Polynomial Polynomial::partIn(llvm::function_ref<bool(unsigned)> Test) const {
  Polynomial Part;
  for (const auto &Term : Terms)
    if (llvm::all_of(Term.first, Test))
      Part.Terms.insert(Term);
  return Part;
}

int64_t Polynomial::constant() const {
  auto Found = Terms.find({});
  return Found == Terms.end() ? 0 : Found->second;
}

std::optional<unsigned> Polynomial::asVariable() const {
  if (Terms.size() != 1)
    return std::nullopt;
  const auto &[Factors, Coefficient] = *Terms.begin();
  return Factors.size() == 1 && Coefficient == 1 ? std::optional(Factors[0])
                                                 : std::nullopt;
}

Polynomial
Polynomial::substitute(llvm::function_ref<Polynomial(unsigned)> New) const {
  Polynomial Sum;
  for (const auto &[Factors, Coefficient] : Terms) {
    Polynomial Product = Coefficient;
    for (unsigned Number : Factors)
      Product = Product * New(Number);
    Sum = Sum + Product;
  }
  return Sum;
}

Polynomial Polynomial::substitute(unsigned Number,
                                  const Polynomial &New) const {
  return substitute(
      [&](unsigned Other) { return Other == Number ? New : variable(Other); });
}

Polynomial Polynomial::operator+(const Polynomial &Other) const {
  Polynomial Sum = *this;
  for (const auto &[M, Coefficient] : Other.Terms)
    Sum.addTerm(M, Coefficient);
  return Sum;
}

Polynomial Polynomial::operator*(const Polynomial &Other) const {
  Polynomial Product;
  for (const auto &[A, X] : Terms) {
    for (const auto &[B, Y] : Other.Terms) {
      Monomial M;
      std::merge(A.begin(), A.end(), B.begin(), B.end(), std::back_inserter(M));
      Product.addTerm(M, static_cast<uint64_t>(X) * static_cast<uint64_t>(Y));
    }
  }
  return Product;
}

Polynomial Expander::leaf(Value *) { return Polynomial::variable(Variables++); }

std::optional<Polynomial> Expander::arithmetic(Op &O) {
  auto Operand = [&](unsigned I) { return expand(O.operand(I)); };
  switch (O.Code) {
  case Opcode::Add:
    return Operand(0) + Operand(1);
  case Opcode::Sub:
    return simplified(Operand(0) - Operand(1));
  case Opcode::Mul:
    return Operand(0) * Operand(1);
  case Opcode::Neg:
    return Operand(0) * -1;
  case Opcode::Shl:
    if (Value *Count = O.operand(1);
        Count->isConstant() && Count->Int >= 0 && Count->Int < 31)
      return Operand(0) * (int64_t{1} << Count->Int);
    return std::nullopt;
  case Opcode::Index:
    return Operand(0) + Operand(1) * static_cast<int64_t>(O.Ty->Size);
  case Opcode::Field:
    return Operand(0) + static_cast<int64_t>(O.Ty->Fields[O.Imm].Offset);
  default:
    return std::nullopt;
  }
}

Polynomial Expander::expand(Value *V) {
  V = stripConversions(V);
  if (auto It = Known.find(V); It != Known.end())
    return It->second;
  std::optional<Polynomial> P;
  if (V->isConstant() && !V->Ty->isReal())
    P = V->Int;
  else if (V->Def && V->Ty->Size >= 4 && !V->Ty->isReal())
    P = arithmetic(*V->Def);
  if (!P || !isTame(*P))
    P = leaf(V);
  return Known[V] = *P;
}

Address decompose(Value *Pointer) {
  Address A{Pointer, 0};
  while (Op *O = A.Root->Def) {
    if (!O->is(Opcode::Field) && !O->is(Opcode::Index))
      break;
    if (O->is(Opcode::Index) && !O->operand(1)->isConstant())
      A.Offset.reset();
    if (A.Offset)
      *A.Offset += O->is(Opcode::Field) ? O->Ty->Fields[O->Imm].Offset
                                        : O->Ty->Size * O->operand(1)->Int;
    A.Root = O->operand(0);
  }
  return A;
}

Value *stripConversions(Value *V, uint64_t Bytes) {
  auto IsWide = [&](Value *X) {
    return X->Ty->isInt() && X->Ty->Size >= Bytes;
  };
  while (V->definedBy(Opcode::Convert) && IsWide(V) &&
         IsWide(V->Def->operand(0)))
    V = V->Def->operand(0);
  return V;
}

} // namespace clad
