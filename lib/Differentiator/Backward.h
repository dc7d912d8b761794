//===- Backward.h - What a kernel must be to run after its primal ---------===//

#ifndef CLAD_DIFFERENTIATOR_BACKWARD_H
#define CLAD_DIFFERENTIATOR_BACKWARD_H

#include "Analysis/LaunchFacts.h"
#include "Support/Diagnostics.h"

namespace clad {

/// Refuses a \p Kernel that needs what it overwrites, or has adjoints whose
/// extents the launcher cannot know.
void checkBackward(ir::Function &Kernel, const std::vector<bool> &Selected,
                   Diagnostics &Diags);

/// How much of each selected argument \p Kernel is sure to read, or to write if
/// it reads none.
std::map<unsigned, Coverage> countReads(ir::Function &Kernel,
                                        const std::vector<bool> &Selected);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_BACKWARD_H
