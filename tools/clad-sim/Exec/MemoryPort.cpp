//===- MemoryPort.cpp - Checked access to memory of any space -------------===//

#include "Exec/MemoryPort.h"

#include "Support/Report.h"

namespace clad::sim {
namespace {

// An offset below zero borrows from the window's tag, hence the rounding.
Space spaceOf(uint64_t Address) {
  uint64_t Tag = (Address + (uint64_t(1) << (WindowShift - 1))) >> WindowShift;
  for (Space S : {Space::Shared, Space::Local, Space::Param})
    if (Tag == uint64_t(S))
      return S;
  return Space::Global;
}

std::string describeShared(Launch &Grid, uint64_t Address) {
  uint64_t Offset = Address - windowOf(Space::Shared);
  uint64_t Index = (Offset + (1 << (SharedSlotShift - 1))) >> SharedSlotShift;
  std::optional<Slot> Part =
      Index >> 32 ? std::nullopt : Grid.sharedPart(Index);
  if (!Part)
    return format("shared address %#lx (in no variable)", Offset);
  std::string Name =
      Index == DynamicSharedSlot
          ? "dynamic shared memory"
          : "shared variable " +
                quote(demangle(Grid.module().sharedAt(Index).Name));
  return describeOffset(int64_t(Offset - (Index << SharedSlotShift)),
                        Part->Size, Name + format(" (%u bytes)", Part->Size));
}

std::string describeAddress(Warp &W, uint64_t Address) {
  Space Home = spaceOf(Address);
  auto Offset = int32_t(Address);
  switch (Home) {
  case Space::Shared:
    return describeShared(W.launch(), Address);
  case Space::Local:
    return describeOffset(Offset, W.frame().localEnd(),
                          "the thread's local memory");
  case Space::Param:
    return describeOffset(Offset, W.launch().config().Parameters.size(),
                          "the kernel's parameters");
  default:
    return W.launch().memory().describe(Address);
  }
}

[[noreturn]] void reportAccess(Warp &W, const Instruction &I, Request R,
                               const std::string &What,
                               const std::string &Detail = "") {
  W.launch().fault(What,
                   format("\n  %s of %u bytes at ", nameOf(R.Kind), R.Size) +
                       describeAddress(W, R.Address) + "\n  by " +
                       W.describe(R.Lane, I) + Detail);
}

Window sharedWindow(Warp &W, uint64_t Address) {
  uint32_t Index = uint32_t(Address) >> SharedSlotShift;
  std::optional<Slot> Part = W.launch().sharedPart(Index);
  if (!Part)
    return {};
  Block &B = W.block();
  // Cooperative groups order their own scratch space with shuffles.
  bool Checked = W.launch().config().CheckRaces && Index != ReservedSharedSlot;
  return {windowOf(Space::Shared) + (uint64_t(Index) << SharedSlotShift),
          Part->Size,
          B.Shared.data() + Part->Offset,
          0,
          Checked ? &B.SharedHistory : nullptr,
          Part->Offset,
          Space::Shared};
}

bool canReach(const LaunchConfig &Config, const Allocation &A) {
  if (A.isHostVisible() || A.Ordinal == Config.Ordinal)
    return true;
  return A.Source ? A.Source->Peers >> Config.Ordinal & 1
                  : Config.Peers >> A.Ordinal & 1;
}

Window globalWindow(Warp &W, const Instruction &I, Request R) {
  Launch &Grid = W.launch();
  Allocation *A = Grid.memory().find(R.Address);
  if (!A) {
    const Allocation *Near = Grid.memory().nearest(R.Address);
    if (Near && Near->contains(R.Address))
      reportAccess(W, I, R, "use after free");
    return {};
  }
  if (!canReach(Grid.config(), *A))
    reportAccess(
        W, I, R, "access to another device's memory",
        format("\n  on device %u, which has no peer access to it on device %u",
               Grid.config().Ordinal, A->Ordinal));
  // Cells are aligned by address, which a registered range need not be.
  return {A->Base,
          A->Size,
          A->Data,
          0,
          Grid.historyOf(*A),
          A->Base % Shadow::Alignment,
          A->Kind == MemoryKind::Constant ? Space::Const : Space::Global};
}

} // namespace

Window findWindow(Warp &W, const Instruction &I, Request R) {
  Space Home = spaceOf(R.Address);
  Launch &Grid = W.launch();
  Window Found;
  if (Home == Space::Global)
    Found = globalWindow(W, I, R);
  else if (Home == Space::Shared)
    Found = sharedWindow(W, R.Address);
  else if (Home == Space::Local)
    Found = {windowOf(Home),
             W.frame().localEnd(),
             W.local(0),
             W.localStride(),
             nullptr,
             0,
             Home};
  else
    Found = {windowOf(Home),
             Grid.config().Parameters.size(),
             Grid.parameters(),
             0,
             nullptr,
             0,
             Home};

  if (I.Mods.Home == Space::Global && Home != Space::Global)
    reportAccess(W, I, R, "global access to another space");
  uint64_t Offset = R.Address - Found.Base;
  if (Offset >= Found.Size || R.Size > Found.Size - Offset)
    reportAccess(W, I, R, "out-of-bounds access");
  if (isWrite(R.Kind) &&
      (Found.Home == Space::Const || Found.Home == Space::Param))
    reportAccess(W, I, R, "write to read-only memory");
  return Found;
}

void reportMisaligned(Warp &W, const Instruction &I, Request R) {
  reportAccess(W, I, R, "misaligned access");
}

void reportRace(Warp &W, const Instruction &I, Request R, Race Found) {
  reportAccess(
      W, I, R, format("data race on %s memory", nameOf(spaceOf(R.Address))),
      format("\n  is not ordered with the %s\n  by ", nameOf(Found.Kind)) +
          W.launch().describe(Found.Earlier.Thread, Found.Earlier.Site));
}

void fence(Warp &W, LaneMask Lanes, FenceScope Scope) {
  if (Scope == FenceScope::None || !W.launch().config().CheckRaces)
    return;
  // An event for each lane, as a fence does not order lanes among themselves.
  for (unsigned Lane : LanesOf(Lanes)) {
    Clock &C = W.Clocks[Lane];
    C.BlockFence = C.Seen =
        W.launch().order().markLanes(W.thread(0), laneBit(Lane), C.Seen);
    if (Scope == FenceScope::Device)
      C.DeviceFence = C.Seen;
  }
}

void release(Warp &W, unsigned Lane, uint64_t Address, bool KeepEarlier) {
  auto Publish = [&](Published &Into, Event E) {
    if (E) {
      Event &Entry = Into[Address];
      Entry = KeepEarlier ? W.launch().order().join(Entry, E) : E;
    } else if (!KeepEarlier && !Into.empty()) {
      Into.erase(Address);
    }
  };
  const Clock &C = W.Clocks[Lane];
  Event Wide = spaceOf(Address) == Space::Global ? C.DeviceFence : 0;
  Publish(W.launch().Releases, Wide);
  Publish(W.block().Releases, C.BlockFence == Wide ? 0 : C.BlockFence);
}

void acquire(Warp &W, unsigned Lane, uint64_t Address) {
  Event &Seen = W.Clocks[Lane].Seen;
  for (const Published *From : {&W.launch().Releases, &W.block().Releases})
    if (auto Found = From->find(Address); Found != From->end())
      Seen = W.launch().order().join(Seen, Found->second);
}

} // namespace clad::sim
