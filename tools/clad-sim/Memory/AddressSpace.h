//===- AddressSpace.h - The device's global memory ------------------------===//

#ifndef CLAD_SIM_MEMORY_ADDRESSSPACE_H
#define CLAD_SIM_MEMORY_ADDRESSSPACE_H

#include "Check/Shadow.h"
#include "Memory/Pool.h"
#include "Support/Options.h"

#include <map>
#include <string>

namespace clad::sim {

/// A NaN as half, bfloat16, float or double, and no valid address.
constexpr uint64_t Poison = 0xfff5fff5fff5fff5;
void fillWithPoison(uint8_t *Bytes, size_t Size);

uint64_t hostPageSize();

enum class MemoryKind : uint8_t {
  Device,
  Heap, ///< From malloc in a kernel.
  Variable,
  Constant,
  Managed,
  ManagedVariable,
  Pinned,
  Registered ///< The program's own memory, after cudaHostRegister.
};

struct Allocation {
  uint64_t Base = 0, Size = 0;
  /// Where the bytes are. This is Base only if the host may touch them.
  uint8_t *Data = nullptr;
  MemoryKind Kind = MemoryKind::Device;
  bool Freed = false;
  /// A variable's name, or "#3" for the program's third allocation.
  std::string Name;
  /// Set while a running launch has touched the allocation.
  std::unique_ptr<Shadow> History;
  Pool *Source = nullptr;
  /// The device that it is on, or that was current when it was made.
  unsigned Ordinal = 0;

  bool isHostVisible() const { return Kind >= MemoryKind::Managed; }
  bool isManaged() const {
    return Kind == MemoryKind::Managed || Kind == MemoryKind::ManagedVariable;
  }
  bool contains(uint64_t Address, uint64_t Bytes = 1) const {
    return Address - Base < Size && Bytes <= Size - (Address - Base);
  }
  std::string describe() const;
};

/// Hands out addresses from a reserved range that the host cannot touch, with
/// gaps between them, and reuses none until the whole range has been used. So
/// a stray or stale pointer hits nothing, and can be traced to its allocation.
class AddressSpace {
public:
  AddressSpace();
  AddressSpace(const AddressSpace &) = delete;
  AddressSpace &operator=(const AddressSpace &) = delete;
  ~AddressSpace();

  /// Returns poisoned memory, or null if the host has none left.
  Allocation *allocate(MemoryKind Kind, uint64_t Size, std::string Name,
                       unsigned Ordinal = 0);
  /// Returns null if the range overlaps an allocation.
  Allocation *adopt(uint64_t Address, uint64_t Size);
  void release(Allocation &A);

  /// The live allocation that holds \p Address, if any.
  Allocation *find(uint64_t Address);
  /// The closest allocation, live or not, if one is reasonably close.
  const Allocation *nearest(uint64_t Address) const;
  bool isReserved(uint64_t Address) const { return Address - Start < Length; }
  /// Says where an address lies, as in "8 bytes past the end of ...".
  std::string describe(uint64_t Address) const;

  uint64_t bytesInUse(MemoryKind Kind, unsigned Ordinal) const {
    return InUse[Ordinal][unsigned(Kind)];
  }
  std::map<uint64_t, Allocation> &allocations() { return Allocations; }

private:
  std::optional<uint64_t> findRoom(uint64_t Span);
  uint8_t *mapPoison(uint8_t *At, uint64_t Size);

  uint64_t Start = 0, Length = 0, Cursor = 0;
  int PoisonFile = -1;
  std::map<uint64_t, Allocation> Allocations;
  std::array<std::array<uint64_t, unsigned(MemoryKind::Registered) + 1>,
             MaxDevices>
      InUse = {};
};

/// Says where \p Offset, which may be negative, lies in \p Object.
std::string describeOffset(int64_t Offset, uint64_t Size,
                           const std::string &Object);

} // namespace clad::sim

#endif // CLAD_SIM_MEMORY_ADDRESSSPACE_H
