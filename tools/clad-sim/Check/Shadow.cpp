//===- Shadow.cpp - Who last touched each cell of a buffer ----------------===//

#include "Check/Shadow.h"

#include <algorithm>

namespace clad::sim {

template <class T> static T &getOrCreate(std::unique_ptr<T> &Pointer) {
  if (!Pointer)
    Pointer = std::make_unique<T>();
  return *Pointer;
}

Shadow::Page &Shadow::prepare(size_t Index, AccessKind K, unsigned Size) {
  Page &P = getOrCreate(
      getOrCreate(Tables[Index / PagesPerTable])[Index % PagesPerTable]);
  Recent = &P;
  RecentIndex = Index;
  if (P.Cells[unsigned(K)] && Size >> P.Shift)
    return P;
  unsigned Shift = std::min<unsigned>(P.Shift, __builtin_ctz(Size));
  size_t Count = PageBytes >> Shift;
  for (std::unique_ptr<Cell[]> &Cells : P.Cells) {
    if (!Cells || Shift == P.Shift)
      continue;
    auto Finer = std::make_unique<Cell[]>(Count);
    for (size_t I = 0; I < Count; ++I)
      Finer[I] = Cells[I >> (P.Shift - Shift)];
    Cells = std::move(Finer);
  }
  P.Shift = Shift;
  if (!P.Cells[unsigned(K)])
    P.Cells[unsigned(K)] = std::make_unique<Cell[]>(Count);
  return P;
}

bool Shadow::findUnordered(const Cell &C, Accessor By, Access &Found) {
  for (const Access &Old : {C.Latest, C.Distant}) {
    if (!By.plainlyFollows(Old) &&
        !By.Order.reaches(By.Seen, Old.Thread, Old.Time)) {
      Found = Old;
      return true;
    }
  }
  return false;
}

void Shadow::Page::summarize(uint64_t Base, Footprint &Into) const {
  for (AccessKind K : AccessKinds) {
    const Cell *Row = Cells[unsigned(K)].get();
    for (size_t I = 0; Row && I < PageBytes >> Shift; ++I)
      if (Row[I].Latest.Time)
        Into.add(K, Base + (I << Shift), uint64_t(1) << Shift);
  }
}

void Shadow::summarize(uint64_t Base, Footprint &Into) const {
  Base -= Base % Alignment;
  for (const std::unique_ptr<Table> &T : Tables) {
    for (size_t I = 0; T && I < PagesPerTable; ++I)
      if (const Page *P = (*T)[I].get())
        P->summarize(Base + I * PageBytes, Into);
    Base += TableBytes;
  }
}

} // namespace clad::sim
