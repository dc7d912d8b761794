//===- Pullback.cpp - Splits a pullback between the two sweeps ------------===//

#include "Differentiator/CustomRules/Pullback.h"

#include "Analysis/Polynomial.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/CustomRules/PullbackForm.h"
#include "Differentiator/Partials.h"
#include "Differentiator/Reverse.h"
#include "Differentiator/Shadows.h"
#include "Host/DeviceSteps.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::rules {
using namespace ir;

const Type *Call::pointee(unsigned I) const {
  return I < Rule.Operands.size() ? Rule.Operands[I].Pointee : Rule.State;
}

void Call::demand(Builder &B, unsigned I, bool MayChange) {
  if (!IsConstant[I])
    Flow.demand(B, Operands[I], pointee(I), MayChange);
}

SplitPullback::SplitPullback(Function &F, Call &Site, const CallEffects &Primal,
                             Builder &Before, Builder &After)
    : F(F), Site(Site), Primal(Primal) {
  unsigned Count = Site.Rule.Operands.size();
  for (unsigned I = 0; I < 2 * Count; ++I)
    Arguments.emplace_back(I % Count, Site.Operands[I % Count]);
  if (Site.Rule.State)
    Arguments.emplace_back(Count, Site.Operands[Count]);
  if (Arguments.size() < F.Params.size()) {
    Seed = F.Body->Args.back();
    Arguments.emplace_back(0, nullptr);
  }
  classify();
  if (makeCopies()) {
    cleanUp(F);
    classify();
  }
  Cooperates = F.any([](Op &O) { return O.isCollective(); });
  place(Before, After);
}

void SplitPullback::classify() {
  Own = std::make_unique<PointsTo>(F);
  Twins = findTwins(F);
  Early = {};
  Hoisted = Mirrored = {};
  Accesses = {};
  TwinUses = {};
  Late.assign(Site.Operands.size(), {});
  for (Value *Param : F.Body->Args)
    if (Param != Seed)
      Early.insert(Param);
  classify(*F.Body, true);
}

void SplitPullback::classify(Block &B, bool IsEarly) {
  for (Op &O : B.Ops) {
    if (IsEarly && !O.is(Opcode::Yield) && canHoist(O)) {
      Hoisted.insert(&O);
      Early.insert_range(O.Results);
      continue;
    }
    noteLate(O);
    unsigned Steering = O.is(Opcode::If) ? 1 : 3;
    bool IsMirrored =
        IsEarly && (O.is(Opcode::If) || O.is(Opcode::For)) &&
        llvm::all_of(llvm::ArrayRef(O.operands()).take_front(Steering),
                     [&](Value *V) { return isEarly(V); });
    if (IsMirrored)
      Mirrored.insert(&O);
    if (IsMirrored && O.is(Opcode::For))
      Early.insert_range(Values{Loop(O).iteration(), Loop(O).variable()});
    for (Block *Inner : O.Regions)
      classify(*Inner, IsMirrored);
  }
}

bool SplitPullback::canHoist(Op &O) const {
  auto ReadsPrimal = [&](Op &Load) {
    const ObjectSet &Objects = Own->targets(Load.operand(0));
    if (Twins.contains(Load.operand(0)))
      return Load.result()->Ty->isPointer();
    return !Load.IsVolatile && !Objects.intersects(Own->total().Writes) &&
           Own->allTargets(Load.operand(0), [](const MemoryObject &Object) {
             return Object.Root && !Object.Root->Def && !Object.IsAdjoint;
           });
  };
  return llvm::all_of(O.freeValues(), [&](Value *V) { return isEarly(V); }) &&
         !O.any([&](Op &Inner) {
           return Inner.is(Opcode::Load)
                      ? !ReadsPrimal(Inner)
                      : !Inner.isPure() && Inner.Regions.empty() &&
                            !Inner.is(Opcode::Yield);
         });
}

void SplitPullback::forEachOperand(
    const ObjectSet &Objects,
    llvm::function_ref<void(unsigned, bool)> Visit) const {
  for (unsigned Id : Objects)
    if (Value *Root = (*Own)[Id].Root; Root && Root->Owner == F.Body)
      Visit(Arguments[Root->position()].first, (*Own)[Id].IsAdjoint);
}

void SplitPullback::noteLate(Op &O) {
  for (auto [I, V] : llvm::enumerate(O.operands()))
    if (Twins.contains(V) && isEarly(V))
      TwinUses.emplace_back(&O, I);
  if (isAccess(O))
    return noteLateAccess(O);
  if (!O.is(Opcode::External) && !O.is(Opcode::Call))
    return;
  for (auto [I, V] : llvm::enumerate(O.operands()))
    if (O.is(Opcode::Call) || mayAccess(O.Effects[I]))
      forEachOperand(Own->reachableFrom(V), [&](unsigned J, bool IsAdjoint) {
        Late[J].IsDemanded |= IsAdjoint;
        Late[J].IsRead |=
            !IsAdjoint || Site.pointee(J)->contains(Type::Pointer);
      });
}

void SplitPullback::noteLateAccess(Op &O) {
  Value *Element = O.operand(0), *Root = decompose(Element).Root;
  bool IsLoad = O.is(Opcode::Load), IsPointer = accessedType(O)->isPointer();
  bool IsFollowed = Twins.contains(Element) && isEarly(Root) && !IsPointer;
  if (IsFollowed)
    Accesses[&O].Origin = isEarly(Element) ? Element : Root;
  forEachOperand(Own->targets(Element), [&](unsigned I, bool IsAdjoint) {
    LateUse &Use = Late[I];
    // What the pullback has written itself is its workspace.
    Use.IsRead |= IsLoad && (IsAdjoint ? IsPointer : !Use.IsWritten);
    Use.IsWritten |= !IsLoad && !IsAdjoint;
    Use.IsDemanded |= IsAdjoint && !IsFollowed;
    Use.IsAdjointStored |= IsAdjoint && O.is(Opcode::Store);
  });
}

/// Gives the late part copies of small objects, so that its accesses of them
/// become early or private. Returns whether there were any.
bool SplitPullback::makeCopies() {
  constexpr uint64_t MostBytes = 4096;
  auto IsSmall = [](const Type *Ty) {
    return Ty && !Ty->isVoid() && Ty->Size <= MostBytes &&
           !Ty->contains(Type::Pointer);
  };
  bool Changed = false;
  unsigned Count = Site.Rule.Operands.size();
  for (auto [I, Use] : llvm::enumerate(Late)) {
    Value *Param = F.Body->Args[I < Count ? I : 2 * Count];
    if (!Param->Ty->isPointer())
      continue;
    bool IsOneObject = (I == Count || Site.Rule.Operands[I].IsReference) &&
                       IsSmall(Site.pointee(I));
    Value *Root = decompose(Site.Operands[I]).Root;
    if ((Use.IsRead || Use.IsWritten) && IsOneObject) {
      copyOperand(F, Param, Param, Site.pointee(I));
      Changed = true;
    } else if (Use.IsRead && Root->definedBy(Opcode::Alloca) &&
               IsSmall(Root->Def->Ty)) {
      Arguments.emplace_back(I, Root);
      copyOperand(F, Param, F.addParam(Root->Ty, ""), Root->Def->Ty);
      Changed = true;
    }
    if (IsOneObject && (Use.IsDemanded ||
                        (Use.IsAdjointStored && Param->Ty->IsElementConst))) {
      copyAdjoint(F, F.Body->Args[Count + I], Primal.Operands[I].IsWritten);
      Changed = true;
    }
  }
  return Changed;
}

/// Whether an early load in \p O has to follow the call.
bool SplitPullback::readsResults(Op &O) const {
  return O.any([&](Op &Load) {
    if (!Load.is(Opcode::Load) || Accesses.contains(&Load))
      return false;
    const ObjectSet &Objects = Own->targets(Load.operand(0));
    bool Follows = false;
    for (unsigned Id : Objects)
      Follows |= Primal.WrittenVariables.contains((*Own)[Id].Root);
    forEachOperand(Objects, [&](unsigned I, bool IsAdjoint) {
      const OperandUse &Use = Primal.Operands[I];
      Follows |= IsAdjoint ? Use.IsReshaped : Use.IsOutput;
    });
    return Follows;
  });
}

/// Whether a load in \p O has to precede the call.
bool SplitPullback::readsOverwritten(Op &O) const {
  bool Precedes = false;
  O.walk([&](Op &Load) {
    if (Load.is(Opcode::Load))
      forEachOperand(Own->targets(Load.operand(0)),
                     [&](unsigned I, bool IsAdjoint) {
                       const OperandUse &Use = Primal.Operands[I];
                       Precedes |= !IsAdjoint && Use.IsWritten && !Use.IsOutput;
                     });
  });
  return Precedes;
}

// primal:  v = *p           adjoint: *d_p += ...
// primal:  *p = ...         adjoint: ... = *d_p, and perhaps *d_p = ...
void SplitPullback::model(Op &O, Builder &B) {
  auto *Found = Accesses.find(&O);
  if (Found == Accesses.end())
    return;
  bool IsConstant = false;
  forEachOperand(Own->targets(O.operand(0)),
                 [&](unsigned I, bool) { IsConstant |= Site.IsConstant[I]; });
  if (IsConstant)
    return;
  Access &A = Found->second;
  bool IsExact = A.Origin == O.operand(0);
  Value *Element = IsExact ? A.Origin : Site.Flow.anywhereIn(B, A.Origin);
  const Type *Ty = accessedType(O);
  if (!O.is(Opcode::Load) && !O.operand(1)->is(0))
    A.Modelled = Site.Flow.addInput(B, Element, Ty);
  if (!O.is(Opcode::Accumulate))
    A.Modelled =
        Site.Flow.addOutput(B, Element, Ty, IsExact && O.is(Opcode::Store));
}

/// Moves the early part of \p From to \p To.
void SplitPullback::hoist(Block &From, Builder &To) {
  llvm::SmallVector<Op *> Regions;
  for (Op *O : From.snapshot()) {
    if (Hoisted.contains(O))
      O->moveBefore(To.position());
    else if (Mirrored.contains(O))
      Regions.push_back(O);
    else
      O->walk([&](Op &Inner) { model(Inner, To); });
  }
  for (Op *O : llvm::reverse(Regions)) {
    Op *Copy = O->is(Opcode::If)
                   ? To.createIf(O->operand(0))
                   : To.createFor(O->operand(0), O->operand(1), O->operand(2),
                                  O->kind<Opcode>());
    Copy->IsReversed = O->isLoop();
    Copy->IsCovered = true;
    Pairs.emplace_back(Copy, O);
    for (auto [Forward, Reverse] : llvm::zip_equal(Copy->Regions, O->Regions)) {
      // The loop's counters are early, so their users refer to the copy's.
      for (auto [Fresh, Used] : llvm::zip(Forward->Args, Reverse->Args)) {
        Fresh->Name = Used->Name;
        std::swap(Fresh->Owner, Used->Owner);
        std::swap(Fresh, Used);
      }
      Builder Inside(Forward, To.Loc);
      hoist(*Reverse, Inside);
    }
  }
}

void SplitPullback::place(Builder &Before, Builder &After) {
  Op *Caller = Before.create(Opcode::Call);
  Caller->Callee = &F;
  placeWithin(*F.Body, *Caller);
  Caller->erase();
  for (Op *O : Hoisted)
    O->walk([](Op &Inner) { Inner.IsCovered = true; });

  bool Follows =
      llvm::any_of(F.Body->Ops, [&](Op &O) { return readsResults(O); });
  for (auto [Use, Does] : llvm::zip(Late, Primal.Operands))
    Follows |= Use.IsRead && Does.IsOutput;
  bool Conflicts = false;
  ValueSet Results;
  for (Op *O : F.Body->snapshot()) {
    if (!Hoisted.contains(O))
      Conflicts |= readsOverwritten(*O);
    else if (!Follows)
      continue;
    else if (readsResults(*O) || llvm::any_of(O->freeValues(), [&](Value *V) {
               return Results.contains(V);
             })) {
      Results.insert_range(O->Results);
      Conflicts |= readsOverwritten(*O);
    } else {
      O->moveBefore(Before.position());
    }
  }

  Builder &B = Follows ? After : Before;
  Anchor = B.inert("(void)0", {});
  Anchor->IsPure = true;
  hoist(*F.Body, B);
  bool MovesPointers = F.any([](Op &O) {
    return O.is(Opcode::Free) ||
           (O.is(Opcode::Store) && accessedType(O)->isPointer()) ||
           (O.isOpaque() && llvm::any_of(O.Effects, mayWrite));
  });
  for (auto [I, Use] : llvm::enumerate(Late)) {
    const OperandUse &Does = Primal.Operands[I];
    Value *Operand = Site.Operands[I];
    Conflicts |= Use.IsRead && Does.IsWritten && !Does.IsOutput;
    if (Use.IsDemanded)
      Site.demand(B, I);
    if (Use.IsDemanded && Site.IsConstant[I])
      Site.Obstacle = "it needs the adjoint of a buffer that is marked "
                      "non-differentiable; remove the mark";
    // The forward sweep cannot count on loading that again.
    if (Use.IsWritten)
      B.inert("(void)$0", Operand, nullptr, Effect::ReadWrite)->Role =
          I == Site.Rule.Operands.size() && !MovesPointers ? Role::Workspace
                                                           : Role::None;
    if (Use.IsRead)
      LateReads.push_back(B.inert("(void)$0", Operand, nullptr, Effect::Read));
  }
  if (Follows && Conflicts)
    Site.Obstacle =
        "its pullback reads both what the call writes and what it overwrites; "
        "compute the former again";
  for (auto [Param, Argument] : llvm::zip_equal(F.Body->Args, Arguments))
    if (Param != Seed)
      Param->replaceWith(Argument.second);
}

llvm::DenseSet<Op *> SplitPullback::earlyReads() const {
  llvm::DenseSet<Op *> Loads;
  for (Op *O : Hoisted)
    O->walk([&](Op &Inner) {
      if (Inner.is(Opcode::Load))
        Loads.insert(&Inner);
    });
  return Loads;
}

bool SplitPullback::runs(const PointsTo &Mem, const Activity &Act) const {
  return Site.Flow.isActive(Mem, Act) ||
         llvm::any_of(Accesses, [&](const auto &Row) {
           Op *Modelled = Row.second.Modelled;
           return Modelled && !Modelled->is(Opcode::Load) &&
                  Act.hasActiveElement(*Modelled);
         });
}

void SplitPullback::checkRaces(const PointsTo &Mem) const {
  for (auto [I, Use] : llvm::enumerate(Late)) {
    if (Primal.Operands[I].IsWritten || !Site.Operands[I]->Ty->isPointer())
      continue;
    bool IsPrivate = true;
    for (unsigned Id : Mem.reachableFrom(Site.Operands[I]))
      IsPrivate &= Mem[Id].Where == Space::Local;
    Value *Declared = Site.Rule.Pullback->Body->Args[I];
    bool IsHidden = Use.IsDemanded && F.any([](Op &O) {
      return O.is(Opcode::Call) || (O.isUnknown());
    });
    if (!IsPrivate &&
        (IsHidden || (Use.IsAdjointStored && Declared->Ty->IsElementConst)))
      Site.Obstacle =
          "threads may share an adjoint that its pullback does not visibly add "
          "to with '+='; pass the call a local copy of that argument";
  }
}

void SplitPullback::applyAccess(Op &O, const Access &A,
                                ReverseTools &Tools) const {
  Module &M = O.module();
  const Type *Ty = accessedType(O);
  Values Zero(O.Results.size(), M.constant(Ty, 0));
  if (!A.Modelled || !Tools.Act.hasActiveElement(*A.Modelled))
    return O.replaceWith(Zero);
  Value *Origin = A.Origin->resolve();
  if (O.is(Opcode::Accumulate)) {
    Sharing Kind = Tools.Owners.sharingOf(*A.Modelled);
    // The phases of its own barriers are not known.
    if (Cooperates && !Tools.Mem.isIn(Origin, Space::Local))
      Kind = Sharing::Unknown;
    O.setKind(Kind);
  }
  if (!Tools.Act.isMixed(Origin))
    return;
  Builder B(&O);
  Op *If = B.createIf(B.binary(Opcode::Ne, Tools.Shadow.of(Origin), Origin));
  O.moveBefore(If->Regions[0]->yield());
  if (O.Results.empty())
    return;
  Value *Outside = O.Results.pop_back_val();
  Outside->replaceWith(addIfResult(*If, O.addResult(Ty), Zero[0]));
}

void SplitPullback::reverse(Builder &B, Adjoints &Sums, Value *Result,
                            ReverseTools &Tools) {
  Module &M = B.module();
  // Note [Gates] holds if the seed is all that comes in.
  bool IsSeedAlone =
      Seed && llvm::none_of(Late, [](auto &Use) { return Use.IsDemanded; }) &&
      llvm::all_of(Accesses,
                   [](auto &Row) { return Row.first->is(Opcode::Accumulate); });
  llvm::SmallVector<Value *, 2> Gates;
  if (Seed) {
    Value *D = Result ? B.convert(Sums.takeValue(B, Result), Seed->Ty)
                      : M.constant(Seed->Ty, 0);
    if (IsSeedAlone && D->is(0) && !Cooperates)
      return;
    Seed->replaceWith(D);
    // A collective brings in the seeds of other threads.
    if (IsSeedAlone && !Cooperates && !D->isConstant())
      Gates.push_back(D);
  }

  F.Body->walk([&](Op &O) {
    if (!O.is(Opcode::Accumulate))
      return;
    O.setKind(Tools.Result.Entry->isOnDevice() ? Sharing::Unknown
                                               : Sharing::Owned);
    Builder Here(&O);
    O.setOperand(1, Adjoint{O.operand(1), Gates}.settle(Here));
  });
  for (auto &[O, A] : Accesses)
    applyAccess(*O, A, Tools);
  for (auto [O, I] : TwinUses) {
    Value *Twin = O->operand(I);
    bool Escapes = O->is(Opcode::External) || O->is(Opcode::Call);
    if (O->Parent)
      O->setOperand(I, Escapes && !Tools.Act.hasShadow(Twin)
                           ? M.constant(Twin->Ty, 0)
                           : Tools.Shadow.of(Twin));
  }
  for (auto [Forward, Reverse] : Pairs) {
    Tools.Result.Mirrors[Forward] = Reverse;
    for (auto [From, To] : llvm::zip(Forward->Regions, Reverse->Regions)) {
      Builder Start(To->front());
      for (Op &O : From->Ops)
        Tools.Steps.enter(O, Start);
    }
  }

  F.Body->spliceBefore(B.position());
  unsigned Next = 0;
  for (Value *Operand : Site.Operands) {
    Operand = Operand->resolve();
    if (Operand->Ty->isPointer())
      continue;
    Value *Share = F.Body->yield()->operand(Next++);
    if (Tools.Act.isActive(Operand))
      Sums.add(B, Operand,
               {B.convert(Share, derivativeType(M, Operand)), Gates});
  }
}

} // namespace clad::rules
