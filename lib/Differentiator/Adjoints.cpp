//===- Adjoints.cpp - The adjoints of the values of one block -------------===//

#include "Differentiator/Adjoints.h"

#include "Differentiator/Partials.h"
#include "Differentiator/Shadows.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

Value *Adjoint::settle(Builder &B, unsigned Kept) const {
  Value *Result = V;
  for (Value *Gate : llvm::reverse(llvm::drop_begin(Gates, Kept)))
    Result = B.gate(Gate, Result);
  return Result;
}

Adjoint Adjoint::through(Builder &B, const Op &O, unsigned I) const {
  constexpr unsigned MostGates = 2;
  Adjoint Next = *this;
  Slope Kind = slopeOf(O, I);
  bool NeedsGate =
      Kind == Slope::Singular || (Kind == Slope::Regular && MayVanish);
  if (NeedsGate && !V->isConstant() && !llvm::is_contained(Gates, V)) {
    // Every gate is tested wherever the product ends, so keep the list short.
    if (Gates.size() >= MostGates)
      Next = {settle(B)};
    Next.Gates.push_back(Next.V);
  }
  Next.MayVanish = Kind == Slope::Masking || (MayVanish && !NeedsGate);
  Next.V = applyPartial(B, O, I, Next.V);
  return Next;
}

void Adjoints::add(Builder &B, Value *Primal, const Adjoint &More) {
  if (More.V->is(0))
    return;
  Adjoint &Sum = Sums[Primal];
  if (!Sum.V) {
    Sum = More;
    return;
  }
  unsigned Common =
      llvm::mismatch(Sum.Gates, More.Gates).first - Sum.Gates.begin();
  auto MayVanish = [&](const Adjoint &A) {
    return A.MayVanish || A.Gates.size() > Common;
  };
  Sum.MayVanish = MayVanish(Sum) && MayVanish(More);
  Value *Earlier = Sum.settle(B, Common);
  Sum.V = B.add(Earlier, More.settle(B, Common));
  Sum.Gates.truncate(Common);
}

std::optional<Adjoint> Adjoints::take(Value *Primal) {
  auto *It = Sums.find(Primal);
  if (It == Sums.end() || !It->second.V)
    return std::nullopt;
  Adjoint Sum = std::exchange(It->second, {});
  if (Sum.V->Name.empty() && Sum.V->block())
    Sum.V->Name = adjointName(Primal->Name);
  return Sum;
}

Value *Adjoints::takeValue(Builder &B, Value *Primal) {
  Module &M = B.module();
  auto *It = Sums.find(Primal);
  if (It == Sums.end() || !It->second.V)
    return M.constant(derivativeType(M, Primal), 0);
  return std::exchange(It->second, {}).settle(B);
}

Values Adjoints::remaining() const {
  Values List;
  for (const auto &[Primal, Sum] : Sums)
    if (Sum.V)
      List.push_back(Primal);
  return List;
}

} // namespace clad
