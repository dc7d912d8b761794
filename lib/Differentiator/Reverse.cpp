//===- Reverse.cpp - Builds the reverse sweep -----------------------------===//

#include "Differentiator/Reverse.h"

#include "Analysis/Control.h"
#include "Differentiator/Adjoints.h"
#include "Differentiator/AliasWatch.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/FiniteChecks.h"
#include "Differentiator/Moves.h"
#include "Differentiator/Partials.h"
#include "Differentiator/Shadows.h"
#include "Differentiator/Storage/Fusion.h"
#include "Differentiator/Storage/Preaccumulation.h"
#include "Differentiator/Watches.h"
#include "Host/DeviceSteps.h"
#include "Host/Owners.h"
#include "Host/ParallelSteps.h"
#include "Host/Seeds.h"
#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

class Reverser {
public:
  Reverser(Function &Entry, const std::vector<bool> &Selected,
           const PointsTo &Mem, const Activity &Act, Ownership &Owners,
           RuleSites &Rules, LaunchFacts &Launch, bool Undoes,
           const Options &Opts, Diagnostics &Diags)
      : Entry(Entry), M(Entry.module()), Mem(Mem), Act(Act), Owners(Owners),
        Rules(Rules), Launch(Launch), Undoes(Undoes), Opts(Opts), Diags(Diags),
        Primal(snapshotOf(Entry)),
        Shadow(Entry, Selected, Mem, Act, Launch, Diags),
        Steps(Entry, Mem, Act, Rules, Shadow, Undoes) {}

  Sweeps run() {
    Result.Entry = &Entry;
    watchAliases(Entry, Mem, Act, Rules, Shadow, Launch, Undoes);
    watchSharedAdjoints(Entry, Mem, Act, Rules, Shadow);
    watchOwners(Entry, Primal.getArrayRef(), Mem, Act, Shadow,
                /*IsReverse=*/true);
    Rules.startSweep(Owners, Shadow, Steps, Result);
    std::vector<Function *> Functions = Entry.reachable();
    for (Function *F : llvm::drop_begin(Functions))
      declareHalf(*F);
    for (auto [Forward, Half] : Result.Halves)
      defineHalf(*Forward, *Half);
    defineEntry();
    carrySeeds(Entry, *Result.Reverse, Mem, Shadow);
    return Result;
  }

private:
  static llvm::SetVector<Op *> snapshotOf(Function &Entry) {
    llvm::SetVector<Op *> Ops;
    for (Function *F : Entry.reachable())
      F->Body->walk([&](Op &O) { Ops.insert(&O); });
    return Ops;
  }

  Value *zeroFor(Value *V) { return M.constant(derivativeType(M, V), 0); }

  void contribute(Builder &B, Adjoints &Sums, Value *To, const Adjoint &More) {
    if (Act.isActive(To))
      Sums.add(B, To, More);
  }

  /// \p D, which comes from \p O, after a test if that was asked for.
  Adjoint checked(Builder &B, Adjoint D, Op &O) {
    if (Opts.ChecksFinite && D.V->Ty->isReal())
      checkFinite(B, D.settle(B), O, Entry);
    return D;
  }

  void defineEntry() {
    Result.Reverse = M.createBlock();
    Builder B(Result.Reverse, Entry.Loc);
    Adjoints Sums;
    for (Value *Returned : Entry.Body->yield()->operands())
      contribute(B, Sums, Returned,
                 {M.constant(derivativeType(M, Returned), 1), {}, false});

    reverse(*Entry.Body, B, Sums);
    for (Value *Param : Sums.remaining()) {
      Value *Element = Shadow.adjointParameter(Param);
      accumulate(
          B, Element,
          B.convert(Sums.takeValue(B, Param), Element->Ty->Element->Canonical),
          Entry.IsKernel     ? Sharing::Neighbouring
          : Entry.IsInKernel ? Sharing::Unknown
                             : Sharing::Owned);
    }
  }

  // primal:  results = f(parameters)
  // adjoint: d_parameters = f_reverse(parameters, d_results)
  void declareHalf(Function &F) {
    Function *Half = M.createFunction(F.Name + "_reverse");
    for (Value *Param : F.Body->Args)
      Half->addParam(Param->Ty, Param->Name);
    for (Value *Returned : F.Body->yield()->operands())
      if (Act.isActive(Returned))
        Half->addParam(derivativeType(M, Returned), "d_result");
    F.Name += "_forward";
    Result.Halves.emplace_back(&F, Half);
    HalfOf[&F] = Half;
  }

  void defineHalf(Function &F, Function &Half) {
    Builder B(Half.Body, F.Loc);
    Adjoints Sums;
    unsigned Seed = F.Params.size();
    for (Value *Returned : F.Body->yield()->operands())
      if (Act.isActive(Returned))
        Sums.add(B, Returned, {Half.Body->Args[Seed++]});
    reverse(*F.Body, B, Sums);
    for (Value *Param : F.Body->Args)
      if (Act.isActive(Param))
        Half.Body->yield()->addOperand(Sums.takeValue(B, Param));
  }

  void reverseCall(Op &O, Builder &B, Adjoints &Sums) {
    Block &Callee = *O.Callee->Body;
    Values Operands = O.operands();
    for (auto [I, Returned] : llvm::enumerate(Callee.yield()->operands()))
      if (Act.isActive(Returned))
        Operands.push_back(Sums.takeValue(B, O.result(I)));
    Op *Call = B.create(Opcode::Call, Operands);
    Call->Callee = HalfOf[O.Callee];
    for (auto [I, Param] : llvm::enumerate(Callee.Args))
      if (Act.isActive(Param))
        contribute(B, Sums, O.operand(I),
                   {Call->addResult(derivativeType(M, Param),
                                    adjointName(Param->Name))});
  }

  void reverse(Block &Forward, Builder &B, Adjoints &Sums) {
    std::vector<Op *> Ops = Forward.snapshot();
    for (Op *O : llvm::reverse(Ops)) {
      if (Primal.contains(O)) {
        B.Loc = O->Loc;
        Steps.enter(*O, B);
        reverse(*O, B, Sums);
        Steps.leave(*O, B, Sums);
      }
    }
    for (Op *O : Ops)
      verifyTaken(*O, Sums);
  }

  /// Every adjoint must reach a rule. What a Detach gives is never active, and
  /// so has none.
  void verifyTaken(Op &O, Adjoints &Sums) {
    for (Value *V : O.Results)
      if (Sums.take(V) && !Rules.isModel(O))
        reportLostDerivative(O, Diags);
  }

  void reverse(Op &O, Builder &B, Adjoints &Sums) {
    if (Rules.reverse(O, B, Sums))
      return;
    if (isParallelStep(O))
      return ParallelSteps(Mem, Act, Shadow).reverse(O, B, Sums);
    switch (O.Code) {
    case Opcode::If:
      return reverseIf(O, B, Sums);
    case Opcode::For:
    case Opcode::While:
      if (!applyJacobian(O, B, Sums))
        reverseLoop(O, B, Sums);
      return;
    case Opcode::Call:
      return reverseCall(O, B, Sums);
    case Opcode::Load:
      return reverseLoad(O, B, Sums);
    case Opcode::Store:
      return reverseStore(O, B, Sums);
    case Opcode::Atomic:
      return reverseAtomic(O, B, Sums);
    case Opcode::Shuffle:
      return reverseShuffle(O, B, Sums);
    case Opcode::Tiles:
      return reverseTiles(O, B, Sums);
    case Opcode::Barrier:
    case Opcode::GridBarrier:
    case Opcode::WarpBarrier:
      // What a barrier ordered in the primal, it orders backwards here.
      B.create(O.Code, O.is(Opcode::WarpBarrier) ? O.operands() : Values());
      return;
    case Opcode::Allocate:
      if (Act.hasShadow(O.result()) && !Entry.UsesDevice)
        B.create(Opcode::Free, Shadow.of(O.result()))->Text = "free($0)";
      return;
    case Opcode::Free:
      return markWrite(O, B);
    default:
      if (O.derivativeClass() == DerivativeClass::Partials)
        if (std::optional<Adjoint> D = Sums.take(O.result()))
          for (auto [I, Operand] : llvm::enumerate(O.operands()))
            if (Act.isActive(Operand) && isDifferentiableIn(O, I))
              Sums.add(B, Operand, checked(B, D->through(B, O, I), O));
    }
  }

  void accumulate(Builder &B, Value *Element, Value *V, Sharing Kind) {
    B.create(Opcode::Accumulate, {Element, V})->setKind(Kind);
  }

  /// Runs \p Build on the shadow of \p Pointer, unless that turns out to have
  /// no adjoint. Then the result, if \p Ty asks for one, is 0.
  Value *withShadow(Builder &B, Value *Pointer, const Type *Ty,
                    llvm::function_ref<Value *(Builder &, Value *)> Build) {
    Value *Element = Shadow.of(Pointer);
    if (!Act.isMixed(Pointer))
      return Build(B, Element);
    Op *If = B.createIf(B.binary(Opcode::Ne, Element, Pointer));
    Builder Inside(If->Regions[0], B.Loc);
    Value *V = Build(Inside, Element);
    return Ty ? addIfResult(*If, V, M.constant(Ty, 0)) : nullptr;
  }

  // primal:  v = *p
  // adjoint: *d_p += d_v
  void reverseLoad(Op &O, Builder &B, Adjoints &Sums) {
    Value *D = Sums.takeValue(B, O.result());
    if (D->is(0) || !Act.hasActiveElement(O))
      return;
    checked(B, {D}, O);
    withShadow(B, O.operand(0), nullptr, [&](Builder &In, Value *Element) {
      accumulate(In, Element, In.convert(D, O.result()->Ty),
                 Owners.sharingOf(O));
      return nullptr;
    });
  }

  void markWrite(Op &O, Builder &B) {
    if (O.Role != Role::Phantom)
      Result.Writes.push_back({&O, B.createIf(M.boolean(true))});
  }

  // primal:  *p = v
  // adjoint: d_v += *d_p; *d_p = 0    (the old *p no longer reaches the result)
  void reverseStore(Op &O, Builder &B, Adjoints &Sums) {
    Value *Pointer = O.operand(0), *V = O.operand(1);
    markWrite(O, B);
    if (V->Ty->isPointer() && Act.hasShadow(Pointer) && !Rules.storesShadow(O))
      return storeShadow(O, B);
    if (!Act.hasActiveElement(O) &&
        !(Act.isPunned(O) && Act.hasShadow(Pointer)))
      return;
    Value *D = withShadow(B, Pointer, V->Ty, [&](Builder &In, Value *Element) {
      Op *Take =
          In.create(Opcode::Exchange, {Element, M.constant(V->Ty, 0)}, V->Ty);
      Take->setKind(Owners.sharingOf(O));
      return Take->result();
    });
    contribute(B, Sums, V, checked(B, {B.convert(D, derivativeType(M, V))}, O));
  }

  /// The adjoint object takes the shadow of a pointer in the forward sweep. The
  /// caller's gets its own back in the reverse.
  void storeShadow(Op &O, Builder &B) {
    Value *Pointer = O.operand(0), *New = Shadow.of(O.operand(1));
    Shadow.of(Pointer);
    Builder Forward(&O);
    Value *Old =
        withShadow(Forward, Pointer, New->Ty, [&](Builder &In, Value *Element) {
          Value *Held = In.load(Element, New->Ty);
          In.store(Element, New);
          return Held;
        });
    if (!Rules.restoresShadow(O) && Mem.allTargets(Pointer, [](auto &Object) {
          return !Object.isOutside();
        }))
      return;
    withShadow(B, Pointer, nullptr, [&](Builder &In, Value *Element) {
      In.store(Element, Old);
      return nullptr;
    });
  }

  // primal:  *p += v, atomically
  // adjoint: d_v += *d_p
  void reverseAtomic(Op &O, Builder &B, Adjoints &Sums) {
    Value *V = O.operand(1);
    markWrite(O, B);
    if (!Act.isActive(V) || !Act.hasActiveElement(O))
      return;
    Value *D =
        withShadow(B, O.operand(0), V->Ty, [&](Builder &In, Value *Element) {
          return In.load(Element, V->Ty);
        });
    if (O.kind<AtomicKind>() == AtomicKind::Sub)
      D = B.unary(Opcode::Neg, D);
    Sums.add(B, V, checked(B, {B.convert(D, derivativeType(M, V))}, O));
  }

  void reverseShuffle(Op &O, Builder &B, Adjoints &Sums) {
    Value *D = Sums.takeValue(B, O.result());
    if (D->is(0))
      return;
    Op *Back = B.create(Opcode::Shuffle,
                        {O.operand(0), D, O.operand(2), O.operand(3)}, D->Ty);
    Back->Imm = O.Imm;
    Back->IsReversed = true;
    const Uniformity &Uniform = Owners.uniformity();
    Back->IsDivergent = (Uniform.of(O.operand(2)) | Uniform.of(O.operand(3))) &
                        Uniformity::WithinWarp;
    contribute(B, Sums, O.operand(1), {Back->result()});
  }

  // primal:  c = a b', or c = a'
  // adjoint: d_a += d_c b, d_b += d_c' a, or d_a += d_c'
  void reverseTiles(Op &O, Builder &B, Adjoints &Sums) {
    llvm::SmallVector<Tile, 2> Of = operandTiles(O);
    bool IsProduct = Of.size() == 2;
    Tile Seed{{},
              IsProduct ? Of[0].Rows : Of[0].Columns,
              Of.back().Rows,
              /*IsDerivative=*/true};
    for (Value *V : O.Results)
      Seed.Elements.push_back(Sums.takeValue(B, V));
    if (llvm::all_of(Seed.Elements, [](Value *D) { return D->is(0); }))
      return;
    for (auto [I, To] : llvm::enumerate(Of)) {
      if (llvm::none_of(To.Elements, [&](Value *V) { return Act.isActive(V); }))
        continue;
      Tile Term = IsProduct && I == 0 ? Seed : transpose(B, Seed);
      if (IsProduct)
        Term = multiply(B, Term, transpose(B, Of[1 - I]));
      for (auto [V, D] : llvm::zip_equal(To.Elements, Term.Elements))
        contribute(B, Sums, V, {D});
    }
  }

  void reverseIf(Op &O, Builder &B, Adjoints &Sums) {
    Op *If = B.createIf(O.operand(0));
    Result.Mirrors[&O] = If;
    Builder Branch[] = {Builder(If->Regions[0], B.Loc),
                        Builder(If->Regions[1], B.Loc)};
    Adjoints Inner[2];
    for (auto [I, V] : llvm::enumerate(O.Results))
      if (std::optional<Adjoint> D = Sums.take(V))
        for (unsigned Side : {0, 1})
          contribute(Branch[Side], Inner[Side],
                     O.Regions[Side]->yield()->operand(I), *D);
    llvm::SetVector<Value *> Outer;
    for (unsigned Side : {0, 1}) {
      reverse(*O.Regions[Side], Branch[Side], Inner[Side]);
      Outer.insert_range(Inner[Side].remaining());
    }
    for (Value *V : Outer) {
      Value *Then = Inner[0].takeValue(Branch[0], V);
      Value *Else = Inner[1].takeValue(Branch[1], V);
      Sums.add(B, V,
               {Then == Else
                    ? Then
                    : addIfResult(*If, Then, Else, adjointName(V->Name))});
    }
  }

  // primal:  results = loop(inputs), which also gives its Jacobian J
  // adjoint: d_inputs += d_results J
  bool applyJacobian(Op &O, Builder &B, Adjoints &Sums) {
    if (!Opts.Checkpoints || Entry.UsesDevice)
      return false;
    std::vector<JacobianEntry> Entries = preaccumulate(O, Mem, Act);
    if (Entries.empty())
      return false;
    for (Value *Output : O.Results) {
      Value *D = Sums.takeValue(B, Output);
      for (const JacobianEntry &E : Entries)
        if (E.Output == Output && !D->is(0))
          Sums.add(B, E.Input,
                   {B.convert(B.gate(D, B.mul(D, E.Slope)), E.Input->Ty)});
    }
    return true;
  }

  // The reversed loop carries the adjoint of each carried value, and a sum for
  // each value from outside.
  void reverseLoop(Op &O, Builder &B, Adjoints &Sums) {
    Loop L(O);
    llvm::SmallVector<std::pair<unsigned, Value *>> Carried;
    for (unsigned I = 0; I < L.size(); ++I)
      if (Act.isActive(L.current(I)) || Act.isActive(L.final(I)))
        Carried.emplace_back(I, Sums.takeValue(B, L.final(I)));
    Op *Mirror = O.is(Opcode::For)
                     ? B.createFor(O.operand(0), O.operand(1), O.operand(2),
                                   O.kind<Opcode>())
                     : B.createFor(B.constantLike(L.iteration(), 0), L.trips(),
                                   B.constantLike(L.iteration(), 1));
    Mirror->IsReversed = true;
    Mirror->Unroll = O.Unroll;
    // Code that we cannot see into may be what keeps its threads apart.
    Mirror->IsParallel = O.IsParallel && !O.any([](Op &Inner) {
      return Inner.is(Opcode::Atomic) ||
             (Inner.isOpaque() && !Inner.IsPure && Inner.Role != Role::Watch);
    });
    Result.Mirrors[&O] = Mirror;
    Loop Back(*Mirror);
    Back.variable()->Name = O.is(Opcode::For) ? L.variable()->Name : "trip";
    Builder Inside(Back.body(), B.Loc);
    Adjoints Inner;
    for (auto [I, Seed] : Carried)
      contribute(
          Inside, Inner, L.next(I),
          {Back.current(Back.add(Seed, adjointName(L.current(I)->Name)))});
    reverse(*L.body(), Inside, Inner);
    // The adjoint of a sum is the same in every iteration.
    llvm::SmallVector<unsigned> Unchanged;
    for (auto [J, Entry] : llvm::enumerate(Carried)) {
      Back.setNext(J, Inner.takeValue(Inside, L.current(Entry.first)));
      bool IsSum = Back.next(J) == Back.current(J);
      if (IsSum)
        Unchanged.push_back(J);
      contribute(B, Sums, L.initial(Entry.first),
                 {IsSum ? Entry.second : Back.final(J)});
    }
    for (Value *V : Inner.remaining()) {
      unsigned J = Back.add(zeroFor(V), adjointName(V->Name));
      Back.setNext(J, Inside.add(Back.current(J), Inner.takeValue(Inside, V)));
      Sums.add(B, V, {Back.final(J)});
    }
    for (unsigned J : llvm::reverse(Unchanged)) {
      Back.current(J)->replaceWith(Back.initial(J));
      Back.erase(J);
    }
    if (Unchanged.size() == Carried.size())
      Result.Unordered.insert(&O);
  }

  Function &Entry;
  Module &M;
  const PointsTo &Mem;
  const Activity &Act;
  Ownership &Owners;
  RuleSites &Rules;
  LaunchFacts &Launch;
  bool Undoes;
  const Options &Opts;
  Diagnostics &Diags;
  /// The operations that were there before any shadow was added.
  llvm::SetVector<Op *> Primal;
  Shadows Shadow;
  DeviceSteps Steps;
  Sweeps Result;
  llvm::DenseMap<Function *, Function *> HalfOf;
};

/// Gives every local the whole call to live, as the reverse sweep needs it too.
void hoistLocals(Function &F) {
  Op *First = F.Body->front();
  F.Body->walk([&](Op &O) {
    if (&O == First && O.is(Opcode::Alloca))
      First = O.next();
    else if (O.is(Opcode::Alloca))
      O.moveBefore(First);
  });
}

} // namespace

Sweeps reverseSweep(Function &Entry, const std::vector<bool> &Selected,
                    const PointsTo &Mem, const Activity &Act, Ownership &Owners,
                    RuleSites &Rules, LaunchFacts &Launch, bool Undoes,
                    const Options &Opts, Diagnostics &Diags) {
  Sweeps S = Reverser(Entry, Selected, Mem, Act, Owners, Rules, Launch, Undoes,
                      Opts, Diags)
                 .run();
  removePhantoms(Entry, Mem, Act);
  watchVariables(Act);
  findFused(S, Owners, Opts);
  for (Function *F : Entry.reachable())
    hoistLocals(*F);
  return S;
}

} // namespace clad
