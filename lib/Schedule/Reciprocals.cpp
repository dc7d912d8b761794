//===- Reciprocals.cpp - Divides once by a common divisor -----------------===//
//
// A division takes ten or more instructions. Where only adjoints depend on the
// quotients, those with a divisor from outside their loop become products, at
// the price of one more rounding. The divisor is scaled first, so that its
// reciprocal is in range.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace clad {

using namespace ir;

/// The values that may decide a branch, or be a result of the primal.
static llvm::SetVector<Value *> findExact(Function &Kernel) {
  PointsTo Mem(Kernel);
  llvm::SetVector<Value *> Exact;
  llvm::DenseMap<Value *, Values> Sources;
  Kernel.Body->walk([&](Op &O) {
    forEachEdge(O,
                [&](Value *From, Value *To) { Sources[To].push_back(From); });
    bool IsSmooth = O.is(Opcode::Shuffle) ||
                    (O.isPure() && O.result()->Ty->isReal() &&
                     O.derivativeClass() == DerivativeClass::Partials &&
                     !O.is(Opcode::Math));
    bool IsOfAdjoint =
        isAccess(O) && (O.is(Opcode::Accumulate) ||
                        Mem.allTargets(O.operand(0), [](auto &Object) {
                          return Object.IsAdjoint;
                        }));
    if (IsSmooth)
      Sources[O.result()] = O.operands();
    else if (!IsOfAdjoint && O.Regions.empty() && !O.is(Opcode::Yield))
      Exact.insert_range(O.operands());
  });
  for (size_t I = 0; I < Exact.size(); ++I)
    Exact.insert_range(Sources.lookup(Exact[I]));
  return Exact;
}

/// Two factors whose product is the reciprocal of \p Divisor.
static std::pair<Value *, Value *> reciprocalOf(Builder B, Value *Divisor) {
  auto PowerOfTwo = [&](int Sign) {
    return B.module().realConstant(
        Divisor->Ty,
        std::ldexp(1.0, Sign * (Divisor->Ty->Size == 4 ? 64 : 512)));
  };
  Value *Size = B.math("fabs", Divisor);
  Value *Scale =
      B.select(B.binary(Opcode::Lt, Size, PowerOfTwo(-1)), PowerOfTwo(1),
               B.select(B.binary(Opcode::Gt, Size, PowerOfTwo(1)),
                        PowerOfTwo(-1), PowerOfTwo(0)));
  Value *Inverse = B.binary(Opcode::Div, PowerOfTwo(0), B.mul(Divisor, Scale));
  Scale->Name = "scale";
  Inverse->Name = "inverse";
  return {Inverse, Scale};
}

void shareReciprocals(Function &Kernel) {

  llvm::SetVector<Value *> Exact = findExact(Kernel);
  llvm::MapVector<Value *, llvm::SmallVector<Op *>> Divisions;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Div) && O.result()->Ty->isReal() &&
        !Exact.contains(O.result()) &&
        (O.result()->Ty->Size == 4 || O.result()->Ty->Size == 8) &&
        !O.operand(1)->isUndefined())
      Divisions[O.operand(1)].push_back(&O);
  });
  for (auto &[Old, All] : Divisions) {
    Value *Divisor = Old->resolve();
    Block *Common = All[0]->Parent;
    while (
        !llvm::all_of(All, [&](Op *O) { return Common->encloses(O->Parent); }))
      Common = Common->Parent->Parent;
    Op *Place = All[0]->ancestorIn(Common);
    for (Op *Outer;
         (Outer = loopAround(*Place)) && isInvariant(Divisor, *Outer);)
      Place = Outer;
    if (!Divisor->isConstant() && llvm::all_of(All, [&](Op *O) {
          return loopAround(*O) == loopAround(*Place);
        }))
      continue;
    bool IsPlain = Divisor->isConstant() &&
                   std::fabs(Divisor->Real) > 0x1p-64 &&
                   std::fabs(Divisor->Real) < 0x1p64;
    Module &M = Kernel.module();
    auto [Inverse, Scale] =
        IsPlain ? std::pair(M.realConstant(Divisor->Ty, 1 / Divisor->Real),
                            M.constant(Divisor->Ty, 1))
                : reciprocalOf(Builder(Place), Divisor);
    for (Op *O : All) {
      Builder B(O);
      O->replaceWith(B.mul(B.mul(O->operand(0), Inverse), Scale));
    }
  }
}

} // namespace clad
