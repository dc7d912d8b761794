//===- Warp.h - Thirty-two threads and their scheduling -------------------===//

#ifndef CLAD_SIM_EXEC_WARP_H
#define CLAD_SIM_EXEC_WARP_H

#include "Check/HappensBefore.h"
#include "Decode/Instruction.h"

namespace clad::sim {

class Block;
class Launch;

/// One call, made by some lanes of a warp together.
struct Frame {
  const Function *Callee = nullptr;
  std::vector<Row> Rows;
  Frame *Caller = nullptr;
  const Instruction *Call = nullptr;
  /// The lanes that have not yet left it.
  LaneMask Lanes = 0;
  uint32_t LocalBase = 0, Depth = 0;

  Row &row(Operand Op) { return Rows[Op.index()]; }
  const Row &read(Operand Op) const {
    return Op.isRegister() ? Rows[Op.index()] : Callee->Constants[Op.index()];
  }
  void setPredicate(Operand Op, LaneMask Lanes, LaneMask Value) {
    uint64_t &Bits = row(Op)[0];
    Bits = (Bits & ~Lanes) | (Value & Lanes);
  }
  uint32_t localEnd() const { return LocalBase + Callee->FrameBytes; }
};

/// Where a lane waits for others. Lanes that meet at a barrier or a collective
/// need not be at the same instruction, nor in the same function.
struct Parked {
  Frame *In = nullptr;
  const Instruction *At = nullptr;
  LaneMask Members = 0;
};

class Warp {
public:
  Warp(Block &Owner, unsigned Index, LaneMask Lanes);

  bool canRun() const { return !Paths.empty() || (Live && !Started); }
  /// Runs until about \p Budget instructions are done, or no lane can go on,
  /// or some lanes spin. Returns false in the last case.
  bool run(uint64_t Budget);
  /// Lets parked lanes go on.
  void resume(LaneMask Lanes);

  const Row &read(Operand Op) const {
    return Banks[Op.isRegister()][Op.index()];
  }
  LaneMask predicate(Operand Op) const { return read(Op)[0]; }
  Row &row(Operand Op) { return Running->row(Op); }
  Frame &frame() const { return *Running; }
  const Parked &parked(unsigned Lane) const { return Waiting[Lane]; }

  uint8_t *local(unsigned Lane) { return Local.data() + Lane * localStride(); }
  size_t localStride() const { return Local.size() / WarpSize; }

  /// The running lanes looked at memory that another thread may change.
  void notePoll() { Polled = true; }
  /// They did something after which a loop that polls may end.
  void noteProgress();

  Block &block() const { return Owner; }
  Launch &launch() const { return Grid; }
  unsigned index() const { return Index; }
  ThreadId thread(unsigned Lane) const { return First + Lane; }
  LaneMask live() const { return Live; }
  LaneMask gathering() const { return Gathering; }

  /// Names a lane at an instruction, for a message.
  std::string describe(unsigned Lane, const Instruction &I) const;
  std::string describeSpin() const;
  [[noreturn]] void fault(const std::string &What, unsigned Lane,
                          const Instruction &I,
                          const std::string &Detail = "") const;

  WarpClocks Clocks;
  LaneMask Carry = 0;

private:
  /// Lanes that are at the same place and can run.
  struct Path {
    Frame *In;
    const Instruction *Next;
    uint32_t Rank;
    LaneMask Lanes;
  };

  void addPath(Path P);
  void follow(const Edge &E, LaneMask Lanes);
  Path takePath();
  const Instruction &runStraight(const Path &P, uint64_t &Count,
                                 uint64_t Budget);
  void transfer(const Instruction &I, LaneMask Lanes);
  void noteEdge(const Edge &E);
  void jumpByTable(const Instruction &I, LaneMask Lanes);

  Frame *enter(const Function &Callee, const Instruction *Call, LaneMask Lanes);
  void reserveLocal(uint32_t Bytes);
  void copySlots(const std::vector<Slot> &From, const Frame &Source,
                 const std::vector<Slot> &To, const Frame &Target,
                 LaneMask Lanes);
  void call(const Instruction &I, LaneMask Lanes);
  void callFunction(const Function &Callee, const Instruction &I,
                    LaneMask Lanes);
  void leave(Frame *F, LaneMask Lanes);
  void returnFrom(LaneMask Lanes);
  void exit(LaneMask Lanes);

  void park(const Instruction &I, LaneMask Lanes);
  void joinCollective(const Instruction &I, LaneMask Lanes);
  void completeCollectives();

  Block &Owner;
  Launch &Grid;
  unsigned Index;
  ThreadId First;
  LaneMask Live;
  bool Started = false;

  Frame *Running = nullptr;
  /// The constants and the registers of the running frame.
  std::array<const Row *, 2> Banks = {};
  std::vector<Path> Paths;
  std::array<Parked, WarpSize> Waiting;
  LaneMask Gathering = 0;
  std::vector<uint8_t> Local;

  /// Lanes that have stepped aside so that those of a higher rank can run.
  LaneMask Yielded = 0;
  bool Polled = false;
  unsigned Spins = 0;
  uint64_t DivergentFor = 0;
};

} // namespace clad::sim

#endif // CLAD_SIM_EXEC_WARP_H
