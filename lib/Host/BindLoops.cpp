//===- BindLoops.cpp - Prepares the bodies of parallel loops --------------===//

#include "Host/ParallelLoops.h"

#include "Canonicalize/Passes.h"
#include "Differentiator/Inputs.h"
#include "Driver/Pipeline.h"
#include "Host/ParallelSteps.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;

static void refuse(Op &Loop, const char *Why, Diagnostics &Diags) {
  Diags.report(Diag::ActiveExternal, Loop.Loc, Loop.Spelling, Why);
}

/// Removes the front end's tests that the body leaves its copies of the host's
/// objects as they were, and returns whether they hold.
static bool keepsCaptures(Function &Body) {
  PointsTo Mem(Body);
  ObjectSet Changed;
  Body.walkAll([&](Op &O) {
    if (O.Regions.empty() && !O.is(Opcode::Call) && O.Role != Role::Capture)
      Changed |= Mem.effectsOf(O).Writes;
  });
  bool Holds = true;
  Body.Body->walk([&](Op &O) {
    if (O.Role != Role::Capture || !O.is(Opcode::External))
      return;
    Op *Load = O.operand(0)->definedBy(Opcode::Load);
    Holds &= O.operand(0) == O.operand(1) ||
             (Load && Mem.isIn(Load->operand(0), Space::Local) &&
              !Mem.targets(Load->operand(0)).intersects(Changed));
    O.erase();
  });
  return Holds;
}

/// Replaces the start of a sum by 0, and returns whether the body only adds to
/// it. Otherwise the terms of the iterations could not be summed.
static bool onlyAddsToSum(Function &Body) {
  llvm::DenseSet<Value *> Partial;
  Op *Start = nullptr;
  Body.Body->walk([&](Op &O) {
    if (O.Role == Role::Identity)
      Partial.insert((Start = &O)->result());
  });
  if (!Start)
    return true;
  auto IsPartial = [&](Value *V) { return Partial.contains(V); };
  bool Holds = true;
  for (size_t Known = 0;
       std::exchange(Known, Partial.size()) != Partial.size();)
    Body.walkAll([&](Op &O) {
      forEachEdge(O, [&](Value *From, Value *To) {
        if (IsPartial(From))
          Partial.insert(To);
      });
      if (!O.Regions.empty() || O.is(Opcode::Yield) || O.is(Opcode::Call) ||
          llvm::none_of(O.operands(), IsPartial))
        return;
      // A sum that goes through memory is not followed.
      if (!O.isPure())
        return;
      Partial.insert(O.result());
      bool IsOne = llvm::count_if(O.operands(), IsPartial) == 1;
      Holds &= O.is(Opcode::Select) || O.is(Opcode::Convert) ||
               O.is(Opcode::Detach) ||
               (IsOne && (O.is(Opcode::Add) ||
                          (O.is(Opcode::Sub) && IsPartial(O.operand(0))) ||
                          (O.Text == "fma" && IsPartial(O.operand(2)))));
    });
  Start->replaceWith(Body.module().constant(Start->result()->Ty, 0));
  return Holds;
}

/// Makes an argument of each variable of the host that the body names.
static void passVariables(Op &O) {
  ParallelLoop L(O);
  Module &M = O.module();
  llvm::SetVector<Value *> Variables;
  L.body().walkAll([&](Op &Inner) {
    for (Value *V : Inner.operands())
      if (V->Var && !V->Var->IsConst && !Inner.is(Opcode::External))
        Variables.insert(V);
  });
  for (Value *V : Variables) {
    if (V->Var->Side != Global::Host) {
      if (mayHoldReals(V->Var->Ty))
        O.setUnknown("it uses the device variable '" + V->Var->Name +
                     "'; keep that in a View");
      continue;
    }
    auto Own = passEverywhere(L.body(), L.body().addParam(V->Ty, V->Var->Name));
    L.body().walkAll([&](Op &Inner) {
      for (auto [I, Operand] : llvm::enumerate(Inner.operands()))
        if (Operand == V)
          Inner.setOperand(I, Own[Inner.function()][0]);
    });
    L.add(V, M.constant(M.intTy(64, false),
                        static_cast<int64_t>(V->Var->Ty->Size)));
  }
}

/// The mark on a pointer to something non-differentiable goes into the body.
static void moveMarksInside(Op &O) {
  ParallelLoop L(O);
  for (unsigned I = 0; I < L.size(); ++I) {
    Op *Mark = L.argument(I)->definedBy(Opcode::Detach);
    if (!Mark || !L.argument(I)->Ty->isPointer())
      continue;
    O.setOperand(ParallelLoop::positionOf(I), Mark->operand(0));
    Builder Start(L.body().Body->front());
    changeParameter(Start, L.parameter(I), [](Builder &B, Value *V) {
      return B.unary(Opcode::Detach, V);
    });
  }
}

/// Cuts off the numbers that only steer the body, as sizes do. The host could
/// not tell, and takes all that a loop reads to reach all that it writes.
static void detachSteering(Op &O, const Activity &Act) {
  ParallelLoop L(O);
  for (unsigned I = 0; I < L.size(); ++I)
    if (Value *V = L.argument(I);
        !V->Ty->isPointer() && V->block() && !V->Ty->isBool() &&
        !V->definedBy(Opcode::Detach) && V->Ty->isInt() &&
        !Act.isActive(L.parameter(I)))
      O.setOperand(ParallelLoop::positionOf(I),
                   Builder(&O).unary(Opcode::Detach, V));
}

/// Whether reals, or their bits, are in memory that the host takes for
/// integers.
static bool keepsRealsAsIntegers(Op &O, const PointsTo &Mem,
                                 const Activity &Act) {
  ParallelLoop L(O);
  ObjectSet Integers;
  for (unsigned I = 0; I < L.size(); ++I)
    if (Value *V = L.parameter(I);
        V->Ty->isPointer() && !mayHoldReals(V->Ty->Element))
      Integers |= Mem.targets(V);
  return L.body().any([&](Op &Inner) {
    return isAccess(Inner) &&
           Mem.targets(Inner.operand(0)).intersects(Integers) &&
           (accessedType(Inner)->isReal() ||
            (!Inner.is(Opcode::Load) && Act.isTainted(Inner.operand(1))));
  });
}

static void bind(Op &O, PassRunner &Passes) {
  ParallelLoop L(O);
  Diagnostics &Diags = Passes.Diags;
  O.Callee = cloneFunction(L.body());
  moveMarksInside(O);
  if (L.body().any([](Op &Inner) {
        return Inner.Role == Role::Parallel || Inner.Role == Role::Fresh;
      }))
    return refuse(
        O,
        "its body allocates a View or starts another loop; do that outside it",
        Diags);
  O.Callee = cloneProgram(preparePrimal(L.body(), Passes.Opts, Diags));
  Function &Body = L.body();
  // A body only borrows the host's Views.
  Body.walkAll([](Op &Inner) {
    if (countsReference(Inner))
      Inner.erase();
  });
  Passes.IsStep = true;
  prepareTangent(Body, Passes);
  if (Diags.hasErrors())
    return;
  if (!keepsCaptures(Body))
    return refuse(O,
                  "its body changes an object that it shares with the other "
                  "iterations; keep what it writes in a View",
                  Diags);
  if (!onlyAddsToSum(Body))
    return refuse(O,
                  "its body does more than add to the sum; pass a reducer, "
                  "such as Kokkos::Max",
                  Diags);
  passVariables(O);
  Passes.run(Pass::CleanUp, Body);
  describeLoop(O);

  PointsTo Mem(Body);
  std::vector<bool> All(L.rank());
  All.resize(Body.Params.size(), true);
  Activity Act(Body, Mem, All);
  if (keepsRealsAsIntegers(O, Mem, Act))
    return refuse(O,
                  "its body keeps floating-point values in memory of integers "
                  "or bytes; make "
                  "an unmanaged View of floating-point values outside the loop",
                  Diags);
  detachSteering(O, Act);
  // Neither the extent nor the adjoint of such memory is known.
  bool IsIndirect = Body.any([&](Op &Inner) {
    return Inner.is(Opcode::Store) && Inner.operand(1)->Ty->isPointer() &&
           !Mem.isIn(Inner.operand(0), Space::Local);
  });
  for (unsigned Id : Mem.total().Reads | Mem.total().Writes)
    IsIndirect |= Mem[Id].Kind == MemoryObject::Nested;
  if (IsIndirect)
    O.setUnknown(
        "its body finds or stores a View or a pointer in memory; capture "
        "that View itself");
}

void bindParallelLoops(Function &Entry, PassRunner &Passes) {
  std::vector<Op *> Loops;
  Entry.walkAll([&](Op &O) {
    if (O.Role == Role::Parallel)
      Loops.push_back(&O);
  });
  for (Op *O : Loops) {
    while (!O->Loc.Raw && O->Loc.InlinedAt)
      O->Loc = O->Loc.InlinedAt->Call;

    // A tangent is prepared again for its gradient.
    if (O->Callee->IsInKernel)
      continue;
    bind(*O, Passes);
    if (Passes.Diags.hasErrors())
      return;
    O->Callee->IsInKernel = true;
    placeWithin(*O->Callee->Body, *O);
  }
}

} // namespace clad
