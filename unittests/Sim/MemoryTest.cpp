//===- MemoryTest.cpp - The device's address space ------------------------===//

#include "Memory/AddressSpace.h"

#include <gtest/gtest.h>

using namespace clad::sim;

TEST(AddressSpace, TracesStrayAndStalePointers) {
  AddressSpace Memory;
  Allocation &A = *Memory.allocate(MemoryKind::Device, 100, "#1");
  EXPECT_EQ(Memory.find(A.Base + 99), &A);
  EXPECT_EQ(Memory.find(A.Base + 100), nullptr);
  EXPECT_EQ(Memory.describe(A.Base + 104),
            "4 bytes past the end of device allocation #1 (100 bytes)");
  Memory.release(A);
  EXPECT_NE(Memory.allocate(MemoryKind::Device, 100, "#2")->Base, A.Base);
  EXPECT_EQ(Memory.find(A.Base), nullptr);
  EXPECT_EQ(Memory.describe(A.Base),
            "offset 0 of freed device allocation #1 (100 bytes)");
}

TEST(AddressSpace, LargeBuffersArePoisonedAndPrivate) {
  AddressSpace Memory;
  constexpr uint64_t Size = (9 << 20) + 8;
  uint8_t *Bytes = Memory.allocate(MemoryKind::Managed, Size, "")->Data;
  Bytes[0] = 0;
  for (uint64_t Offset = 8; Offset < Size; Offset += 8)
    ASSERT_EQ(readAs<uint64_t>(Bytes + Offset), Poison) << Offset;
}

TEST(AddressSpace, ReusesAddressesWhenAllHaveBeenUsed) {
  AddressSpace Memory;
  const Allocation &Kept = *Memory.allocate(MemoryKind::Device, 8, "");
  for (int Round = 0; Round < 140; ++Round) {
    Allocation *A = Memory.allocate(MemoryKind::Device, uint64_t(4) << 30, "");
    ASSERT_NE(A, nullptr);
    ASSERT_FALSE(A->contains(Kept.Base));
    Memory.release(*A);
  }
  EXPECT_LT(Memory.allocations().size(), 140U);
}
