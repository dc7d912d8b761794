//===- AddressSpace.cpp - The device's global memory ----------------------===//

#include "Memory/AddressSpace.h"

#include "Support/Report.h"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

namespace clad::sim {
namespace {

constexpr uint64_t Gap = 64 << 10;
constexpr uint64_t PoisonChunk = 4 << 20;
constexpr int Reserve = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

bool isMapped(const Allocation &A) {
  return A.isHostVisible() || A.Size >= PoisonChunk;
}

uint64_t spanOf(uint64_t Size) { return alignTo(Size, Gap) + Gap; }

} // namespace

void fillWithPoison(uint8_t *Bytes, size_t Size) {
  size_t Whole = Size / sizeof(Poison) * sizeof(Poison);
  for (size_t I = 0; I < Whole; I += sizeof(Poison))
    std::memcpy(Bytes + I, &Poison, sizeof(Poison));
  if (Whole < Size)
    std::memcpy(Bytes + Whole, &Poison, Size - Whole);
}

uint64_t hostPageSize() {
  static const uint64_t Size = sysconf(_SC_PAGESIZE);
  return Size;
}

std::string Allocation::describe() const {
  constexpr const char *Kinds[] = {
      "device allocation", "device heap block",    "device variable",
      "constant variable", "managed allocation",   "managed variable",
      "pinned allocation", "registered host range"};
  return format("%s%s %s (%lu bytes)", Freed ? "freed " : "",
                Kinds[unsigned(Kind)], Name.c_str(), Size);
}

std::string describeOffset(int64_t Offset, uint64_t Size,
                           const std::string &Object) {
  if (Offset < 0)
    return format("%ld bytes before ", -Offset) + Object;
  if (uint64_t(Offset) >= Size)
    return format("%lu bytes past the end of ", Offset - Size) + Object;
  return format("offset %ld of ", Offset) + Object;
}

AddressSpace::AddressSpace() {
  for (Length = uint64_t(1) << 39; Length >= PoisonChunk; Length /= 2) {
    void *Range = mmap(nullptr, Length, PROT_NONE, Reserve, -1, 0);
    if (Range != MAP_FAILED) {
      Start = toAddress(Range);
      Cursor = Start + Gap;
      return;
    }
  }
  reportUnsupported("cannot reserve addresses for device memory");
}

AddressSpace::~AddressSpace() {
  for (auto &[Base, A] : Allocations)
    if (!A.Freed && A.Kind != MemoryKind::Registered)
      release(A);
  munmap(toPointer(Start), Length);
  if (PoisonFile >= 0)
    close(PoisonFile);
}

std::optional<uint64_t> AddressSpace::findRoom(uint64_t Span) {
  for (bool Wrapped = false;;) {
    if (Cursor + Span > Start + Length) {
      if (std::exchange(Wrapped, true))
        return std::nullopt;
      Cursor = Start + Gap;
      continue;
    }
    auto Next = Allocations.lower_bound(Cursor);
    if (Next == Allocations.end() || Next->first >= Cursor + Span)
      return std::exchange(Cursor, Cursor + Span);
    if (Next->second.Freed)
      Allocations.erase(Next);
    else
      Cursor = Next->first + spanOf(Next->second.Size);
  }
}

// Large buffers are private views of one poisoned file, so that an arena of
// which a program touches little costs little.
uint8_t *AddressSpace::mapPoison(uint8_t *At, uint64_t Size) {
  constexpr int Writable = PROT_READ | PROT_WRITE;
  void *Range = mmap(At, Size, Writable, Reserve | (At ? MAP_FIXED : 0), -1, 0);
  if (Range == MAP_FAILED)
    return nullptr;
  auto *Bytes = static_cast<uint8_t *>(Range);
  if (Size >= PoisonChunk && PoisonFile < 0) {
    fillWithPoison(Bytes, PoisonChunk);
    PoisonFile = memfd_create("clad-sim-poison", MFD_CLOEXEC);
    if (write(PoisonFile, Bytes, PoisonChunk) != PoisonChunk)
      reportUnsupported("cannot create a memory file to back device memory");
  }
  uint64_t Done = 0;
  while (Done + PoisonChunk <= Size &&
         mmap(Bytes + Done, PoisonChunk, Writable,
              MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, PoisonFile,
              0) != MAP_FAILED)
    Done += PoisonChunk;
  fillWithPoison(Bytes + Done, Size - Done);
  return Bytes;
}

Allocation *AddressSpace::allocate(MemoryKind Kind, uint64_t Size,
                                   std::string Name, unsigned Ordinal) {
  Size = std::max<uint64_t>(Size, 1);
  std::optional<uint64_t> Base =
      Size < Length ? findRoom(spanOf(Size)) : std::nullopt;
  if (!Base)
    return nullptr;
  Allocation A{*Base, Size, nullptr, Kind, false, std::move(Name), nullptr};
  if (isMapped(A)) {
    A.Data = mapPoison(A.isHostVisible() ? toPointer(A.Base) : nullptr, Size);
  } else {
    A.Data = static_cast<uint8_t *>(std::malloc(Size));
    fillWithPoison(A.Data, A.Data ? Size : 0);
  }
  if (!A.Data)
    return nullptr;
  A.Ordinal = Ordinal;
  InUse[Ordinal][unsigned(Kind)] += Size;
  return &Allocations.emplace(*Base, std::move(A)).first->second;
}

Allocation *AddressSpace::adopt(uint64_t Address, uint64_t Size) {
  auto Next = Allocations.lower_bound(Address);
  if (isReserved(Address) || find(Address) ||
      (Next != Allocations.end() && Next->first - Address < Size))
    return nullptr;
  Allocation A{Address,
               Size,
               toPointer(Address),
               MemoryKind::Registered,
               false,
               format("at %#lx", Address),
               nullptr};
  return &Allocations.emplace(Address, std::move(A)).first->second;
}

void AddressSpace::release(Allocation &A) {
  if (A.Kind == MemoryKind::Registered) {
    Allocations.erase(uint64_t(A.Base));
    return;
  }
  if (!isMapped(A))
    std::free(A.Data);
  else if (!A.isHostVisible())
    munmap(A.Data, A.Size);
  else if (mmap(A.Data, A.Size, PROT_NONE, Reserve | MAP_FIXED, -1, 0) ==
           MAP_FAILED)
    reportUnsupported("cannot unmap " + A.describe());
  InUse[A.Ordinal][unsigned(A.Kind)] -= A.Size;
  if (A.Source)
    A.Source->giveBack(A.Size);
  A.Data = nullptr;
  A.Freed = true;
}

Allocation *AddressSpace::find(uint64_t Address) {
  auto Next = Allocations.upper_bound(Address);
  if (Next == Allocations.begin())
    return nullptr;
  Allocation &A = std::prev(Next)->second;
  return A.contains(Address) && !A.Freed ? &A : nullptr;
}

const Allocation *AddressSpace::nearest(uint64_t Address) const {
  const Allocation *Best = nullptr;
  uint64_t Distance = isReserved(Address) ? Length : Gap;
  auto Next = Allocations.upper_bound(Address);
  if (Next != Allocations.end() && Next->first - Address < Distance) {
    Best = &Next->second;
    Distance = Next->first - Address;
  }
  if (Next != Allocations.begin()) {
    const Allocation &Before = std::prev(Next)->second;
    if (Address - Before.Base < Before.Size + Distance)
      Best = &Before;
  }
  return Best;
}

std::string AddressSpace::describe(uint64_t Address) const {
  if (const Allocation *A = nearest(Address))
    return describeOffset(int64_t(Address - A->Base), A->Size, A->describe());
  if (Address < Gap)
    return format("address %#lx (a null pointer)", Address);
  if (Address >> 48 == Poison >> 48)
    return format("address %#lx (an uninitialised pointer)", Address);
  return format("address %#lx (not device, managed or pinned memory)", Address);
}

} // namespace clad::sim
