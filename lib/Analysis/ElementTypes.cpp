//===- ElementTypes.cpp - Which floating-point types memory holds ---------===//

#include "Analysis/ElementTypes.h"

#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

ElementTypes::TypeSet realsOf(const Type *Ty) {
  ElementTypes::TypeSet Found;
  Ty->contains([&](const Type &Part) {
    if (Part.isReal())
      Found.insert(Part.Canonical);
    return false;
  });
  return Found;
}

/// The records through which \p Pointer is reached, from the innermost.
static llvm::SmallVector<const Type *> recordsAround(Value *Pointer) {
  llvm::SmallVector<const Type *> Records;
  for (; Pointer->definedBy(Opcode::Field) || Pointer->definedBy(Opcode::Index);
       Pointer = Pointer->Def->operand(0)) {
    const Op &Step = *Pointer->Def;
    if (Step.is(Opcode::Field))
      Records.push_back(Step.Ty);
    // The pointer has been cast.
    if (Step.operand(0)->Ty->Element->withoutArrays()->Canonical !=
        Step.Ty->withoutArrays()->Canonical)
      break;
  }
  return Records;
}

/// Whether the bytes from \p First up to \p End of \p Ty overlap a real.
static bool hasRealIn(const Type *Ty, int64_t First, int64_t End) {
  if (End <= 0 || First >= static_cast<int64_t>(Ty->Size))
    return false;
  if (Ty->isArray())
    return Ty->contains(Type::Real);
  return Ty->isReal() || llvm::any_of(Ty->Fields, [&](const Field &Part) {
           int64_t Offset = static_cast<int64_t>(Part.Offset);
           return hasRealIn(Part.Ty, First - Offset, End - Offset);
         });
}

bool ElementTypes::isPlainMember(Value *Pointer, unsigned Id) const {
  auto Records = recordsAround(Pointer);
  return Pointer->Ty->Element->isInt() &&
         llvm::none_of(Records, [](const Type *R) { return R->IsUnion; }) &&
         llvm::any_of(Records, [&](const Type *R) {
           return R->contains(Type::Real) || R->contains(Type::Pointer) ||
                  (R->Align < R->Size && !isNamedAsReal(Id) &&
                   Mem[Id].Declared->contains(
                       [&](const Type &Part) { return &Part == R; }));
         });
}

ElementTypes::ElementTypes(Function &Entry, const PointsTo &Mem)
    : Mem(Mem), Objects(Mem.size()) {
  for (auto [Id, Object] : llvm::enumerate(Objects)) {
    Object.Declared = Mem[Id].Declared;
    Value *Root = Mem[Id].Root;
    if (!Root || Root->Owner != Entry.Body ||
        Object.Declared->contains(Type::Pointer))
      continue;
    if (const Type *Held = Entry.Params[Root->position()].Holds) {
      Object.IsUsedAsReal = true;
      Object.Computed.insert(Held);
    }
  }

  llvm::DenseSet<Value *> Computed;
  Entry.walkAll([&](Op &O) {
    if (!O.is(Opcode::Store))
      Computed.insert_range(O.operands());
  });
  Entry.walkAll([&](Op &O) {
    if (!isAccess(O) || !accessedType(O)->isReal())
      return;
    Value *V = O.is(Opcode::Load) ? O.result() : O.operand(1);
    note(O, V->definedBy(Opcode::Load) && !Computed.contains(V) &&
                !O.is(Opcode::Atomic));
  });
  for (Facts &Object : Objects) {
    TypeSet Declared = realsOf(Object.Declared);
    // A tile of `float4` may be room for anything.
    if (Object.Computed.empty() || Declared.size() > 1 ||
        (Declared.size() == 1 && Object.Computed.contains(Declared[0])))
      Object.Reals.insert_range(Declared);
    else if (!Declared.empty())
      Object.Reals.clear();
    Object.Reals.insert_range(Object.Computed);
    if (Object.Reals.empty())
      Object.Reals = Object.Moved;
  }
}

void ElementTypes::note(const Op &Access, bool IsOnlyMoved) {
  const Type *Ty = accessedType(Access);
  Address At = decompose(Access.operand(0));
  for (unsigned Id : Mem.targets(Access.operand(0))) {
    Facts &Object = Objects[Id];
    Object.IsUsedAsReal = true;
    if (Access.Role == Role::AnyReal)
      continue;
    if (!IsOnlyMoved)
      Object.Computed.insert(Ty);
    else if (recordsAround(Access.operand(0)).empty() &&
             !Object.Declared->contains(Type::Real))
      Object.Reals.insert(Ty);
    else
      Object.Moved.insert(Ty);
    if (At.Root == Mem[Id].Root && Mem[Id].Kind != MemoryObject::Nested &&
        Access.Role != Role::Phantom)
      Object.Extents.emplace(At.Offset.value_or(0),
                             At.Offset ? *At.Offset + Ty->Size : 0);
  }
}

ElementTypes::TypeSet ElementTypes::realsAt(Value *Pointer) const {
  TypeSet Found;
  for (unsigned Id : Mem.targets(Pointer))
    Found.insert_range(realsIn(Id));
  return Found;
}

bool ElementTypes::addCopied(Value *Pointer, const Type *Real) {
  bool IsNew = false;
  for (unsigned Id : Mem.targets(Pointer)) {
    Facts &Object = Objects[Id];
    if (!Object.Computed.empty() ||
        (Mem[Id].isOutside() && !Object.Reals.empty()))
      continue;
    IsNew = true;
    Object.Reals.clear();
    Object.Reals.insert(Real);
    Object.Computed.insert(Real);
  }
  return IsNew;
}

Pun ElementTypes::punOfReal(const Op &Access, unsigned Id) const {
  const Facts &Object = Objects[Id];
  if (Object.Reals.empty() || Object.Reals.contains(accessedType(Access)))
    return Pun::No;
  bool IsVector = !recordsAround(Access.operand(0)).empty();
  if (Object.Declared->contains(Type::Real))
    return IsVector || !realsOf(Object.Declared).contains(accessedType(Access))
               ? Pun::Surely
               : Pun::No;
  return IsVector ? Pun::Maybe : Pun::No;
}

Pun ElementTypes::punOf(const Op &Access, unsigned Id) const {
  const Type *Ty = accessedType(Access);
  const Facts &Object = Objects[Id];
  const MemoryObject &Place = Mem[Id];
  Value *Pointer = Access.operand(0);
  Address At = decompose(Pointer);
  bool IsCast = At.Root->Ty->Element->contains(Type::Real);
  // Such an object may stand for the buffers of several containers.
  bool IsMerged = Object.Declared->isVoid() &&
                  !At.Root->Ty->Element->isVoid() &&
                  (Place.Kind == MemoryObject::Foreign ||
                   (Place.Kind == MemoryObject::Nested && !Place.Offset));
  if ((IsMerged && !IsCast) || Access.Role == Role::AnyReal)
    return Pun::No;
  if (Ty->isReal())
    return punOfReal(Access, Id);
  if (!Ty->isInt() || Object.Reals.empty() || isPlainMember(Pointer, Id))
    return Pun::No;

  const Type *Declared = Object.Declared;
  if (Declared->contains(Type::Real)) {
    bool IsOverlaid = Declared->contains([](const Type &Part) {
      return Part.IsUnion && Part.contains(Type::Real);
    });
    bool IsViewed = !recordsAround(Pointer).empty() ||
                    (IsCast && Pointer->definedBy(Opcode::Index));
    bool IsKnown = At.Root == Place.Root && At.Offset && *At.Offset >= 0 &&
                   *At.Offset + Ty->Size <= Declared->Size;
    bool IsNoMember =
        IsKnown ? hasRealIn(Declared, *At.Offset, *At.Offset + Ty->Size)
                : !Declared->contains([&](const Type &Part) {
                    return Part.isInt() && Part.Size == Ty->Size;
                  });
    return IsOverlaid || IsViewed || IsNoMember ? Pun::Surely : Pun::No;
  }
  if (At.Root == Place.Root && At.Offset && Place.Kind == MemoryObject::Local)
    for (auto [First, End] : Object.Extents)
      if (First < *At.Offset + static_cast<int64_t>(Ty->Size) &&
          *At.Offset < End)
        return Pun::Surely;
  return Declared->contains(Type::Pointer) ? Pun::No : Pun::Maybe;
}

Pun ElementTypes::punOf(const Op &Access) const {
  const ObjectSet &Targets = Mem.targets(Access.operand(0));
  Pun Least = Targets.empty() ? Pun::No : Pun::Surely;
  for (unsigned Id : Targets)
    Least = std::min(Least, punOf(Access, Id));
  return Least;
}

} // namespace clad
