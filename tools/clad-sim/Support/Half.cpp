//===- Half.cpp - IEEE half and bfloat16 in software ----------------------===//

#include "Support/Half.h"

#include <algorithm>
#include <cmath>

namespace clad::sim {
namespace {

constexpr int SignBit = 0x8000;
constexpr int CanonicalNaN = 0x7fff;

struct Layout {
  explicit Layout(HalfFormat Format)
      : Fraction(int(Format)), Bias((1 << (14 - Fraction)) - 1),
        Infinity((2 * Bias + 1) << Fraction) {}
  int Fraction, Bias, Infinity;
};

} // namespace

double roundToIntegral(double Value, Rounding Mode) {
  switch (Mode) {
  case Rounding::Zero:
    return std::trunc(Value);
  case Rounding::Down:
    return std::floor(Value);
  case Rounding::Up:
    return std::ceil(Value);
  case Rounding::Nearest:
    break;
  }
  bool Tie = std::fabs(Value - std::trunc(Value)) == 0.5;
  return Tie ? 2 * std::round(Value / 2) : std::round(Value);
}

double widenHalf(uint16_t Bits, HalfFormat Format) {
  Layout L(Format);
  int Magnitude = Bits & ~SignBit;
  int Exponent = std::max(Magnitude >> L.Fraction, 1);
  double Value = std::ldexp(Magnitude - ((Exponent - 1) << L.Fraction),
                            Exponent - L.Bias - L.Fraction);
  if (Magnitude >= L.Infinity)
    Value = Magnitude == L.Infinity ? INFINITY : NAN;
  return Bits & SignBit ? -Value : Value;
}

uint16_t narrowToHalf(double Value, HalfFormat Format, Rounding Mode) {
  if (std::isnan(Value))
    return CanonicalNaN;
  Layout L(Format);
  int Sign = std::signbit(Value) ? SignBit : 0;
  if (std::isinf(Value))
    return Sign | L.Infinity;
  // Subnormals share the smallest exponent, and a fraction that rounds up to
  // the next power of two carries into the exponent by itself.
  int Exponent =
      Value == 0 ? 1 - L.Bias : std::max(std::ilogb(Value), 1 - L.Bias);
  double Units =
      roundToIntegral(std::ldexp(Value, L.Fraction - Exponent), Mode);
  int Magnitude =
      ((Exponent + L.Bias - 1) << L.Fraction) + int(std::fabs(Units));
  bool Inwards =
      Mode == Rounding::Zero || Mode == (Sign ? Rounding::Up : Rounding::Down);
  return Sign | std::min(Magnitude, L.Infinity - int(Inwards));
}

} // namespace clad::sim
