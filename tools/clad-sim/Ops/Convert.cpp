//===- Convert.cpp - Conversions between types ----------------------------===//

#include "Ops/FloatBits.h"
#include "Ops/Lanewise.h"

namespace clad::sim {
namespace {

template <class To, class From> To convert(From Value) { return To(Value); }

/// Exact, as a long double has at least 64 bits of precision.
long double readInteger(uint64_t Bits, Type T) {
  Bits = extend(Bits, T);
  return isSigned(T) ? static_cast<long double>(int64_t(Bits)) : Bits;
}

template <class Real> uint64_t clampToInteger(Real Value, Type T) {
  uint64_t Largest = lowBits(bitsOf(T) - isSigned(T));
  uint64_t Smallest = isSigned(T) ? ~Largest : 0;
  if (Value >= Real(Largest))
    return Largest;
  if (Value <= Real(int64_t(Smallest)))
    return Smallest;
  return isSigned(T) ? uint64_t(int64_t(Value)) : uint64_t(Value);
}

uint64_t saturateInteger(const Modifiers &M, uint64_t A, uint64_t, uint64_t,
                         uint64_t) {
  return clampToInteger(readInteger(A, M.From), M.To);
}

uint64_t integerToFloat(const Modifiers &M, uint64_t A, uint64_t, uint64_t,
                        uint64_t) {
  long double Value = readInteger(A, M.From);
  return writeFloat(M.To == Type::F32 ? float(Value) : double(Value), M);
}

/// Variant is 0, or one more than the mode of rounding to a whole number.
double readRounded(const Modifiers &M, uint64_t Bits) {
  double Value = readFloat(Bits, M.From, M.Flush && M.From == Type::F32);
  return M.Variant ? roundToIntegral(Value, Rounding(M.Variant - 1)) : Value;
}

uint64_t floatToInteger(const Modifiers &M, uint64_t A, uint64_t, uint64_t,
                        uint64_t) {
  double Value = readRounded(M, A);
  if (!std::isnan(Value))
    return clampToInteger(Value, M.To);
  bool Wide = M.From == Type::F64 || sizeOf(M.To) == 8;
  return Wide ? extend(uint64_t(1) << (bitsOf(M.To) - 1), M.To) : 0;
}

uint64_t floatToFloat(const Modifiers &M, uint64_t A, uint64_t B, uint64_t,
                      uint64_t) {
  Modifiers Output = M;
  Output.Flush &= M.To == Type::F32;
  uint64_t First = writeFloat(readRounded(M, A), Output);
  return isPair(M.To) ? First << 16 | writeFloat(readRounded(M, B), Output)
                      : First;
}

template <class To> Handler fromInteger(Type From) {
  return forIntegerOrByte(From, [](auto V) -> Handler {
    return lanewise<convert<To, decltype(V)>>;
  });
}

Handler findFastForm(const Modifiers &M) {
  if (M.Round != Rounding::Nearest || M.Variant || M.Flush || M.Saturate ||
      M.Relu)
    return nullptr;
  if (M.To == Type::F64 && M.From == Type::F32)
    return lanewise<convert<double, float>>;
  if (M.To == Type::F32 && M.From == Type::F64)
    return lanewise<convert<float, double>>;
  if (isFloat(M.From) || isHalf(M.To))
    return nullptr;
  if (isFloat(M.To))
    return M.To == Type::F32 ? fromInteger<float>(M.From)
                             : fromInteger<double>(M.From);
  // The narrower type alone decides what the register ends up holding.
  Type Narrower = sizeOf(M.From) < sizeOf(M.To) ? M.From : M.To;
  if (isSigned(Narrower) && !isSigned(M.To) && sizeOf(M.To) == 2)
    return lanewise<convert<uint16_t, int8_t>>;
  return fromInteger<uint64_t>(Narrower);
}

} // namespace

bool decodeConversion(Decoder &D) {
  if (!D.is("cvt"))
    return false;
  Modifiers &M = D.Mods;
  M.To = D.takeType();
  M.From = D.takeType();
  takeFloatModifiers(D);
  if (std::optional<unsigned> Mode = D.takeOneOf({"rni", "rzi", "rmi", "rpi"}))
    M.Variant = *Mode + 1;
  if (!sizeOf(M.To) || !sizeOf(M.From))
    D.fail("cannot convert a predicate");
  std::vector<Operand> Sources = sourcesOf(D, isPair(M.To) ? 2 : 1, M.From);
  if (Handler Fast = findFastForm(M))
    D.emit(Fast, {D.result(0)}, Sources);
  else if (isFloat(M.From))
    emitScalar(D, isFloat(M.To) ? floatToFloat : floatToInteger, D.result(0),
               Sources);
  else
    emitScalar(D, isFloat(M.To) ? integerToFloat : saturateInteger, D.result(0),
               Sources);
  return true;
}

} // namespace clad::sim
