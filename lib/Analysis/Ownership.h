//===- Ownership.h - Which threads may share an element's adjoint ---------===//
//
// Note [Ownership]. The primal has no race, and the reverse sweep mirrors its
// barriers. So the adjoint of a load can only collide with that of another
// thread's load of the element in the same phase, and the adjoint of a store
// only with that of another thread's store of the same value. An element that a
// thread both loads and stores, with no collective between, is touched by no
// other.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_OWNERSHIP_H
#define CLAD_ANALYSIS_OWNERSHIP_H

#include "Analysis/Activity.h"
#include "Analysis/Injectivity.h"
#include "Analysis/Uniformity.h"
#include "Support/Options.h"

#include <array>

namespace clad {

class Ownership {
public:
  /// Conditions for the launcher are made only if `Entry.HasDistinctArguments`.
  Ownership(ir::Function &Entry, const PointsTo &Mem, const Activity &Act,
            const Options &Opts);

  /// For a Load or a Store. The answer holds under conditions().
  ir::Sharing sharingOf(ir::Op &Access);
  /// Whether no iteration of \p L touches an element that another of its
  /// iterations writes. The answer holds under conditions().
  bool hasIndependentIterations(ir::Op &L);

  const LaunchConditions &conditions() const { return Needs; }

  const Uniformity &uniformity() const { return Uniform; }

private:
  /// The barriers that may be the nearest on one side of a point. Null is the
  /// start or the end of the kernel.
  using Barriers = std::set<ir::Op *>;
  /// Those before it, and those after it.
  using Phase = std::array<Barriers, 2>;
  Barriers findPhases(ir::Block &B, Barriers Nearest, bool IsAfter);
  void findUpdates(ir::Block &B);
  bool isOwned(ir::Op &Access);

  bool prove(llvm::ArrayRef<ir::Op *> Targets, llvm::ArrayRef<ir::Op *> Others,
             llvm::ArrayRef<unsigned> Wanted, AccessModel::Sameness IsSame);

  ir::Function &Entry;
  const PointsTo &Mem;
  const Options &Opts;
  Uniformity Uniform;
  std::optional<AccessModel> Model;
  LaunchConditions Needs;
  /// For each object, the stores and the active loads that may touch it.
  llvm::DenseMap<unsigned, std::vector<ir::Op *>> Accesses;
  llvm::DenseMap<ir::Op *, Phase> Phases;
  /// The loads and stores that are parts of one update.
  llvm::DenseSet<ir::Op *> Updates;
  std::map<std::tuple<unsigned, ir::Opcode, Phase, Polynomial>, bool> Answers;
};

} // namespace clad

#endif // CLAD_ANALYSIS_OWNERSHIP_H
