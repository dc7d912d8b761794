//===- MemoryPort.h - Checked access to memory of any space ---------------===//

#ifndef CLAD_SIM_EXEC_MEMORYPORT_H
#define CLAD_SIM_EXEC_MEMORYPORT_H

#include "Exec/Launch.h"

namespace clad::sim {

/// The object that an address falls in.
struct Window {
  uint64_t Base = 0, Size = 0;
  uint8_t *Data = nullptr;
  /// Nonzero for local memory, where each lane has its own bytes.
  size_t LaneStride = 0;
  /// Null if accesses cannot race or races are not checked.
  Shadow *History = nullptr;
  uint64_t HistoryOffset = 0;
  Space Home = Space::Generic;
};

/// One lane's access, with a generic address.
struct Request {
  unsigned Lane;
  uint64_t Address;
  unsigned Size;
  AccessKind Kind;
};

/// Returns a window that holds all of the request, or reports a fault.
Window findWindow(Warp &W, const Instruction &I, Request R);
[[noreturn]] void reportMisaligned(Warp &W, const Instruction &I, Request R);
[[noreturn]] void reportRace(Warp &W, const Instruction &I, Request R,
                             Race Found);

template <AccessKind Kind>
[[gnu::always_inline]] inline void checkForRace(Warp &W, const Instruction &I,
                                                const Window &In, Request R,
                                                bool KeepsValue) {
  HappensBefore &Order = W.launch().order();
  Accessor By{Order,
              {W.thread(R.Lane), Order.now(), I.Site},
              W.Clocks[R.Lane].Seen,
              W.block().lastBarrier()};
  Race Found;
  if (!In.History->record<Kind>(R.Address - In.Base + In.HistoryOffset, R.Size,
                                By, KeepsValue, Found))
    reportRace(W, I, R, Found);
}

/// The three steps by which threads synchronise through memory: a fence and an
/// atomic or volatile store in one, then such a load of the value in another.
/// The loading side needs no fence, since much working code has none.
void fence(Warp &W, LaneMask Lanes, FenceScope Scope);
void release(Warp &W, unsigned Lane, uint64_t Address, bool KeepEarlier);
void acquire(Warp &W, unsigned Lane, uint64_t Address);

/// Serves the lanes of one load, store or atomic. They nearly always fall in
/// one object, which is therefore looked up once.
template <AccessKind Kind> class MemoryPort {
public:
  /// Each access adds \p Weight to its space's entry in \p Counts, if given.
  MemoryPort(Warp &W, const Instruction &I, unsigned Size,
             Stats::BySpace *Counts, unsigned Weight)
      : W(W), I(I), Bases(W.read(I.source(0))), Counts(Counts), Size(Size),
        Weight(Weight),
        Offset(I.Immediate + (I.Mods.InFrame ? W.frame().LocalBase : 0)),
        Prefix(windowOf(I.Mods.Home)), Mask(lowBits(Prefix ? 32 : 64)) {}
  MemoryPort(const MemoryPort &) = delete;
  MemoryPort &operator=(const MemoryPort &) = delete;
  ~MemoryPort() { count(); }

  /// Checks bounds and alignment, and returns the bytes that \p NextLane names.
  [[gnu::always_inline]] uint8_t *locate(unsigned NextLane) {
    Lane = NextLane;
    Address = ((Bases[Lane] + Offset) & Mask) | Prefix;
    if (Address - Open.Base >= Starts) {
      count();
      Open = findWindow(W, I, request());
      Starts = Open.Size - Size + 1;
    }
    if (Address & (Size - 1))
      reportMisaligned(W, I, request());
    ++Uncounted;
    return Open.Data + Lane * Open.LaneStride + (Address - Open.Base);
  }

  /// Checks the access that was last located for races.
  [[gnu::always_inline]] void record(bool KeepsValue = false) {
    if (Open.History)
      checkForRace<Kind>(W, I, Open, request(), KeepsValue);
  }

  uint64_t address() const { return Address; }
  Space space() const { return Open.Home; }
  bool isPrivate() const { return Open.Home >= Space::Local; }

private:
  Request request() const { return {Lane, Address, Size, Kind}; }

  void count() {
    if (Counts)
      (*Counts)[unsigned(Open.Home)] += std::exchange(Uncounted, 0) * Weight;
  }

  Warp &W;
  const Instruction &I;
  const Row &Bases;
  Stats::BySpace *const Counts;
  const unsigned Size, Weight;
  const uint64_t Offset, Prefix, Mask;
  Window Open;
  /// How many addresses of the window an access can start at.
  uint64_t Starts = 0;
  unsigned Lane = 0, Uncounted = 0;
  uint64_t Address = 0;
};

} // namespace clad::sim

#endif // CLAD_SIM_EXEC_MEMORYPORT_H
