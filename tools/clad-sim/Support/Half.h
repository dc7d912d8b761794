//===- Half.h - IEEE half and bfloat16 in software ------------------------===//

#ifndef CLAD_SIM_SUPPORT_HALF_H
#define CLAD_SIM_SUPPORT_HALF_H

#include <cstdint>

namespace clad::sim {

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

/// A 16-bit format is fixed by the width of its fraction.
enum class HalfFormat : uint8_t { IEEE = 10, Brain = 7 };

double widenHalf(uint16_t Bits, HalfFormat Format);
uint16_t narrowToHalf(double Value, HalfFormat Format,
                      Rounding Mode = Rounding::Nearest);

/// Rounds to a whole number, whatever the processor's current mode.
double roundToIntegral(double Value, Rounding Mode);

} // namespace clad::sim

#endif // CLAD_SIM_SUPPORT_HALF_H
