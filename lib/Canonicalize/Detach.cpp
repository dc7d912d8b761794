//===- Detach.cpp - Makes constants of what a marked pointer leads to -----===//

#include "Analysis/PointsTo.h"
#include "Canonicalize/Passes.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

using Flows = std::vector<std::pair<Value *, Value *>>;

/// The pointers that can only be derived from \p Marks.
static llvm::DenseSet<Value *> derivedFrom(llvm::ArrayRef<Op *> Marks,
                                           const Flows &Edges) {
  llvm::DenseSet<Value *> Derived;
  for (Op *Mark : Marks)
    Derived.insert(Mark->result());
  for (bool Changed = true; std::exchange(Changed, false);)
    for (auto [From, To] : Edges)
      Changed |= Derived.contains(From) && Derived.insert(To).second;
  for (bool Changed = true; std::exchange(Changed, false);)
    for (auto [From, To] : Edges)
      Changed |= !Derived.contains(From) && !From->isConstant() &&
                 !From->isUndefined() && Derived.erase(To);
  return Derived;
}

static void detachOperand(Op &O, unsigned I) {
  O.setOperand(I, Builder(&O).unary(Opcode::Detach, O.operand(I)));
}

static void detachResult(Op &Load) {
  Builder Before(&Load);
  ValueMap Unchanged;
  Value *Loaded = Before.clone(Load, Unchanged)->result();
  Load.replaceWith(Before.unary(Opcode::Detach, Loaded));
}

/// Moves the marks from pointers to the numbers behind them, as far as it can
/// follow them. Returns whether there were any.
static bool moveMarks(Function &Entry) {
  std::vector<Op *> Ops, Marks;
  Flows Edges;
  auto Flow = [&](Value *From, Value *To) {
    if (From->Ty->isPointer() && To->Ty->isPointer())
      Edges.emplace_back(From, To);
  };
  for (Function *F : Entry.reachable())
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::Detach) && O.result()->Ty->isPointer())
        return Marks.push_back(&O);
      Ops.push_back(&O);
      forEachEdge(O, Flow);
      if (O.is(Opcode::Load) || (O.isPure() && !O.is(Opcode::External)))
        for (Value *V : O.operands())
          Flow(V, O.result());
    });
  if (Marks.empty())
    return false;

  llvm::DenseSet<Value *> Marked = derivedFrom(Marks, Edges), Mixed;
  for (auto [From, To] : Edges)
    if (Marked.contains(From) && !Marked.contains(To))
      Mixed.insert(From);
  for (Op *O : Ops) {
    if (!isAccess(*O)) {
      for (auto [I, V] : llvm::enumerate(O->operands()))
        if ((O->isOpaque() ? Marked : Mixed).contains(V))
          detachOperand(*O, I);
      continue;
    }
    unsigned Last = O->numOperands() - 1;
    bool IsThroughMark = Marked.contains(O->operand(0));
    bool IsOfPointer = accessedType(*O)->isPointer();
    if (O->is(Opcode::Load)) {
      if (IsThroughMark && !IsOfPointer)
        detachResult(*O);
    } else if (IsOfPointer ? !IsThroughMark && Marked.contains(O->operand(Last))
                           : IsThroughMark) {
      detachOperand(*O, Last);
    }
  }
  for (Op *Mark : Marks)
    Mark->replaceWith(Mark->operand(0));
  return true;
}

void resolveDetachedPointers(Function &Entry) {
  // A local whose address was marked can now become values, and a marked
  // pointer that it held can then be followed too.
  for (bool Promoted = true; Promoted && moveMarks(Entry);) {
    Promoted = false;
    for (Function *F : Entry.reachable())
      Promoted |= promoteLocals(*F);
  }
}

} // namespace clad
