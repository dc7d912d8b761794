//===- Bitwise.cpp - Logic, shifts and bit fields -------------------------===//

#include "Ops/Lanewise.h"

#include <algorithm>

namespace clad::sim {
namespace {

uint64_t bitAnd(uint64_t A, uint64_t B) { return A & B; }
uint64_t bitOr(uint64_t A, uint64_t B) { return A | B; }
uint64_t bitXor(uint64_t A, uint64_t B) { return A ^ B; }
uint64_t bitNot(uint64_t A, uint64_t) { return ~A; }

template <auto Combine>
void onPredicates(Warp &W, const Instruction &I, LaneMask Lanes) {
  W.frame().setPredicate(
      I.Operands[0], Lanes,
      Combine(W.predicate(I.source(0)), W.predicate(I.source(1))));
}

template <auto Combine> void decodeLogic(Decoder &D, unsigned Arity) {
  Type T = D.takeType();
  D.emit(T == Type::Pred ? onPredicates<Combine> : lanewise<Combine>,
         {D.result(0, T == Type::Pred)}, sourcesOf(D, Arity, T));
}

uint64_t shiftLeft(uint64_t A, uint32_t Count) {
  return Count < 64 ? A << Count : 0;
}

template <class T> uint64_t shiftRight(T A, uint32_t Count) {
  if constexpr (std::is_signed_v<T>)
    return int64_t(A) >> std::min(Count, 63U);
  else
    return Count < 64 ? uint64_t(A) >> Count : 0;
}

using Bits = uint64_t;

/// One more than the position of the highest set bit.
unsigned bitLength(Bits A) { return A ? 64 - __builtin_clzll(A) : 0; }

Bits isZero(const Modifiers &M, Bits A, Bits, Bits, Bits) {
  return !extend(A, M.To);
}

Bits countOnes(const Modifiers &M, Bits A, Bits, Bits, Bits) {
  return __builtin_popcountll(extend(A, M.To));
}

Bits countLeadingZeros(const Modifiers &M, Bits A, Bits, Bits, Bits) {
  return bitsOf(M.To) - bitLength(extend(A, M.To));
}

Bits findHighest(const Modifiers &M, Bits A, Bits, Bits, Bits) {
  A = extend(A, M.To);
  unsigned Length = bitLength(isSigned(M.To) && int64_t(A) < 0 ? ~A : A);
  return M.Variant && Length ? bitsOf(M.To) - Length : uint32_t(Length - 1);
}

Bits findNth(const Modifiers &, Bits Mask, Bits Base, Bits Offset, Bits) {
  int64_t Count = int32_t(Offset);
  auto Position = uint32_t(Base);
  if (Count == 0)
    return Position < 32 && hasLane(Mask, Position) ? Position : UINT32_MAX;
  for (int Step = Count > 0 ? 1 : -1; Position < 32; Position += Step)
    if (hasLane(Mask, Position) && (Count -= Step) == 0)
      return Position;
  return UINT32_MAX;
}

Bits reverseBits(const Modifiers &M, Bits A, Bits, Bits, Bits) {
  Bits Reversed = 0;
  for (unsigned N = 0; N < bitsOf(M.To); ++N, A >>= 1)
    Reversed = Reversed << 1 | (A & 1);
  return Reversed;
}

Bits extractField(const Modifiers &M, Bits A, Bits Position, Bits Length,
                  Bits) {
  A = extend(A, M.To);
  unsigned Width = std::min<unsigned>(Length & 0xff, 64);
  if (!isSigned(M.To) || !Width)
    return shiftRight(A, Position & 0xff) & lowBits(Width);
  return signExtend(shiftRight(int64_t(A), Position & 0xff), Width);
}

Bits insertField(const Modifiers &, Bits Field, Bits Into, Bits Position,
                 Bits Length) {
  Bits Mask = shiftLeft(lowBits(Length & 0xff), Position & 0xff);
  return (Into & ~Mask) | (shiftLeft(Field, Position & 0xff) & Mask);
}

enum ShiftVariant : uint8_t { Clamps = 1, GoesRight = 2 };

unsigned limitCount(const Modifiers &M, uint32_t Count) {
  return M.Variant & Clamps ? std::min(Count, 32U) : Count & 31;
}

Bits funnelShift(const Modifiers &M, Bits Low, Bits High, Bits Count, Bits) {
  unsigned N = limitCount(M, Count);
  return (High << 32 | uint32_t(Low)) >> (M.Variant & GoesRight ? N : 32 - N);
}

Bits makeMask(const Modifiers &M, Bits Position, Bits Length, Bits, Bits) {
  return lowBits(limitCount(M, Length)) << limitCount(M, Position);
}

Bits extendField(const Modifiers &M, Bits A, Bits Length, Bits, Bits) {
  return extractField(M, A, 0, limitCount(M, Length), 0);
}

Bits lookUpTable(const Modifiers &, Bits A, Bits B, Bits C, Bits Table) {
  Bits Result = 0;
  for (unsigned N = 0; N < 8; ++N)
    if (hasLane(Table, N))
      Result |= (N & 4 ? A : ~A) & (N & 2 ? B : ~B) & (N & 1 ? C : ~C);
  return Result;
}

Bits permuteBytes(const Modifiers &, Bits Low, Bits High, Bits Selectors,
                  Bits) {
  Bits Bytes = High << 32 | uint32_t(Low);
  Bits Result = 0;
  for (unsigned N = 0; N < 4; ++N, Selectors >>= 4) {
    Bits Byte = (Bytes >> (8 * (Selectors & 7))) & 0xff;
    Result |= (Selectors & 8 ? (Byte >> 7) * 0xff : Byte) << (8 * N);
  }
  return Result;
}

struct FieldOperation {
  std::string_view Name;
  unsigned Arity;
  ScalarFunction Compute;
};

constexpr FieldOperation FieldOperations[] = {
    {"cnot", 1, isZero},           {"popc", 1, countOnes},
    {"clz", 1, countLeadingZeros}, {"bfind", 1, findHighest},
    {"fns", 3, findNth},           {"brev", 1, reverseBits},
    {"bfe", 3, extractField},      {"bfi", 4, insertField},
    {"shf", 3, funnelShift},       {"bmsk", 2, makeMask},
    {"szext", 2, extendField},     {"lop3", 4, lookUpTable},
    {"prmt", 3, permuteBytes}};

bool decodeField(Decoder &D) {
  for (const FieldOperation &Op : FieldOperations) {
    if (!D.is(Op.Name))
      continue;
    if (D.is("bfind"))
      D.Mods.Variant = D.take("shiftamt");
    if (D.is("shf") || D.is("bmsk") || D.is("szext"))
      D.Mods.Variant = D.requireOneOf({"wrap", "clamp"}) ? Clamps : 0;
    if (D.is("shf") && D.requireOneOf({"l", "r"}))
      D.Mods.Variant |= GoesRight;
    D.Mods.To = D.takeType();
    if (!isInteger(D.Mods.To))
      D.fail("expected an integer type");
    emitScalar(D, Op.Compute, D.result(0), sourcesOf(D, Op.Arity, D.Mods.To));
    return true;
  }
  return false;
}

} // namespace

Operand emitNegation(Decoder &D, Operand Predicate) {
  Operand Negated = D.temporary(/*IsPredicate=*/true);
  D.emit(onPredicates<bitNot>, {Negated}, {Predicate});
  return Negated;
}

Handler predicateLogic(PredicateOp Op) {
  constexpr Handler Forms[] = {onPredicates<bitAnd>, onPredicates<bitOr>,
                               onPredicates<bitXor>};
  return Forms[unsigned(Op)];
}

bool decodeBitwise(Decoder &D) {
  if (D.is("and")) {
    decodeLogic<bitAnd>(D, 2);
  } else if (D.is("or")) {
    decodeLogic<bitOr>(D, 2);
  } else if (D.is("xor")) {
    decodeLogic<bitXor>(D, 2);
  } else if (D.is("not")) {
    decodeLogic<bitNot>(D, 1);
  } else if (D.is("shl")) {
    D.emit(lanewise<shiftLeft>, {D.result(0)}, sourcesOf(D, 2, D.takeType()));
  } else if (D.is("shr")) {
    Type T = D.takeType();
    D.emit(forInteger(T,
                      [](auto V) -> Handler {
                        return lanewise<shiftRight<decltype(V)>>;
                      }),
           {D.result(0)}, sourcesOf(D, 2, T));
  } else {
    return decodeField(D);
  }
  return true;
}

} // namespace clad::sim
