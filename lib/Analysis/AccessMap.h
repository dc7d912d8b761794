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

/// The accesses of each object, in program order. An object is left out unless
/// all are \p Wanted, in the body of \p Kernel, and lead nowhere else.
std::map<unsigned, std::vector<ir::Op *>>
accessesByObject(ir::Function &Kernel, const PointsTo &Mem,
                 llvm::function_ref<bool(const ir::Op &)> Wanted);
/// Whether it is a load or a store, and nothing besides.
bool isPlainAccess(const ir::Op &O);
inline bool isStore(const ir::Op *O) { return O->is(ir::Opcode::Store); }

/// The accesses of \p Kernel and its callees, in program order.
std::vector<Access> mapAccesses(ir::Function &Kernel, const PointsTo &Mem,
                                Indices &Index);

} // namespace clad

#endif // CLAD_ANALYSIS_ACCESSMAP_H
