//===- Compare.cpp - Comparisons and class tests --------------------------===//

#include "Ops/FloatBits.h"
#include "Ops/Lanewise.h"

namespace clad::sim {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcomes : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
constexpr uint8_t Ordered = Less | Equal | Greater;

uint8_t takeComparison(Decoder &D) {
  // In the order of their sets, from 1 up.
  if (auto Set = D.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                              "ltu", "equ", "leu", "gtu", "neu", "geu"}))
    return *Set + 1;
  constexpr uint8_t Unsigned[] = {Less, Less | Equal, Greater, Greater | Equal};
  return Unsigned[D.requireOneOf({"lo", "ls", "hi", "hs"})];
}

template <class T> void compare(Warp &W, const Instruction &I, LaneMask Lanes) {
  const Row &A = W.read(I.source(0));
  const Row &B = W.read(I.source(1));
  auto Where = [&](auto Holds) {
    uint64_t Bits = 0;
    for (uint64_t Lane = 0; Lane < WarpSize; ++Lane)
      Bits |= uint64_t(Holds(fromBits<T>(A[Lane]), fromBits<T>(B[Lane])))
              << Lane;
    return LaneMask(Bits);
  };
  // An unordered comparison is the negation of an ordered one.
  bool Negates = I.Mods.Variant & Unordered;
  LaneMask Result = 0;
  switch ((Negates ? ~I.Mods.Variant : I.Mods.Variant) & Ordered) {
  case Less:
    Result = Where([](T X, T Y) { return X < Y; });
    break;
  case Equal:
    Result = Where([](T X, T Y) { return X == Y; });
    break;
  case Less | Equal:
    Result = Where([](T X, T Y) { return X <= Y; });
    break;
  case Greater:
    Result = Where([](T X, T Y) { return X > Y; });
    break;
  case Less | Greater:
    Result = Where([](T X, T Y) { return (X < Y) | (X > Y); });
    break;
  case Greater | Equal:
    Result = Where([](T X, T Y) { return X >= Y; });
    break;
  default:
    Result = Where([](T X, T Y) { return (X < Y) | (X >= Y); });
  }
  W.frame().setPredicate(I.Operands[0], Lanes, Negates ? ~Result : Result);
}

uint64_t widen(const Modifiers &M, uint64_t Bits, uint64_t Shift, uint64_t,
               uint64_t) {
  return toBits(readFloat(Bits >> Shift, M.From, M.Flush));
}

/// Compares the operands, or the halves of them that start at bit \p Shift.
void emitComparison(Decoder &D, Operand Into, std::vector<Operand> Sources,
                    unsigned Shift) {
  Type T = D.Mods.From;
  if (isHalf(T) || D.Mods.Flush) {
    for (Operand &Source : Sources) {
      Operand Wide = D.temporary();
      emitScalar(D, widen, Wide, {Source, D.constant(Shift)});
      Source = Wide;
    }
    T = Type::F64;
  }
  Handler Compare =
      forInteger(T, [](auto V) -> Handler { return compare<decltype(V)>; });
  if (isFloat(T))
    Compare = T == Type::F32 ? compare<float> : compare<double>;
  D.emit(Compare, {Into}, Sources);
}

/// Computes each of \p Results. The second is the comparison of the high halves
/// of a pair, or else the negation of the first.
void emitPredicates(Decoder &D, const std::vector<Operand> &Results) {
  D.Mods.From = D.takeType();
  D.Mods.Flush = D.take("ftz");
  D.Mods.Variant = takeComparison(D);
  std::optional<unsigned> Logic = D.takeOneOf({"and", "or", "xor"});
  std::vector<Operand> Sources = {D.source(1, D.Mods.From),
                                  D.source(2, D.Mods.From)};
  Operand Other = Logic ? D.source(3, Type::Pred) : Operand::zero();
  // The third source may be the first result, and the second still needs it.
  if (Results.size() > 1) {
    Operand Copy = D.temporary(/*IsPredicate=*/true);
    D.emit(predicateLogic(PredicateOp::Or), {Copy}, {Other});
    Other = Copy;
  }
  PredicateOp Combine = Logic ? PredicateOp(*Logic) : PredicateOp::Or;
  std::vector<Operand> Raw;
  for (Operand Result : Results) {
    bool Second = !Raw.empty();
    if (Second && !isPair(D.Mods.From)) {
      Raw.push_back(emitNegation(D, Raw.front()));
      continue;
    }
    Raw.push_back(Logic ? D.temporary(/*IsPredicate=*/true) : Result);
    emitComparison(D, Raw.back(), Sources, Second ? 16 : 0);
  }
  for (size_t N = 0; N < Results.size(); ++N)
    if (Logic || N > 0)
      D.emit(predicateLogic(Combine), {Results[N]}, {Raw[N], Other});
}

uint64_t spread(bool Low, bool High, uint64_t True) {
  return (Low ? True : 0) | (High ? True << 16 : 0);
}

void decodeSet(Decoder &D) {
  D.Mods.To = D.takeType();
  bool Pair = isPair(D.peekType());
  uint64_t True =
      isFloat(D.Mods.To) ? writeFloat(1, D.Mods) : lowBits(Pair ? 16 : 32);
  std::vector<Operand> Predicates = {D.temporary(/*IsPredicate=*/true)};
  if (Pair)
    Predicates.push_back(D.temporary(/*IsPredicate=*/true));
  emitPredicates(D, Predicates);
  D.emit(lanewise<spread>, {D.result(0)},
         {Predicates[0], Pair ? Predicates[1] : Operand::zero(),
          D.constant(True)});
}

template <class T> bool isInClasses(T Value, uint32_t Classes) {
  return (Classes >> std::fpclassify(Value)) & 1;
}

void decodeClassTest(Decoder &D) {
  // PTX counts zero as normal.
  constexpr uint32_t Normal = 1 << FP_NORMAL | 1 << FP_ZERO;
  constexpr uint32_t Finite = Normal | 1 << FP_SUBNORMAL;
  constexpr uint32_t Classes[] = {
      Finite,      1 << FP_INFINITE, Finite | 1 << FP_INFINITE,
      1 << FP_NAN, Normal,           1 << FP_SUBNORMAL};
  unsigned Test = D.requireOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type T = D.takeType();
  D.emit(T == Type::F32 ? lanewise<isInClasses<float>>
                        : lanewise<isInClasses<double>>,
         {D.result(0, true)}, {D.source(1, T), D.constant(Classes[Test])});
}

uint64_t selectBySign(const Modifiers &M, uint64_t A, uint64_t B, uint64_t C,
                      uint64_t) {
  return (isFloat(M.From) ? readFloat(C, M.From, M.Flush) : int32_t(C)) >= 0
             ? A
             : B;
}

} // namespace

bool decodeComparison(Decoder &D) {
  if (D.is("setp")) {
    std::vector<Operand> Results;
    for (const ptx::Value &V : D.elements(0))
      Results.push_back(D.result(V, /*IsPredicate=*/true));
    emitPredicates(D, Results);
  } else if (D.is("set")) {
    decodeSet(D);
  } else if (D.is("testp")) {
    decodeClassTest(D);
  } else if (D.is("slct")) {
    Type T = D.takeType();
    D.Mods.From = D.takeType();
    D.Mods.Flush = D.take("ftz");
    emitScalar(D, selectBySign, D.result(0),
               {D.source(1, T), D.source(2, T), D.source(3, D.Mods.From)});
  } else {
    return false;
  }
  return true;
}

} // namespace clad::sim
