//===- Idioms.cpp - Finds derivatives that are hidden in integers ---------===//

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"
#include "Legalize/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
Value *bitsOf(Value *V) {
  Op *Cast = stripConversions(V, V->Ty->Size)->definedBy(Opcode::Bitcast);
  return Cast ? stripConversions(Cast->operand(0), V->Ty->Size) : nullptr;
}

namespace {

/// do { seen = old; old = atomicCAS(element, seen, bits(real(seen) + x)); }
/// while (seen != old);                     becomes  old = atomicAdd(element,
/// x)
void recogniseAtomicAdd(Op &O) {
  Loop L(O);
  auto Effectful = llvm::make_filter_range(L.body()->Ops, [](Op &Inner) {
    return !Inner.isPure() && !Inner.is(Opcode::Yield);
  });
  if (!L.initial(0)->is(1) || !llvm::hasSingleElement(Effectful))
    return;
  Op &Swap = *Effectful.begin();
  if (!Swap.is(Opcode::Atomic) || Swap.kind<AtomicKind>() != AtomicKind::Cas ||
      !isInvariant(Swap.operand(0), O))
    return;
  uint64_t Size = Swap.result()->Ty->Size;
  auto Plain = [&](Value *V) { return stripConversions(V, Size); };
  Value *Seen = Plain(Swap.operand(1)), *New = bitsOf(Swap.operand(2));
  Op *Sum = New ? New->definedBy(Opcode::Add) : nullptr;
  Op *Retry = L.next(0)->definedBy(Opcode::Ne);
  if (!Sum || !Retry)
    return;
  Values Compared = {Plain(Retry->operand(0)), Plain(Retry->operand(1))};
  Value *Addend = Sum->operand(bitsOf(Sum->operand(0)) == Seen ? 1 : 0);
  Value *Old = Sum->operand(Addend == Sum->operand(0) ? 1 : 0);
  if (bitsOf(Old) != Seen || !isInvariant(Addend, O) ||
      !llvm::is_contained(Compared, Seen) ||
      !llvm::is_contained(Compared, Swap.result()))
    return;
  // After the last iteration, what was seen and what was found are equal.
  for (unsigned I = 1; I < L.size(); ++I)
    if (!llvm::is_contained(Compared, Plain(L.next(I))))
      return;

  Builder B(&O);
  Op *Add = B.create(Opcode::Atomic, {Swap.operand(0), Addend}, Addend->Ty);
  Add->setKind(AtomicKind::Add);
  Add->Spelling = "atomicAdd";
  Values Results = {O.module().undefined(L.iteration()->Ty),
                    O.module().boolean(false)};
  for (unsigned I = 1; I < L.size(); ++I)
    Results.push_back(B.bitcast(Add->result(), L.final(I)->Ty));
  O.replaceWith(Results);
}

/// The operand of \p V, if that shifts it by one word.
Value *beforeShift(Value *V, Opcode Code) {
  Op *Shift = V->definedBy(Code);
  return Shift && Shift->operand(1)->is(32) ? Shift->operand(0) : nullptr;
}

/// The shuffle of both words of a double that \p Bits joins again, and that
/// double.
std::pair<Op *, Value *> shuffleOfWords(Value *Bits) {
  Op *Join = Bits->definedBy(Opcode::Or);
  Value *Upper = Join ? beforeShift(Join->operand(0), Opcode::Shl) : nullptr;
  Op *Widen = Upper ? Join->operand(1)->definedBy(Opcode::Convert) : nullptr;
  if (!Widen || Widen->operand(0)->Ty != Join->module().intTy(32, false))
    return {};
  auto Word = [](Value *V) { return stripConversions(V, 4); };
  Op *High = Word(Upper)->definedBy(Opcode::Shuffle);
  Op *Low = Word(Widen->operand(0))->definedBy(Opcode::Shuffle);
  if (!High || !Low || High->Imm != Low->Imm ||
      High->result()->block() != Low->result()->block())
    return {};
  for (unsigned I : {0, 2, 3})
    if (High->operand(I) != Low->operand(I))
      return {};
  Value *Whole = beforeShift(Word(High->operand(1)), Opcode::Shr);
  Op *Cast = Word(Low->operand(1))->definedBy(Opcode::Bitcast);
  if (!Whole || !Cast || Whole->Ty->Size != 8 ||
      bitsOf(Whole) != Cast->operand(0))
    return {};
  return {High, Cast->operand(0)};
}

/// real(shuffle(bits(x)))  becomes  shuffle(x), also word by word.
void recogniseShuffle(Op &O) {
  Value *Bits = stripConversions(O.operand(0), O.result()->Ty->Size);
  auto [Shuffle, Real] = shuffleOfWords(Bits);
  if (!Shuffle && (Shuffle = Bits->definedBy(Opcode::Shuffle)))
    Real = bitsOf(Shuffle->operand(1));
  if (!Real || Real->Ty != O.result()->Ty)
    return;
  Op *Direct = Builder(Shuffle).create(
      Opcode::Shuffle,
      {Shuffle->operand(0), Real, Shuffle->operand(2), Shuffle->operand(3)},
      Real->Ty);
  Direct->Imm = Shuffle->Imm;
  O.replaceWith(Direct->result());
}

void recogniseBits(Op &O) {
  recogniseShuffle(O);
  if (O.Parent)
    recogniseMasks(O);
}

/// The conversion of a pointer that the integer \p V is an adjustment of.
Value *adjustedAddress(Value *V, bool IsShared, unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 8;
  Op *O = V->Def;
  if (!O || Depth > MaxDepth || V->Ty->Size < (IsShared ? 4 : 8))
    return nullptr;
  if (IsShared ? O->Role == Role::SharedAddress
               : O->is(Opcode::Convert) && O->operand(0)->Ty->isPointer())
    return V;
  if (!O->is(Opcode::Convert) && O->Code > Opcode::Shr)
    return nullptr;
  Value *Left = adjustedAddress(O->operand(0), IsShared, Depth + 1);
  if (!O->is(Opcode::Add))
    return Left;
  Value *Right = adjustedAddress(O->operand(1), IsShared, Depth + 1);
  return Left && Right && Left != Right ? nullptr : Left ? Left : Right;
}

/// (T *)f((uintptr_t)p)  becomes  (char *)p + (f((uintptr_t)p) - (uintptr_t)p)
void recognisePointerArithmetic(Op &O) {
  Value *Number = O.operand(0);
  bool IsShared = Number->Def && Number->Def->Role == Role::SharedPointer;
  if (IsShared)
    Number = Number->Def->operand(0);
  Value *Base = adjustedAddress(Number, IsShared);
  if (!Base)
    return;
  Builder B(&O);
  const Type *Long = O.module().intTy(64);
  Value *Bytes = B.sub(B.convert(Number, Long), B.convert(Base, Long));
  O.replaceWith(
      B.index(Base->Def->operand(0), Bytes, O.module().intTy(8, false)));
}

} // namespace

void recogniseIdioms(Function &Entry) {
  for (Function *F : Entry.reachable())
    F->Body->walk([](Op &O) {
      if (O.is(Opcode::While))
        recogniseAtomicAdd(O);
      else if (O.is(Opcode::Bitcast) && O.result()->Ty->isReal())
        recogniseBits(O);
      else if (O.is(Opcode::Convert) && O.result()->Ty->isPointer())
        recognisePointerArithmetic(O);
    });
  recogniseContests(Entry);
}

} // namespace clad
