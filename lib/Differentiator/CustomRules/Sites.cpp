//===- Sites.cpp - The calls of a program that have custom derivatives ----===//

#include "Differentiator/CustomRules/Sites.h"

#include "Analysis/Control.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/Checks.h"
#include "Differentiator/CustomRules/HostOperation.h"
#include "Differentiator/CustomRules/Preserve.h"
#include "Differentiator/CustomRules/Pullback.h"
#include "Differentiator/CustomRules/PullbackForm.h"
#include "Differentiator/Shadows.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
using namespace rules;

struct rules::Site : Call {
  explicit Site(Call Basis) : Call(std::move(Basis)) {}

  /// Where the shadow of an operand will go.
  struct Placeholder {
    Op *Stand;
    Value *Primal;
    /// What it points to if there is no shadow; null for a null pointer.
    const Type *Dummy;
  };

  Value *placeholder(Builder &B, Value *Primal, const Type *Dummy,
                     bool IsConstant = false) {
    Module &M = B.module();
    Value *None = M.undefined(M.pointerTo(Primal->Ty->Element));
    Op *Stand =
        B.create(Opcode::Select, {M.boolean(true), None, None}, None->Ty);
    Placeholders.push_back({Stand, IsConstant ? None : Primal, Dummy});
    return Stand->result();
  }

  /// The derivative that a rule is given for operand \p I.
  Value *derivative(Builder &Before, Builder &B, unsigned I, bool HasTangents) {
    Value *Operand = Operands[I];
    const Type *Ty = Operand->Ty;
    if (Ty->isPointer()) {
      bool IsReference = Rule.Operands[I].IsReference;
      if (IsConstant[I] && !IsReference && !Rule.isDeclared())
        Obstacle = "it needs the derivative of a buffer that is marked "
                   "non-differentiable; remove the mark";
      return placeholder(B, Operand, IsReference ? pointee(I) : nullptr,
                         IsConstant[I]);
    }
    if (!HasTangents || Ty->isBool())
      return B.constantLike(Operand, 0);
    Value *Element = Before.allocaOf(Ty);
    Before.store(Element, Operand);
    Flow.addInput(Before, Element, Ty);
    return B.load(placeholder(B, Element, Ty), Ty);
  }

  /// Builds a choice between \p Replacement and \p Plain, which builds the
  /// primal. Returns the result, if there is one.
  Value *replace(Builder &B, Function &Replacement, bool HasTangents,
                 llvm::function_ref<Value *(Builder &)> Plain) {
    Values Returned = Replacement.Body->yield()->operands();
    Value *Element = Returned.empty() ? nullptr : B.allocaOf(Returned[0]->Ty);
    Choice = B.createIf(B.module().boolean(true));
    Builder Before(Choice), Then(Choice->Regions[0], Loc),
        Else(Choice->Regions[1], Loc);
    unsigned Count = Rule.Operands.size();
    auto Arguments = Values(llvm::ArrayRef(Operands).take_front(Count));
    for (unsigned I = 0; I < Count; ++I)
      Arguments.push_back(derivative(Before, Then, I, HasTangents));
    if (Rule.isDeclared())
      beginTangent(Then, *this, llvm::ArrayRef(Arguments).drop_front(Count));
    Values Completed;
    for (auto [I, D] : llvm::enumerate(llvm::drop_begin(Arguments, Count)))
      if (UsesRuntime && D->Ty->isPointer())
        D = completeDerivative(Then, *this, I, Completed.emplace_back(D));
    Arguments.append(Operands.begin() + Count, Operands.end());
    cover(Replacement);
    Returned = spliceCall(Then, Replacement, Arguments);
    if (UsesRuntime)
      finishRule(Then, Completed);
    if (Rule.isDeclared())
      Then.inert("program.close_rule()", {})->TouchesDerivatives = true;
    if (Value *Result = Plain(Else); Result && Element)
      Else.store(Element, Result);
    if (Element)
      Then.store(Element, Returned[0]);
    bool GivesPointer = Element && Returned[0]->Ty->isPointer();
    if (Element && (HasTangents || GivesPointer))
      Then.store(placeholder(Then, Element, Element->Ty->Element), Returned[1]);
    Choice->walk([](Op &O) { O.IsCovered = true; });

    for (unsigned I = 0; I < Count; ++I)
      if (Operands[I]->Ty->isPointer())
        demand(B, I, !Rule.isDeclared() || !Operands[I]->Ty->IsElementConst);
    if (GivesPointer)
      Flow.demand(B, Element, Element->Ty->Element);
    else if (Element && HasTangents)
      Flow.addOutput(B, Element, Element->Ty->Element);
    return Element ? B.load(Element, Element->Ty->Element) : nullptr;
  }

  /// The first region has the rule, and the second the plain call.
  Op *Choice = nullptr;
  llvm::SmallVector<Placeholder> Placeholders;
  std::optional<CallEffects> Primal;
  std::optional<SplitPullback> Pullback;
  std::optional<HostOperation> Operation;

  NamedVariables Variables;
  /// The call's result, if that is a number.
  Value *Result = nullptr;
  /// Where it stands, and an If that destroys its state.
  Op *Position = nullptr, *Destruction = nullptr;
  bool HasBarrier = false, UsesRuntime = false, Runs = false;
};

void prepareRules(Function &Entry) {
  llvm::SetVector<Function *> Functions;
  llvm::DenseMap<const CustomRule *, std::vector<bool>> Changed;
  Functions.insert(&Entry);
  for (unsigned I = 0; I < Functions.size(); ++I) {
    Function &F = *Functions[I];
    if (const CustomRule *Rule = F.Custom) {
      auto [Known, IsNew] = Changed.try_emplace(Rule);
      if (IsNew)
        Known->second = Rule->Missing.empty()
                            ? findChangedDerivatives(*Rule)
                            : std::vector(Rule->Operands.size(), isInactive(F));
      for (Op &Marker : F.Body->Ops)
        if (Marker.Role == Role::Rule)
          for (auto [V, Does, Changes] :
               llvm::zip(Marker.operands(), Marker.Effects, Known->second))
            if (Changes && V->Ty->isPointer() && !V->Ty->IsElementConst)
              Does = Effect::ReadWrite;
    }
    F.Body->walk([&](Op &O) {
      if (O.is(Opcode::Call))
        Functions.insert(O.Callee);
      for (Value *V : O.operands())
        if (V->Var && V->Var->Body)
          Functions.insert(V->Var->Body);
    });
  }
}

void dropRules(Function &Entry) {
  bool Found = false;
  for (Function *F : Entry.reachable()) {
    Found |= F->Custom != nullptr;
    if (F->Custom)
      forgetRule(*F);
  }
  if (Found)
    inlineCalls(Entry);
}

RuleSites::RuleSites(Function &Entry, Mode Kind, Diagnostics &Diags)
    : Entry(Entry), Kind(Kind), Diags(Diags) {
  llvm::DenseSet<Function *> Seen;
  visit(Entry, Seen);
}

RuleSites::~RuleSites() = default;

void RuleSites::visit(Function &F, llvm::DenseSet<Function *> &Seen) {
  if (!Seen.insert(&F).second)
    return;
  std::deque<Op *> Calls;
  auto Collect = [&](Op &O) {
    if (O.is(Opcode::Call))
      Calls.push_back(&O);
  };
  for (F.Body->walk(Collect); !Calls.empty(); Calls.pop_front()) {
    Op &Call = *Calls.front();
    const CustomRule *Rule = Call.Callee->Custom;
    if (Rule && expand(Call))
      continue;
    // Without a body, its pullback may yet serve a gradient of this tangent.
    if (!Rule || (Kind == Forward && !Rule->HasBody)) {
      visit(*Call.Callee, Seen);
      continue;
    }
    Function &Plain = *cloneFunction(*Call.Callee);
    forgetRule(Plain);
    Plain.Body->walk(Collect);
    Builder B(&Call);
    Call.replaceWith(spliceCall(B, Plain, Call.operands()));
  }
}

Site &RuleSites::addSite(Op &O, Builder &B) {
  const CustomRule &Rule = *O.Callee->Custom;
  Call Basis{Rule, O.Loc, O.operands(), {}, Model(B)};
  Basis.Flows = O.Data;
  // Passes may have added parameters.
  Basis.Operands.truncate(Rule.Operands.size());
  O.Callee->Body->walk([&](Op &Marker) {
    if (Marker.Role == Role::Rule)
      for (Value *V : Marker.operands())
        Basis.IsConstant.push_back(V->Ty->isPointer() &&
                                   V->definedBy(Opcode::Detach));
  });
  if (llvm::any_of(Rule.Operands,
                   [](auto &Operand) { return Operand.IsDescriptor; })) {
    if (!Junction) {
      Global Variable;
      Variable.Ty = B.module().realTy();
      Variable.Where = Space::Shared;
      Junction = B.module().createGlobal(Variable);
    }
    Basis.Flow.reachAll(B, Junction, Entry);
  }
  return *Sites.emplace_back(std::make_unique<Site>(std::move(Basis)));
}

void RuleSites::refuse(Op &O, std::string Why) {
  Builder Before(&O), After(O.next());
  Site &S = addSite(O, Before);
  S.Obstacle = std::move(Why);
  for (auto [I, Operand] : llvm::enumerate(S.Operands)) {
    if (!Operand->Ty->isPointer())
      S.Flow.addInput(Before, Operand);
    else if (!S.IsConstant[I])
      S.Flow.demand(Before, Operand, S.pointee(I),
                    !Operand->Ty->IsElementConst);
  }
  if (!O.Results.empty() && !O.result()->Ty->isPointer()) {
    Value *Used = O.result();
    O.Results[0] = O.addResult(Used->Ty, Used->Name);
    O.Results.pop_back();
    Used->replaceWith(S.Flow.addOutput(After, O.result()));
  }
  for (Op *Inner : S.Flow.ops())
    Added[Inner] = &S;
}

/// Whether the call may give an object another buffer, or return one.
static bool reshapes(const CustomRule &Rule, const CallEffects &Primal) {
  for (auto [Operand, Use] : llvm::zip(Rule.Operands, Primal.Operands))
    if (Use.IsReshaped && (!Operand.IsResult || leadsToReals(Operand.Pointee)))
      return true;
  return llvm::any_of(
      Rule.VisibleCall->Body->yield()->operands(), [](Value *V) {
        return V->Ty->isPointer() && V->Ty->Element->contains(Type::Real);
      });
}

/// An object that is only read goes in as a copy, which can always be given a
/// tangent.
static void copyInputs(Site &S, const CallEffects &Primal, Builder &B) {
  for (auto [I, Operand] : llvm::enumerate(S.Rule.Operands)) {
    if (!Operand.IsReference || Primal.Operands[I].IsWritten ||
        S.IsConstant[I] || S.pointee(I)->contains(Type::Pointer))
      continue;
    Value *Copy = B.allocaOf(S.pointee(I));
    B.copy(Copy, S.Operands[I], S.pointee(I));
    S.Operands[I] = Copy;
  }
}

void RuleSites::expandPushforward(Op &O) {
  Builder B(&O);
  Site &S = addSite(O, B);
  Function &Pushforward = inlinedCopy(*S.Rule.Pushforward, /*KeepsRules=*/true);
  S.UsesRuntime = Entry.UsesDevice && needsRuntime(S, Pushforward);
  S.Variables.add(inlinedCopy(*O.Callee), /*IsPullback=*/false);
  S.Variables.add(inlinedCopy(Pushforward), /*IsPullback=*/true);
  if (Function *Visible = S.Rule.VisibleCall;
      Visible && reshapes(S.Rule, {withKernelsInlined(*Visible), S.Rule}))
    S.Obstacle = Reshapes;
  CallEffects Primal(Pushforward, S.Rule);
  Values Returned = Pushforward.Body->yield()->operands();
  if ((Returned.empty() || !Returned[0]->Ty->isPointer()) &&
      llvm::none_of(Primal.Operands,
                    [](auto &Use) { return Use.IsReshaped && !Use.IsOutput; }))
    copyInputs(S, Primal, B);
  Value *Result = S.replace(B, Pushforward, true, [&](Builder &Else) {
    ValueMap Unchanged;
    Op *Plain = Else.clone(O, Unchanged);
    cover(*(Plain->Callee = cloneProgram(*O.Callee)));
    return Plain->Results.empty() ? nullptr : Plain->result();
  });
  for (Value *V : O.Results)
    V->replaceWith(V->position() ? O.module().undefined(V->Ty) : Result);
  O.erase();
}

/// Whether \p F does anything besides working on its operands.
static bool hasSideEffects(Function &F) {
  PointsTo Mem(F);
  return F.any([&](Op &O) {
    if (isAccess(O) && !O.is(Opcode::Load))
      return !Mem.allTargets(O.operand(0), [](const MemoryObject &Object) {
        return Object.Kind != MemoryObject::Variable;
      });
    return O.Role == Role::Print || O.Role == Role::Text;
  });
}

/// The `_reverse_forw` to run, if any. One that allocates an adjoint would
/// take that memory out of our hands, so the function's body stands for it if
/// that does the same.
static Function *reverseForwardOf(const CustomRule &Rule) {
  if (!Rule.ReverseForward)
    return nullptr;
  Function &F = inlinedCopy(*Rule.ReverseForward);
  PointsTo Mem(F);
  bool Allocates = false;
  for (Value *Twin : findTwins(F))
    for (unsigned Id : Mem.reachableFrom(Twin))
      Allocates |= Mem[Id].Kind == MemoryObject::Heap;
  return Allocates && Rule.HasBody && !Rule.State && !hasSideEffects(F)
             ? nullptr
             : &F;
}

static bool hasBranchingBarrier(Function *F) {
  return F && F->any([](Op &O) {
    return O.is(Opcode::If) && O.any(isBlockBarrier);
  });
}

bool RuleSites::expand(Op &O) {
  const CustomRule &Rule = *O.Callee->Custom;
  if (!Rule.Missing.empty()) {
    if (isInactive(*O.Callee))
      refuse(O, "it is for the other mode, and no derivative passes through "
                "the function's body; write '" +
                    Rule.Missing + "'");
    return false;
  }
  if (Kind == Forward ||
      (Kind == Either && Rule.Pushforward && !Rule.Pullback)) {
    if (Rule.Pushforward)
      expandPushforward(O);
    return Rule.Pushforward;
  }

  Builder B(&O);
  Function &Plain = inlinedCopy(*O.Callee);
  Function *Replacement = reverseForwardOf(Rule);
  CallEffects Primal(Rule.VisibleCall ? withKernelsInlined(*Rule.VisibleCall)
                     : Replacement    ? *Replacement
                                      : Plain,
                     Rule);
  bool GivesNumber = !O.Results.empty() && !O.result()->Ty->isPointer();
  if (!Rule.Pullback && (!Replacement || GivesNumber || Primal.WritesReals ||
                         (!Rule.HasBody && O.Results.empty()))) {
    if (Replacement && Rule.HasBody && hasSideEffects(*Replacement))
      refuse(O, "its '_reverse_forw' needs a pullback; write that too");
    return false;
  }

  Site &S = addSite(O, B);
  S.UsesRuntime =
      Entry.UsesDevice && Rule.Pullback && needsRuntime(S, *Rule.Pullback);
  S.Variables.add(Plain, /*IsPullback=*/false);
  Function *Pullback = Rule.Pullback && !S.UsesRuntime
                           ? normalisedPullback(*Rule.Pullback)
                           : nullptr;
  if (Pullback)
    S.Variables.add(*Pullback, /*IsPullback=*/true);
  else if (Rule.Pullback && !S.UsesRuntime)
    S.Obstacle = "its pullback replaces the buffer of an adjoint; change its "
                 "elements instead";
  if (Rule.VisibleCall && reshapes(Rule, Primal))
    S.Obstacle = Reshapes;
  if (Rule.IsKernel &&
      (hasBranchingBarrier(&Plain) || hasBranchingBarrier(Pullback)))
    S.Obstacle = "a barrier of the kernel or of its pullback stands in a "
                 "branch; give the rule to a host function that launches it";
  for (auto [I, Operand] : llvm::enumerate(Rule.Operands))
    if (Operand.IsResult && !Rule.HasBody && !Replacement &&
        leadsToReals(S.pointee(I)))
      S.Obstacle = "the adjoint of what it makes needs memory; write a "
                   "'_reverse_forw' too";
  if (Rule.State) {
    S.Operands.push_back(B.allocaOf(Rule.State, "state"));
    S.IsConstant.push_back(false);
  }
  auto HasBarrier = [](Function *F) {
    return F && F->any([](Op &Inner) { return isBlockBarrier(Inner); });
  };
  S.HasBarrier = HasBarrier(&Plain) || HasBarrier(Pullback);

  // Two blocks take what goes on either side of the primal.
  Block *Sides[] = {O.module().createBlock(), O.module().createBlock()};
  Builder Before(Sides[0], O.Loc), After(Sides[1], O.Loc);
  Op *Start = B.inert("(void)0", {});
  Start->IsPure = true;
  cover(Plain);
  if (!Replacement)
    for (Op *Move : Primal.Relocations)
      Move->IsCovered = false;
  Values Results;
  auto BuildPlain = [&](Builder &At) {
    Results = spliceCall(At, Plain, O.operands());
    return Results.empty() ? nullptr : Results[0];
  };
  if (!Replacement) {
    BuildPlain(B);
  } else if (Value *Result = S.replace(B, *Replacement, false, BuildPlain);
             !Results.empty()) {
    for (Value *&V : Results)
      V = O.module().undefined(V->Ty);
    Results[0] = Result;
  }

  if (Pullback && S.Obstacle.empty())
    S.Pullback.emplace(*Pullback, S, S.Primal.emplace(Primal), Before, After);
  else if (S.UsesRuntime && S.Obstacle.empty())
    S.Operation.emplace(S, Primal, Before, After);
  for (auto [I, Operand] : llvm::enumerate(S.Operands)) {
    if (!Operand->Ty->isPointer())
      S.Flow.addInput(After, Operand);
    else if (!S.Obstacle.empty())
      S.demand(After, I);
  }
  if (GivesNumber)
    Results[0] = S.Result = S.Flow.addOutput(After, Results[0]);
  for (Block *Side : Sides)
    for (Op &Inner : Side->Ops)
      Added[&Inner] = &S;
  for (Op *Inner : S.Flow.ops())
    Added[Inner] = &S;
  Sides[0]->spliceBefore(Start);
  Sides[1]->spliceBefore(&O);
  if (Rule.State) {
    Op *Destroy = B.createIf(O.module().boolean(true));
    Builder Inside(Destroy->Regions[0], O.Loc);
    Function &Destructor = inlinedCopy(*Rule.DestroyState);
    cover(Destructor);
    spliceCall(Inside, Destructor, S.Operands.back());
    S.Destruction = Destroy;
  }
  S.Position = Start;
  O.replaceWith(Results);
  return true;
}

void RuleSites::checkBarriers(Site &S) const {
  Uniformity Uniform(Entry, *Mem);
  for (Op *O = S.Position->parentOp(); O; O = O->parentOp())
    if (Uniform.ofControl(*O) & Uniformity::WithinBlock)
      S.Obstacle = "it has a barrier, and not every thread of the block is "
                   "known to make the call; make it outside the branch";
}

void RuleSites::diagnose(const PointsTo &Known, const Activity &Active,
                         Diagnostics &To) const {
  for (const auto &S : Sites) {
    auto Report = [&](const std::string &Why) {
      To.report(Diag::InapplicableRule, S->Loc, S->Rule.Name, Why);
    };
    if (const Global *Var = S->Variables.findActive(*S, Known, Active))
      Report("derivatives pass through the variable '" + Var->Name +
             "', which the rule does not know of; pass it as an argument");
    if ((!S->Pullback && !S->Operation) || !S->Flow.isUseful(Known, Active))
      continue;
    for (auto [I, Operand] : llvm::enumerate(S->Rule.Operands))
      if (Operand.LacksAdjoint && !S->IsConstant[I] &&
          Active.isVaried(Known.reachableFrom(S->Operands[I]->resolve())))
        Report("its pullback has no parameter for the adjoint of a buffer that "
               "derivatives depend on; add that");
  }
}

void RuleSites::choose(const PointsTo &Known, const Activity &Active,
                       bool Undoes) {
  Mem = &Known;
  Act = &Active;
  Kept = std::make_unique<Preserver>(Entry, Known, Undoes);
  for (auto &S : Sites) {
    S->Runs = S->Pullback ? S->Pullback->runs(*Mem, *Act)
                          : S->Flow.isActive(*Mem, *Act);
    // It is a step of the log in any case.
    S->Runs |= S->Operation && S->Rule.isDeclared();
    if (S->Destruction)
      S->Destruction->setOperand(0, Entry.module().boolean(S->Runs));
    if (!S->Choice)
      continue;
    Block &Chosen = *S->Choice->Regions[!S->Runs];
    if (S->Runs)
      Chosen.walk([&](Op &O) { Replaced.insert(&O); });
    Chosen.spliceBefore(S->Choice);
    S->Choice->erase();
  }

  if (!Entry.UsesDevice)
    diagnose(Known, Active, Diags);
  for (auto &S : Sites) {
    if (S->HasBarrier)
      checkBarriers(*S);
    if (S->Runs && S->Pullback)
      checkPullback(*S);
    if (S->Runs && S->Operation)
      S->Operation->keepHostMemory(*Kept, Known, writes());
    else if (S->Operation)
      S->Operation->erase();
    if ((S->Runs || S->HasBarrier) && !S->Obstacle.empty())
      Diags.report(Diag::InapplicableRule, S->Loc, S->Rule.Name, S->Obstacle);
    if (Kind == Forward)
      S->Flow.erase();
  }
}

bool RuleSites::isModel(Op &O) const {
  Site *S = Added.lookup(&O);
  return S && S->Flow.ops().contains(&O);
}

/// The operations of the program that do write.
std::vector<Op *> RuleSites::writes() const {
  std::vector<Op *> Writes;
  Entry.walkAll([&](Op &O) {
    if (O.Regions.empty() && !O.is(Opcode::Call) && !O.isPure() &&
        !isModel(O) && O.Role != Role::Workspace)
      Writes.push_back(&O);
  });
  return Writes;
}

void RuleSites::checkPullback(Site &S) {
  if (Entry.isOnDevice())
    S.Pullback->checkRaces(*Mem);
  if (S.Rule.IsKernel) {
    llvm::DenseSet<Op *> Reads = S.Pullback->earlyReads();
    Reads.insert_range(S.Pullback->lateReads());
    if (const char *Why = whyNotInOneLaunch(Entry, *Mem, Reads))
      S.Obstacle = Why;
  }
  for (Op *Read : S.Pullback->lateReads())
    if (!Kept->keep(*Read, Mem->reachableFrom(Read->operand(0)), writes()))
      S.Obstacle =
          "its pullback reads memory that is overwritten by then, and those "
          "reads are not visible or depend on an adjoint; pass the call a copy";
}

void RuleSites::bind(Shadows &Shadow) {
  for (auto &S : Sites) {
    if (!S->Runs)
      continue;
    if (S->Operation)
      S->Operation->bind(*Act, Shadow);
    for (auto [Stand, Primal, Dummy] : S->Placeholders) {
      Builder B(Stand);
      Value *Found = B.constantLike(Stand->result(), 0);
      if (Act->hasShadow(Primal->resolve()))
        Found = Shadow.of(Primal->resolve());
      else if (Dummy)
        B.zero(Found = B.allocaOf(Dummy), Dummy);
      Stand->replaceWith(Found);
    }
  }
}

void RuleSites::startSweep(Ownership &Owners, Shadows &Shadow,
                           DeviceSteps &Steps, Sweeps &Result) {
  bind(Shadow);
  Tools = std::make_unique<ReverseTools>(
      ReverseTools{*Mem, *Act, Owners, Shadow, Steps, Result});
}

bool RuleSites::reverse(Op &O, Builder &B, Adjoints &Sums) {
  Kept->reverse(O, B);
  Site *S = Added.lookup(&O);
  if (!S)
    return false;
  if (S->Operation && &O == S->Operation->anchor())
    S->Operation->reverse(B, Sums, S->Result, *Tools);
  if (!S->Pullback || &O != S->Pullback->anchor() || !S->Runs)
    return true;
  if (S->HasBarrier)
    B.create(Opcode::Barrier);
  S->Pullback->reverse(B, Sums, S->Result, *Tools);
  if (S->HasBarrier)
    B.create(Opcode::Barrier);
  return true;
}

bool RuleSites::restoresShadow(Op &Store) const {
  return Kept->isUndone(Store);
}

void RuleSites::finishSweep(Sweeps &Result) {
  Kept->finish(Result, Tools->Owners);
  for (auto &S : Sites) {
    S->Flow.erase();
    if (S->Position)
      S->Position->erase();
    if (!S->Pullback)
      continue;
    S->Pullback->anchor()->erase();
    for (Op *Read : S->Pullback->lateReads())
      Read->erase();
  }
}

void RuleSites::uncover() {
  if (!Sites.empty())
    Entry.walkAll([](Op &O) { O.IsCovered = false; });
}

} // namespace clad
