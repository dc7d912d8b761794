//===- ParallelSteps.cpp - Parallel loops in both modes -------------------===//

#include "Host/ParallelSteps.h"

#include "Canonicalize/Passes.h"
#include "Differentiator/Forward.h"
#include "Differentiator/Partials.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

void describeLoop(Op &O) {
  ParallelLoop L(O);
  Function &Body = L.body();
  llvm::DenseSet<Value *> Used;
  Body.Body->walk([&](Op &Inner) { Used.insert_range(Inner.operands()); });
  PointsTo Mem(Body);
  for (unsigned I = L.size(); I-- > 0;) {
    if (Used.contains(L.parameter(I))) {
      ObjectSet Objects = Mem.reachableFrom(L.parameter(I));
      bool Reads = Objects.intersects(Mem.total().Reads);
      bool Writes = Objects.intersects(Mem.total().Writes);
      bool IsPlain = Objects.count() == 1;
      L.effect(I) =
          Writes  ? (Reads || !IsPlain ? Effect::ReadWrite : Effect::Write)
          : Reads ? Effect::Read
                  : Effect::None;
      continue;
    }
    Body.Body->Args.erase(Body.Body->Args.begin() + L.rank() + I);
    Body.Params.erase(Body.Params.begin() + L.rank() + I);
    O.Effects.erase(&L.effect(I), &L.effect(I) + 2);
    O.eraseOperand(ParallelLoop::positionOf(I));
    O.eraseOperand(ParallelLoop::positionOf(I));
  }
}

void markAsIteration(Function &Body) {
  Body.IsInKernel = true;
  Body.Original =
      Body.module().createGlobal({{}, {}, Body.module().voidTy()})->Var;
}

bool ParallelSteps::isActive(Value *V) const {
  return V->Ty->isPointer() ? Act.hasActiveElement(Mem.targets(V), false)
                            : Act.isActive(V);
}

std::vector<bool> ParallelSteps::selection(Op &O) const {
  ParallelLoop L(O);
  std::vector<bool> Selected(L.rank());
  bool HasOutput =
      llvm::any_of(O.Results, [&](Value *V) { return isActive(V); });
  for (unsigned I = 0; I < L.size(); ++I) {
    const Type *Ty = L.parameter(I)->Ty;
    Selected.push_back(isActive(L.argument(I)) &&
                       (!Ty->isPointer() || (L.effect(I) != Effect::None &&
                                             mayHoldReals(Ty->Element))));
    HasOutput |= Selected.back() && L.writes(I);
  }
  return HasOutput ? Selected : std::vector<bool>();
}

// A body does not test its shadows, so memory without an adjoint gets one that
// nothing else uses.
Value *ParallelSteps::shadowOf(Value *Pointer, Op &Step) {
  Value *Known = Shadow.of(Pointer);
  if (!Act.isMixed(Pointer))
    return Known;
  Builder B(&Step);
  return B.guarded(
      B.binary(Opcode::Eq, Known, Pointer),
      [&](Builder &In) {
        Op *Spare = In.create(Opcode::Scratch, Pointer, Known->Ty);
        Spare->Text = Step.function()->UsesDevice ? "program.adjoint_of($0)"
                                                  : "scratch.adjoint_of($0)";
        return Spare->result();
      },
      Known);
}

/// Repeats the transfer \p Step between other buffers.
static void transfer(Builder &B, Op &Step, Value *To, Value *From) {
  ValueMap Unchanged;
  B.clone(Step, Unchanged)->setOperands({To, From, Step.operand(2)});
}

void ParallelSteps::reverse(Op &O, Builder &B, Adjoints &Sums) {
  Module &M = B.module();
  // primal:  to = from, which nothing else reads
  // adjoint: d_from = d_to; d_to = 0
  if (O.Role == Role::Transfer) {
    if (!isActive(O.operand(0)))
      return;
    Value *To = shadowOf(O.operand(0), O);
    if (isActive(O.operand(1)))
      transfer(B, O, shadowOf(O.operand(1), O), To);
    return transfer(B, O, To, B.constantLike(To, 0));
  }

  ParallelLoop L(O);
  std::vector<bool> Selected = selection(O);
  if (Selected.empty())
    return;
  llvm::SmallVector<int64_t, 0> Marks = {M.freshId()};
  Values Operands, Shadowed, Numbers;
  for (unsigned I = 0; I < L.size(); ++I) {
    Value *V = L.argument(I);
    Marks.push_back(Selected[L.rank() + I]);
    Operands.push_back(V->Ty->isPointer() ? M.constant(V->Ty, 0) : V);
    if (Selected[L.rank() + I] && V->Ty->isPointer())
      Shadowed.push_back(shadowOf(V, O));
    else if (Selected[L.rank() + I])
      Numbers.push_back(V);
  }
  for (Value *Result : O.Results) {
    Marks.push_back(isActive(Result));
    if (isActive(Result))
      Operands.push_back(Sums.takeValue(B, Result));
  }

  ValueMap Unchanged;
  Op *Remember = Builder(&O).clone(O, Unchanged);
  Remember->Results.clear();
  Remember->Role = Role::Remember;
  Remember->Data = Marks;
  Operands.insert(Operands.begin(),
                  Remember->addResult(M.intTy(64, false), "loop"));
  EffectList Effects(Operands.size(), Effect::None);
  Effects.append(Shadowed.size(), Effect::ReadWrite);
  Operands.append(Shadowed);
  Op *Reversed = B.inert("", Operands, nullptr, Effects);
  Reversed->Role = Role::Reversed;
  Reversed->Data = Marks;
  for (Value *V : Numbers)
    Sums.add(B, V, {Reversed->addResult(derivativeType(M, V))});
}

Values ParallelSteps::forward(Op &O,
                              llvm::function_ref<Value *(Value *)> TangentOf,
                              Diagnostics &Diags) {
  Module &M = O.module();
  if (O.Role == Role::Transfer) {
    Value *To = O.operand(0), *From = O.operand(1);
    if (isActive(To)) {
      From = isActive(From) ? shadowOf(From, O) : M.constant(From->Ty, 0);
      To = shadowOf(To, O);
      Builder Before(&O);
      transfer(Before, O, To, From);
    }
    return {};
  }

  ParallelLoop L(O);
  std::vector<bool> Selected = selection(O);
  Values Tangents(O.Results.size());
  if (Selected.empty())
    return Tangents;
  Function &Body = *(O.Callee = cloneProgram(L.body()));
  markAsIteration(Body);
  LaunchFacts Unused;
  Values Terms = pushTangents(Body, {Selected}, Unused, Diags);
  if (Diags.hasErrors())
    return Tangents;
  Body.Params.assign(Body.Params.size(), {});
  Body.Original = nullptr;

  // The body takes the tangents of pointers first.
  unsigned Count = L.size();
  for (bool IsPointer : {true, false}) {
    for (unsigned I = 0; I < Count; ++I) {
      Value *V = L.argument(I);
      if (Selected[L.rank() + I] && V->Ty->isPointer() == IsPointer)
        L.add(IsPointer ? shadowOf(V, O)
                        : Builder(&O).convert(TangentOf(V), M.realTy()),
              L.bytes(I));
    }
  }
  for (auto [I, Term] : llvm::enumerate(Terms)) {
    if (!isActive(O.result(I)))
      continue;
    Body.Body->yield()->addOperand(Term);
    Tangents[I] = O.addResult(Term->Ty);
  }
  cleanUp(Body);
  describeLoop(O);
  return Tangents;
}

} // namespace clad
