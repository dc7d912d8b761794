//===- Preserve.h - Keeps memory for a pullback that reads it late --------===//
//
// Some loads of a pullback cannot move to the forward sweep: it has no visible
// body, or they depend on an adjoint. Later stores to that memory are then
// undone, and its frees wait for the reverse of its allocation. Host code
// puts the results back in the caller's memory at the very end.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMRULES_PRESERVE_H
#define CLAD_DIFFERENTIATOR_CUSTOMRULES_PRESERVE_H

#include "Differentiator/Reverse.h"
#include "IR/Builder.h"

namespace clad::rules {

class Preserver {
public:
  /// With \p Undoes, the caller's memory need not end as the primal leaves it.
  Preserver(ir::Function &Entry, const PointsTo &Mem, bool Undoes)
      : Entry(Entry), Mem(Mem), Undoes(Undoes) {}

  /// Arranges that the reverse of \p Read finds \p Objects as they are there,
  /// or fails.
  /// \p Writes are the operations of the program that do write.
  bool keep(ir::Op &Read, const ObjectSet &Objects,
            llvm::ArrayRef<ir::Op *> Writes);
  bool isUndone(ir::Op &Store) const { return Undone.contains(&Store); }
  /// Adds to the reverse of \p O.
  void reverse(ir::Op &O, ir::Builder &B) const;
  void finish(Sweeps &S, Ownership &Owners);

private:
  void checkApart(const ObjectSet &Read, const ObjectSet &Written);
  bool undo(ir::Op &Store);
  bool deferFree(ir::Op &Free, llvm::ArrayRef<ir::Op *> Writes);

  ir::Function &Entry;
  const PointsTo &Mem;
  bool Undoes;
  llvm::DenseSet<ir::Op *> Undone, Redone, Deferred;
  /// The pairs of objects that are compared at run time.
  llvm::DenseSet<std::pair<unsigned, unsigned>> Compared;
  /// For each allocation whose free is deferred, the text of that free.
  llvm::DenseMap<ir::Op *, std::string> Releases;
};

} // namespace clad::rules

#endif // CLAD_DIFFERENTIATOR_CUSTOMRULES_PRESERVE_H
