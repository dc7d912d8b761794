//===- BindLaunches.h - Turns launches of known kernels into steps --------===//

#ifndef CLAD_CANONICALIZE_BINDLAUNCHES_H
#define CLAD_CANONICALIZE_BINDLAUNCHES_H

#include "IR/IR.h"

#include "llvm/ADT/DenseMap.h"

namespace clad {

class LaunchBinder {
public:
  /// If \p O is a launch whose kernel is known, or one of several that are,
  /// replaces it and returns true. Records are passed as their scalars, so that
  /// each has an activity and an adjoint of its own.
  bool bind(ir::Op &O);

private:
  ir::Function *flattened(ir::Function &Kernel);

  llvm::DenseMap<ir::Function *, ir::Function *> Flattened;
};

} // namespace clad

#endif // CLAD_CANONICALIZE_BINDLAUNCHES_H
