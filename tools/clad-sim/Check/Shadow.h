//===- Shadow.h - Who last touched each cell of a buffer ------------------===//

#ifndef CLAD_SIM_CHECK_SHADOW_H
#define CLAD_SIM_CHECK_SHADOW_H

#include "Check/Footprint.h"
#include "Check/HappensBefore.h"

#include <memory>

namespace clad::sim {

struct Access {
  ThreadId Thread = 0;
  /// Zero if the record is unused.
  Event Time = 0;
  /// Index of the instruction's location in its module.
  uint32_t Site = 0;
};

/// The thread that is making an access, and what it is ordered after.
struct Accessor {
  HappensBefore &Order;
  Access Now;
  Event Seen;
  Event LastBarrier;

  /// True only if \p Old is ordered before Now; false may mean "do not know".
  bool plainlyFollows(const Access &Old) const {
    return !Old.Time || Old.Thread == Now.Thread ||
           (Old.Time <= LastBarrier && inSameBlock(Old.Thread, Now.Thread));
  }
  bool follows(const Access &Old) const {
    return plainlyFollows(Old) || Order.reaches(Seen, Old.Thread, Old.Time);
  }
};

struct Race {
  Access Earlier;
  AccessKind Kind = AccessKind::Read;
};

/// The access history of one buffer during one launch.
///
/// A cell remembers two accesses of each kind: the latest, and of those that
/// are not ordered before it, the one from the most distant thread. Forgetting
/// the others can hide a race but never invents one.
class Shadow {
public:
  /// Offsets count from the buffer's address rounded down to this.
  static constexpr unsigned Alignment = 16;

  explicit Shadow(uint64_t Size) : Pages((Size + Alignment) / PageBytes + 1) {}

  /// Records a naturally aligned access. If it races, fills in \p Found and
  /// returns false. A write that \p KeepsValue does not race with other writes.
  template <AccessKind K>
  bool record(uint64_t Offset, unsigned Size, const Accessor &By,
              bool KeepsValue, Race &Found) {
    Page *P = Pages[Offset / PageBytes].get();
    if (!P || !P->Cells[unsigned(K)] || (Size >> P->Shift) == 0)
      P = &prepare(Offset / PageBytes, K, Size);
    size_t First = (Offset % PageBytes) >> P->Shift;
    for (size_t I = First, End = First + (Size >> P->Shift); I < End; ++I) {
      if (racesWith<K, AccessKind::Read>(*P, I, By, Found) ||
          racesWith<K, AccessKind::AtomicRead>(*P, I, By, Found) ||
          racesWith<K, AccessKind::AtomicWrite>(*P, I, By, Found) ||
          (!KeepsValue && racesWith<K, AccessKind::Write>(*P, I, By, Found)))
        return false;
      remember(P->Cells[unsigned(K)][I], By);
    }
    return true;
  }

  /// Adds what was touched to \p Into, for a buffer at address \p Base.
  void summarize(uint64_t Base, Footprint &Into) const;

private:
  static constexpr unsigned PageBytes = 2048;

  struct Cell {
    Access Latest, Distant;
  };
  /// Cells start at 8 bytes and split when a narrower access comes. Each kind
  /// gets its array on first use, so read-only data has nothing to check.
  struct Page {
    unsigned Shift = 3;
    std::array<std::unique_ptr<Cell[]>, AccessKinds.size()> Cells;
  };

  template <AccessKind New, AccessKind Old>
  static bool racesWith(const Page &P, size_t Index, const Accessor &By,
                        Race &Found) {
    if (!conflicts(New, Old) || !P.Cells[unsigned(Old)])
      return false;
    const Cell &C = P.Cells[unsigned(Old)][Index];
    if (By.follows(C.Latest) && By.follows(C.Distant))
      return false;
    Found = {By.follows(C.Latest) ? C.Distant : C.Latest, Old};
    return true;
  }

  static void remember(Cell &C, const Accessor &By) {
    ThreadId Self = By.Now.Thread;
    if (!By.plainlyFollows(C.Latest) &&
        (By.plainlyFollows(C.Distant) ||
         (C.Latest.Thread ^ Self) > (C.Distant.Thread ^ Self)))
      C.Distant = C.Latest;
    C.Latest = By.Now;
  }

  Page &prepare(size_t Index, AccessKind K, unsigned Size);

  std::vector<std::unique_ptr<Page>> Pages;
};

} // namespace clad::sim

#endif // CLAD_SIM_CHECK_SHADOW_H
