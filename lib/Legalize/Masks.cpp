//===- Masks.cpp - Reals that pass through bit masks ----------------------===//
//
// Each mask is assumed to be all ones and then all zeros. If what is left below
// the sign is the magnitude of one real, the result is that or its negative.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Polynomial.h"
#include "IR/Builder.h"
#include "Legalize/Passes.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

namespace clad {

using namespace ir;

namespace {

/// Whether the integer \p V is 0 or has all bits set.
bool isMask(Value *V) {
  Op *O = V->Def;
  if (!O || !O->isPure() || !O->numOperands())
    return false;
  auto IsTruth = [](Value *Number) {
    while (Number->definedBy(Opcode::Convert))
      Number = Number->Def->operand(0);
    return Number->Ty->isBool();
  };
  Value *A = O->operand(0);
  if (O->is(Opcode::Convert))
    return A->Ty->isInt() && A->Ty->IsSigned && isMask(A);
  if (O->is(Opcode::Shr))
    return A->Ty->IsSigned &&
           O->operand(1)->is(static_cast<int>(A->Ty->bits()) - 1);
  if (O->is(Opcode::Sub))
    return A->is(0) ? IsTruth(O->operand(1))
                    : IsTruth(A) && O->operand(1)->is(1);
  return O->is(Opcode::Neg) && IsTruth(A);
}

/// The bits below the sign: the exclusive or of these.
struct Magnitude {
  Values Reals;
  uint64_t Bits = 0;

  bool is(uint64_t Constant) const { return Reals.empty() && Bits == Constant; }
};

class MaskReader {
public:
  explicit MaskReader(Op &Bitcast)
      : B(&Bitcast), Whole(Bitcast.operand(0)), Ty(Bitcast.result()->Ty),
        Ones(llvm::maskTrailingOnes<uint64_t>(Ty->bits() - 1)) {}

  Value *read() {
    // It has the same slope at 0 as any other absolute value.
    if (Op *Clear = stripConversions(Whole, Ty->Size)->definedBy(Opcode::And))
      for (unsigned I : {0, 1})
        if (Value *Real = realIn(Clear->operand(I));
            Real && bitsIn(Clear->operand(1 - I)) == Ones)
          return B.math("fabs", Real);
    Value *Found = choose();
    return HasReals ? Found : nullptr;
  }

private:
  Value *realIn(Value *V) const {
    Op *Cast = stripConversions(V, Ty->Size)->definedBy(Opcode::Bitcast);
    return Cast && Cast->operand(0)->Ty == Ty ? Cast->operand(0) : nullptr;
  }
  std::optional<uint64_t> bitsIn(Value *V) const {
    if (V->isConstant())
      return V->Int & (2 * Ones + 1);
    Value *Real = realIn(V);
    if (!Real || !Real->isConstant())
      return std::nullopt;
    return Ty->Size == sizeof(float)
               ? llvm::bit_cast<uint32_t>(static_cast<float>(Real->Real))
               : llvm::bit_cast<uint64_t>(static_cast<double>(Real->Real));
  }

  Value *choose() {
    constexpr unsigned MostMasks = 4;
    Open = nullptr;
    Steps = 0;
    if (std::optional<Magnitude> Found = magnitudeOf(Whole))
      return signedAs(*Found);
    Value *Mask = Open;
    if (!Mask || Assumed.size() == MostMasks)
      return nullptr;
    Assumed[Mask] = true;
    Value *Then = choose();
    Assumed[Mask] = false;
    Value *Else = Then ? choose() : nullptr;
    Assumed.pop_back();
    return Else ? B.select(B.convert(Mask, B.module().boolTy()), Then, Else)
                : nullptr;
  }

  Value *signedAs(const Magnitude &Found) {
    if (Found.Reals.size() + (Found.Bits != 0) > 1)
      return nullptr;
    Module &M = B.module();
    const Type *Signed = M.intTy(Ty->bits());
    Value *Own = M.constant(Signed, static_cast<int64_t>(Found.Bits));
    Value *Real = Found.Reals.empty() ? B.bitcast(Own, Ty) : Found.Reals[0];
    HasReals |= !Found.Reals.empty();
    Value *Changed = B.binary(Opcode::Xor, B.convert(Whole, Signed),
                              B.bitcast(Real, Signed));
    return B.select(B.binary(Opcode::Lt, Changed, M.constant(Signed, 0)),
                    B.unary(Opcode::Neg, Real), Real);
  }

  std::optional<bool> truthOf(Value *Mask) {
    if (auto *Known = Assumed.find(Mask); Known != Assumed.end())
      return Known->second;
    Open = Mask;
    return std::nullopt;
  }

  std::optional<Magnitude> magnitudeOf(Value *V) {
    constexpr unsigned MostSteps = 200;
    V = stripConversions(V, Ty->Size);
    if (V->Ty->Size != Ty->Size || !V->Ty->isInt() || ++Steps > MostSteps)
      return std::nullopt;
    if (std::optional<uint64_t> Bits = bitsIn(V))
      return Magnitude{{}, *Bits & Ones};
    if (Value *Real = realIn(V))
      return Magnitude{{Real}};
    if (isMask(V)) {
      std::optional<bool> IsSet = truthOf(V);
      return IsSet ? std::optional(Magnitude{{}, *IsSet ? Ones : 0})
                   : std::nullopt;
    }
    return V->Def ? magnitudeOf(*V->Def) : std::nullopt;
  }

  std::optional<Magnitude> magnitudeOf(Op &O) {
    if (O.is(Opcode::Select)) {
      std::optional<bool> Holds = truthOf(O.operand(0));
      return Holds ? magnitudeOf(O.operand(*Holds ? 1 : 2)) : std::nullopt;
    }
    if (O.is(Opcode::Shl) && O.operand(1)->is(static_cast<int>(Ty->bits()) - 1))
      return Magnitude();
    if (!llvm::is_contained({Opcode::And, Opcode::Or, Opcode::Xor, Opcode::Not},
                            O.Code))
      return std::nullopt;
    std::optional<Magnitude> X = magnitudeOf(O.operand(0));
    std::optional<Magnitude> Y =
        O.is(Opcode::Not) ? Magnitude{{}, Ones} : magnitudeOf(O.operand(1));
    if (O.is(Opcode::And) || O.is(Opcode::Or)) {
      uint64_t Decides = O.is(Opcode::And) ? 0 : Ones;
      if ((X && X->is(Decides)) || (Y && Y->is(Decides ^ Ones)))
        return X;
      return (Y && Y->is(Decides)) || (X && X->is(Decides ^ Ones))
                 ? Y
                 : std::nullopt;
    }
    if (!X || !Y)
      return std::nullopt;
    X->Bits ^= Y->Bits;
    for (Value *Real : Y->Reals)
      if (llvm::is_contained(X->Reals, Real))
        llvm::erase(X->Reals, Real);
      else
        X->Reals.push_back(Real);
    return X;
  }

  Builder B;
  Value *Whole;
  const Type *Ty;
  uint64_t Ones;
  llvm::SmallMapVector<Value *, bool, 4> Assumed;
  /// A mask or a condition that has to be assumed next.
  Value *Open = nullptr;
  unsigned Steps = 0;
  bool HasReals = false;
};

} // namespace

void recogniseMasks(Op &Bitcast) {
  uint64_t Size = Bitcast.result()->Ty->Size;
  if (Size != sizeof(float) && Size != sizeof(double))
    return;
  if (Value *Real = MaskReader(Bitcast).read())
    Bitcast.replaceWith(Real);
}

} // namespace clad
