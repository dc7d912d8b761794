//===- WholeProgram.h - One analysis of host code and its kernels ---------===//
//
// It is made on a model of the program, in which each launch calls its own copy
// of the kernel and each copy is a load and a store. The ordinary analyses then
// follow activity and aliasing through both.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_HOST_WHOLEPROGRAM_H
#define CLAD_HOST_WHOLEPROGRAM_H

#include "Analysis/LaunchFacts.h"
#include "Support/Diagnostics.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

class PassRunner;

/// What holds of a kernel at all of its launches.
struct LaunchedKernel {
  /// With its callees inlined, and with copies of those that are not.
  ir::Function *Kernel = nullptr;
  ir::Op *FirstLaunch = nullptr;
  /// Whether it writes anything that carries derivatives.
  bool IsActive = false;
  std::vector<bool> Selected;
  /// If it is launched in a loop: the arguments whose memory a loop writes.
  std::set<unsigned> Overwritten;
  LaunchFacts Facts;
};

struct WholeProgram {
  /// By the Callee of their launches.
  llvm::MapVector<ir::Function *, LaunchedKernel> Kernels;
  /// The device's variables that the program uses and the host can name, with
  /// their flows; see Host/Flows.h.
  llvm::MapVector<ir::Global *, int64_t> Variables;
};

/// Analyses \p Host, and tells its steps and the device's variables what was
/// found. Faults of host code go to \p Passes, and those of kernels to
/// \p KernelDiags.
WholeProgram analyseProgram(ir::Function &Host,
                            const std::vector<bool> &Selected,
                            PassRunner &Passes, Diagnostics &KernelDiags);

} // namespace clad

#endif // CLAD_HOST_WHOLEPROGRAM_H
