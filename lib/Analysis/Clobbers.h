//===- Clobbers.h - What may be written, or read, after an operation ------===//

#ifndef CLAD_ANALYSIS_CLOBBERS_H
#define CLAD_ANALYSIS_CLOBBERS_H

#include "Analysis/PointsTo.h"

namespace clad {

/// Program order speaks for other threads too: without a race, their write of a
/// element that this thread has read comes after a barrier that both pass.
class Clobbers {
public:
  /// The iterations of the loops in \p Independent touch no common element.
  Clobbers(ir::Function &Entry, const PointsTo &Mem,
           llvm::ArrayRef<ir::Op *> Independent);

  /// Whether one of \p Objects may be written after \p O has run.
  bool isWrittenAfter(ir::Op &O, const ObjectSet &Objects) const {
    return happensAfter(O, Objects, LastWrite);
  }
  /// Whether one of \p Objects may be read after \p O has run.
  bool isReadAfter(ir::Op &O, const ObjectSet &Objects) const {
    return happensAfter(O, Objects, LastRead);
  }
  /// The same, but not counting later iterations of the loops around \p O.
  bool isReadLater(ir::Op &O, const ObjectSet &Objects) const;
  /// Whether one of \p Objects may be read before \p O, of the entry, runs.
  bool isReadBefore(ir::Op &O, const ObjectSet &Objects) const;

private:
  void number(ir::Block &B, unsigned LoopStart);
  bool happensAfter(ir::Op &O, const ObjectSet &Objects,
                    const std::vector<unsigned> &Last) const;

  const PointsTo &Mem;
  llvm::ArrayRef<ir::Op *> Independent;
  unsigned Clock = 0;
  /// For each operation of the entry, the first time that may come after it.
  llvm::DenseMap<ir::Op *, unsigned> Next;
  /// Its own time.
  llvm::DenseMap<ir::Op *, unsigned> Time;
  std::vector<unsigned> LastWrite, LastRead;
  /// For each object, the first time that may come after a read of it.
  std::vector<unsigned> AfterRead;
};

/// Whether the element that \p Load reads, in or under \p B, may have changed
/// by the end of \p B, by a write of this thread or, across a barrier, of
/// another.
bool isDisturbedIn(ir::Block &B, ir::Op &Load, const PointsTo &Mem);

} // namespace clad

#endif // CLAD_ANALYSIS_CLOBBERS_H
