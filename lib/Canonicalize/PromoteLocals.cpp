//===- PromoteLocals.cpp - Turns locals in memory into values -------------===//
//
// Each scalar element of a local that is only loaded and stored, at constant
// offsets, becomes a slot. One walk then tracks the value of every slot: a
// branch that stores to it gets a result, and a loop carries it.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Polynomial.h"
#include "Canonicalize/Passes.h"
#include "IR/Builder.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

bool isLoadOrStore(const Op &O) {
  return O.is(Opcode::Load) || O.is(Opcode::Store);
}

bool choosesLocal(Value *Pointer, unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 4;
  Value *Root = decompose(Pointer).Root;
  if (Op *Choice = Root->definedBy(Opcode::Select))
    return Depth < MaxDepth && (choosesLocal(Choice->operand(1), Depth + 1) ||
                                choosesLocal(Choice->operand(2), Depth + 1));
  return Depth > 0 && Root->definedBy(Opcode::Alloca);
}

/// The address \p Pointer, but derived from \p To instead of from its root.
Value *rebase(Builder &B, Value *Pointer, Value *Root, Value *To) {
  if (Pointer == Root)
    return To;
  ValueMap Map;
  Value *Base = Pointer->Def->operand(0);
  Map[Base] = rebase(B, Base, Root, To);
  return B.clone(*Pointer->Def, Map)->result();
}

/// Turns `*(c ? &a : &b)`, which std::max makes, into `c ? a : b`.
void splitAccess(Op &O) {
  if (!isLoadOrStore(O) || !choosesLocal(O.operand(0)))
    return;
  Value *Root = decompose(O.operand(0)).Root;
  Op *If = Builder(&O).createIf(Root->Def->operand(0));
  for (unsigned Side : {0, 1}) {
    Builder B(If->Regions[Side], O.Loc);
    Value *Element =
        rebase(B, O.operand(0), Root, Root->Def->operand(Side + 1));
    ValueMap Map;
    Op *Copy = B.clone(O, Map);
    Copy->setOperand(0, Element);
    B.position()->setOperands(Copy->Results);
    splitAccess(*Copy);
  }
  for (Value *Result : O.Results)
    If->addResult(Result->Ty);
  O.replaceWith(If->Results);
}

std::string pathOf(Value *Pointer) {
  Op *O = Pointer->Def;
  if (O->is(Opcode::Alloca))
    return Pointer->Name;
  std::string Base = pathOf(O->operand(0));
  std::string Part = O->is(Opcode::Field) ? O->Ty->Fields[O->Imm].Name
                     : O->Ty->isArray()   ? ""
                                          : std::to_string(O->operand(1)->Int);
  return Base.empty() || Part.empty() ? Base : Base + "_" + Part;
}

struct Slot {
  const Type *Ty = nullptr;
  Block *Scope = nullptr;
  std::string Name;
  Value *Current = nullptr;
};

class Promoter {
public:
  bool run(Function &F) {
    F.Body->walk(splitAccess);
    F.Body->walk([&](Op &O) { survey(O); });
    for (auto &[Local, Elements] : Slots) {
      int64_t End = INT64_MIN;
      for (auto &[Offset, S] : Elements) {
        if (Offset < End)
          Kept.insert(Local);
        End = Offset + S.Ty->Size;
      }
    }
    if (llvm::all_of(Slots,
                     [&](auto &Row) { return Kept.contains(Row.first); }))
      return false;
    rewrite(*F.Body);
    return true;
  }

private:
  void survey(Op &O) {
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      if (!V->Ty->isPointer())
        continue;
      Address A = decompose(V);
      if (!A.Root->definedBy(Opcode::Alloca) || O.is(Opcode::Index) ||
          O.is(Opcode::Field))
        continue;
      if (I != 0 || !isLoadOrStore(O) || !A.Offset) {
        Kept.insert(A.Root);
        continue;
      }
      const Type *Ty = (O.is(Opcode::Load) ? O.result() : O.operand(1))->Ty;
      Slot &S = Slots[A.Root][*A.Offset];
      if (!S.Ty)
        S = {Ty, A.Root->block(), pathOf(V),
             A.Root->Def->Imm ? O.module().constant(Ty, 0)
                              : O.module().undefined(Ty)};
      // A union of a real and a pointer never reads the one as the other.
      if (S.Ty->Size != Ty->Size || (S.Ty->isReal() && Ty->isPointer()) ||
          (S.Ty->isPointer() && Ty->isReal()))
        Kept.insert(A.Root);
    }
  }

  Slot *slotOf(Op &O) {
    if (!isLoadOrStore(O))
      return nullptr;
    // Only what was surveyed: a pointer that has just become a value may now
    // lead to a local, but that local is kept.
    Address A = decompose(O.operand(0));
    auto Row = Slots.find(A.Root);
    if (Row == Slots.end() || Kept.contains(A.Root))
      return nullptr;
    return &Row->second.at(*A.Offset);
  }

  /// The slots that \p O stores to and that outlive it.
  llvm::SetVector<Slot *> changedBy(Op &O) {
    llvm::SetVector<Slot *> Found;
    O.any([&](Op &Inner) {
      Slot *S = Inner.is(Opcode::Store) ? slotOf(Inner) : nullptr;
      if (S && S->Scope->encloses(O.Parent))
        Found.insert(S);
      return false;
    });
    return Found;
  }

  static Value *as(Op &At, Value *V, const Type *Ty) {
    return Builder(&At).bitcast(V, Ty);
  }

  void rewriteIf(Op &If) {
    llvm::SetVector<Slot *> Changed = changedBy(If);
    Values Other;
    for (Slot *S : Changed)
      Other.push_back(S->Current);
    rewrite(*If.Regions[0]);
    for (auto [S, V] : llvm::zip_equal(Changed, Other))
      std::swap(S->Current, V);
    rewrite(*If.Regions[1]);
    for (auto [S, V] : llvm::zip_equal(Changed, Other)) {
      S->Current =
          addIfResult(If, V->resolve(), S->Current->resolve(), S->Name);
      S->Current->Ty = S->Ty;
    }
  }

  void rewriteLoop(Op &O) {
    Loop L(O);
    llvm::SetVector<Slot *> Changed = changedBy(O);
    unsigned First = L.size();
    for (Slot *S : Changed) {
      unsigned I = L.add(S->Current, S->Name);
      L.current(I)->Ty = L.final(I)->Ty = S->Ty;
      S->Current = L.current(I);
    }
    rewrite(*L.body());
    for (auto [I, S] : llvm::enumerate(Changed)) {
      L.setNext(First + I, S->Current);
      S->Current = L.final(First + I);
    }
  }

  void rewrite(Block &B) {
    for (Op *O : B.snapshot()) {
      if (O->is(Opcode::If)) {
        rewriteIf(*O);
      } else if (O->isLoop()) {
        rewriteLoop(*O);
      } else if (Slot *S = slotOf(*O); S && O->is(Opcode::Load)) {
        O->replaceWith(as(*O, S->Current->resolve(), O->result()->Ty));
      } else if (S) {
        S->Current = as(*O, O->operand(1), S->Ty);
        if (S->Current->Name.empty() && S->Current->block())
          S->Current->Name = S->Name;
        O->erase();
      }
    }
  }

  std::map<Value *, std::map<int64_t, Slot>> Slots;
  llvm::DenseSet<Value *> Kept;
};

} // namespace

bool promoteLocals(Function &F) { return Promoter().run(F); }

} // namespace clad
