//===- Primal.h - A kernel of the user's, written again from its IR -------===//

#ifndef CLAD_EXPORT_PRIMAL_H
#define CLAD_EXPORT_PRIMAL_H

#include "IR/IR.h"

namespace clad::exporter {

/// The definition of a kernel \p Name that takes and does the same as the
/// lowered \p Kernel, which is not changed. Empty if that is not all in the IR.
std::string definePrimal(ir::Function &Kernel, llvm::StringRef Name);

} // namespace clad::exporter

#endif // CLAD_EXPORT_PRIMAL_H
