//===- Model.cpp - What the analyses see in place of a rule ---------------===//

#include "Differentiator/CustomRules/Model.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace clad::rules {
using namespace ir;

Model::Model(Builder &B) : Hub(B.allocaOf(B.module().realTy())) {
  add(Hub->Def);
}

Op *Model::add(Op *O) {
  Ops.insert(O);
  return O;
}

void Model::addInput(Builder &B, Value *Number) {
  add(B.store(
      Hub, add(B.create(Opcode::Convert, Number, Hub->Ty->Element))->result()));
}

Op *Model::addInput(Builder &B, Value *Pointer, const Type *Ty) {
  Op *Load = add(B.load(Pointer, Ty)->Def);
  addInput(B, Load->result());
  return Load;
}

// Unlike a conversion, a negation passes a derivative on to an integer.
Value *Model::fromHub(Builder &B, const Type *Ty) {
  Value *Sum = add(B.load(Hub, Hub->Ty->Element)->Def)->result();
  return add(B.create(Opcode::Neg, Sum, Ty))->result();
}

Op *Model::addOutput(Builder &B, Value *Pointer, const Type *Ty,
                     bool Overwritten) {
  Value *V = fromHub(B, Ty);
  return add(Overwritten ? B.store(Pointer, V)
                         : B.create(Opcode::Atomic, {Pointer, V}, Ty));
}

Value *Model::addOutput(Builder &B, Value *Number) {
  Value *More = fromHub(B, Number->Ty);
  Results.push_back(add(B.create(Opcode::Add, {Number, More}, Number->Ty)));
  return Results.back()->result();
}

Value *Model::anywhereIn(Builder &B, Value *Pointer) {
  Module &M = B.module();
  Op *Offset = add(B.inert("0", {}, M.intTy()));
  Offset->IsPure = true;
  return add(B.index(Pointer, Offset->result(), M.intTy(8))->Def)->result();
}

void Model::demand(Builder &B, Value *Pointer, const Type *Ty, bool MayChange) {
  llvm::SmallVector<const Type *> Path;
  demandParts(B, Pointer, Ty->isVoid() ? B.module().realTy() : Ty, MayChange,
              Path);
}

void Model::demandParts(Builder &B, Value *Pointer, const Type *Ty,
                        bool MayChange,
                        llvm::SmallVectorImpl<const Type *> &Path) {
  // The analyses do not tell the later nodes of a list apart.
  constexpr int MostVisits = 2;
  if (Ty->isReal()) {
    addInput(B, anywhereIn(B, Pointer), Ty->Canonical);
    if (MayChange)
      addOutput(B, anywhereIn(B, Pointer), Ty->Canonical);
  } else if (Ty->isArray()) {
    demandParts(B,
                Ty->Element->contains(Type::Pointer) ? anywhereIn(B, Pointer)
                                                     : Pointer,
                Ty->Element, MayChange, Path);
  } else if (Ty->isPointer() && llvm::count(Path, Ty->Element) < MostVisits) {
    Path.push_back(Ty->Element);
    demandParts(B, add(B.load(Pointer, Ty)->Def)->result(), Ty->Element,
                MayChange, Path);
    Path.pop_back();
  }
  for (auto [Number, Part] : llvm::enumerate(Ty->Fields))
    demandParts(B, add(B.field(Pointer, Ty, Number)->Def)->result(), Part.Ty,
                MayChange, Path);
}

void Model::reachAll(Builder &B, Value *Junction, Function &Entry) {
  demand(B, Junction, Junction->Ty->Element);
  llvm::SaveAndRestore Shared(Hub, Junction);
  Builder Start(Entry.Body->front());
  for (Value *Param : Entry.Body->Args)
    if (Param->Ty->isPointer() && !Param->Ty->Element->isVoid())
      demand(Start, Param, Param->Ty->Element, !Param->Ty->IsElementConst);
  llvm::SetVector<Value *> Holders;
  Entry.walkAll([&](Op &O) {
    for (Value *V : O.operands())
      if (V->Var && V->Var->Side == Global::Host &&
          V->Var->Ty->contains(Type::Pointer))
        Holders.insert(V);
  });
  for (Value *Holder : Holders)
    demand(Start, Holder, Holder->Var->Ty);
  Entry.walkAll([&](Op &O) {
    if (!O.is(Opcode::Allocate) || !O.Imm)
      return;
    Builder After(O.next());
    const Type *Ty = B.module().realTy();
    addInput(After, anywhereIn(After, O.result()), Ty)->Role = Role::AnyReal;
    addOutput(After, anywhereIn(After, O.result()), Ty)->Role = Role::AnyReal;
  });
}

void Model::erase() {
  for (Op *Sum : std::exchange(Results, {}))
    Sum->result()->replaceWith(Sum->operand(0));
  for (Op *O : std::exchange(Ops, {}))
    O->erase();
}

} // namespace clad::rules
