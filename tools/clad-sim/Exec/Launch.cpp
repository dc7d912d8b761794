//===- Launch.cpp - One run of a kernel -----------------------------------===//

#include "Exec/Launch.h"

#include "Support/Report.h"

#include <algorithm>
#include <cfenv>
#include <numeric>

namespace clad::sim {

/// Rounds in which every warp only polls memory that none of them changes.
constexpr unsigned IdleRoundLimit = 20000;

Launch::Launch(Module &M, const Kernel &K, LaunchConfig Config,
               AddressSpace &Memory, Chooser &Choices, Stats &Counts)
    : M(M), K(K), Config(std::move(Config)), Memory(Memory), Choices(Choices),
      Counts(Counts) {}

uint32_t Launch::sharedBytes() const {
  return K.SharedLayout.at(DynamicSharedSlot).Offset +
         Config.DynamicSharedBytes;
}

std::optional<Slot> Launch::sharedPart(unsigned Index) const {
  auto Found = K.SharedLayout.find(Index);
  if (Found == K.SharedLayout.end())
    return std::nullopt;
  if (Index == DynamicSharedSlot)
    return Slot{Found->second.Offset, Config.DynamicSharedBytes};
  return Found->second;
}

Shadow *Launch::historyOf(Allocation &A) {
  if (!A.History && Config.CheckRaces) {
    A.History = std::make_unique<Shadow>(A.Size);
    Touched.insert(A.Base);
  }
  return A.History.get();
}

Frame *Launch::takeFrame() {
  if (SpareFrames.empty())
    return &Frames.emplace_back();
  Frame *F = SpareFrames.back();
  SpareFrames.pop_back();
  return F;
}

void Launch::fault(const std::string &What, const std::string &Detail) const {
  reportFault(What + " in kernel " + quote(K.Name) + Detail);
}

std::string Launch::describe(ThreadId Thread, uint32_t Site) const {
  auto Place = [](const Shape &S, uint64_t Index) {
    return format("(%u,%u,%u)", S.coordinate(Index, 0), S.coordinate(Index, 1),
                  S.coordinate(Index, 2));
  };
  return "thread " + Place(Config.BlockShape, Thread & lowBits(ThreadBits)) +
         " of block " + Place(Config.GridShape, Thread >> ThreadBits) + " at " +
         M.describeSite(Site);
}

// Blocks are shuffled only within waves that fit on the device. CUB's scans
// wait for the blocks before them, which a GPU is known to start first.
std::optional<uint64_t> Launch::nextBlock(size_t Seats) {
  if (Wave.empty()) {
    Wave.resize(
        std::min<uint64_t>(Seats, Config.GridShape.volume() - BlocksQueued));
    std::iota(Wave.rbegin(), Wave.rend(), BlocksQueued);
    BlocksQueued += Wave.size();
    Choices.shuffle(Wave);
  }
  if (Wave.empty())
    return std::nullopt;
  uint64_t Index = Wave.back();
  Wave.pop_back();
  return Index;
}

void Launch::schedule() {
  std::vector<std::unique_ptr<Block>> Seats(Config.Multiprocessors *
                                            Config.BlocksPerMultiprocessor);
  uint64_t Remaining = Config.GridShape.volume();
  for (unsigned IdleRounds = 0; Remaining && !hasFailed();) {
    for (unsigned Seat = 0; Seat < Seats.size() && !hasFailed(); ++Seat) {
      std::unique_ptr<Block> &B = Seats[Seat];
      if (!B)
        if (std::optional<uint64_t> Index = nextBlock(Seats.size()))
          B = std::make_unique<Block>(*this, *Index, Seat);
      if (!B)
        continue;
      B->step();
      if (B->isDone()) {
        B.reset();
        --Remaining;
      }
    }
    IdleRounds = std::exchange(Progressed, false) ? 0 : IdleRounds + 1;
    if (IdleRounds == IdleRoundLimit)
      fault("deadlock: threads spin on memory that no running thread changes",
            (*std::find_if(Seats.begin(), Seats.end(), [](const auto &B) {
              return B != nullptr;
            }))->describeSpin());
  }
}

Outcome Launch::run(Footprint &Into) {
  ++Counts.Launches;
  // A program built with -ffast-math has told the CPU to flush subnormals.
  std::fenv_t HostEnvironment;
  std::fegetenv(&HostEnvironment);
  std::fesetenv(FE_DFL_ENV);
  schedule();
  std::fesetenv(&HostEnvironment);

  for (uint64_t Base : Touched) {
    auto Found = Memory.allocations().find(Base);
    if (Found == Memory.allocations().end() || !Found->second.History)
      continue;
    Found->second.History->summarize(Base, Into);
    Found->second.History.reset();
  }
  return Result;
}

} // namespace clad::sim
