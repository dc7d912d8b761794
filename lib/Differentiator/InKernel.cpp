//===- InKernel.cpp - What a gradient without a launcher needs ------------===//

#include "Differentiator/InKernel.h"

#include "Analysis/PointsTo.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

void refuseCooperation(Function &Entry, Diagnostics &Diags) {
  Entry.walkAll([&](Op &O) {
    if (Diags.hasErrors())
      return;
    if (O.isCollective())
      return Diags.report(Diag::NotInKernel, O.Loc, "threads cooperate here");
    for (Value *V : O.operands())
      if (V->Var && V->Var->Where == Space::Shared)
        return Diags.report(Diag::NotInKernel, O.Loc.Raw ? O.Loc : Entry.Loc,
                            "the shared variable '" + V->Var->Name +
                                "' is not passed as an argument");
  });
}

void refuseTapedRecursion(Function &Gradient, Diagnostics &Diags) {
  if (!Gradient.any([](Op &O) { return O.is(Opcode::Push); }))
    return;
  Gradient.walkAll([&](Op &O) {
    if (O.is(Opcode::Call) && !Diags.hasErrors() &&
        llvm::is_contained(O.Callee->reachable(), O.function()))
      Diags.report(Diag::NotInKernel, O.Loc,
                   "a recursion leaves no room for a tape on the stack");
  });
}

static void detach(Op &Load) {
  Value *Old = Load.result();
  Value *Loaded = Load.addResult(Old->Ty);
  Load.Results = {Loaded};
  Builder After(Load.next());
  After.Loc = Load.Loc;
  Old->replaceWith(After.create(Opcode::Detach, Loaded, Old->Ty)->result());
}

void detachUnlistedInputs(Function &Entry, const std::vector<bool> &Selected) {
  PointsTo Mem(Entry);
  ObjectSet Untouched;
  for (unsigned Id = 0; Id < Mem.size(); ++Id) {
    Value *Root = Mem[Id].Root;
    bool IsListed =
        Root && Root->Owner == Entry.Body && Selected[Root->position()];
    if (Mem[Id].isOutside() && !IsListed)
      Untouched.set(Id);
  }
  Entry.Body->walk([&](Op &O) {
    if (!O.is(Opcode::If))
      Untouched.intersectWithComplement(Mem.effectsOf(O).Writes);
    if (!O.is(Opcode::Load) || !O.result()->Ty->isReal())
      return;
    const ObjectSet &Objects = Mem.targets(O.operand(0));
    if (Untouched.contains(Objects) && Objects.intersects(Mem.total().Writes))
      detach(O);
  });
}

} // namespace clad
