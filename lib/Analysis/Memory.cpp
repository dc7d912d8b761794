//===- Memory.cpp - What pointers point to, and what operations touch -----===//

#include "Analysis/Memory.h"

#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// The detail of the key of an object that is not nested at a known offset.
static constexpr int64_t Anywhere = INT64_MIN;

bool isAccess(const Op &O) {
  return O.is(Opcode::Load) || O.is(Opcode::Store) || O.is(Opcode::Atomic) ||
         O.is(Opcode::Accumulate) || O.is(Opcode::Exchange);
}

const Type *accessedType(const Op &O) {
  return O.is(Opcode::Load) ? O.result()->Ty : O.operand(1)->Ty;
}

void forEachEdge(Op &O, llvm::function_ref<void(Value *, Value *)> Visit) {
  auto Results = [&](Block &From) {
    for (auto [I, Result] : llvm::enumerate(O.Results))
      Visit(From.yield()->operand(I), Result);
  };
  if (O.is(Opcode::If)) {
    Results(*O.Regions[0]);
    Results(*O.Regions[1]);
  } else if (O.is(Opcode::Call)) {
    for (auto [I, Param] : llvm::enumerate(O.Callee->Body->Args))
      Visit(O.operand(I), Param);
    Results(*O.Callee->Body);
  } else if (O.isLoop()) {
    Loop L(O);
    for (unsigned I = 0; I < L.size(); ++I) {
      for (Value *From : {L.initial(I), L.next(I)}) {
        Visit(From, L.current(I));
        Visit(From, L.final(I));
      }
    }
  }
}

bool Effects::merge(const Effects &Other) {
  bool Grew =
      Synchronises < Other.Synchronises || IsObservable < Other.IsObservable;
  Synchronises |= Other.Synchronises;
  IsObservable |= Other.IsObservable;
  Grew |= Reads |= Other.Reads;
  Grew |= Writes |= Other.Writes;
  return Grew;
}

Memory::Memory(Function &Entry) : Entry(Entry) {
  // Objects nested at known offsets must not be made for a root that turns out
  // to be collapsed, so start afresh whenever one does.
  size_t Known = 0;
  do {
    Known = Collapsed.size();
    solve();
  } while (Known != Collapsed.size());

  Aliases.resize(size());
  for (unsigned A = 0; A < size(); ++A) {
    Aliases[A].set(A);
    if (Objects[A].Kind == MemoryObject::Variable &&
        Objects[A].Where == Space::Global && !Objects[A].IsAdjoint)
      Nameable.set(A);
    if (Objects[A].isOutside())
      for (unsigned B = 0; B < size(); ++B)
        if (mayOverlap(Objects[A], Objects[B]))
          Aliases[A].set(B);
  }

  std::vector<Function *> Functions = Entry.reachable();
  for (Function *F : Functions)
    Summaries[F] = {};
  do {
    Changed = false;
    for (Function *F : llvm::reverse(Functions))
      for (Op &O : F->Body->Ops)
        Changed |= Summaries[F].merge(effectsOf(O));
  } while (Changed && Functions.size() > 1);
}

void Memory::solve() {
  Objects.clear();
  Contents.clear();
  Ids.clear();
  Targets.clear();
  Exposed.clear();
  Overwritten.clear();
  for (auto [Arg, Info] : llvm::zip_equal(Entry.Body->Args, Entry.Params)) {
    if (!Arg->Ty->isPointer())
      continue;
    bool IsCopy = Info.IsByValue && !Info.IsAdjoint;
    MemoryObject New{MemoryObject::Argument, Arg, Arg->Ty->Element,
                     IsCopy ? Space::Constant : Space::Global, Info.IsAdjoint};
    New.IsVisible = !IsCopy;
    New.IsIsolated = Info.IsAdjoint && Info.IsRestrict;
    point(Arg, objectFor(Arg, Anywhere, New));
  }
  std::vector<Function *> Functions = Entry.reachable();
  do {
    Changed = false;
    for (Function *F : Functions)
      F->Body->walk([&](Op &O) { transfer(O); });
  } while (Changed);
}

unsigned Memory::objectFor(const void *Key, int64_t Detail,
                           const MemoryObject &New) {
  auto [It, IsNew] = Ids.try_emplace({Key, Detail}, size());
  if (IsNew) {
    Objects.push_back(New);
    Contents.emplace_back();
  }
  return It->second;
}

unsigned Memory::nestedIn(unsigned Parent, std::optional<int64_t> Offset,
                          const Type *Declared) {
  const MemoryObject &Outer = Objects[Parent];
  bool IsInner = Outer.Kind == MemoryObject::Nested;
  // Lists and trees end here: from the second level on, all is one object.
  if (Outer.Kind == MemoryObject::Foreign ||
      (IsInner && Objects[Outer.Parent].Kind == MemoryObject::Nested))
    return Parent;
  if (!Offset && !IsInner)
    Collapsed.insert(Outer.Root);
  if (IsInner || Collapsed.contains(Outer.Root))
    Offset.reset();
  MemoryObject New{MemoryObject::Nested, Outer.Root, Declared, Space::Global,
                   Outer.IsAdjoint,      Parent,     Offset};
  // The adjoint of a by-value record is in device memory, but its pointers
  // alias as the primal's do.
  New.IsVisible = Offset && Outer.Kind == MemoryObject::Argument &&
                  Outer.Root->Owner &&
                  Entry.Params[Outer.Root->position()].IsByValue;
  unsigned Id = objectFor(&Outer, Offset.value_or(Anywhere), New);
  if (Objects[Id].Declared != Declared)
    Objects[Id].Declared = Entry.module().voidTy();
  return Id;
}

void Memory::point(Value *Pointer, unsigned Id) {
  Changed |= Targets[Pointer].test_and_set(Id);
}

void Memory::flow(Value *From, Value *To) {
  if (!To->Ty->isPointer())
    return;
  addVariable(From);
  Changed |= Targets[To] |= targets(From);
}

void Memory::addVariable(Value *V) {
  Global *Var = V->Var;
  if (!Var)
    return;
  MemoryObject New{MemoryObject::Variable, V, Var->Ty, Var->Where,
                   Var->IsAdjoint};
  if (Var->IsConst && Var->Where == Space::Global)
    New.Where = Space::Constant;
  if (!Var->IsDynamic)
    return point(V, objectFor(Var, Anywhere, New));
  New.Declared = Entry.module().voidTy();
  point(V, objectFor(this, Var->IsAdjoint, New));
}

void Memory::transferLoad(Op &O) {
  Address From = decompose(O.operand(0));
  for (unsigned Id : ObjectSet(targets(O.operand(0)))) {
    if (Objects[Id].isOutside()) {
      bool IsExact = Objects[Id].Root == From.Root;
      unsigned Held = nestedIn(Id, IsExact ? From.Offset : std::nullopt,
                               O.result()->Ty->Element);
      point(O.result(), Held);
      Changed |= Contents[Id].test_and_set(Held);
    }
    // Of the pointers that were there on entry, only that one can be meant.
    for (unsigned Held : Contents[Id])
      if (Objects[Held].Kind != MemoryObject::Nested ||
          Objects[Held].Parent != Id || Overwritten.test(Id))
        point(O.result(), Held);
  }
}

void Memory::transferExternal(Op &O) {
  // It may store or return any pointer that it can see, or one of its own.
  ObjectSet Seen, Written;
  for (auto [I, V] : llvm::enumerate(O.operands())) {
    Seen |= reachableFrom(V);
    if (O.Effects[I] == 'w' || O.Effects[I] == 'o')
      Written |= targets(V);
  }
  bool Returns = !O.Results.empty() && O.result()->Ty->isPointer();
  if (!Returns && Written.empty())
    return;
  Seen.set(objectFor(&O, Anywhere,
                     {MemoryObject::Foreign, nullptr, O.module().voidTy()}));
  if (Returns)
    Changed |= Targets[O.result()] |= Seen;
  for (unsigned Id : Written) {
    if (Objects[Id].Declared->contains(Type::Pointer)) {
      Changed |= Contents[Id] |= Seen;
      Changed |= Overwritten.test_and_set(Id);
    }
  }
}

void Memory::transfer(Op &O) {
  for (Value *V : O.operands())
    addVariable(V);
  forEachEdge(O, [&](Value *From, Value *To) { flow(From, To); });
  bool GivesPointer = !O.Results.empty() && O.result()->Ty->isPointer();
  if (isAccess(O) && accessedType(O)->isPointer()) {
    if (GivesPointer)
      transferLoad(O);
    if (!O.is(Opcode::Load)) {
      for (unsigned Id : targets(O.operand(0))) {
        Changed |= Contents[Id] |= targets(O.operand(O.numOperands() - 1));
        Changed |= Overwritten.test_and_set(Id);
      }
    }
    return;
  }
  switch (O.Code) {
  case Opcode::Alloca:
    return point(O.result(), objectFor(&O, Anywhere,
                                       {MemoryObject::Local, O.result(), O.Ty,
                                        Space::Local}));
  case Opcode::Allocate:
    return point(O.result(), objectFor(&O, Anywhere,
                                       {MemoryObject::Heap, O.result(), O.Ty}));
  case Opcode::Scratch: {
    MemoryObject New{MemoryObject::Argument, O.result(), O.module().voidTy(),
                     Space::Global, true};
    New.IsVisible = true;
    return point(O.result(), objectFor(&Objects, O.Imm, New));
  }
  case Opcode::Convert:
  case Opcode::Bitcast:
    Changed |= Exposed |= targets(O.operand(0));
    if (GivesPointer) {
      Changed |= Targets[O.result()] |= Exposed;
      point(O.result(), objectFor(&O, Anywhere,
                                  {MemoryObject::Foreign, nullptr,
                                   O.result()->Ty->Element}));
    }
    return;
  case Opcode::Index:
  case Opcode::Field:
    return;
  case Opcode::External:
    return transferExternal(O);
  case Opcode::Push:
  case Opcode::Pop: {
    Op *&Push = Pushes[O.Imm];
    if (O.is(Opcode::Push) && !Push) {
      Push = &O;
      Changed = true;
    }
    for (auto [I, Result] : llvm::enumerate(O.Results))
      if (Push)
        flow(Push->operand(I), Result);
    return;
  }
  default:
    if (GivesPointer && O.Regions.empty() && !O.is(Opcode::Call))
      for (Value *V : O.operands())
        flow(V, O.result());
  }
}

const ObjectSet &Memory::targets(Value *Pointer) const {
  static const ObjectSet None;
  if (!Pointer->Ty->isPointer())
    return None;
  auto It = Targets.find(decompose(Pointer).Root);
  return It == Targets.end() ? None : It->second;
}

ObjectSet Memory::reachableFrom(Value *Pointer) const {
  ObjectSet Found = targets(Pointer);
  for (bool Grew = true; Grew;) {
    Grew = false;
    for (unsigned Id : ObjectSet(Found))
      Grew |= Found |= Contents[Id];
  }
  return Found;
}

bool Memory::allTargets(
    Value *Pointer, llvm::function_ref<bool(const MemoryObject &)> Test) const {
  for (unsigned Id : targets(Pointer))
    if (!Test(Objects[Id]))
      return false;
  return true;
}

bool Memory::isIn(Value *Pointer, Space Where) const {
  return allTargets(Pointer,
                    [&](const MemoryObject &O) { return O.Where == Where; });
}

bool Memory::mayOverlap(const MemoryObject &A, const MemoryObject &B) const {
  if (!B.isOutside() || A.IsAdjoint != B.IsAdjoint || A.IsIsolated ||
      B.IsIsolated || A.Where == Space::Constant || B.Where == Space::Constant)
    return false;
  if (A.Kind == MemoryObject::Variable && B.Kind == MemoryObject::Variable)
    return false;
  return !(Entry.HasDistinctArguments && A.IsVisible && B.IsVisible);
}

ObjectSet Memory::aliasesOf(const ObjectSet &Set) const {
  ObjectSet All;
  for (unsigned Id : Set)
    All |= Aliases[Id];
  return All;
}

void Memory::addOwnEffects(Op &O, Effects &Sum) const {
  if (isAccess(O)) {
    const ObjectSet &Cell = targets(O.operand(0));
    if (!O.is(Opcode::Store) && !O.is(Opcode::Accumulate))
      Sum.Reads |= Cell;
    if (!O.is(Opcode::Load))
      Sum.Writes |= Cell;
    Sum.IsObservable |= O.IsVolatile && !isIn(O.operand(0), Space::Shared);
    return;
  }
  switch (O.Code) {
  case Opcode::Call:
    Sum.merge(Summaries.lookup(O.Callee));
    return;
  case Opcode::Free:
    Sum.Writes |= targets(O.operand(0));
    [[fallthrough]];
  case Opcode::Allocate:
  case Opcode::Push:
  case Opcode::Pop:
    Sum.IsObservable = true;
    return;
  case Opcode::External:
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      char Effect = O.Effects[I];
      if (Effect == 'r' || Effect == 'w')
        Sum.Reads |= reachableFrom(V);
      if (Effect == 'w' || Effect == 'o')
        Sum.Writes |= Effect == 'w' ? reachableFrom(V) : targets(V);
    }
    if (O.IsPure)
      return;
    // It may be a fence, and it may change any variable that it can name.
    Sum.IsObservable = Sum.Synchronises = true;
    if (!O.Reason.empty()) {
      Sum.Reads |= Nameable;
      Sum.Writes |= Nameable;
    }
    return;
  default:
    Sum.Synchronises |= O.isCollective();
  }
}

Effects Memory::effectsOf(Op &O) const {
  Effects Sum;
  O.any([&](Op &Inner) {
    addOwnEffects(Inner, Sum);
    return false;
  });
  return Sum;
}

} // namespace clad
