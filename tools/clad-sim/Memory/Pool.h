//===- Pool.h - The accounts of a memory pool -----------------------------===//

#ifndef CLAD_SIM_MEMORY_POOL_H
#define CLAD_SIM_MEMORY_POOL_H

#include <algorithm>
#include <cstdint>

namespace clad::sim {

/// A pool here never hands out an address twice, so that a stale pointer still
/// hits nothing. It only counts the bytes that a real one would hold.
struct Pool {
  explicit Pool(unsigned Ordinal) : Ordinal(Ordinal) {}

  unsigned Ordinal;
  /// A bit for each other device whose kernels may use its memory.
  uint32_t Peers = 0;
  uint64_t Used = 0, UsedHigh = 0, Reserved = 0, ReservedHigh = 0;
  uint64_t ReleaseThreshold = 0;
  /// A destroyed pool lasts until its allocations are freed.
  bool Destroyed = false;

  uint64_t idle() const { return Reserved - Used; }
  void take(uint64_t Size) {
    Used += Size;
    Reserved = std::max(Reserved, Used);
    UsedHigh = std::max(UsedHigh, Used);
    ReservedHigh = std::max(ReservedHigh, Reserved);
  }
  void giveBack(uint64_t Size) {
    Used -= Size;
    if (Destroyed)
      trimTo(0);
  }
  void trimTo(uint64_t Keep) { Reserved = std::clamp(Keep, Used, Reserved); }
};

} // namespace clad::sim

#endif // CLAD_SIM_MEMORY_POOL_H
