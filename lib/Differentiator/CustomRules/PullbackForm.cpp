//===- PullbackForm.cpp - Brings a pullback into a form that can be split -===//

#include "Differentiator/CustomRules/PullbackForm.h"

#include "Analysis/Control.h"
#include "Canonicalize/Passes.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::rules {
using namespace ir;

ValueSet findTwins(Function &F) {
  ValueSet Twins;
  for (auto [Param, Info] : llvm::zip_equal(F.Body->Args, F.Params))
    if (Info.IsAdjoint && Param->Ty->isPointer())
      Twins.insert(Param);
  for (bool Changed = true; std::exchange(Changed, false);) {
    auto Flow = [&](Value *From, Value *To) {
      Changed |= To->Ty->isPointer() && Twins.contains(From) &&
                 Twins.insert(To).second;
    };
    F.Body->walk([&](Op &O) {
      if (!O.Regions.empty())
        forEachEdge(O, Flow);
      else if (O.is(Opcode::Load) || (O.isPure() && !O.is(Opcode::External)))
        for (Value *V : O.operands())
          Flow(V, O.result());
    });
  }
  return Twins;
}

namespace {

/// Turns `*d += v`, however it is written, into an Accumulate.
class UpdateFinder {
public:
  explicit UpdateFinder(Function &F) : F(F), Mem(F) {
    F.Body->walk([&](Op &O) {
      for (Value *V : O.operands())
        ++Uses[V];
    });
  }

  void run() {
    F.Body->walk([&](Op &O) {
      if (O.is(Opcode::Atomic))
        visitAtomic(O);
      else if (O.is(Opcode::Store) && !O.IsVolatile && isAdjoint(O.operand(0)))
        visitStore(O);
    });
    lowerOwnedUpdates(F, /*MayUseAtomics=*/false);
  }

private:
  bool isAdjoint(Value *Pointer) const {
    return !Mem.allTargets(Pointer, [](auto &O) { return !O.IsAdjoint; });
  }

  // The adjoint of an argument by value is a local, on which an atomic faults.
  void visitAtomic(Op &O) {
    bool IsLocal = Mem.isIn(O.operand(0), Space::Local);
    if (O.kind<AtomicKind>() > AtomicKind::Sub || Uses.contains(O.result()) ||
        !(IsLocal || isAdjoint(O.operand(0))))
      return;
    Builder B(&O);
    Value *V = O.operand(1);
    B.create(Opcode::Accumulate,
             {O.operand(0), O.kind<AtomicKind>() == AtomicKind::Sub
                                ? B.unary(Opcode::Neg, V)
                                : V})
        ->setKind(IsLocal ? Sharing::Owned : Sharing::Unknown);
    O.erase();
  }

  /// The load of \p Element to which \p V adds something, if nothing else uses
  /// it.
  Op *findOld(Value *V, Value *Element) const {
    Op *O = V->Def;
    if (!O || Uses.lookup(V) != 1)
      return nullptr;
    if (O->is(Opcode::Load))
      return O->operand(0) == Element ? O : nullptr;
    if (O->is(Opcode::Math) && O->Text == "fma")
      return findOld(O->operand(2), Element);
    if (!O->is(Opcode::Add) && !O->is(Opcode::Sub) && !O->is(Opcode::Convert))
      return nullptr;
    Op *Left = findOld(O->operand(0), Element);
    return Left || !O->is(Opcode::Add) ? Left : findOld(O->operand(1), Element);
  }

  void visitStore(Op &Store) {
    Op *Load = findOld(Store.operand(1), Store.operand(0));
    if (!Load || Load->Parent != Store.Parent ||
        Load->result()->Ty->isPointer() || Load->result()->Ty->isBool())
      return;
    for (Op *Between = Load; Between != &Store; Between = Between->next())
      if (Between->any([&](Op &O) {
            return O.isCollective() ||
                   (O.is(Opcode::Store) && isAdjoint(O.operand(0)));
          }))
        return;
    // Adding to minus zero changes no number, so it folds.
    Module &M = F.module();
    const Type *Ty = Load->result()->Ty;
    Load->replaceWith(Ty->isReal() ? M.realConstant(Ty, -0.0L)
                                   : M.constant(Ty, 0));
    Store.Code = Opcode::Accumulate;
  }

  Function &F;
  PointsTo Mem;
  llvm::DenseMap<Value *, unsigned> Uses;
};

} // namespace

/// The same place in the primal as the twin \p Pointer, if that is plain.
static Value *primalOf(Builder &B, Value *Pointer, Function &F) {
  if (Pointer->Owner == F.Body) {
    auto Operands =
        llvm::count_if(F.Params, [](auto &P) { return P.IsAdjoint; });
    return F.Body->Args[Pointer->position() - Operands];
  }
  Op *O = Pointer->Def;
  if (!O || !llvm::is_contained({Opcode::Index, Opcode::Field, Opcode::Load},
                                O->Code))
    return nullptr;
  ValueMap Map;
  Value *Base = primalOf(B, O->operand(0), F);
  Map[O->operand(0)] = Base;
  return Base ? B.clone(*O, Map)->result() : nullptr;
}

/// An adjoint always has the shape of its primal. So this reads shapes from the
/// primal and drops changes to them, and fails if one cannot be dropped.
static bool leaveShapesAlone(Function &F) {
  ValueSet Twins = findTwins(F);
  bool Reallocates = false;
  F.Body->walk([&](Op &O) {
    if ((!isAccess(O) && !O.is(Opcode::Free)) || !Twins.contains(O.operand(0)))
      return;
    if (O.is(Opcode::Free))
      return O.erase();
    Builder B(&O);
    const Type *Ty = accessedType(O);
    bool IsShape =
        (Ty->isInt() || Ty->isBool()) && O.operand(0)->definedBy(Opcode::Field);
    if (O.is(Opcode::Load) && IsShape)
      if (Value *Primal = primalOf(B, O.operand(0), F))
        O.setOperand(0, Primal);
    if (!O.is(Opcode::Store) ||
        !(Ty->isPointer() || (IsShape && !O.operand(1)->is(0))))
      return;
    // A `resize` has such a path, which the right size never takes.
    if (Ty->isPointer() && !Twins.contains(O.operand(1))) {
      Reallocates |= O.Parent == F.Body;
      B.inert(
          "::clad::detail::give_up(\"a pullback resizes an adjoint; it must "
          "have the size of its primal\")",
          {});
    }
    O.erase();
  });
  return !Reallocates;
}

/// Whether \p V would be the same if the loop \p L had no effects.
static bool needsNoEffects(Value *V, Op &L, const PointsTo &Mem,
                           ValueSet &Seen) {
  if (isInvariant(V, L) || !Seen.insert(V).second)
    return true;
  auto Recur = [&](Value *Other) {
    return needsNoEffects(Other, L, Mem, Seen);
  };
  if (V->Owner)
    return V->Owner->Parent == &L &&
           (V == Loop(L).iteration() || Recur(Loop(L).next(V->position() - 1)));
  Op &O = *V->Def;
  if (O.is(Opcode::If))
    return Recur(O.operand(0)) && llvm::all_of(O.Regions, [&](Block *Branch) {
             return Recur(Branch->yield()->operand(V->position()));
           });
  if (O.is(Opcode::Load))
    return !Mem.targets(O.operand(0)).intersects(Mem.effectsOf(L).Writes) &&
           Recur(O.operand(0));
  return O.isPure() && llvm::all_of(O.operands(), Recur);
}

/// Has a copy of \p O without effects count its iterations, and \p O count to
/// that.
static void countIterations(Op &O) {
  Module &M = O.module();
  Builder B(&O);
  ValueMap Map;
  Op *Counting = B.clone(O, Map);
  Counting->walk([&](Op &Inner) {
    if (Inner.isPure() || !Inner.Regions.empty() || Inner.is(Opcode::Load) ||
        Inner.is(Opcode::Yield) || Inner.is(Opcode::Alloca))
      return;
    for (Value *V : Inner.Results)
      V->replaceWith(M.undefined(V->Ty));
    Inner.erase();
  });
  Loop L(O);
  Value *Iterations = Loop(*Counting).trips(),
        *Zero = B.constantLike(Iterations, 0);
  unsigned Counter = L.add(Zero);
  Builder End(L.body());
  L.setNext(Counter,
            End.add(L.current(Counter), B.constantLike(Iterations, 1)));
  L.setNext(0, End.binary(Opcode::Lt, L.next(Counter), Iterations));
  O.setOperand(0, B.binary(Opcode::Lt, Zero, Iterations));
}

static void closeInductions(Op &For) {
  Loop L(For);
  Builder Inside(L.body()->front()), After(For.next());
  for (unsigned I = 0; I < L.size(); ++I) {
    std::optional<Induction> Counter = inductionOf(For, I);
    if (!Counter || !Counter->IsUnconditional)
      continue;
    L.current(I)->replaceWith(Counter->at(Inside, L.initial(I), L.iteration()));
    L.final(I)->replaceWith(Counter->at(After, L.initial(I), L.trips()));
    L.erase(I--);
  }
}

static void countLoops(Function &F) {
  raiseLoops(F);
  cleanUp(F);
  PointsTo Mem(F);
  llvm::SmallVector<Op *> Uncounted;
  F.Body->walk([&](Op &O) {
    ValueSet Seen;
    if (O.is(Opcode::While) && !Mem.effectsOf(O).isRepeatable() &&
        needsNoEffects(Loop(O).next(0), O, Mem, Seen))
      Uncounted.push_back(&O);
  });
  for (Op *O : Uncounted)
    countIterations(*O);
  raiseLoops(F);
  F.Body->walk([](Op &O) {
    if (O.is(Opcode::For))
      closeInductions(O);
  });
  cleanUp(F);
}

Function *normalisedPullback(Function &Pullback) {
  Function &F = inlinedCopy(Pullback);
  // Before loads are merged, and again once their addresses are.
  UpdateFinder(F).run();
  if (!leaveShapesAlone(F))
    return nullptr;
  cleanUp(F);
  countLoops(F);
  unrollArrayLoops(F);
  cleanUp(F);
  UpdateFinder(F).run();
  cleanUp(F);
  return &F;
}

/// Makes what is now in \p F use a new local in place of \p Param.
static Value *redirect(Builder &Start, Function &F, Value *Param,
                       const Type *Ty, Value *Offset) {
  Value *Local = Start.allocaOf(Ty);
  Value *Same =
      Offset->is(0) ? Local : Start.index(Local, Offset, F.module().intTy(8));
  for (Op *O = Start.position(); O; O = O->next())
    O->walk([&](Op &Inner) {
      for (auto [I, V] : llvm::enumerate(Inner.operands()))
        if (V == Param)
          Inner.setOperand(I, Same);
    });
  return Local;
}

void copyOperand(Function &F, Value *Param, Value *Whole, const Type *Ty) {
  Builder Start(F.Body->front());
  Value *Offset = Start.distance(Param, Whole);
  Start.copy(redirect(Start, F, Param, Ty, Offset), Whole, Ty);
}

void copyAdjoint(Function &F, Value *Param, bool Writes) {
  const Type *Ty = Param->Ty->Element;
  Module &M = F.module();
  Builder Start(F.Body->front()), End(F.Body);
  Value *Local = redirect(Start, F, Param, Ty, M.constant(M.intTy(), 0));
  Start.zero(Local, Ty);
  auto Move = [&](Builder &B, Value *To, Value *From, Opcode How) {
    B.forEachScalar(
        Ty, {To, From},
        [&](Builder &At, const Type *Part, llvm::ArrayRef<Value *> Elements) {
          if (Part->isReal() || (Part == Ty && Part->isInt()))
            At.create(How,
                      {Elements[0], At.load(Elements[1], Part->Canonical)});
        });
  };
  if (Writes)
    Move(Start, Local, Param, Opcode::Store);
  Move(End, Param, Local, Writes ? Opcode::Store : Opcode::Accumulate);
}

} // namespace clad::rules
