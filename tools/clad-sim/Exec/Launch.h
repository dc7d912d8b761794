//===- Launch.h - One run of a kernel -------------------------------------===//

#ifndef CLAD_SIM_EXEC_LAUNCH_H
#define CLAD_SIM_EXEC_LAUNCH_H

#include "Decode/Module.h"
#include "Exec/Block.h"
#include "Exec/Stats.h"

#include <deque>

namespace clad::sim {

constexpr unsigned WarpsPerMultiprocessor = 64;

struct Shape {
  std::array<uint32_t, 3> Extent = {1, 1, 1};

  uint64_t volume() const {
    return uint64_t(Extent[0]) * Extent[1] * Extent[2];
  }
  /// One coordinate of the element whose linear index is \p Index.
  uint32_t coordinate(uint64_t Index, unsigned Axis) const {
    for (unsigned Below = 0; Below < Axis; ++Below)
      Index /= Extent[Below];
    return Index % Extent[Axis];
  }
};

struct LaunchConfig {
  /// Counts the launches of the process.
  uint64_t Number = 0;
  /// The device, and a bit for each other one whose memory it has mapped.
  unsigned Ordinal = 0;
  uint32_t Peers = 0;
  Shape GridShape, BlockShape;
  uint32_t DynamicSharedBytes = 0;
  std::vector<uint8_t> Parameters;
  unsigned Multiprocessors = 1, BlocksPerMultiprocessor = 1;
  /// Where cooperative groups keep the grid's barrier; zero if there is none.
  uint64_t GridWorkspace = 0;
  uint64_t HeapBytes = 0;
  bool CheckRaces = true;
};

enum class Outcome : uint8_t { Completed, Trapped, AssertionFailed };

class Launch {
public:
  Launch(Module &M, const Kernel &K, LaunchConfig Config, AddressSpace &Memory,
         Chooser &Choices, Stats &Counts);

  /// Runs every block, and adds the global memory that they touched to \p Into.
  Outcome run(Footprint &Into);

  Module &module() const { return M; }
  const Kernel &kernel() const { return K; }
  const LaunchConfig &config() const { return Config; }
  uint8_t *parameters() { return Config.Parameters.data(); }
  AddressSpace &memory() const { return Memory; }
  Chooser &choices() const { return Choices; }
  Stats &stats() const { return Counts; }
  HappensBefore &order() { return Order; }

  /// Size of a block's shared buffer, and the part of it for one slot.
  uint32_t sharedBytes() const;
  std::optional<Slot> sharedPart(unsigned Index) const;
  /// Null if races are not checked.
  Shadow *historyOf(Allocation &A);

  Frame *takeFrame();
  void returnFrame(Frame *F) { SpareFrames.push_back(F); }

  /// Ends the launch as a GPU would, with an error that the program can handle.
  void fail(Outcome How) { Result = How; }
  bool hasFailed() const { return Result != Outcome::Completed; }
  /// Ends the process.
  [[noreturn]] void fault(const std::string &What,
                          const std::string &Detail) const;
  std::string describe(ThreadId Thread, uint32_t Site) const;

  /// Releases to the whole device; each block has its own besides.
  Published Releases;
  bool Progressed = false;

private:
  std::optional<uint64_t> nextBlock(size_t Seats);
  void schedule();

  Module &M;
  const Kernel &K;
  LaunchConfig Config;
  AddressSpace &Memory;
  Chooser &Choices;
  Stats &Counts;
  HappensBefore Order;
  Outcome Result = Outcome::Completed;

  uint64_t BlocksQueued = 0;
  std::vector<uint64_t> Wave;
  std::set<uint64_t> Touched;
  std::deque<Frame> Frames;
  std::vector<Frame *> SpareFrames;
};

} // namespace clad::sim

#endif // CLAD_SIM_EXEC_LAUNCH_H
