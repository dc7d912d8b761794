//===- SecondNames.h - Arguments that must not be one buffer --------------===//
//
// Derivatives follow the name under which a buffer is used. So they are lost if
// a function writes under one name and then reads under another, unless the two
// share an adjoint. A launcher makes the same test for a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_SECONDNAMES_H
#define CLAD_ANALYSIS_SECONDNAMES_H

#include "Analysis/Activity.h"

#include <set>

namespace clad {

/// Pairs of objects of the host function \p Entry, the lower number first. Each
/// is what an argument points to, or a pointer at a known place in a record
/// that an argument points to.
std::set<std::pair<unsigned, unsigned>>
findSecondNames(ir::Function &Entry, const Memory &Mem, const Activity &Act);

} // namespace clad

#endif // CLAD_ANALYSIS_SECONDNAMES_H
