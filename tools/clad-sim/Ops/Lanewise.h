//===- Lanewise.h - Applying a function to every lane ---------------------===//

#ifndef CLAD_SIM_OPS_LANEWISE_H
#define CLAD_SIM_OPS_LANEWISE_H

#include "Exec/Warp.h"
#include "Ops/Ops.h"

#include <tuple>

namespace clad::sim {

/// Copies the elements of \p Lanes.
void blend(Row &Into, const Row &From, LaneMask Lanes);

namespace detail {

template <class T> class LaneReader {
public:
  explicit LaneReader(const Row &Values) : Values(Values) {}
  T operator[](unsigned Lane) const { return fromBits<T>(Values[Lane]); }

private:
  const Row &Values;
};

template <> class LaneReader<bool> {
public:
  explicit LaneReader(const Row &Values) : Mask(Values[0]) {}
  bool operator[](uint64_t Lane) const { return (Mask >> Lane) & 1; }

private:
  uint64_t Mask;
};

template <auto Compute, class Result, class... Args, size_t... N>
void applyToLanes(Warp &W, const Instruction &I, LaneMask Lanes,
                  Result (*)(Args...), std::index_sequence<N...>) {
  const std::tuple Sources{LaneReader<Args>(W.read(I.Operands[N + 1]))...};
  auto At = [&](unsigned Lane) {
    return Compute(std::get<N>(Sources)[Lane]...);
  };
  Row &Out = W.row(I.Operands[0]);
  if constexpr (std::is_same_v<Result, bool>) {
    uint64_t Bits = 0;
    for (uint64_t Lane = 0; Lane < WarpSize; ++Lane)
      Bits |= uint64_t(At(Lane)) << Lane;
    W.frame().setPredicate(I.Operands[0], Lanes, Bits);
  } else if (countLanes(Lanes) <= 6) {
    for (unsigned Lane : LanesOf(Lanes))
      Out[Lane] = toBits(At(Lane));
  } else {
    Row Values;
    for (unsigned Lane = 0; Lane < WarpSize; ++Lane)
      Values[Lane] = toBits(At(Lane));
    if (Lanes == AllLanes)
      Out = Values;
    else
      blend(Out, Values, Lanes);
  }
}

template <class Result, class... Args>
constexpr auto indicesOf(Result (*)(Args...)) {
  return std::index_sequence_for<Args...>();
}

} // namespace detail

/// The fast form of an instruction: \p Compute, inlined into a loop that the
/// compiler can vectorise. Its signature gives the operands' types, with bool
/// for a predicate. It also runs on inactive lanes, so it must not trap.
template <auto Compute>
void lanewise(Warp &W, const Instruction &I, LaneMask Lanes) {
  detail::applyToLanes<Compute>(W, I, Lanes, Compute,
                                detail::indicesOf(Compute));
}

/// The compact form, for rare instructions: one indirect call for each lane,
/// made under the instruction's rounding mode.
void emitScalar(Decoder &D, ScalarFunction Compute, Operand Result,
                const std::vector<Operand> &Sources);

/// Operands 1 to \p Count of the statement, all of type \p T.
std::vector<Operand> sourcesOf(Decoder &D, unsigned Count, Type T);

/// Calls \p Choose with a value of the C++ type that stands for \p T, or for
/// the bits of \p T if that is not an integer type.
template <class Chooser> Handler forInteger(Type T, Chooser Choose) {
  switch (sizeOf(T)) {
  case 2:
    return isSigned(T) ? Choose(int16_t()) : Choose(uint16_t());
  case 4:
    return isSigned(T) ? Choose(int32_t()) : Choose(uint32_t());
  default:
    return isSigned(T) ? Choose(int64_t()) : Choose(uint64_t());
  }
}

/// The same, where 8-bit types are allowed.
template <class Chooser> Handler forIntegerOrByte(Type T, Chooser Choose) {
  if (sizeOf(T) == 1)
    return isSigned(T) ? Choose(int8_t()) : Choose(uint8_t());
  return forInteger(T, Choose);
}

/// \p Bits as a value of integer type \p T, extended to 64 bits.
inline uint64_t extend(uint64_t Bits, Type T) {
  return isSigned(T) ? signExtend(Bits, bitsOf(T)) : Bits & lowBits(bitsOf(T));
}

} // namespace clad::sim

#endif // CLAD_SIM_OPS_LANEWISE_H
