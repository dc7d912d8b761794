//===- FloatBits.h - Floating-point values of any format ------------------===//

#ifndef CLAD_SIM_OPS_FLOATBITS_H
#define CLAD_SIM_OPS_FLOATBITS_H

#include "Decode/Instruction.h"

#include <algorithm>
#include <cmath>

namespace clad::sim {

inline HalfFormat formatOf(Type T) {
  return T == Type::F16 || T == Type::F16x2 ? HalfFormat::IEEE
                                            : HalfFormat::Brain;
}

/// What .ftz does. It leaves doubles alone.
inline uint64_t flushSubnormal(uint64_t Bits, Type T) {
  if (T == Type::F32)
    return Bits & 0x7f800000 ? Bits : Bits & 0x80000000;
  if (isHalf(T))
    return (Bits & 0x7fff) >> unsigned(formatOf(T)) ? Bits : Bits & 0x8000;
  return Bits;
}

/// The value of a float of type \p T, or of the low half of a pair.
inline double readFloat(uint64_t Bits, Type T, bool Flush) {
  Bits = Flush ? flushSubnormal(Bits, T) : Bits;
  if (isHalf(T))
    return widenHalf(Bits, formatOf(T));
  return T == Type::F32 ? fromBits<float>(Bits) : fromBits<double>(Bits);
}

/// Applies .sat and .relu, rounds to M.To and applies .ftz.
inline uint64_t writeFloat(double Value, const Modifiers &M) {
  if (M.Saturate)
    Value = Value > 0 ? std::min(Value, 1.0) : 0;
  if (M.Relu && Value <= 0)
    Value = 0;
  uint64_t Bits = toBits(Value);
  if (isHalf(M.To))
    Bits = narrowToHalf(Value, formatOf(M.To), M.Round);
  else if (M.To == Type::F32)
    Bits = toBits(float(Value));
  return M.Flush ? flushSubnormal(Bits, M.To) : Bits;
}

} // namespace clad::sim

#endif // CLAD_SIM_OPS_FLOATBITS_H
