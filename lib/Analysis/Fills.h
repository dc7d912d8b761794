//===- Fills.h - Which filling of a shared tile each load sees ------------===//
//
// A tile is filled before it is read, in each iteration of the loops around it.
// Or it is a *ring* of buffers: fill number `n` goes to buffer `n % depth`, the
// first few before a loop and then one in each iteration.
//
// Every fill must store the same elements. A load then sees the last fill of
// its buffer in program order, whichever thread made it, or the kernel has a
// race.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_FILLS_H
#define CLAD_ANALYSIS_FILLS_H

#include "Analysis/Injectivity.h"
#include "Analysis/Uniformity.h"

namespace clad {

class Fills {
public:
  struct Turn {
    /// Where the buffer starts, in bytes.
    Polynomial Start;
    /// Of the fill. It is 0 unless the tile is a ring.
    Polynomial Number;
  };

  Fills(AccessModel &Model, const Uniformity &Uniform)
      : Model(Model), Index(Model.Index), Uniform(Uniform) {}

  /// Returns whether \p All, the loads and stores of a tile in program order,
  /// have either form.
  bool find(llvm::ArrayRef<ir::Op *> All);

  /// Whether \p P is the same in every fill, block and launch of one shape.
  bool isOfTile(const Polynomial &P) const;
  /// The terms of \p P that differ between the elements of one fill.
  Polynomial ownPart(const Polynomial &P) const;
  /// \p P, which the ring's loop stores by, as it is for the fill \p Number.
  std::optional<Polynomial> at(const Polynomial &P,
                               const Polynomial &Number) const;

  llvm::DenseMap<ir::Op *, Turn> Turns;
  /// Of a buffer of a ring, and else 0.
  int64_t Bytes = 0;
  Conditions Needs;

private:
  bool findSingle(llvm::ArrayRef<ir::Op *> All);
  bool findRing(llvm::ArrayRef<ir::Op *> All);
  std::optional<int64_t> leadOf(ir::Op &Access) const;
  bool turnBefore(llvm::ArrayRef<ir::Op *> Stores);
  bool turnInside(llvm::ArrayRef<ir::Op *> All);
  bool turnAfter(ir::Op &Load);
  bool isMade(const Polynomial &Number) const;
  std::optional<std::vector<Guard>> limitsOf(ir::Op &Store,
                                             const ir::Block *Until) const;
  bool admitsAll(ir::Block *B);

  AccessModel &Model;
  Indices &Index;
  const Uniformity &Uniform;
  /// The variables that are the same for all elements of one fill.
  std::set<unsigned> Common = {3, 4, 5};

  /// Iteration `i` of this loop makes fill `i + Lead`, if Limits hold.
  ir::Op *Ring = nullptr;
  int64_t Depth = 1, Lead = 0;
  std::vector<Guard> Limits;
};

} // namespace clad

#endif // CLAD_ANALYSIS_FILLS_H
