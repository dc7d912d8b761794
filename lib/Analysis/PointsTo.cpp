//===- PointsTo.cpp - What pointers point to, and what operations touch ---===//

#include "Analysis/PointsTo.h"
#include "Analysis/SpinSynchronisation.h"

#include "Analysis/KernelArguments.h"
#include "Analysis/Polynomial.h"
#include "IR/Messages.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// The detail of the key of an object that is not nested at a known offset.
static constexpr int64_t Anywhere = INT64_MIN;
/// The key of an object that points to all that a wait for messages may write.
static constexpr std::pair<const void *, int64_t> InFlight = {nullptr,
                                                              Anywhere};

bool isAccess(const Op &O) {
  return O.is(Opcode::Load) || O.is(Opcode::Store) || O.is(Opcode::Atomic) ||
         O.is(Opcode::Accumulate) || O.is(Opcode::Exchange);
}

const Type *accessedType(const Op &O) {
  return O.is(Opcode::Load) ? O.result()->Ty : O.operand(1)->Ty;
}

bool mayCopyPointers(const Op &Copy) {
  return Copy.Ty->isVoid() || Copy.Ty->contains(Type::Pointer);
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

PointsTo::PointsTo(Function &Entry) : Entry(Entry) {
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
    if (Objects[A].IsAdjoint)
      Derivatives.set(A);
    if (Objects[A].Kind == MemoryObject::Variable &&
        Objects[A].Where == Space::Global && !Objects[A].IsAdjoint)
      Nameable.set(A);
    if (Objects[A].isOutside())
      for (unsigned B = 0; B < size(); ++B)
        if (mayOverlap(Objects[A], Objects[B]))
          Aliases[A].set(B);
  }
  for (unsigned Id : closureOf(Nameable))
    if (Objects[Id].Kind == MemoryObject::Local ||
        Objects[Id].Kind == MemoryObject::Heap)
      Nameable.set(Id);

  if (Entry.UsesDevice)
    findOnDevice();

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

void PointsTo::findOnDevice() {
  bool Launches = false, Roams = false,
       HasGraphs = Entry.any([](Op &O) { return O.Role == Role::Graph; });
  Entry.walkAll([&](Op &O) {
    if (HasGraphs && (O.is(Opcode::Copy) || O.is(Opcode::Fill))) {
      WrittenOnDevice |= targets(O.operand(0));
      OnDevice |= targets(O.operand(2));
    }
    Launches |= O.is(Opcode::Launch);
    Roams |= O.Role == Role::Roaming;
    if (O.Role == Role::Symbol)
      WrittenOnDevice |= targets(O.result());
    if (O.is(Opcode::Launch))
      for (auto [I, V] : llvm::enumerate(O.operands()))
        if (O.Effects[I] != Effect::None)
          (O.Effects[I] == Effect::ReadWrite ? WrittenOnDevice : OnDevice) |=
              targets(V);
  });
  for (auto [Id, Object] : llvm::enumerate(Objects))
    if (Object.Kind == MemoryObject::Variable
            ? Launches && Object.Root->Var->Side == Global::Managed
            : Roams && Object.isOutside())
      WrittenOnDevice.set(Id);
  WrittenOnDevice = closureOf(WrittenOnDevice);
  OnDevice = closureOf(OnDevice) | WrittenOnDevice;
}

void PointsTo::solve() {
  Objects.clear();
  Contents.clear();
  Ids.clear();
  Targets.clear();
  Exposed.clear();
  Hidden.clear();
  Stored.clear();
  for (auto [Arg, Info] : llvm::zip_equal(Entry.Body->Args, Entry.Params)) {
    if (!Arg->Ty->isPointer())
      continue;
    bool IsCopy = Info.IsByValue && !Info.IsAdjoint;
    MemoryObject New{MemoryObject::Argument, Arg, Arg->Ty->Element,
                     IsCopy ? Space::Constant : Space::Global, Info.IsAdjoint};
    New.IsVisible = !IsCopy;
    // No launcher checks the arguments of a call inside a kernel, so there the
    // user's promise counts.
    if (Info.Holds && !New.Declared->contains(Type::Pointer))
      New.Declared = Info.IsPool ? Entry.module().voidTy() : Info.Holds;
    New.IsIsolated = Info.IsRestrict && (Info.IsAdjoint || Entry.IsInKernel);
    point(Arg, objectFor(Arg, Anywhere, New));
  }
  std::vector<Function *> Functions = Entry.reachable();
  do {
    Changed = false;
    for (Function *F : Functions)
      F->Body->walk([&](Op &O) { transfer(O); });
  } while (Changed || findUntyped(Functions));
}

/// A load that finds no pointer of its kind must be meant to take another.
bool PointsTo::findUntyped(llvm::ArrayRef<Function *> Functions) {
  size_t Known = Untyped.size();
  for (Function *F :
       Entry.UsesDevice ? Functions : llvm::ArrayRef<Function *>())
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::Load) && O.result()->Ty->isPointer() &&
          kindOf(O.result()->Ty) == O.module().realTy() &&
          targets(O.result()).empty() && !targets(O.operand(0)).empty())
        Untyped.insert(O.operand(0));
    });
  return Untyped.size() != Known;
}

unsigned PointsTo::objectFor(const void *Key, int64_t Detail,
                             const MemoryObject &New) {
  auto [It, IsNew] = Ids.try_emplace({Key, Detail}, size());
  if (IsNew) {
    Objects.push_back(New);
    Contents.emplace_back();
    Stored.emplace_back();
  }
  return It->second;
}

// Host programs keep their buffers in deep structures, which would all melt
// into one object. So there, an element is taken to be used as the kind of
// pointer that it was declared as.
const Type *PointsTo::kindOf(const Type *Pointer) const {
  if (!Entry.UsesDevice || !Pointer->isPointer())
    return nullptr;
  const Type *Ty = Pointer->Element->withoutArrays();
  if (Ty->Size <= 1)
    return nullptr;
  Module &M = Entry.module();
  if (Ty->contains(Type::Pointer))
    return Ty->isRecord() ? Ty : M.pointerTo(M.voidTy());
  return Ty->contains(Type::Real) ? M.realTy() : M.intTy();
}

unsigned PointsTo::nestedIn(unsigned Parent, std::optional<int64_t> Offset,
                            const Type *Pointer) {
  const MemoryObject &Outer = Objects[Parent];
  bool IsInner = Outer.Kind == MemoryObject::Nested;
  if (Outer.Kind == MemoryObject::Foreign)
    return Entry.UsesDevice ? foreignOf(Pointer) : Parent;
  // Lists and trees end here: from the second level on, all is one object.
  if (!Entry.UsesDevice && IsInner &&
      Objects[Outer.Parent].Kind == MemoryObject::Nested)
    return Parent;
  if (!Offset && !IsInner)
    Collapsed.insert(Outer.Root);
  if (IsInner || Collapsed.contains(Outer.Root))
    Offset.reset();
  const Type *Declared = Pointer->Element;
  MemoryObject New{MemoryObject::Nested, Outer.Root, Declared, Space::Global,
                   Outer.IsAdjoint,      Parent,     Offset};
  // The adjoint of a by-value record is in device memory, but its pointers
  // alias as the primal's do.
  New.IsVisible = Offset && Outer.Kind == MemoryObject::Argument &&
                  Outer.Root->Owner &&
                  Entry.Params[Outer.Root->position()].IsByValue;
  unsigned Id =
      Entry.UsesDevice && !Offset
          ? objectFor(Outer.Root, reinterpret_cast<intptr_t>(kindOf(Pointer)),
                      New)
          : objectFor(&Outer, Offset.value_or(Anywhere), New);
  if (Objects[Id].Declared != Declared)
    Objects[Id].Declared = Entry.module().voidTy();
  return Id;
}

void PointsTo::point(Value *Pointer, unsigned Id) {
  Changed |= Targets[Pointer].test_and_set(Id);
}

void PointsTo::flow(Value *From, Value *To) {
  if (!To->Ty->isPointer())
    return;
  addVariable(From);
  Changed |= Targets[To] |= targets(From);
}

void PointsTo::addVariable(Value *V) {
  Global *Var = V->Var;
  // A constant byte, such as stands for a virtual table, is only ever compared.
  if (!Var || (Var->IsConst && Var->Ty->isInt() && Var->Ty->Size == 1))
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

/// Whether \p Pointer leads into a member of a union.
static bool isInUnion(Value *Pointer) {
  for (; Pointer->definedBy(Opcode::Field) || Pointer->definedBy(Opcode::Index);
       Pointer = Pointer->Def->operand(0))
    if (Pointer->Def->Ty->IsUnion)
      return true;
  return false;
}

PointsTo::Cell PointsTo::cellAt(Value *Pointer, unsigned Id,
                                const Type *Ty) const {
  Address At = decompose(Pointer);
  const MemoryObject &Object = Objects[Id];
  bool IsExact = Object.Root == At.Root && Object.Kind != MemoryObject::Nested;
  // A union, or a cast, lets one kind of pointer be read as another.
  const Type *Kind = kindOf(Ty), *Held = Pointer->Ty->Element->withoutArrays();
  if (Kind && (isInUnion(Pointer) || Untyped.contains(Pointer) ||
               (Held->isPointer() && kindOf(Held) != Kind)))
    Kind = nullptr;
  return {IsExact ? At.Offset : std::nullopt, Kind};
}

void PointsTo::store(unsigned Id, Cell Where, const ObjectSet &Pointees) {
  Changed |= Stored[Id][Where] |= Pointees;
  Contents[Id] |= Pointees;
}

ObjectSet PointsTo::load(unsigned Id, Cell Where, const Type *Ty) {
  ObjectSet Found;
  auto [Offset, Kind] = Where;
  if (Objects[Id].isOutside()) {
    Found.set(nestedIn(Id, Offset, Ty));
    Changed |= Contents[Id] |= Found;
  }
  if (!Offset && !Kind)
    return Contents[Id];
  for (const auto &[Other, Pointees] : Stored[Id])
    if ((!Offset || !Other.first || Offset == Other.first) &&
        (!Kind || !Other.second || Kind == Other.second))
      Found |= Pointees;
  return Found;
}

void PointsTo::transferAccess(Op &O) {
  Value *Pointer = O.operand(0);
  for (unsigned Id : ObjectSet(targets(Pointer))) {
    // A string, say, that shares a record with the true target.
    if (Objects[Id].Kind == MemoryObject::Variable &&
        Objects[Id].Root->Var->IsConst &&
        !Objects[Id].Declared->contains(Type::Pointer))
      continue;
    if (!O.Results.empty()) {
      const Type *Ty = O.result()->Ty;
      ObjectSet Found = load(Id, cellAt(Pointer, Id, Ty), Ty);
      Changed |= Targets[O.result()] |= Found;
    }
    if (!O.is(Opcode::Load))
      store(Id, cellAt(Pointer, Id, Pointer->Ty->Element),
            targets(O.operand(O.numOperands() - 1)));
  }
}

// Host programs may keep derivatives in such memory, and two calls may give the
// same buffer. So there it is told apart by its kind alone.
unsigned PointsTo::foreignOf(const Type *Pointer) {
  bool IsText = Pointer->Element->isInt() && Pointer->Element->Size == 1;
  const Type *Kind = IsText ? Pointer->Element : kindOf(Pointer);
  Module &M = Entry.module();
  return objectFor(Kind ? Kind : M.realTy(), Anywhere,
                   {MemoryObject::Foreign, nullptr, M.voidTy()});
}

void PointsTo::transferCopy(Op &O) {
  if (!mayCopyPointers(O))
    return;
  ObjectSet Moved;
  Moved.set(foreignOf(O.module().pointerTo(O.module().voidTy())));
  for (unsigned Id : targets(O.operand(2)))
    Moved |= Contents[Id];
  for (unsigned Id : targets(O.operand(0)))
    store(Id, {}, Moved);
}

ObjectSet PointsTo::linkedBy(Op &O) const {
  ObjectSet Nodes;
  for (Value *V : O.operands())
    Nodes |= targets(V);
  for (unsigned Id : ObjectSet(Nodes))
    if (auto Links = Stored[Id].find({std::nullopt, O.Ty});
        Links != Stored[Id].end())
      Nodes |= Links->second;
  return Nodes;
}

void PointsTo::transferLink(Op &O) {
  ObjectSet Nodes = linkedBy(O);
  const Type *Link = O.module().pointerTo(O.Ty);
  for (unsigned Id : ObjectSet(Nodes))
    Nodes |= load(Id, {std::nullopt, O.Ty}, Link);
  for (unsigned Id : Nodes)
    store(Id, {std::nullopt, O.Ty}, Nodes);
  if (!O.Results.empty())
    Changed |= Targets[O.result()] |= Nodes;
}

/// Whether operand \p I of \p O is a kernel's buffer that holds no pointers.
static bool isPlainBuffer(const Op &O, unsigned I) {
  if (!O.is(Opcode::Launch) ||
      I - FirstLaunchArgument >= O.Callee->Params.size())
    return false;
  const Type *Ty = O.Callee->Body->Args[I - FirstLaunchArgument]->Ty;
  return Ty->isPointer() && !Ty->Element->contains(Type::Pointer);
}

// A texture that the caller made may lie over any of the caller's floats.
void PointsTo::transferTexels(Op &O) {
  Module &M = O.module();
  unsigned Twins = objectFor(&Hidden, Anywhere,
                             {MemoryObject::Foreign, nullptr, M.voidTy()});
  Changed |= Hidden.test_and_set(Twins);
  point(O.result(), Twins);
  for (unsigned Id = 0; O.Role == Role::Texels && Id < size(); ++Id) {
    const Type *Ty = Objects[Id].Declared;
    bool HoldsFloats =
        !Ty->contains(Type::Pointer) && Ty->contains([&](const Type &Part) {
          return Part.Canonical == M.realTy(32);
        });
    if ((HoldsFloats || Ty->isVoid()) && !Objects[Id].IsAdjoint &&
        Objects[Id].Kind != MemoryObject::Local &&
        (Hidden.test(Id) || (Objects[Id].isOutside() &&
                             Objects[Id].Kind != MemoryObject::Variable)))
      point(O.result(), Id);
  }
}

void PointsTo::transferExternal(Op &O) {
  if (O.Role == Role::Twin || O.Role == Role::Texels)
    return transferTexels(O);
  if (O.Role == Role::SharedAddress)
    Changed |= Exposed |= targets(O.operand(0));
  if (O.Role == Role::Hide)
    Changed |= Hidden |= reachableFrom(O.operand(0));
  if (O.Role == Role::Link && Entry.UsesDevice)
    return transferLink(O);
  if (O.Role == Role::MessagePost || O.Role == Role::MessageUnfollowed)
    for (Value *Buffer : buffersOf(O, Flow::Received))
      store(objectFor(InFlight.first, InFlight.second,
                      {MemoryObject::Foreign, nullptr, O.module().voidTy()}),
            {}, targets(Buffer));
  // It may store or return any pointer that it can see, or one of its own.
  ObjectSet Seen, Written;
  for (auto [I, V] : llvm::enumerate(O.operands())) {
    Seen |= O.Effects[I] == Effect::Write ? targets(V) : reachableFrom(V);
    if ((mayWrite(O.Effects[I])) && !isPlainBuffer(O, I) &&
        O.Role != Role::Text && O.Role != Role::Print && O.Role != Role::Open &&
        O.Role != Role::Workspace && !isMessageCall(O))
      Written |= targets(V);
  }
  bool Returns = !O.Results.empty() && O.result()->Ty->isPointer();
  if (!Returns && Written.empty())
    return;
  const Type *Void = O.module().voidTy();
  Seen.set(
      Entry.UsesDevice && O.Role != Role::Symbol && O.Role != Role::Open &&
              O.isUnknown()
          ? foreignOf(Returns ? O.result()->Ty : O.module().pointerTo(Void))
          : objectFor(&O, Anywhere, {MemoryObject::Foreign, nullptr, Void}));
  if (Returns)
    Changed |= Targets[O.result()] |= Seen;
  for (unsigned Id : Written)
    if (Objects[Id].Declared->contains(Type::Pointer))
      store(Id, {}, Seen);
}

void PointsTo::transfer(Op &O) {
  for (Value *V : O.operands())
    addVariable(V);
  forEachEdge(O, [&](Value *From, Value *To) { flow(From, To); });
  bool GivesPointer = !O.Results.empty() && O.result()->Ty->isPointer();
  if (isAccess(O) && accessedType(O)->isPointer())
    return transferAccess(O);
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
  case Opcode::Copy:
    return transferCopy(O);
  case Opcode::Launch:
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

const ObjectSet &PointsTo::targets(Value *Pointer) const {
  static const ObjectSet None;
  if (!Pointer->Ty->isPointer())
    return None;
  auto It = Targets.find(decompose(Pointer).Root);
  return It == Targets.end() ? None : It->second;
}

ObjectSet PointsTo::reachableFrom(Value *Pointer) const {
  return closureOf(targets(Pointer));
}

ObjectSet PointsTo::closureOf(ObjectSet Found) const {
  for (bool Grew = true; Grew;) {
    Grew = false;
    for (unsigned Id : ObjectSet(Found))
      Grew |= Found |= Contents[Id];
  }
  return Found;
}

bool PointsTo::allTargets(
    Value *Pointer, llvm::function_ref<bool(const MemoryObject &)> Test) const {
  for (unsigned Id : targets(Pointer))
    if (!Test(Objects[Id]))
      return false;
  return true;
}

bool PointsTo::isIn(Value *Pointer, Space Where) const {
  return allTargets(Pointer,
                    [&](const MemoryObject &O) { return O.Where == Where; });
}

bool PointsTo::mayOverlap(const MemoryObject &A, const MemoryObject &B) const {
  if (!B.isOutside() || A.IsAdjoint != B.IsAdjoint || A.IsIsolated ||
      B.IsIsolated || A.Where == Space::Constant || B.Where == Space::Constant)
    return false;
  if (A.Kind == MemoryObject::Variable && B.Kind == MemoryObject::Variable)
    return false;
  return !(Entry.HasDistinctArguments && A.IsVisible && B.IsVisible);
}

ObjectSet PointsTo::aliasesOf(const ObjectSet &Set) const {
  ObjectSet All;
  for (unsigned Id : Set)
    All |= Aliases[Id];
  return All;
}

void PointsTo::addOwnEffects(Op &O, Effects &Sum) const {
  if (O.TouchesDerivatives) {
    Sum.Reads |= Derivatives;
    Sum.Writes |= Derivatives;
  }
  if (isAccess(O)) {
    const ObjectSet &Cell = targets(O.operand(0));
    if (!O.is(Opcode::Store) && !O.is(Opcode::Accumulate))
      Sum.Reads |= Cell;
    if (!O.is(Opcode::Load))
      Sum.Writes |= Cell;
    Sum.IsObservable |=
        O.IsVolatile && (!isIn(O.operand(0), Space::Shared) || isSpinning(O));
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
  case Opcode::Launch:
    Sum.Reads |= OnDevice;
    Sum.Writes |= WrittenOnDevice;
    Sum.IsObservable = Sum.Synchronises = true;
    return;
  case Opcode::Copy:
  case Opcode::Fill:
  case Opcode::External:
    if (O.Role == Role::Turn)
      Sum.Writes |= OnDevice;
    if (O.Role == Role::Graph) {
      Sum.Reads |= OnDevice;
      Sum.Writes |= WrittenOnDevice;
    }
    if (auto Posted = Ids.find(InFlight);
        O.Role == Role::MessageAwait && Posted != Ids.end()) {
      Sum.Reads |= Contents[Posted->second];
      Sum.Writes |= Contents[Posted->second];
    }
    if (O.Role == Role::Link && Entry.UsesDevice) {
      Sum.Reads |= linkedBy(O);
      Sum.Writes |= linkedBy(O);
      Sum.IsObservable = true;
      return;
    }
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      Effect Does = O.Effects[I];
      if (mayRead(Does))
        Sum.Reads |= reachableFrom(V);
      if (mayWrite(Does))
        Sum.Writes |= Does == Effect::Write ? targets(V) : reachableFrom(V);
    }
    if (O.IsPure)
      return;
    // It may be a fence, and it may change any variable that it can name.
    Sum.IsObservable = true;
    Sum.Synchronises |= O.Role != Role::Watch;
    if (O.isUnknown()) {
      Sum.Reads |= Nameable;
      Sum.Writes |= Nameable;
    }
    return;
  default:
    Sum.Synchronises |= O.isCollective();
  }
}

Effects PointsTo::effectsOf(Op &O) const {
  Effects Sum;
  O.any([&](Op &Inner) {
    addOwnEffects(Inner, Sum);
    return false;
  });
  return Sum;
}

} // namespace clad
