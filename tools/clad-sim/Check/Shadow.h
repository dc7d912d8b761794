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

  explicit Shadow(uint64_t Size)
      : Tables((Size + Alignment) / TableBytes + 1) {}

  /// Records a naturally aligned access. If it races, fills in \p Found and
  /// returns false. A write that \p KeepsValue does not race with other writes.
  template <AccessKind K>
  [[gnu::always_inline]] bool record(uint64_t Offset, unsigned Size,
                                     const Accessor &By, bool KeepsValue,
                                     Race &Found) {
    Page *P = Recent;
    if (Offset / PageBytes != RecentIndex || !P->Cells[unsigned(K)] ||
        (Size >> P->Shift) == 0)
      P = &prepare(Offset / PageBytes, K, Size);
    size_t First = (Offset % PageBytes) >> P->Shift;
    for (size_t I = First, End = First + (Size >> P->Shift); I < End; ++I) {
      if (racesWith<K, AccessKind::Read>(*P, I, By, Found) ||
          racesWith<K, AccessKind::AtomicRead>(*P, I, By, Found) ||
          racesWith<K, AccessKind::AtomicWrite>(*P, I, By, Found) ||
          (racesWith<K, AccessKind::Write>(*P, I, By, Found) && !KeepsValue))
        return false;
      remember(P->Cells[unsigned(K)][I], By);
    }
    return true;
  }

  /// Adds what was touched to \p Into, for a buffer at address \p Base.
  void summarize(uint64_t Base, Footprint &Into) const;

private:
  static constexpr unsigned PageBytes = 2048, PagesPerTable = 256;
  static constexpr unsigned TableBytes = PageBytes * PagesPerTable;

  struct Cell {
    Access Latest, Distant;
  };
  /// Cells start at 8 bytes and split when a narrower access comes. Each kind
  /// gets its array on first use, so read-only data has nothing to check.
  struct Page {
    unsigned Shift = 3;
    std::array<std::unique_ptr<Cell[]>, AccessKinds.size()> Cells;

    void summarize(uint64_t Base, Footprint &Into) const;
  };
  /// Two levels, so that touching a little of a large arena costs little.
  using Table = std::array<std::unique_ptr<Page>, PagesPerTable>;

  template <AccessKind New, AccessKind Old>
  [[gnu::always_inline]] static bool
  racesWith(Page &P, size_t Index, const Accessor &By, Race &Found) {
    if (!conflicts(New, Old) || !P.Cells[unsigned(Old)])
      return false;
    Cell &C = P.Cells[unsigned(Old)][Index];
    if (!By.plainlyFollows(C.Latest) || !By.plainlyFollows(C.Distant)) {
      Found.Kind = Old;
      if (findUnordered(C, By, Found.Earlier))
        return true;
    }
    // A write stands in for the accesses that it follows. Keeping them would
    // make each new holder of a locked buffer search the whole graph.
    if (New == AccessKind::Write && !isAtomic(Old))
      C = {};
    return false;
  }

  [[gnu::always_inline]] static void remember(Cell &C, const Accessor &By) {
    ThreadId Self = By.Now.Thread;
    if (!By.plainlyFollows(C.Latest) &&
        (By.plainlyFollows(C.Distant) ||
         (C.Latest.Thread ^ Self) > (C.Distant.Thread ^ Self)))
      C.Distant = C.Latest;
    C.Latest = By.Now;
  }

  static bool findUnordered(const Cell &C, Accessor By, Access &Found);
  Page &prepare(size_t Index, AccessKind K, unsigned Size);

  std::vector<std::unique_ptr<Table>> Tables;
  Page *Recent = nullptr;
  size_t RecentIndex = SIZE_MAX;
};

} // namespace clad::sim

#endif // CLAD_SIM_CHECK_SHADOW_H
