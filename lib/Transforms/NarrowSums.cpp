//===- NarrowSums.cpp - Sums the adjoints of narrow reals in float --------===//

#include "Analysis/Control.h"
#include "Analysis/Memory.h"
#include "Analysis/Polynomial.h"
#include "Transforms/NarrowReals.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

bool isNarrowAccess(const Op &O) {
  return isAccess(O) && accessedType(O)->isNarrow();
}

class Widener {
public:
  explicit Widener(Function &Entry)
      : Entry(Entry), M(Entry.module()), Mem(Entry), Float(M.realTy(32)) {
    Entry.walkAll([&](Op &O) {
      if (isNarrowAccess(O))
        Accesses.push_back(&O);
      if (O.is(Opcode::Scratch))
        FirstFreeSlot = std::max(FirstFreeSlot, O.Imm + 1);
      for (Value *V : O.operands())
        if (V->Var && V->Var->IsAdjoint && V->Var->Where != Space::Shared)
          FirstFreeSlot = std::max<int64_t>(FirstFreeSlot, V->Var->Scratch + 1);
    });
  }

  void run() {
    ObjectSet Chosen = choose();
    for (Op *O : Accesses) {
      const ObjectSet &Objects = Mem.targets(O->operand(0));
      if (Objects.intersects(Chosen))
        redirect(*O, wideCell(*O, Mem[Objects.find_first()]));
    }
    Entry.walkAll([&](Op &O) {
      if (isNarrowAccess(O) && O.is(Opcode::Accumulate))
        lowerAccumulate(O);
      else if (isNarrowAccess(O) && O.is(Opcode::Exchange))
        lowerExchange(O);
    });
    // The sum of a cell and its twin need not be rounded on its way.
    Entry.walkAll([&](Op &O) {
      if (O.is(Opcode::Convert) && O.result()->Ty == Float)
        if (Value *Sum = Sums.lookup(O.operand(0)))
          O.replaceWith(Sum);
    });
  }

private:
  bool mayAddOften(Op &Update) const {
    Op *L = Update.parentOp();
    while (L && !L->isLoop())
      L = L->parentOp();
    return Update.kind<Sharing>() != Sharing::Owned ||
           (L && (Mem.isIn(Update.operand(0), Space::Local) ||
                  hoistBefore(Update.operand(0), *L)));
  }

  bool canHaveTwin(const MemoryObject &Object) const {
    if (Object.Kind == MemoryObject::Local)
      return true;
    return Entry.IsKernel &&
           (Object.IsVisible || Object.Kind == MemoryObject::Argument ||
            Object.Where == Space::Shared);
  }

  /// Every access to such an object must know that it is one.
  ObjectSet choose() const {
    ObjectSet Wanted, Unfit, Touched;
    for (Op *O : Accesses) {
      const ObjectSet &Objects = Mem.targets(O->operand(0));
      Touched |= Objects;
      if (O->is(Opcode::Accumulate) && mayAddOften(*O))
        Wanted |= Objects;
      if (O->function() != &Entry || Objects.count() != 1 ||
          !canHaveTwin(Mem[Objects.find_first()]))
        Unfit |= Objects;
    }
    ObjectSet Chosen = (Mem.aliasesOf(Wanted) & Touched) - Mem.aliasesOf(Unfit);
    ObjectSet OfLauncher;
    for (unsigned Id : Chosen)
      if (Mem[Id].Where == Space::Global)
        OfLauncher.set(Id);
    llvm::DenseSet<std::pair<unsigned, const Type *>> Slots;
    for (Op *O : Accesses)
      for (unsigned Id : Mem.targets(O->operand(0)) & OfLauncher)
        Slots.insert({Id, accessedType(*O)});
    bool Fit = static_cast<int64_t>(Slots.size()) <= NextSlot - FirstFreeSlot;
    return Fit ? Chosen : Chosen - OfLauncher;
  }

  /// Floats that take twice the room of \p Ty.
  const Type *doubled(const Type *Ty) const {
    return Ty->Size == 2       ? Float
           : Ty->Size % 2 == 0 ? M.arrayOf(Float, Ty->Size / 2)
                               : M.arrayOf(M.intTy(16), Ty->Size);
  }
  const Type *twinType(const Type *Ty) const {
    return M.arrayOf(Float, (Ty->Size + 1) / 2);
  }

  Value *createTwin(const MemoryObject &Object, const Type *Narrow) {
    Value *Root = Object.Root;
    Builder B(Entry.Body->front());
    if (Global *Var = Root->Var; Var && Var->IsDynamic) {
      Op *Bytes = B.inert("launch.shared_offset", {}, M.intTy(32, false));
      Bytes->Role = Role::WideShared;
      Bytes->IsPure = true;
      return B.index(Root, Bytes->result(), M.intTy(8));
    }
    if (Root->Var) {
      Global Twin = *Root->Var;
      Twin.Name += "_wide";
      Twin.Ty = twinType(Twin.Ty);
      return M.createGlobal(Twin);
    }
    if (Op *Local = Root->definedBy(Opcode::Alloca)) {
      Value *Twin = Builder(Local).allocaOf(twinType(Local->Ty));
      Twin->Def->Imm = 1;
      return Twin;
    }
    Op *Slot =
        B.create(Opcode::Scratch, startOf(B, Object), M.pointerTo(Float));
    Slot->Imm = --NextSlot;
    Slot->Ty = Narrow;
    Slot->Role = Role::Wide;
    Slot->Data = {Root->Def ? -1 - Root->Def->Imm : Root->position(),
                  Object.Offset.value_or(-1)};
    return Slot->result();
  }

  /// A pointer to \p Object that is visible at \p B.
  Value *startOf(Builder &B, const MemoryObject &Object) {
    Value *Root = Object.Root;
    if (Object.Offset)
      return B.load(
          B.index(Root, M.constant(M.intTy(), *Object.Offset), M.intTy(8)),
          M.pointerTo(Object.Declared));
    if (!Root->definedBy(Opcode::Scratch))
      return Root;
    ValueMap Map;
    Map[Root->Def->operand(0)] = M.constant(Root->Ty, 0);
    return B.clone(*Root->Def, Map)->result();
  }

  static bool isStartOf(Value *Pointer, const MemoryObject &Object) {
    Value *Root = Object.Root;
    if (Op *Load = Pointer->definedBy(Opcode::Load))
      return Object.Offset && decompose(Load->operand(0)).Root == Root;
    // All of those that lead to one object are the same.
    return Pointer == Root || Pointer->Var ||
           Pointer->definedBy(Opcode::Scratch);
  }

  /// Follows the steps from \p Object's start to \p Pointer, which later passes
  /// can read.
  Value *rebased(Builder &B, Value *Pointer, const MemoryObject &Object,
                 Value *Twin) {
    Op *Step = Pointer->Def;
    if (isStartOf(Pointer, Object))
      return Twin;
    if (Step && Step->is(Opcode::Index))
      return B.index(rebased(B, Step->operand(0), Object, Twin),
                     Step->operand(1), doubled(Step->Ty));
    if (Step && Step->is(Opcode::Field) &&
        Step->Ty->Fields[Step->Imm].Offset % 2 == 0)
      return B.index(
          rebased(B, Step->operand(0), Object, Twin),
          M.constant(M.intTy(), Step->Ty->Fields[Step->Imm].Offset / 2), Float);
    return B.index(Twin, B.distance(Pointer, startOf(B, Object)), M.intTy(16));
  }

  Value *wideCell(Op &O, const MemoryObject &Object) {
    bool IsGlobal = Object.Where == Space::Global;
    Value *&Twin = Twins[{&Object, IsGlobal ? accessedType(O) : nullptr}];
    if (!Twin) {
      Twin = createTwin(Object, accessedType(O));
      if (!Twin->Var && !Object.Root->Name.empty())
        Twin->Name = Object.Root->Name + "_wide";
    }
    Builder B(&O);
    return rebased(B, O.operand(0), Object, Twin);
  }

  /// What \p Update adds, before it was rounded.
  Value *termOf(Op &Update) {
    Op *Rounding = Update.operand(1)->definedBy(Opcode::Convert);
    return Builder(&Update).convert(
        Rounding ? Rounding->operand(0) : Update.operand(1), Float);
  }

  void redirect(Op &O, Value *Wide) {
    Builder B(&O);
    if (O.is(Opcode::Accumulate))
      return O.setOperands({Wide, termOf(O)});
    ValueMap Map;
    Op *Copy = B.clone(O, Map), *Twin = B.clone(O, Map);
    Twin->setOperand(0, Wide);
    if (Twin->numOperands() > 1)
      Twin->setOperand(1, M.constant(Float, 0));
    if (O.Results.empty())
      return O.erase();
    Twin->result()->Ty = Float;
    Value *Sum = B.add(B.convert(Copy->result(), Float), Twin->result());
    Value *Rounded = B.convert(Sum, accessedType(O));
    Sums[Rounded] = Sum;
    O.replaceWith(Rounded);
  }

  static std::string callOn(const Op &O, const char *Function) {
    return std::string("clad::detail::") + Function + "((" +
           spell(accessedType(O)) + " *)$0";
  }

  void lowerAccumulate(Op &O) {
    Builder B(&O);
    const Type *Ty = accessedType(O);
    Value *Cell = O.operand(0), *Term = termOf(O);
    if (O.kind<Sharing>() == Sharing::Owned)
      B.store(Cell,
              B.convert(B.add(B.convert(B.load(Cell, Ty), Float), Term), Ty));
    else
      B.inert(callOn(O, "add_narrow") + ", $1)", {Cell, Term}, nullptr,
              {Effect::ReadWrite, Effect::None});
    O.erase();
  }

  void lowerExchange(Op &O) {
    Builder B(&O);
    const Type *Ty = accessedType(O);
    if (O.kind<Sharing>() != Sharing::Owned)
      return O.replaceWith(B.inert(callOn(O, "exchange_narrow") + ", $1)",
                                   {O.operand(0), O.operand(1)}, Ty,
                                   {Effect::ReadWrite, Effect::None})
                               ->result());
    Value *Old = B.load(O.operand(0), Ty);
    B.store(O.operand(0), O.operand(1));
    O.replaceWith(Old);
  }

  Function &Entry;
  Module &M;
  Memory Mem;
  const Type *Float;
  std::vector<Op *> Accesses;
  llvm::DenseMap<std::pair<const MemoryObject *, const Type *>, Value *> Twins;
  llvm::DenseMap<Value *, Value *> Sums;
  /// Twins take clad::detail::launch_context::scratch from its end.
  int64_t FirstFreeSlot = 0, NextSlot = 32;
};

} // namespace

void widenNarrowSums(Function &Entry) {
  if (Entry.any(isNarrowAccess))
    Widener(Entry).run();
}

} // namespace clad
