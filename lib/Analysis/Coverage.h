//===- Coverage.h - How many bytes a launch is sure to touch --------------===//
//
// The launcher has a range that holds all that is touched through a pointer. If
// as many different bytes are touched as that range has, it is exact and has no
// gaps.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_COVERAGE_H
#define CLAD_ANALYSIS_COVERAGE_H

#include "Analysis/Injectivity.h"

namespace clad {

struct Coverage {
  LaunchConditions Needs;
  /// A formula among those of Needs: at least so many different bytes.
  Formula Bytes;
};

/// \p Accesses must go to one object. Those that cannot be counted are left
/// out.
std::optional<Coverage> countBytes(AccessModel &Model,
                                   llvm::ArrayRef<ir::Op *> Accesses);

} // namespace clad

#endif // CLAD_ANALYSIS_COVERAGE_H
