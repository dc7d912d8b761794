//===- Refusals.cpp - Checks between the passes ---------------------------===//

#include "Driver/Refusals.h"

#include "Analysis/KernelUses.h"
#include "Differentiator/InKernel.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

void refuseCollectivesInCallees(Function &Entry, Diagnostics &Diags) {
  std::vector<Function *> Functions = Entry.reachable();
  for (Function *F : llvm::drop_begin(Functions))
    F->Body->walk([&](Op &O) {
      if (O.isCollective() && !F->Custom && !Diags.hasErrors())
        Diags.report(Diag::CollectiveInCall, O.Loc, F->Name);
    });
}

void refuseEscapingLocals(Function &Entry, Diagnostics &Diags) {
  if (Diags.hasErrors())
    return;
  PointsTo Mem(Entry);
  for (Function *F : Entry.reachable())
    F->Body->walk([&](Op &O) {
      if (!O.is(Opcode::Push))
        return;
      for (Value *V : O.operands())
        if (!Mem.allTargets(V, [&](const MemoryObject &Object) {
              return Object.Kind != MemoryObject::Local ||
                     Object.Root->Def->function() == &Entry;
            }))
          Diags.report(Diag::EscapingLocal, O.Loc,
                       llvm::StringRef(F->Name).rsplit('_').first);
    });
}

void refuseUnrepeatable(Function &Kernel, Diagnostics &Diags) {
  if (Op *O = findUnrepeatable(Kernel))
    Diags.report(Diag::UnrepeatableKernel, O->Loc, Kernel.Name,
                 O->is(Opcode::Atomic) ? "'" + O->Spelling + "'" : O->Spelling);
}

void checkGradientInKernel(Function &Entry, const Options &Opts,
                           Diagnostics &Diags) {
  if (!Diags.hasErrors())
    refuseTapedRecursion(Entry, Diags);
  if (Opts.Deterministic)
    Diags.report(
        Diag::MayVary, Entry.Loc,
        "a gradient inside a kernel adds atomically to adjoints that threads "
        "share; request the gradient of the whole kernel");
}

} // namespace clad
