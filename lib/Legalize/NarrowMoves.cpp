//===- NarrowMoves.cpp - Narrow reals that travel in wider words ----------===//

#include "Analysis/PointsTo.h"
#include "Canonicalize/Passes.h"
#include "IR/Builder.h"
#include "Legalize/NarrowReals.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// The narrow real that \p Ty is made of, if it holds nothing else.
const Type *onlyNarrowIn(const Type *Ty) {
  const Type *Found = nullptr;
  bool HasOthers = Ty->contains([&](const Type &Part) {
    if (Part.isNarrow() && !Found)
      Found = Part.Canonical;
    return Part.isScalar() && Part.Canonical != Found;
  });
  return HasOthers ? nullptr : Found;
}

class Unpacker {
public:
  explicit Unpacker(Function &Entry) : Entry(Entry), Mem(Entry) {
    for (unsigned Id = 0; Id < Mem.size(); ++Id)
      Holds.push_back(onlyNarrowIn(Mem[Id].Declared));
    // A local of another type, or a union, may be a view of narrow reals.
    Entry.walkAll([&](Op &O) {
      if (!isAccess(O) || !accessedType(O)->isNarrow())
        return;
      for (unsigned Id : Mem.targets(O.operand(0))) {
        const Type *Ty = Mem[Id].Declared;
        if (Mem[Id].Kind == MemoryObject::Local &&
            (Ty->IsUnion ||
             !Ty->contains([](const Type &Part) { return Part.isNarrow(); })))
          Holds[Id] = accessedType(O);
      }
    });
  }

  bool run() {
    Entry.walkAll([&](Op &O) {
      if (O.is(Opcode::Store) && isWord(O))
        if (Op *Load = O.operand(1)->definedBy(Opcode::Load))
          split(*Load, O);
    });
    Entry.walkAll([&](Op &O) {
      if (isWord(O) && accessedType(O)->isReal() && heldBy(O))
        asBits(O);
    });
    return HasChanged;
  }

private:
  static bool isWord(const Op &O) {
    return (O.is(Opcode::Load) || O.is(Opcode::Store)) &&
           !accessedType(O)->isNarrow() && !accessedType(O)->isPointer() &&
           accessedType(O)->Size >= 2;
  }

  const Type *heldBy(const Op &Access) const {
    const ObjectSet &Objects = Mem.targets(Access.operand(0));
    const Type *Ty = Objects.empty() ? nullptr : Holds[Objects.find_first()];
    for (unsigned Id : Objects)
      if (Holds[Id] != Ty)
        return nullptr;
    return Ty;
  }

  void split(Op &Load, Op &Store) {
    const Type *Ty = heldBy(Load) ? heldBy(Load) : heldBy(Store);
    if (!Ty)
      return;
    Builder Reads(&Load), Writes(&Store);
    for (uint64_t I = 0; I < accessedType(Load)->Size / Ty->Size; ++I) {
      Value *Number = Load.module().constant(Load.module().intTy(), I);
      Value *V = Reads.load(Reads.index(Load.operand(0), Number, Ty), Ty);
      V->Def->IsVolatile = Load.IsVolatile;
      Writes.store(Writes.index(Store.operand(0), Number, Ty), V)->IsVolatile =
          Store.IsVolatile;
    }
    Store.erase();
    HasChanged = true;
  }

  /// A wider real is then known to be made of bits, and refused if need be.
  static void asBits(Op &O) {
    Builder B(&O);
    const Type *Ty = accessedType(O);
    const Type *Word = O.module().intTy(Ty->bits(), false);
    if (O.is(Opcode::Store))
      return O.setOperand(1, B.bitcast(O.operand(1), Word));
    Value *Bits = B.load(O.operand(0), Word);
    Bits->Def->IsVolatile = O.IsVolatile;
    O.replaceWith(B.bitcast(Bits, Ty));
  }

  Function &Entry;
  PointsTo Mem;
  /// For each object, the narrow real that all its elements are, if there is
  /// one.
  std::vector<const Type *> Holds;
  bool HasChanged = false;
};

} // namespace

void unpackNarrowMoves(Function &Entry) {
  if (Entry.any(
          [](Op &O) { return isAccess(O) && accessedType(O)->isNarrow(); }) ||
      llvm::any_of(Entry.Body->Args, [](Value *V) {
        return V->Ty->isPointer() && onlyNarrowIn(V->Ty->Element);
      }))
    if (Unpacker(Entry).run())
      cleanUp(Entry);
}

} // namespace clad
