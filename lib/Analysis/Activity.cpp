//===- Activity.cpp - Which values and objects carry derivatives ----------===//

#include "Analysis/Activity.h"
#include "Analysis/FixedPoint.h"
#include "Analysis/KernelArguments.h"
#include "Analysis/Messages.h"
#include "Analysis/Solvers.h"
#include "Analysis/SpinSynchronisation.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSet.h"

namespace clad {
using namespace ir;

/// Narrower integers are flags and bytes, and have no atomic addition.
static bool isNumber(const Type *Ty) {
  return Ty->isReal() || (Ty->isInt() && (Ty->Size == 4 || Ty->Size == 8));
}

bool isRealExchange(const Op &O) {
  return O.is(Opcode::Atomic) && O.kind<AtomicKind>() == AtomicKind::Exch &&
         O.result()->Ty->isReal();
}

bool hasRule(const Op &O) {
  switch (O.derivativeClass()) {
  case DerivativeClass::Partials:
  case DerivativeClass::Structural:
    return true;
  case DerivativeClass::Refused:
    return isParallelStep(O);
  case DerivativeClass::Constant:
  case DerivativeClass::Detached:
  case DerivativeClass::Reverse:
    return false;
  }
  llvm_unreachable("not a DerivativeClass");
}

void reportLostDerivative(const Op &O, Diagnostics &Diags) {
  if (!Diags.hasErrors())
    Diags.report(Diag::Internal, O.Loc,
                 "no rule takes the derivative of '" + mnemonic(O.Code).str() +
                     "'");
}

bool isDifferentiableIn(const Op &O, unsigned I) {
  static const llvm::StringSet<> Steps = {
      "floor", "ceil", "trunc", "round", "rint", "nearbyint", "logb"};
  if (O.Results.empty() || !isNumber(O.result()->Ty) ||
      !isNumber(O.operand(I)->Ty))
    return false;
  if (O.is(Opcode::Shuffle) || O.is(Opcode::Gate))
    return I == 1;
  if (O.derivativeClass() != DerivativeClass::Partials)
    return O.is(Opcode::Tiles);
  if (O.is(Opcode::Convert))
    return O.result()->Ty->isReal() || O.operand(0)->Ty->isInt();
  if (!O.is(Opcode::Math))
    return true;
  if (O.Text == "copysign" || O.Text == "nextafter")
    return I == 0;
  return !Steps.contains(O.Text) && O.operand(I)->Ty == O.result()->Ty;
}

static bool holdsIntegersOnly(const Type *Ty) {
  while (Ty->isArray() || Ty->isPointer())
    Ty = Ty->Element;
  return Ty->isInt();
}

/// Whether \p Object is a variable made of pointers and the like. A pointer to
/// reals only seems to lead there, since the two share a container.
static bool isBookkeeping(const MemoryObject &Object) {
  const Type *Ty = Object.Declared;
  return (Object.Kind == MemoryObject::Local ||
          Object.Kind == MemoryObject::Variable) &&
         Object.Where != Space::Shared && !Ty->contains(Type::Real) &&
         !Ty->contains(Type::Array) &&
         (Ty->contains(Type::Pointer) || !Ty->contains(Type::Int));
}

Activity::Activity(Function &Entry, const PointsTo &Mem,
                   const std::vector<bool> &Selected)
    : Functions(Entry.reachable()), Mem(Mem), Types(Entry, Mem) {
  ValueSet Roots;
  for (auto [I, Arg] : llvm::enumerate(Entry.Body->Args)) {
    if (Selected[I]) {
      Roots.insert(Arg);
      mark(Varied, Arg);
    }
  }
  for (unsigned Id = 0; Id < Mem.size(); ++Id) {
    if (Entry.UsesDevice && isBookkeeping(Mem[Id]) && !Types.isNamedAsReal(Id))
      Unreal.set(Id);
    Value *Root = Mem[Id].Root;
    if (!Roots.contains(Root) &&
        !(Entry.IsKernel && Root && Root->Var && Root->Var->IsSelected))
      continue;
    Listed.set(Id);
    // The integer members of a record are ignored.
    VariedElements.set(
        2 * Id + (holdsIntegersOnly(Root->Ty) && !Types.isUsedAsReal(Id)));
  }
  UsefulElements = VariedElements;
  if (Entry.UsesDevice) {
    for (unsigned Id = 0; Id < Mem.size(); ++Id)
      if (Mem[Id].Kind != MemoryObject::Local && !Listed.test(Id))
        Addressed.set(Id);
    bool HasIntegers = llvm::any_of(Roots, [](Value *V) {
      return V->Ty->isPointer() && holdsIntegersOnly(V->Ty);
    });
    for (bool Integers : {false, HasIntegers}) {
      VariedElements |= cellsOf(Mem.writtenOnDevice(), Integers);
      UsefulElements |= cellsOf(Mem.onDevice(), Integers);
    }
  }
  for (Value *Result : Entry.Body->yield()->operands())
    mark(Useful, Result);

  std::vector<Op *> Ops;
  for (Function *F : Functions)
    F->Body->walk([&](Op &O) { Ops.push_back(&O); });
  do {
    Changed = false;
    // One order suits what is varied, the other what is useful.
    for (Op *O : Ops)
      propagate(*O);
    for (Op *O : llvm::reverse(Ops))
      propagate(*O);
    // What a listed object points to at the end is an output too.
    for (unsigned Id : Listed)
      for (unsigned Held : Mem.contents(Id))
        if (!Mem[Held].isOutside())
          Changed |= UsefulElements.test_and_set(2 * Held);
  } while (Changed);

  Shadowed = Listed;
  for (unsigned Element : VariedElements &UsefulElements)
    Shadowed.set(Element / 2);
  do {
    Changed = false;
    for (unsigned Id = 0; Id < Mem.size(); ++Id)
      for (unsigned Held : Mem.contents(Id))
        if (Shadowed.test(Held) && !Addressed.test(Held) &&
            (Mem[Id].Kind != MemoryObject::Foreign || Addressed.test(Id)) &&
            (Mem[Held].Kind != MemoryObject::Nested ||
             Mem[Held].Parent != Id) &&
            Mem.total().Reads.test(Id))
          Changed |= Shadowed.test_and_set(Id);
  } while (Changed);

  for (Op *O : Ops)
    if (O->is(Opcode::Store) && accessedType(*O)->isInt() &&
        !O->operand(1)->isConstant())
      for (unsigned Id : Mem.targets(O->operand(0)))
        if (!Types.isPlainMember(O->operand(0), Id))
          HoldAddresses.set(Id);
  Hidden = findHiddenFlows(Entry, Mem, *this);
  FixedPointSums = findFixedPointSums(Ops, Mem, *this);
}

void Activity::mark(ValueSet &Set, Value *V) {
  if (V->block() && (isNumber(V->Ty) || &Set == &Tainted))
    Changed |= Set.insert(V).second;
}

ObjectSet Activity::cellsOf(const ObjectSet &Objects, bool Integers) const {
  ObjectSet Elements;
  for (unsigned Id : Objects)
    if (Integers || !Unreal.test(Id))
      Elements.set(2 * Id + Integers);
  return Elements;
}

ObjectSet Activity::cellsOf(const Op &Access) const {
  const Type *Ty = accessedType(Access);
  if (!isNumber(Ty))
    return {};
  return cellsOf(Mem.targets(Access.operand(0)), Ty->isInt());
}

bool Activity::hasActiveElement(const Op &O) const {
  return !O.IsCovered &&
         (cellsOf(O) & VariedElements).intersects(UsefulElements);
}

bool Activity::hasActiveElement(const ObjectSet &Objects, bool Integers) const {
  return (cellsOf(Objects, Integers) & VariedElements)
      .intersects(UsefulElements);
}

bool Activity::isPunned(const Op &O) const {
  if (!accessedType(O)->isInt() || O.IsCovered || O.Role == Role::Moved)
    return false;
  for (unsigned Id : Mem.targets(O.operand(0)))
    if (VariedElements.test(2 * Id) && Types.punOf(O, Id) == Pun::Surely)
      return true;
  return false;
}

// Inline assembly keeps reals in integers, those of 16 bits for instance.
bool Activity::takesVaried(Op &O) const {
  for (auto [I, V] : llvm::enumerate(O.operands())) {
    if (V->definedBy(Opcode::Detach))
      continue;
    // An integer argument is a size or an index, even if it was selected.
    if (V->Ty->isReal() ? Varied.contains(V)
                        : O.IsAssembly && Tainted.contains(V))
      return true;
    if ((mayRead(O.Effects[I])) &&
        cellsOf(Mem.reachableFrom(V), false).intersects(VariedElements))
      return true;
  }
  return false;
}

/// The objects that the External \p O may write, or return a pointer to.
static ObjectSet outputsOf(Op &O, const PointsTo &Mem) {
  ObjectSet Written;
  for (auto [I, V] : llvm::enumerate(O.operands()))
    if (mayWrite(O.Effects[I]))
      Written |= Mem.reachableFrom(V);
  for (Value *Result : O.Results)
    Written |= Mem.targets(Result);
  return Written;
}

bool Activity::givesUseful(Op &O) const {
  if (!O.Results.empty() && O.result()->Ty->isReal() &&
      Useful.contains(O.result()))
    return true;
  return cellsOf(outputsOf(O, Mem), false).intersects(UsefulElements);
}

bool Activity::isHarmless(const Op &O) const {
  return O.IsInert || (O.Role == Role::Link && Functions[0]->UsesDevice);
}

void Activity::propagateStep(Op &O) {
  if (O.is(Opcode::Launch))
    for (Value *Argument : argumentsOf(O))
      mark(Useful, Argument);
  if (!O.is(Opcode::Copy))
    return;
  for (bool Integers : {false, true}) {
    ObjectSet To = cellsOf(Mem.targets(O.operand(0)), Integers);
    ObjectSet From = cellsOf(Mem.targets(O.operand(2)), Integers);
    if (From.intersects(VariedElements))
      Changed |= VariedElements |= To;
    if (To.intersects(UsefulElements))
      Changed |= UsefulElements |= From;
  }
}

/// The type as which the parallel step \p O uses the memory of operand \p I.
static const Type *elementUsedBy(Op &O, unsigned I) {
  // The argument itself may still point to the bytes of a pool.
  bool IsArgument = O.Role == Role::Parallel && I % 2;
  return (IsArgument ? ParallelLoop(O).parameter(I / 2) : O.operand(I))
      ->Ty->Element;
}

// The output of one External may be the input of another that is refused.
void Activity::propagateExternal(Op &O) {
  if (isMessageCall(O)) {
    Changed |= UsefulElements |=
        cellsOf(objectsMoved(O, Flow::Sent, Mem), false);
    Changed |= VariedElements |=
        cellsOf(objectsMoved(O, Flow::Received, Mem), false);
    return;
  }
  if (isParallelStep(O)) {
    ObjectSet In, Out;
    for (auto [I, V, Does] : llvm::enumerate(O.operands(), O.Effects)) {
      if (Does == Effect::None || !mayHoldReals(elementUsedBy(O, I)))
        continue;
      if (Does != Effect::Write)
        In |= cellsOf(Mem.targets(V), false);
      if (Does != Effect::Read)
        Out |= cellsOf(Mem.targets(V), false);
    }
    Values Results(llvm::make_filter_range(
        O.Results, [](Value *V) { return V->Ty->isReal(); }));
    auto Meets = [](const ValueSet &Set, const Values &List) {
      return llvm::any_of(List, [&](Value *V) { return Set.contains(V); });
    };
    if (In.intersects(VariedElements) || Meets(Varied, O.operands())) {
      Changed |= VariedElements |= Out;
      for (Value *V : Results)
        mark(Varied, V);
    }
    if (Out.intersects(UsefulElements) || Meets(Useful, Results)) {
      Changed |= UsefulElements |= In;
      for (Value *V : O.operands())
        mark(Useful, V);
    }
  }
  if (isHarmless(O) || !takesVaried(O))
    return;
  if (!O.Results.empty() && O.result()->Ty->isReal())
    mark(Varied, O.result());
  for (unsigned Id : outputsOf(O, Mem)) {
    const Type *Ty = Mem[Id].Declared;
    if (Ty->isVoid() || Ty->contains(Type::Real))
      Changed |= VariedElements.test_and_set(2 * Id);
    else if (O.IsAssembly)
      Changed |= TaintedObjects.test_and_set(Id);
  }
}

void Activity::propagateAccess(Op &O) {
  ObjectSet Elements = cellsOf(O);
  // What a counter hands out has no derivative, even if the counter is listed.
  bool IsSlot = O.is(Opcode::Atomic) && O.result()->Ty->isInt() &&
                O.kind<AtomicKind>() <= AtomicKind::Sub;
  if (!O.Results.empty() && !IsSlot) {
    if (Elements.intersects(VariedElements))
      mark(Varied, O.result());
    if (Useful.contains(O.result()))
      Changed |= UsefulElements |= Elements;
  }
  if (O.is(Opcode::Load))
    return;
  Value *Stored = O.operand(O.numOperands() - 1);
  if (Varied.contains(Stored))
    Changed |= VariedElements |= Elements;
  if (Elements.intersects(UsefulElements))
    mark(Useful, Stored);
}

void Activity::propagateTaint(Op &O) {
  auto IsTainted = [&](Value *V) { return Tainted.contains(V); };
  forEachEdge(O, [&](Value *From, Value *To) {
    if (IsTainted(From))
      mark(Tainted, To);
  });
  if (isAccess(O)) {
    const ObjectSet &Objects = Mem.targets(O.operand(0));
    if (!O.is(Opcode::Load) && IsTainted(O.operand(O.numOperands() - 1))) {
      Changed |= TaintedObjects |= Objects;
      // The bits may be read back as a real.
      for (unsigned Id : Objects)
        if (Mem[Id].Declared->contains(Type::Real) && O.Role != Role::Moved &&
            !Types.isPlainMember(O.operand(0), Id))
          Changed |= VariedElements.test_and_set(2 * Id);
    }
    if (!O.Results.empty() && O.result()->Ty->isInt() &&
        (isPunned(O) || Objects.intersects(TaintedObjects)))
      mark(Tainted, O.result());
    return;
  }
  if (!O.Regions.empty() || O.Results.empty() || O.is(Opcode::Call))
    return;
  bool IsBitcast = O.is(Opcode::Bitcast);
  if (IsBitcast && O.result()->Ty->isReal() && IsTainted(O.operand(0)))
    mark(Varied, O.result());
  if (O.result()->Ty->isInt() && (llvm::any_of(O.operands(), IsTainted) ||
                                  (IsBitcast && Varied.contains(O.operand(0)))))
    mark(Tainted, O.result());
}

void Activity::propagate(Op &O) {
  if (O.IsCovered || O.Role == Role::Contest)
    return;
  auto Edge = [&](Value *From, Value *To) {
    if (Varied.contains(From))
      mark(Varied, To);
    if (Useful.contains(To))
      mark(Useful, From);
  };
  forEachEdge(O, Edge);
  propagateTaint(O);
  if (isAccess(O))
    return propagateAccess(O);
  if (O.is(Opcode::External))
    return propagateExternal(O);
  if (O.isStep())
    return propagateStep(O);
  for (unsigned I = 0; I < O.numOperands(); ++I)
    if (isDifferentiableIn(O, I))
      for (Value *Result : O.Results)
        Edge(O.operand(I), Result);
}

/// A pool is known by a pointer to its bytes that a loop uses as one to reals.
/// Targets alone would not do, as containers mix those of their members.
void Activity::diagnosePools(Diagnostics &Diags) const {
  auto IsByte = [](const Type *Ty) { return Ty->isInt() && Ty->Size == 1; };
  ObjectSet Pools;
  std::vector<std::pair<Op *, Value *>> ByteReads;
  Functions[0]->walkAll([&](Op &O) {
    if (O.Role != Role::Parallel)
      return;
    for (auto [I, V, Does] : llvm::enumerate(O.operands(), O.Effects)) {
      if (Does == Effect::None)
        continue;
      const Type *Used = elementUsedBy(O, I);
      if (IsByte(V->Ty->Element) && Used->contains(Type::Real))
        Pools |= Mem.targets(V);
      else if (IsByte(Used) && Does != Effect::Write)
        ByteReads.emplace_back(&O, V);
    }
  });
  for (auto [O, V] : ByteReads)
    if (cellsOf(Mem.targets(V) & Pools, false).intersects(VariedElements))
      Diags.report(Diag::ActiveBits, O->Loc);
}

void Activity::diagnoseExternal(Op &O, Diagnostics &Diags) const {
  if (auto Why = Hidden.Refused.find(&O);
      Why != Hidden.Refused.end() &&
      !(!isHarmless(O) && takesVaried(O) && givesUseful(O)))
    return Diags.report(Diag::ActiveExternal, O.Loc, O.Spelling, Why->second);
  if (isMessageCall(O))
    return diagnoseMessage(O, *Functions[0], Mem, *this, Diags);
  ObjectSet Outputs = outputsOf(O, Mem);
  bool IsRefused = false;
  if (!isHarmless(O))
    IsRefused =
        (takesVaried(O) && (O.Role == Role::Escape || O.Role == Role::Surface ||
                            givesUseful(O))) ||
        (O.Role == Role::Remote && (takesVaried(O) || givesUseful(O))) ||
        hasActiveElement(Mem.effectsOf(O).Writes & Outputs, false) ||
        (O.Role == Role::Refused && Functions[0]->UsesDevice);
  else if (O.Role == Role::Link) // It would not move the shadows along.
    IsRefused = !Addressed.contains(Mem.effectsOf(O).Writes & Shadowed);
  if (IsRefused)
    Diags.report(Diag::ActiveExternal, O.Loc, O.Spelling, O.Reason);
}

/// Whether \p Write puts bytes where reals are read, without their derivative.
bool Activity::losesBits(Op &Write) const {
  Value *To = Write.operand(0), *V = Write.operand(Write.numOperands() - 1);
  if (Write.Role == Role::Moved || !V->Ty->isInt())
    return false;
  ObjectSet Objects;
  for (unsigned Id : Mem.targets(To))
    if (!Types.isPlainMember(To, Id))
      Objects.set(Id);
  if (!isUseful(Objects))
    return false;
  if (Tainted.contains(V))
    return true;
  // Integers that stand for reals may only be copied.
  for (unsigned Id : Objects &TaintedObjects)
    if (VariedElements.test(2 * Id) && Types.punOf(Write, Id) == Pun::Maybe)
      return true;
  // A vector moves a part of a pool that has reals of several types.
  Op *Load = V->definedBy(Opcode::Load);
  return Load && To->definedBy(Opcode::Field) &&
         Types.punOf(*Load) == Pun::Maybe &&
         Types.realsAt(Load->operand(0)).size() > 1 &&
         isVaried(Mem.targets(Load->operand(0)));
}

/// Whether \p Load gives a pointer to reals that was stored as integers.
bool Activity::hasUnknownTarget(Op &Load) const {
  Value *Pointer = Load.result();
  return Pointer->Ty->isPointer() &&
         Pointer->Ty->Element->contains(Type::Real) &&
         Mem.targets(Pointer).empty() && !Shadowed.empty() &&
         Mem.targets(Load.operand(0)).intersects(HoldAddresses);
}

void Activity::diagnose(Op &O, Diagnostics &Diags) const {
  if (O.IsCovered)
    return;
  // The model of a program is followed by the derivative of each kernel.
  if (!Functions[0]->UsesDevice && O.Role == Role::Contest &&
      O.is(Opcode::External) && O.numOperands() &&
      hasActiveElement(Mem.targets(O.operand(0)), false))
    Diags.report(Diag::OrderDependentAtomic, O.Loc, O.Spelling,
                 "in a kernel's global memory, make it in a launch that reads "
                 "nothing that it writes, and read its result in a later "
                 "launch; elsewhere, use a reduction");
  if (O.Role == Role::Contest ||
      (Functions[0]->UsesDevice && isRealExchange(O)))
    return;
  if (O.is(Opcode::External))
    return diagnoseExternal(O, Diags);
  if (O.isLoop())
    diagnoseSolver(O, *this, Diags);
  if (FixedPointSums.contains(&O))
    Diags.report(Diag::ActiveExternal, O.Loc, "this sum in fixed point",
                 "integers have no derivative; add floating-point values, with "
                 "'clad::opts::deterministic' if the order must not matter");
  if (O.is(Opcode::Load) && hasUnknownTarget(O))
    Diags.report(Diag::ActiveIntegerAddress, O.Loc);
  for (Value *V : O.operands())
    if (V->definedBy(Opcode::Detach) && hasShadow(V))
      Diags.report(Diag::LostMark, O.Loc);
  if (O.is(Opcode::Bitcast) || O.is(Opcode::Convert)) {
    if (O.is(Opcode::Bitcast) && isActive(O.result()))
      Diags.report(Diag::ActiveBits, O.Loc);
    if (hasShadow(O.result()) &&
        !(isAddressed(O.result()) && !O.function()->IsKernel))
      Diags.report(Diag::ActiveIntegerAddress, O.Loc);
    return;
  }
  if (!isAccess(O) || O.is(Opcode::Load))
    return;
  bool MayBeReadAsReal =
      cellsOf(Mem.targets(O.operand(0)), false).intersects(UsefulElements);
  if (losesBits(O))
    return Diags.report(Diag::ActiveBits, O.Loc);
  if (!O.is(Opcode::Atomic))
    return;
  bool IsSum = O.kind<AtomicKind>() <= AtomicKind::Sub;
  if (IsSum && isActive(O.result()) && O.result()->Ty->isReal())
    Diags.report(Diag::OrderDependentAtomic, O.Loc, O.Spelling,
                 "do not use the value that it returns");
  else if (!IsSum && (hasActiveElement(O) || (isPunned(O) && MayBeReadAsReal)))
    Diags.report(Diag::OrderDependentAtomic, O.Loc, O.Spelling,
                 "use a reduction, or 'atomicAdd'");
}

/// Only barriers are mirrored. Order that comes from flags or locks is not, so
/// no derivative may rely on it.
Op *Activity::findHandOver() const {
  Op *Found = nullptr;
  if (maySynchroniseByFlags(Functions, Mem))
    Functions[0]->any([&](Op &O) {
      if (O.is(Opcode::Load) && isActive(O.result()) &&
          !Mem.isIn(O.operand(0), Space::Local) &&
          Mem.targets(O.operand(0)).intersects(Mem.total().Writes))
        Found = &O;
      return Found;
    });
  return Found;
}

void Activity::diagnose(Diagnostics &Diags) const {
  if (!Functions[0]->isOnDevice())
    diagnosePools(Diags);
  else if (Op *Read = findHandOver(); Read && !Diags.hasErrors())
    Diags.report(Diag::UnorderedExchange, Read->Loc);
  for (Function *F : Functions)
    F->Body->walk([&](Op &O) { diagnose(O, Diags); });
}

} // namespace clad
