//===- Footprint.h - The bytes that an operation touched ------------------===//

#ifndef CLAD_SIM_CHECK_FOOTPRINT_H
#define CLAD_SIM_CHECK_FOOTPRINT_H

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace clad::sim {

/// "Atomic" covers every strong access of PTX's memory model: atomics, and
/// volatile, relaxed, acquire and release loads and stores.
enum class AccessKind : uint8_t { Read, Write, AtomicRead, AtomicWrite };
constexpr std::array<AccessKind, 4> AccessKinds = {
    AccessKind::Read, AccessKind::Write, AccessKind::AtomicRead,
    AccessKind::AtomicWrite};

constexpr bool isWrite(AccessKind K) {
  return K == AccessKind::Write || K == AccessKind::AtomicWrite;
}
constexpr bool isAtomic(AccessKind K) { return K >= AccessKind::AtomicRead; }
constexpr bool conflicts(AccessKind A, AccessKind B) {
  return (isWrite(A) || isWrite(B)) && !(isAtomic(A) && isAtomic(B));
}
const char *nameOf(AccessKind K);

class Footprint {
public:
  struct Range {
    uint64_t Begin, End;
  };
  struct Conflict {
    uint64_t Address;
    AccessKind Mine, Theirs;
  };

  /// Ranges of one kind must be added in rising order.
  void add(AccessKind K, uint64_t Address, uint64_t Size);
  const std::vector<Range> &ranges(AccessKind K) const {
    return Ranges[unsigned(K)];
  }
  std::optional<uint64_t> overlap(AccessKind Mine, const Footprint &Other,
                                  AccessKind Theirs) const;
  std::optional<Conflict> conflictWith(const Footprint &Other) const;

private:
  std::array<std::vector<Range>, AccessKinds.size()> Ranges;
};

} // namespace clad::sim

#endif // CLAD_SIM_CHECK_FOOTPRINT_H
