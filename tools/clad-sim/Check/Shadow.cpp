//===- Shadow.cpp - Who last touched each cell of a buffer ----------------===//

#include "Check/Shadow.h"

#include <algorithm>

namespace clad::sim {

Shadow::Page &Shadow::prepare(size_t Index, AccessKind K, unsigned Size) {
  if (!Pages[Index])
    Pages[Index] = std::make_unique<Page>();
  Page &P = *Pages[Index];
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

void Shadow::summarize(uint64_t Base, Footprint &Into) const {
  Base -= Base % Alignment;
  for (const std::unique_ptr<Page> &P : Pages) {
    for (AccessKind K : AccessKinds) {
      const Cell *Cells = P ? P->Cells[unsigned(K)].get() : nullptr;
      for (size_t I = 0; Cells && I < PageBytes >> P->Shift; ++I)
        if (Cells[I].Latest.Time)
          Into.add(K, Base + (I << P->Shift), uint64_t(1) << P->Shift);
    }
    Base += PageBytes;
  }
}

} // namespace clad::sim
