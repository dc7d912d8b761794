//===- Block.h - A thread block and its barriers --------------------------===//

#ifndef CLAD_SIM_EXEC_BLOCK_H
#define CLAD_SIM_EXEC_BLOCK_H

#include "Check/Shadow.h"
#include "Exec/Warp.h"

namespace clad::sim {

/// For each address, what an atomic or volatile load of it is ordered after.
using Published = std::unordered_map<uint64_t, Event>;

/// The Variant of a barrier instruction. Its sources are the barrier's number,
/// the thread count or zero, and the predicate to reduce.
struct BarrierVariant {
  enum Operation : uint8_t { Sync, Arrive, Count, And, Or };
  /// All threads of the block must be at the same instruction.
  static constexpr uint8_t Aligned = 0x80;

  static Operation of(const Instruction &I) {
    return Operation(I.Mods.Variant & ~Aligned);
  }
};

class Block {
public:
  /// \p Seat says which of the device's places for a block this one takes.
  Block(Launch &Grid, uint64_t Index, unsigned Seat);
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;

  /// Gives each warp one turn.
  void step();
  bool isDone() const { return LiveThreads == 0; }

  /// \p Lanes are parked at barrier instruction \p I.
  void arrive(Warp &W, const Instruction &I, LaneMask Lanes);
  void noteExit(LaneMask Lanes);
  /// Names a thread that can run but gets nowhere.
  std::string describeSpin() const;

  Launch &launch() const { return Grid; }
  uint64_t index() const { return Index; }
  unsigned seat() const { return Seat; }
  ThreadId firstThread() const { return ThreadId(Index) << ThreadBits; }
  Event lastBarrier() const { return LastBarrier; }

  std::vector<uint8_t> Shared;
  Shadow SharedHistory;
  Published Releases;

private:
  struct Barrier {
    /// By warp: who has arrived, and who of them waits.
    std::array<LaneMask, WarpSize> Arrived = {}, Waiting = {};
    unsigned Threads = 0, Expected = 0, Votes = 0;
    const Instruction *FirstAt = nullptr;
    ThreadId FirstThread = 0;
    Clock Gathered;
  };

  bool isComplete(const Barrier &B) const;
  void complete(Barrier &B);
  static void deliverVotes(const Barrier &B, Warp &W);
  [[noreturn]] void reportDeadlock() const;

  Launch &Grid;
  uint64_t Index;
  unsigned Seat;
  unsigned LiveThreads;
  std::vector<Warp> Warps;
  std::vector<unsigned> Turns;
  std::map<unsigned, Barrier> Barriers;
  Event LastBarrier = 0;
};

} // namespace clad::sim

#endif // CLAD_SIM_EXEC_BLOCK_H
