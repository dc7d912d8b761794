//===- WrittenSets.h - Which bytes a launch overwrites --------------------===//
//
// A host program need not keep what a launch overwrites completely. Nor need it
// keep, for each of a run of launches, the bytes that they all leave alone.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_WRITTENSETS_H
#define CLAD_ANALYSIS_WRITTENSETS_H

#include "Analysis/Coverage.h"

namespace clad {

struct WrittenSet {
  /// How many bytes it is sure to have.
  std::optional<Coverage> Least;
  /// The positions of the arguments that determine it, with the shape of the
  /// launch. It has none if anything else does.
  std::optional<std::set<unsigned>> Determinants;
};

/// By the position of each argument that \p Kernel writes through. This spoils
/// the kernel.
std::map<unsigned, WrittenSet> findWrittenSets(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_ANALYSIS_WRITTENSETS_H
