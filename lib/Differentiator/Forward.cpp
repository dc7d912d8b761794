//===- Forward.cpp - Carries tangents beside the values -------------------===//
//
// Tangents in memory are found as adjoints are; see Shadows.h. Each operation
// on a tangent directly follows the primal's, so whatever orders the primal's
// threads orders the tangents too.
//
// Note [Tangent gates]. A tangent of 0 gates its products, as an adjoint does
// (Note [Gates]). The mirror image is a slope of 0 that meets an infinite
// tangent, as in `w * sqrt(x)` where both are 0. So a tangent that has passed a
// singular slope is unbounded, and each later slope gates it.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Forward.h"

#include "Analysis/Messages.h"
#include "Analysis/SharedLayout.h"
#include "Differentiator/Adjoints.h"
#include "Differentiator/AliasWatch.h"
#include "Differentiator/CustomRules/Sites.h"
#include "Differentiator/Inputs.h"
#include "Differentiator/Moves.h"
#include "Differentiator/Partials.h"
#include "Differentiator/Shadows.h"
#include "Differentiator/Watches.h"
#include "Host/MessageSteps.h"
#include "Host/Owners.h"
#include "Host/ParallelSteps.h"
#include "Host/Seeds.h"
#include "Host/TangentSteps.h"
#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

namespace clad {
using namespace ir;

static std::vector<Op *> operationsOf(Function &Entry) {
  std::vector<Op *> Ops;
  Entry.walkAll([&](Op &O) { Ops.push_back(&O); });
  return Ops;
}

/// The values whose tangents may be infinite though those of the inputs are
/// not.
static llvm::DenseSet<Value *> findUnbounded(llvm::ArrayRef<Op *> Ops,
                                             const PointsTo &Mem,
                                             const Activity &Act) {
  llvm::DenseSet<Value *> Found;
  ObjectSet Holders;
  for (bool Changed = true; std::exchange(Changed, false);) {
    auto Flow = [&](Value *From, Value *To) {
      Changed |= Found.contains(From) && Found.insert(To).second;
    };
    for (Op *O : Ops) {
      forEachEdge(*O, Flow);
      if (O->is(Opcode::Load)) {
        if (Mem.targets(O->operand(0)).intersects(Holders))
          Changed |= Found.insert(O->result()).second;
      } else if (isAccess(*O) && Found.contains(O->operand(1))) {
        Changed |= Holders |= Mem.targets(O->operand(0));
      }
      for (auto [I, V] : llvm::enumerate(O->operands())) {
        if (!Act.isActive(V) || !isDifferentiableIn(*O, I))
          continue;
        for (Value *Result : O->Results)
          Flow(V, Result);
        if (O->isPure() && (slopeOf(*O, I) == Slope::Singular ||
                            (O->is(Opcode::Div) && I == 1)))
          Changed |= Found.insert(O->result()).second;
      }
    }
  }
  return Found;
}

namespace {

class TangentBuilder {
public:
  TangentBuilder(Function &Entry, const Direction &Along, const PointsTo &Mem,
                 const Activity &Act, LaunchFacts &Launch, Diagnostics &Diags)
      : Entry(Entry), M(Entry.module()), Along(Along), Mem(Mem), Act(Act),
        Diags(Diags), Ops(operationsOf(Entry)), Primal(Ops.begin(), Ops.end()),
        Unbounded(findUnbounded(Ops, Mem, Act)),
        Shadow(Entry, passedByAddress(), Mem, Act, Launch, Diags) {}

  Values run(RuleSites &Rules, LaunchFacts &Launch) {
    if (!Along.IsPlain)
      watchAliases(Entry, Mem, Act, Rules, Shadow, Launch, /*Undoes=*/false);
    watchOwners(Entry, Ops, Mem, Act, Shadow, /*IsReverse=*/false);
    Rules.bind(Shadow);
    seedParameters();
    std::vector<Function *> Functions = Entry.reachable();
    for (Function *F : llvm::drop_begin(Functions))
      declareTangents(*F);
    for (Function *F : Functions)
      visit(*F->Body);
    for (Function *F : llvm::drop_begin(Functions))
      for (unsigned I : ActiveResults.lookup(F))
        F->Body->yield()->addOperand(yielded(*F->Body, I));
    if (Entry.UsesDevice)
      describeTangentSteps(Entry, Ops, Mem, Act, Shadow, Rules,
                           [&](Builder &B, Value *V) { return of(B, V); });
    else if (!Entry.isOnDevice())
      separateScratch();
    keepTangents(Entry, Mem, Shadow);
    if (Along.PassesMessages)
      MessageSteps(Mem, Act, Shadow, /*Undoes=*/false)
          .describeAll(Entry, /*IsForward=*/true);

    Values Results;
    for (unsigned I = 0; I < Entry.Body->yield()->numOperands(); ++I)
      Results.push_back(yielded(*Entry.Body, I));
    return Results;
  }

private:
  std::vector<bool> passedByAddress() const {
    std::vector<bool> Listed = Along.Selected;
    for (unsigned I = 0; Entry.Original && I < Listed.size(); ++I)
      Listed[I] = Listed[I] && Entry.Body->Args[I]->Ty->isPointer();
    return Listed;
  }

  void seedParameters() {
    if (Along.Unit)
      Tangents[Along.Unit] = {M.constant(derivativeType(M, Along.Unit), 1),
                              {},
                              /*MayVanish=*/false};
    Builder B(Entry.Body->front());
    for (auto [I, IsSelected] : llvm::enumerate(Along.Selected)) {
      Value *Param = Entry.Body->Args[I];
      if (!IsSelected || Param->Ty->isPointer())
        continue;
      Value *Given = Entry.Original
                         ? Entry.addParam(M.realTy(), adjointName(Param->Name))
                         : B.load(Shadow.adjointParameter(Param), Param->Ty);
      if (Act.isActive(Param))
        Tangents[Param] = {B.convert(Given, derivativeType(M, Param))};
    }
  }

  void declareTangents(Function &F) {
    for (auto [I, Param] : llvm::enumerate(Values(F.Body->Args))) {
      if (!Act.isActive(Param))
        continue;
      ActiveParameters[&F].push_back(I);
      Tangents[Param] = {
          F.addParam(derivativeType(M, Param), adjointName(Param->Name))};
    }
    for (auto [I, V] : llvm::enumerate(F.Body->yield()->operands()))
      if (Act.isActive(V))
        ActiveResults[&F].push_back(I);
    if (ActiveParameters.contains(&F) || ActiveResults.contains(&F))
      F.Name += "_pushforward";
  }

  /// The tangent of the number \p V.
  Value *of(Builder &B, Value *V) {
    auto Known = Tangents.find(V);
    return Known == Tangents.end() ? M.constant(derivativeType(M, V), 0)
                                   : Known->second.settle(B);
  }

  Value *yielded(Block &From, unsigned I) {
    Builder End(From.yield());
    return of(End, From.yield()->operand(I));
  }

  void define(Builder &B, Value *V, Adjoint Tangent) {
    Tangent.V = B.convert(Tangent.V, derivativeType(M, V));
    if (Tangent.V->is(0))
      return;
    if (Tangent.V->Name.empty() && Tangent.V->block() && Tangent.Gates.empty())
      Tangent.V->Name = adjointName(V->Name);
    Tangents[V] = std::move(Tangent);
  }

  void visit(Block &B) {
    for (Op *O : B.snapshot())
      if (Primal.contains(O) && !O->is(Opcode::Yield) && !O->IsCovered) {
        if (!hasRule(*O) &&
            llvm::any_of(O->Results, [&](Value *V) { return Act.isActive(V); }))
          reportLostDerivative(*O, Diags);
        visit(*O);
      }
  }

  void visit(Op &O) {
    Builder After(O.next());
    After.Loc = O.Loc;
    if (isParallelStep(O))
      return visitParallel(O, After);
    switch (O.Code) {
    case Opcode::If:
      return visitIf(O);
    case Opcode::For:
    case Opcode::While:
      return visitLoop(O);
    case Opcode::Call:
      return visitCall(O);
    case Opcode::Load:
      return visitLoad(O, After);
    case Opcode::Store:
    case Opcode::Atomic:
      return visitWrite(O, After);
    case Opcode::Allocate:
      return visitAllocate(O);
    case Opcode::Free:
      return visitFree(O, After);
    case Opcode::Shuffle:
      if (Tangents.contains(O.operand(1)) && Act.isActive(O.result()))
        define(After, O.result(),
               {mirror(After, O, O.operand(0), of(After, O.operand(1)))});
      return;
    case Opcode::Tiles:
      return visitTiles(O, After);
    default:
      if (O.derivativeClass() == DerivativeClass::Partials &&
          Act.isActive(O.result()))
        visitArithmetic(O, After);
    }
  }

  // primal:  y = f(x...)
  // tangent: d_y = the sum of d_x times the slope of f in x
  void visitArithmetic(Op &O, Builder &B) {
    Adjoints Sum;
    for (auto [I, V] : llvm::enumerate(O.operands()))
      if (Tangents.contains(V) && isDifferentiableIn(O, I))
        Sum.add(B, O.result(), term(B, O, I));
    if (std::optional<Adjoint> Total = Sum.take(O.result()))
      define(B, O.result(), *Total);
  }

  Adjoint term(Builder &B, Op &O, unsigned I) {
    Value *V = O.operand(I);
    Slope Kind = slopeOf(O, I);
    bool Multiplies =
        Kind >= Slope::Regular || (Kind == Slope::Masking && O.is(Opcode::Mul));
    if (!Multiplies || !Unbounded.contains(V))
      return Tangents.at(V).through(B, O, I);
    Value *D = of(B, V);
    Value *Factor = applyPartial(B, O, I, B.constantLike(D, 1));
    return {B.gate(Factor, B.gate(D, B.mul(D, Factor)))};
  }

  // primal:  c = a b', or c = a'
  // tangent: d_c = d_a b' + a d_b', or d_c = d_a'
  void visitTiles(Op &O, Builder &B) {
    Adjoints Sums;
    for (auto [I, Varied] : llvm::enumerate(operandTiles(O))) {
      if (llvm::none_of(Varied.Elements,
                        [&](Value *V) { return Tangents.contains(V); }))
        continue;
      llvm::SmallVector<Tile, 2> With = operandTiles(O);
      With[I].IsDerivative = true;
      for (Value *&V : With[I].Elements)
        V = of(B, V);
      Tile Term = With.size() == 1 ? transpose(B, With[0])
                                   : multiply(B, With[0], With[1]);
      for (auto [V, D] : llvm::zip_equal(O.Results, Term.Elements))
        Sums.add(B, V, {D});
    }
    for (Value *V : O.Results)
      if (std::optional<Adjoint> Total = Sums.take(V))
        define(B, V, *Total);
  }

  void visitParallel(Op &O, Builder &After) {
    Builder Before(&O);
    Values Sums =
        ParallelSteps(Mem, Act, Shadow)
            .forward(O, [&](Value *V) { return of(Before, V); }, Diags);
    for (auto [V, Tangent] : llvm::zip(O.Results, Sums))
      if (Tangent)
        define(After, V, {Tangent});
  }

  void visitIf(Op &If) {
    for (Block *Branch : If.Regions)
      visit(*Branch);
    for (auto [I, V] : llvm::enumerate(Values(If.Results))) {
      if (!Act.isActive(V))
        continue;
      Value *Then = yielded(*If.Regions[0], I);
      Value *Else = yielded(*If.Regions[1], I);
      Tangents[V] = {addIfResult(If, Then, Else, adjointName(V->Name))};
    }
  }

  void visitLoop(Op &O) {
    Loop L(O);
    Builder Before(&O);
    llvm::SmallVector<std::pair<unsigned, unsigned>> Carried;
    for (unsigned I = 0, End = L.size(); I < End; ++I) {
      if (!Act.isActive(L.current(I)) && !Act.isActive(L.final(I)))
        continue;
      unsigned New =
          L.add(of(Before, L.initial(I)), adjointName(L.current(I)->Name));
      Tangents[L.current(I)] = {L.current(New)};
      Tangents[L.final(I)] = {L.final(New)};
      Carried.emplace_back(I, New);
    }
    visit(*L.body());
    for (auto [I, New] : Carried)
      L.setNext(New, yielded(*L.body(), I));
  }

  void visitCall(Op &Call) {
    Builder Before(&Call);
    for (unsigned I : ActiveParameters.lookup(Call.Callee))
      Call.addOperand(of(Before, Call.operand(I)));
    for (unsigned I : ActiveResults.lookup(Call.Callee)) {
      Value *V = Call.result(I);
      Tangents[V] = {
          Call.addResult(derivativeType(M, V), adjointName(V->Name))};
    }
  }

  /// A copy of \p O with other first operands. Returns its result, if any.
  static Value *mirror(Builder &B, Op &O, Value *First,
                       Value *Second = nullptr) {
    ValueMap Unchanged;
    Op *Copy = B.clone(O, Unchanged);
    Copy->Role = Role::None;
    Copy->setOperand(0, First);
    if (Second)
      Copy->setOperand(1, Second);
    if (Copy->Results.empty())
      return nullptr;
    Copy->result()->Name.clear();
    if (Second)
      Copy->result()->Ty = Second->Ty;
    return Copy->result();
  }

  /// Repeats \p O on the shadow of its pointer, unless that turns out to have
  /// none. Then a load gives 0.
  Value *mirrorAccess(Builder &B, Op &O, Value *Written = nullptr) {
    Value *Pointer = O.operand(0), *Element = Shadow.of(Pointer);
    if (!Act.isMixed(Pointer))
      return mirror(B, O, Element, Written);
    Op *If = B.createIf(B.binary(Opcode::Ne, Element, Pointer));
    Builder Inside(If->Regions[0], B.Loc);
    Value *V = mirror(Inside, O, Element, Written);
    return O.is(Opcode::Load) ? addIfResult(*If, V, B.constantLike(V, 0)) : V;
  }

  void visitLoad(Op &O, Builder &B) {
    if (Act.isActive(O.result()) && Act.hasActiveElement(O))
      define(B, O.result(), {mirrorAccess(B, O)});
  }

  // primal:  *p = v, or *p += v atomically
  // tangent: *d_p = d_v, or *d_p += d_v atomically
  void visitWrite(Op &O, Builder &B) {
    Value *Pointer = O.operand(0), *V = O.operand(1);
    if (!Act.hasShadow(Pointer) || (Entry.UsesDevice && O.Role == Role::Seed))
      return;
    bool IsStore = O.is(Opcode::Store);
    if (V->Ty->isPointer()) {
      if (IsStore)
        mirrorAccess(B, O, Shadow.of(V));
      return;
    }
    if (IsStore ? Act.hasActiveElement(O) || Act.isPunned(O)
                : Act.hasActiveElement(O) && Tangents.contains(V))
      mirrorAccess(B, O, B.convert(of(B, V), V->Ty));
  }

  /// The tangent comes from the primal's allocator, so that a container which
  /// outlives the call can free it.
  void visitAllocate(Op &O) {
    if (!Entry.UsesDevice && Act.hasShadow(O.result()))
      Shadow.of(O.result())->Def->Text =
          "clad::detail::zeroed(" + O.Text + ", $0)";
  }

  void visitFree(Op &O, Builder &B) {
    bool IsAllocated = false;
    for (unsigned Id : Mem.targets(O.operand(0)) & Act.shadowed())
      IsAllocated |= Mem[Id].Kind == MemoryObject::Heap || Act.isListed(Id);
    if (IsAllocated && !Entry.UsesDevice)
      mirrorAccess(B, O);
  }

  /// Keeps the scratch tangents of each level apart from those of the others,
  /// and from scratch adjoints. Those of one level are one object, since the
  /// next must see all that passes through them.
  void separateScratch() {
    constexpr int64_t FirstTangentNumber = 1 << 16;
    llvm::StringMap<Value *> Variables;
    for (Op *O : Ops)
      for (Value *V : O->operands())
        if (V->Var)
          Variables.try_emplace(V->Var->Spelling, V);
    Entry.walkAll([&](Op &O) {
      for (auto [I, V] : llvm::enumerate(O.operands())) {
        if (!V->Var || !V->Var->IsAdjoint || V->Var->Where == Space::Shared)
          continue;
        Op *Found = Builder(&O).create(Opcode::Scratch,
                                       Variables.at(V->Var->Spelling), V->Ty);
        O.setOperand(I, Found->result());
      }
    });
    Entry.walkAll([&](Op &O) {
      if (!O.is(Opcode::Scratch) || Primal.contains(&O))
        return;
      O.Imm = FirstTangentNumber + Along.Level;
      O.Text = "clad::detail::tangent_in(scratch, $0, " +
               std::to_string(Along.Level) + ")";
    });
  }

  Function &Entry;
  Module &M;
  const Direction &Along;
  const PointsTo &Mem;
  const Activity &Act;
  Diagnostics &Diags;
  /// The operations that were there before any shadow was added.
  std::vector<Op *> Ops;
  llvm::DenseSet<Op *> Primal;
  llvm::DenseSet<Value *> Unbounded;
  Shadows Shadow;
  /// A value without an entry has the tangent 0, for which no code is made.
  llvm::DenseMap<Value *, Adjoint> Tangents;
  llvm::DenseMap<Function *, llvm::SmallVector<unsigned>> ActiveParameters,
      ActiveResults;
};

} // namespace

Values pushTangents(Function &Entry, const Direction &Along,
                    LaunchFacts &Launch, Diagnostics &Diags) {
  std::vector<bool> Varied = Along.Selected;
  Varied.resize(Entry.Params.size());
  if (Along.Unit)
    Varied[Along.Unit->position()] = true;
  RuleSites Rules(Entry, RuleSites::Forward, Diags);
  PointsTo Mem(Entry);
  addPhantoms(Entry, Mem);
  Activity Act(Entry, Mem, Varied);
  Rules.choose(Mem, Act);
  // A program has been diagnosed together with its kernels. Threads may hand
  // values over in any way, as no order has to be reversed.
  if (!Entry.UsesDevice)
    Entry.walkAll([&](Op &O) { Act.diagnose(O, Diags); });
  if (!Along.PassesMessages)
    refuseTangentMessages(Entry, Mem, Act, Diags);
  if (Diags.hasErrors())
    return {};
  if (Entry.IsKernel)
    Launch.describe(Entry, Mem, Act);
  Values Tangents =
      TangentBuilder(Entry, Along, Mem, Act, Launch, Diags).run(Rules, Launch);
  Rules.uncover();
  removePhantoms(Entry, Mem, Act);
  watchVariables(Act);
  return Tangents;
}

bool adoptSharedTangents(Function &Kernel,
                         llvm::function_ref<Value *(Builder &)> Half) {
  constexpr uint64_t StaticLimit = 48 * 1024;
  Module &M = Kernel.module();
  SharedLayout Layout(Kernel);
  bool Fits = Layout.DeclaredBytes + Layout.ExtraBytes <= StaticLimit;
  ValueMap Adopted;
  for (Value *V : Layout.Variables) {
    Global Own = *V->Var;
    if (!std::exchange(Own.IsAdjoint, false) || (!Own.IsDynamic && !Fits))
      continue;
    Builder B(Kernel.Body->front());
    Value *Start = M.createGlobal(Own);
    Adopted[V] = Own.IsDynamic ? B.index(Start, Half(B), M.intTy(8)) : Start;
  }
  Kernel.walkAll([&](Op &O) {
    for (auto [I, V] : llvm::enumerate(O.operands()))
      O.setOperand(I, Adopted(V));
  });
  return Fits;
}

} // namespace clad
