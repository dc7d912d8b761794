//===- NarrowSums.cpp - Sums the adjoints of narrow reals in float --------===//

#include "Analysis/Alignment.h"
#include "Analysis/Control.h"
#include "Analysis/Overlap.h"
#include "Analysis/Polynomial.h"
#include "Legalize/NarrowReals.h"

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

  void run(Diagnostics &Diags) {
    ObjectSet Wanted = closureOf(findWanted());
    ObjectSet Addressed = closureOf(Wanted & findUnfit(Wanted));
    ObjectSet OfThread = Addressed;
    if (Entry.IsKernel)
      OfThread = closureOf(Addressed & objectsIn(Space::Local));
    if (refuse(Addressed, OfThread, Diags))
      return;
    if (!OfThread.empty())
      provideTable(OfThread);
    for (Op *O : Accesses) {
      const ObjectSet &Objects = Mem.targets(O->operand(0));
      if (Objects.intersects(Addressed))
        redirectByAddress(*O, Objects.intersects(OfThread));
      else if (Objects.intersects(Wanted))
        redirect(*O, wideElement(*O, Mem[Objects.find_first()]));
    }
    Entry.walkAll([&](Op &O) {
      if (isNarrowAccess(O) && O.is(Opcode::Accumulate))
        lowerAccumulate(O);
      else if (isNarrowAccess(O) && O.is(Opcode::Exchange))
        lowerExchange(O);
    });
    // The sum of an element and its twin need not be rounded on its way.
    Entry.walkAll([&](Op &O) {
      if (O.is(Opcode::Convert) && O.result()->Ty == Float)
        if (Value *Sum = Sums.lookup(O.operand(0)))
          O.replaceWith(Sum);
    });
  }

private:
  /// Whether \p V is a sum of multiples of what the loop \p L counts.
  static bool isLinear(Value *V, Op &L) {
    if (isInvariant(V, L) || !V->Def)
      return isInvariant(V, L) || V == Loop(L).iteration() ||
             (L.is(Opcode::For) && V == Loop(L).variable());
    return llvm::is_contained({Opcode::Add, Opcode::Sub, Opcode::Mul,
                               Opcode::Convert, Opcode::Index, Opcode::Field},
                              V->Def->Code) &&
           llvm::all_of(V->Def->operands(),
                        [&](Value *X) { return isLinear(X, L); });
  }

  /// Whether \p Update comes to no element twice.
  static bool movesOn(Op &Update) {
    Op *L = Update.parentOp();
    while (L && !L->isLoop())
      L = L->parentOp();
    Value *Pointer = Update.operand(0);
    return Update.kind<Sharing>() == Sharing::Owned &&
           (!L || (!isInLoop(*L) && isLinear(Pointer, *L) &&
                   !hoistBefore(Pointer, *L)));
  }

  /// Whether \p Object holds results of the whole request.
  bool isFinal(const MemoryObject &Object) const {
    return Object.isOutside() && !Entry.Original && Object.Root &&
           !Object.Root->Var && !Object.Root->definedBy(Opcode::Scratch);
  }

  /// The adjoints that need floats. A final one whose elements each get one
  /// term does not.
  ObjectSet findWanted() const {
    constexpr unsigned MostUpdates = 32;
    ObjectSet Wanted;
    Overlap Addresses(Mem);
    llvm::SmallVector<Op *> Earlier;
    for (Op *O : Accesses) {
      const ObjectSet &Objects = Mem.targets(O->operand(0));
      // A host program keeps the floats from one launch to the next.
      for (unsigned Id : Objects)
        if (Entry.Original && Mem[Id].IsAdjoint)
          Wanted.set(Id);
      if (!O->is(Opcode::Accumulate) ||
          (O->IsFirst && O->IsLast && isFinal(Mem[Objects.find_first()])))
        continue;
      auto Meets = [&](Op *Other) {
        return Addresses.mayTouch(*Other, O->operand(0), accessedType(*O));
      };
      if (O->function() != &Entry || Earlier.size() == MostUpdates ||
          !Mem.allTargets(O->operand(0),
                          [&](auto &Object) { return isFinal(Object); }) ||
          !movesOn(*O) || llvm::any_of(Earlier, Meets))
        Wanted |= Objects;
      else
        Earlier.push_back(O);
    }
    for (Op *O : Accesses)
      if (!O->is(Opcode::Accumulate) && llvm::any_of(Earlier, [&](Op *Update) {
            return mayFollow(*O, *Update, Addresses);
          }))
        Wanted |= Mem.targets(O->operand(0));
    return Wanted;
  }

  /// Whether \p Reader may take up what \p Update has added.
  bool mayFollow(Op &Reader, Op &Update, Overlap &Addresses) const {
    bool IsLater =
        llvm::find(Accesses, &Reader) > llvm::find(Accesses, &Update);
    return (IsLater ||
            (isInLoop(Reader) && Reader.operand(0) != Update.operand(0))) &&
           Addresses.mayTouch(Reader, Update.operand(0), accessedType(Update));
  }

  /// \p Objects, and all that an access may reach in their place.
  ObjectSet closureOf(ObjectSet Objects) const {
    for (bool Changed = true; std::exchange(Changed, false);) {
      ObjectSet Aliases = Mem.aliasesOf(Objects);
      for (Op *O : Accesses)
        if (const ObjectSet &Own = Mem.targets(O->operand(0));
            Own.intersects(Aliases))
          Changed |= Objects |= Own;
    }
    return Objects;
  }

  ObjectSet objectsIn(Space Where) const {
    ObjectSet Found;
    for (unsigned Id = 0; Id < Mem.size(); ++Id)
      if (Mem[Id].Where == Where)
        Found.set(Id);
    return Found;
  }

  bool canHaveTwin(const MemoryObject &Object) const {
    if (Object.Kind == MemoryObject::Local)
      return true;
    return Entry.IsKernel &&
           (Object.IsVisible || Object.Kind == MemoryObject::Argument ||
            Object.Kind == MemoryObject::Variable);
  }

  /// The objects that cannot have a twin.
  ObjectSet findUnfit(const ObjectSet &Wanted) const {
    ObjectSet Unfit, OfLauncher = Wanted & objectsIn(Space::Global);
    llvm::DenseSet<std::pair<unsigned, const Type *>> Slots;
    for (Op *O : Accesses) {
      const ObjectSet &Objects = Mem.targets(O->operand(0));
      if (O->function() != &Entry || Objects.count() != 1 ||
          !canHaveTwin(Mem[Objects.find_first()]))
        Unfit |= Objects;
      for (unsigned Id : Objects &OfLauncher)
        Slots.insert({Id, accessedType(*O)});
    }
    // The runtime knows of no twins.
    Entry.walkAll([&](Op &O) {
      if (O.is(Opcode::External) || O.isStep())
        for (auto [V, Does] : llvm::zip(O.operands(), O.Effects))
          if (mayAccess(Does) && !Entry.isOnDevice())
            Unfit |= Mem.targets(V);
    });
    bool Fit = static_cast<int64_t>(Slots.size()) <= NextSlot - FirstFreeSlot;
    return Fit ? Unfit : Unfit | OfLauncher;
  }

  bool refuse(const ObjectSet &Addressed, const ObjectSet &OfThread,
              Diagnostics &Diags) const {
    for (Op *O : Accesses) {
      for (unsigned Id : Mem.targets(O->operand(0)) & Addressed) {
        const char *Why = nullptr;
        if (Entry.isOnDevice() && Mem[Id].Kind == MemoryObject::Heap)
          Why = "they are on the device's heap; keep them as floats there";
        else if (Entry.IsKernel && OfThread.test(Id) &&
                 Mem[Id].Where != Space::Local)
          Why = "one pointer may lead to a local variable or to memory that "
                "threads share; copy them into a local variable first";
        if (!Why)
          continue;
        Diags.report(Diag::ActiveExternal, O->Loc, "these 16-bit values", Why);
        return true;
      }
    }
    return false;
  }

  static Op *callTable(Builder &B, Value *Table, const llvm::Twine &Call,
                       Values Operands = {}, const Type *Result = nullptr) {
    EffectList Effects(Operands.size() + 1, Effect::None);
    Effects.front() = Effects.back() = Effect::ReadWrite;
    std::string Place = "$" + std::to_string(Operands.size());
    Operands.push_back(Table);
    return B.inert(
        ("clad::detail::pending_sums::at(" + Place + ")." + Call).str(),
        Operands, Result, Effects);
  }

  /// Gives every function the thread's table, which holds sums for \p Objects.
  void provideTable(const ObjectSet &Objects) {
    Builder Start(Entry.Body->front());
    const Type *Opaque = M.pointerTo(M.voidTy());
    Start.inert("clad::detail::pending_sums __pending", {});
    Tables[&Entry] = Start.inert("(void *)&__pending", {}, Opaque)->result();
    std::vector<Function *> Functions = Entry.reachable();
    for (Function *F : llvm::drop_begin(Functions))
      Tables[F] = F->addParam(Opaque, "pending");
    Entry.walkAll([&](Op &O) {
      Value *Table = Tables[O.function()];
      Builder Before(&O), End(O.function()->Body);
      auto Holds = [&](Value *V) { return Mem.targets(V).intersects(Objects); };
      if (O.is(Opcode::Call))
        O.addOperand(Table);
      else if (O.TouchesDerivatives)
        callTable(Before, Table, "settle()")->TouchesDerivatives = true;
      else if (O.is(Opcode::Free) && Holds(O.operand(0)))
        callTable(Before, Table, "forget_block($0)", {O.operand(0)});
      else if (O.is(Opcode::Alloca) && Holds(O.result()))
        callTable(End, Table, "forget($0, " + llvm::Twine(O.Ty->Size) + ")",
                  {O.result()});
    });
    Builder End(Entry.Body);
    callTable(End, Tables[&Entry], "settle()")->TouchesDerivatives = true;
  }

  void redirectByAddress(Op &O, bool IsOfThread) {
    Builder B(&O);
    std::string Ty = "<" + spell(accessedType(O)) + ">($0";
    auto Call = [&](const std::string &Text, const Values &Operands,
                    const Type *Result) {
      if (IsOfThread)
        return callTable(B, Tables[O.function()], Text, Operands, Result);
      EffectList Effects(Operands.size(), Effect::None);
      Effects.front() = Effect::ReadWrite;
      Op *Sum = B.inert("exact." + Text, Operands, Result, Effects);
      Sum->Role = Role::ExactSum;
      Sum->Imm = !Mem.isIn(O.operand(0), Space::Global);
      return Sum;
    };
    if (O.is(Opcode::Accumulate)) {
      Call("add" + Ty + ", $1)", {O.operand(0), termOf(O)}, nullptr);
      return O.erase();
    }
    Op *Pending = Call((O.is(Opcode::Load) ? "pending" : "take") + Ty + ")",
                       {O.operand(0)}, O.Results.empty() ? nullptr : Float);
    if (!O.Results.empty())
      addToResult(O, Pending->result());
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
    if (Object.Where == Space::Shared) {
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
    int64_t Source = Root->Var   ? -1 - int64_t{Root->Var->Scratch}
                     : Root->Def ? -1 - Root->Def->Imm
                                 : Root->position();
    Slot->Data = {Source, Object.Offset.value_or(-1)};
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
    auto Base = [&] {
      Value *Wide = rebased(B, Step->operand(0), Object, Twin);
      return Step->Ty->Align < 4 || Object.Where != Space::Global
                 ? Wide
                 : markAligned(B, Wide, 2 * Step->Ty->Align);
    };
    if (Step && Step->is(Opcode::Index))
      return B.index(Base(), Step->operand(1), doubled(Step->Ty));
    if (Step && Step->is(Opcode::Field) &&
        Step->Ty->Fields[Step->Imm].Offset % 2 == 0)
      return B.index(
          Base(), M.constant(M.intTy(), Step->Ty->Fields[Step->Imm].Offset / 2),
          Float);
    return B.index(Twin, B.distance(Pointer, startOf(B, Object)), M.intTy(16));
  }

  Value *wideElement(Op &O, const MemoryObject &Object) {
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

  void redirect(Op &O, Value *Wide) {
    Builder B(&O);
    if (O.is(Opcode::Accumulate))
      return O.setOperands({Wide, termOf(O)});
    ValueMap Map;
    Op *Twin = B.clone(O, Map);
    Twin->setOperand(0, Wide);
    if (Twin->numOperands() > 1)
      Twin->setOperand(1, M.constant(Float, 0));
    if (O.Results.empty())
      return;
    Twin->result()->Ty = Float;
    addToResult(O, Twin->result());
  }

  void addToResult(Op &O, Value *More) {
    Builder B(&O);
    ValueMap Map;
    Value *Sum = B.add(B.convert(B.clone(O, Map)->result(), Float), More);
    Value *Rounded = B.convert(Sum, accessedType(O));
    Sums[Rounded] = Sum;
    O.replaceWith(Rounded);
  }

  static std::string callOn(const Op &O, const char *Function) {
    return std::string("clad::detail::") + Function + "((" +
           spell(accessedType(O)) + " *)$0";
  }

  static Value *loadFor(Op &Update) {
    Value *Old = Builder(&Update).load(Update.operand(0), accessedType(Update));
    Old->Def->IsFirst = Update.IsFirst;
    return Old;
  }

  void lowerAccumulate(Op &O) {
    Builder B(&O);
    const Type *Ty = accessedType(O);
    Value *Element = O.operand(0), *Term = termOf(O);
    if (O.kind<Sharing>() == Sharing::Owned)
      B.store(Element,
              B.convert(B.add(B.convert(loadFor(O), Float), Term), Ty));
    else
      B.inert(callOn(O, "add_narrow") + ", $1)", {Element, Term}, nullptr,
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
    Value *Old = loadFor(O);
    B.store(O.operand(0), O.operand(1));
    O.replaceWith(Old);
  }

  Function &Entry;
  Module &M;
  PointsTo Mem;
  const Type *Float;
  std::vector<Op *> Accesses;
  llvm::DenseMap<std::pair<const MemoryObject *, const Type *>, Value *> Twins;
  llvm::DenseMap<Value *, Value *> Sums;
  /// Where each function finds the thread's table.
  llvm::DenseMap<Function *, Value *> Tables;
  /// Twins take clad::detail::launch_context::scratch from its end.
  int64_t FirstFreeSlot = 0, NextSlot = 32;
};

} // namespace

void widenNarrowSums(Function &Entry, Diagnostics &Diags) {
  if (Entry.any(isNarrowAccess))
    Widener(Entry).run(Diags);
}

} // namespace clad
