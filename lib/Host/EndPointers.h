//===- EndPointers.h - Arguments that point past their data ---------------===//
//
// The runtime finds an allocation from a pointer into it. A reverse iterator
// holds the end of its data, which on a GPU may be the start of other data.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_ENDPOINTERS_H
#define CLAD_HOST_ENDPOINTERS_H

#include "Analysis/KernelUses.h"

namespace clad {

/// Makes \p Kernel expect the address of the byte before, in each parameter
/// from which it only counts backwards. These are marked in \p Uses.
void retractEndPointers(ir::Function &Kernel, KernelUses &Uses);

} // namespace clad

#endif // CLAD_HOST_ENDPOINTERS_H
