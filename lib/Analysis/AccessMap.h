//===- AccessMap.h - Where each access of a kernel goes -------------------===//

#ifndef CLAD_ANALYSIS_ACCESSMAP_H
#define CLAD_ANALYSIS_ACCESSMAP_H

#include "Analysis/Indices.h"
#include "Analysis/PointsTo.h"

namespace clad {

/// One operation's use of memory.
struct Access {
  ir::Op *Source;
  /// What it may read, and what it may write.
  ObjectSet Reads, Writes;
  /// The offset of its first byte in the object, in the variables of Indices.
  /// An operation that we cannot look into has none.
  std::optional<Polynomial> Address = std::nullopt;
  uint64_t Size = 0;
  /// What holds whenever it runs.
  std::vector<Guard> Guards = {};
};

/// What the branches and loops around \p O say whenever it runs.
std::vector<Guard> guardsAt(ir::Op &O, Indices &Index);

/// Whether the branches and loops around \p O let through each thread and
/// iteration that gets to \p Other.
bool runsWhenever(ir::Op &O, ir::Op &Other, Indices &Index);

/// For each object that \p Kernel uses only by accesses of its own body that
/// are
/// \p Wanted, through pointers that lead nowhere else: those, in program order.
std::map<unsigned, std::vector<ir::Op *>>
accessesByObject(ir::Function &Kernel, const PointsTo &Mem,
                 llvm::function_ref<bool(const ir::Op &)> Wanted);
/// Whether it is a load or a store, and nothing besides.
bool isPlainAccess(const ir::Op &O);

/// The accesses of \p Kernel and its callees, in program order.
std::vector<Access> mapAccesses(ir::Function &Kernel, const PointsTo &Mem,
                                Indices &Index);

} // namespace clad

#endif // CLAD_ANALYSIS_ACCESSMAP_H
