//===- Bits.h - Lane masks, bit casts and seeded choices ------------------===//

#ifndef CLAD_SIM_SUPPORT_BITS_H
#define CLAD_SIM_SUPPORT_BITS_H

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

namespace clad::sim {

constexpr unsigned WarpSize = 32;
using LaneMask = uint32_t;
constexpr LaneMask AllLanes = ~LaneMask(0);

inline LaneMask laneBit(unsigned Lane) { return LaneMask(1) << Lane; }
inline bool hasLane(LaneMask Mask, unsigned Lane) { return (Mask >> Lane) & 1; }
inline unsigned firstLane(LaneMask Mask) { return __builtin_ctz(Mask); }
inline unsigned countLanes(LaneMask Mask) { return __builtin_popcount(Mask); }

/// The lanes of a mask in rising order, for range-based for loops.
class LanesOf {
public:
  explicit LanesOf(LaneMask Mask) : Mask(Mask) {}
  LanesOf begin() const { return *this; }
  static LanesOf end() { return LanesOf(0); }
  unsigned operator*() const { return firstLane(Mask); }
  void operator++() { Mask &= Mask - 1; }
  bool operator!=(LanesOf Other) const { return Mask != Other.Mask; }

private:
  LaneMask Mask;
};

constexpr uint64_t alignTo(uint64_t Value, uint64_t Align) {
  return (Value + Align - 1) / Align * Align;
}

constexpr uint64_t lowBits(unsigned Count) {
  return Count >= 64 ? ~uint64_t(0) : (uint64_t(1) << Count) - 1;
}

constexpr int64_t signExtend(uint64_t Value, unsigned Bits) {
  return int64_t(Value << (64 - Bits)) >> (64 - Bits);
}

template <class T> T readAs(const void *Bytes) {
  T Value;
  std::memcpy(&Value, Bytes, sizeof(T));
  return Value;
}

/// A register holds 64 bits whatever its type. Readers truncate, and writers
/// extend by the signedness of the type, as PTX asks of loads and conversions.
template <class T> T fromBits(uint64_t Bits) {
  if constexpr (std::is_same_v<T, float>) {
    auto Low = uint32_t(Bits);
    return readAs<float>(&Low);
  } else if constexpr (std::is_same_v<T, double>) {
    return readAs<double>(&Bits);
  } else {
    return T(Bits);
  }
}

template <class T> uint64_t toBits(T Value) {
  if constexpr (std::is_same_v<T, float>)
    return readAs<uint32_t>(&Value);
  else if constexpr (std::is_same_v<T, double>)
    return readAs<uint64_t>(&Value);
  else
    return uint64_t(Value);
}

/// Device addresses are integers, and the runtime API passes them as pointers.
inline uint64_t toAddress(const void *Pointer) {
  return reinterpret_cast<uint64_t>(Pointer);
}
inline uint8_t *toPointer(uint64_t Address) {
  return reinterpret_cast<uint8_t *>(Address);
}

/// The source of every scheduling choice. Seed 0 always takes the first
/// alternative, and any seed gives the same choices on every platform.
class Chooser {
public:
  explicit Chooser(uint64_t Seed) : State(Seed), Varies(Seed != 0) {}
  bool varies() const { return Varies; }

  uint64_t below(uint64_t Bound) {
    if (!Varies)
      return 0;
    uint64_t Mixed = State += 0x9e3779b97f4a7c15; // SplitMix64.
    Mixed = (Mixed ^ (Mixed >> 30)) * 0xbf58476d1ce4e5b9;
    Mixed = (Mixed ^ (Mixed >> 27)) * 0x94d049bb133111eb;
    return (Mixed ^ (Mixed >> 31)) % Bound;
  }

  template <class T> void shuffle(std::vector<T> &Items) {
    for (size_t I = 0; Varies && I + 1 < Items.size(); ++I)
      std::swap(Items[I], Items[I + below(Items.size() - I)]);
  }

private:
  uint64_t State;
  bool Varies;
};

} // namespace clad::sim

#endif // CLAD_SIM_SUPPORT_BITS_H
