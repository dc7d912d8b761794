//===- Twin.cpp - Kernels that save what their gradients need -------------===//

#include "Host/Twin.h"

#include "Analysis/Control.h"
#include "Analysis/SpinSynchronisation.h"
#include "IR/Slopes.h"
#include "Schedule/Cooperation.h"
#include "Support/MinCut.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

bool canSaveAsItRuns(Function &Kernel) {
  PointsTo Mem(Kernel);
  return !Kernel.any([&](Op &O) {
    // Nothing may come between the load and the store of a copy.
    auto IsPun = [&](const MemoryObject &At) {
      const Type *Held = At.Kind == MemoryObject::Argument
                             ? Kernel.Params[At.Root->position()].Holds
                             : nullptr;
      return O.is(Opcode::Store) && Held && Held != accessedType(O);
    };
    if (isAccess(O))
      return O.IsVolatile ||
             !Mem.allTargets(O.operand(0), [&](const MemoryObject &At) {
               return At.isOutside() && !IsPun(At);
             });
    return !O.isPure() && O.Regions.empty() && !O.is(Opcode::Yield);
  });
}

namespace {

class SavingCut {
public:
  SavingCut(Function &Kernel, const std::vector<bool> &Selected)
      : Kernel(Kernel), Mem(Kernel), Act(Kernel, Mem, Selected), Model(Kernel) {
  }

  SavedSet solve(const std::set<unsigned> &Overwritten) {
    llvm::DenseMap<unsigned, unsigned> Stores;
    Kernel.Body->walk([&](Op &O) {
      addEdges(O);
      markNeeds(O);
      if (O.is(Opcode::Store))
        for (unsigned Id : Mem.targets(O.operand(0)))
          Fields = std::max(Fields, ++Stores[Id]);
    });
    std::map<unsigned, unsigned> Buffers;
    for (unsigned Position : Overwritten)
      Buffers[Position] = addBuffer(Kernel.Body->Args[Position]);
    std::vector<bool> IsCut = Graph.solve();
    SavedSet Saved;
    for (auto [V, Node] : Nodes)
      if (IsCut[Node])
        Saved.Recorded.push_back(V);
    for (auto [Position, Node] : Buffers)
      if (IsCut[Node])
        Saved.Buffers.insert(Position);
    return Saved;
  }

private:
  /// A byte of a record is a little cheaper than one of a copy.
  static constexpr int64_t RecordedByte = 8, CopiedByte = 9;

  unsigned nodeOf(Value *V) {
    auto [It, IsNew] = Nodes.try_emplace(V);
    bool CanRecord =
        V->Def && !isInLoop(*V->Def) &&
        (V->Ty->isBool() || (V->Ty->isReal() && !V->Ty->isNarrow()));
    if (IsNew)
      It->second = Graph.addNode(
          CanRecord ? RecordedByte * static_cast<int64_t>(V->Ty->Size)
                    : MinCut::Uncuttable);
    return It->second;
  }

  void addEdge(Value *From, Value *To) {
    if (!From->block())
      return;
    unsigned Start = nodeOf(From);
    Graph.addEdge(Start, nodeOf(To));
  }

  /// What decides which of the regions of \p O run, and how often.
  static Values controlOf(Op &O) {
    if (O.is(Opcode::While))
      return {Loop(O).initial(0), Loop(O).next(0)};
    Values All = O.operands();
    All.truncate(O.is(Opcode::For) ? 3 : 1);
    return All;
  }

  void addEdges(Op &O) {
    forEachEdge(O, [&](Value *From, Value *To) { addEdge(From, To); });
    for (Value *From : O.Regions.empty() ? O.operands() : controlOf(O)) {
      for (Value *To : O.Results)
        addEdge(From, To);
      for (Block *Inner : O.Regions)
        for (Value *To : Inner->Args)
          addEdge(From, To);
    }
  }

  void need(Value *V) {
    if (V->block())
      Graph.markSink(nodeOf(V));
  }

  /// A value that this overlooks is computed from the buffers, as without a
  /// record.
  void markNeeds(Op &O) {
    if (isAccess(O) ? !Act.hasActiveElement(O) ||
                          (O.is(Opcode::Load) && !Act.isActive(O.result()))
                    : llvm::none_of(O.Results,
                                    [&](Value *V) { return Act.isActive(V); }))
      return;
    for (Op *Outer = &O; Outer; Outer = Outer->parentOp())
      if (!Outer->Regions.empty())
        llvm::for_each(controlOf(*Outer), [&](Value *V) { need(V); });
    for (unsigned I = 0; I < O.numOperands(); ++I)
      if (isNeeded(O, I))
        need(O.operand(I));
  }

  bool isNeeded(Op &O, unsigned I) const {
    if (isAccess(O) || O.is(Opcode::Select) || O.is(Opcode::Gate))
      return I == 0;
    if (O.is(Opcode::Mul) || (isMath(O, {"fma"}) && I < 2))
      return Act.isActive(O.operand(1 - I));
    if (O.is(Opcode::Div))
      return Act.isActive(O.operand(1)) || I == 1;
    if (isMath(O, {"choose"}))
      return I < 2;
    return O.is(Opcode::Math) && !isMath(O, {"fma", "with_slope_of"});
  }

  /// A buffer costs a thread what only that thread reads at each load. Loads
  /// beyond the number of stores are taken to be of its neighbours' elements.
  unsigned addBuffer(Value *Param) {
    std::vector<Op *> Loads;
    int64_t Bytes = 0, Counted = 0;
    Kernel.Body->walk([&](Op &O) {
      if (!O.is(Opcode::Load) ||
          !Mem.targets(O.operand(0)).intersects(Mem.targets(Param)))
        return;
      Loads.push_back(&O);
      if (Counted < Fields && Model.proveAgreement(
                                  Model.siteOf(O), {}, {0, 1, 2, 3, 4, 5},
                                  [](unsigned) { return false; })) {
        ++Counted;
        Bytes += static_cast<int64_t>(accessedType(O)->Size);
      }
    });
    unsigned Node = Graph.addNode(CopiedByte * Bytes);
    Graph.markSource(Node);
    for (Op *Load : Loads)
      Graph.addEdge(Node, nodeOf(Load->result()));
    return Node;
  }

  Function &Kernel;
  PointsTo Mem;
  Activity Act;
  AccessModel Model;
  MinCut Graph;
  llvm::MapVector<Value *, unsigned> Nodes;
  /// The most stores that a thread makes to one buffer.
  unsigned Fields = 1;
};

/// Each field of the records is an array, in the order of the grid.
class RecordLayout {
public:
  explicit RecordLayout(Function &Kernel)
      : Start(
            Kernel.addParam(Kernel.module().pointerTo(Kernel.module().intTy(8)),
                            "record", {false, /*IsRestrict=*/true})) {
    Builder B(Kernel.Body->front());
    const Type *Long = B.module().intTy(64);
    Thread = B.module().constant(Long, 0);
    Threads = B.module().constant(Long, 1);
    // Threads that differ only in what the kernel ignores have the same record.
    auto Coordinate = [&](Geometry First, unsigned Axis) {
      bool IsUsed = Kernel.any([&](Op &O) {
        return O.is(Opcode::Atomic) ||
               (O.is(Opcode::Geometry) &&
                O.Imm == static_cast<int64_t>(First) + Axis);
      });
      return IsUsed ? along(B, First, Axis)
                    : B.module().constant(B.module().intTy(32, false), 0);
    };
    for (unsigned Axis = 0; Axis < 3; ++Axis) {
      Value *Width = along(B, Geometry::BlockDimX, Axis);
      Value *Place = B.add(B.mul(Coordinate(Geometry::BlockX, Axis), Width),
                           Coordinate(Geometry::ThreadX, Axis));
      Thread = B.add(Thread, B.mul(B.convert(Place, Long), Threads));
      Threads = B.mul(
          Threads,
          B.convert(B.mul(along(B, Geometry::GridDimX, Axis), Width), Long));
    }
  }

  Value *nextField(Builder &B, const Type *Ty) {
    Value *Array =
        B.index(Start, B.mul(Threads, B.constantLike(Threads, Bytes)),
                B.module().intTy(8));
    Bytes += static_cast<int64_t>(Ty->Size);
    return B.index(Array, Thread, Ty);
  }

  /// The field for each run of \p O in turn, built just after that.
  Value *nextFieldInTurn(Builder &B, Op &O) {
    constexpr uint64_t Usual = 64, Most = 512;
    uint64_t Turns = 1;
    for (Op *L = loopAround(O); L; L = loopAround(*L))
      Turns = std::min(
          Most, Turns * std::min(Most, maxIterations(*L).value_or(Usual)));
    const Type *Ty = O.result()->Ty, *Long = Threads->Ty;
    Builder Entry(O.function()->Body->front());
    Value *Counter = Entry.allocaOf(Long, "turn");
    Entry.zero(Counter, Long);
    Value *Turn = B.load(Counter, Long);
    B.store(Counter, B.add(Turn, B.constantLike(Turn, 1)));
    if (Turns > 1)
      Builder(B.createIf(
                   B.binary(Opcode::Ge, Turn,
                            B.constantLike(Turn, static_cast<int64_t>(Turns))))
                  ->Regions[0],
              B.Loc)
          .notify("clad::detail::give_up(\"a thread takes over " +
                      std::to_string(Turns) +
                      " slots from atomic counters; take several with one "
                      "atomic\")",
                  {});
    Value *Field = B.index(nextField(B, Ty), B.mul(Turn, Threads), Ty);
    Bytes += static_cast<int64_t>((Turns - 1) * Ty->Size);
    return Field;
  }

  Value *Start;
  int64_t Bytes = 0;

private:
  Value *Thread, *Threads;
};

} // namespace

SavedSet chooseWhatToSave(Function &Kernel, const std::vector<bool> &Selected,
                          const std::set<unsigned> &Overwritten) {
  return SavingCut(Kernel, Selected).solve(Overwritten);
}

Values slotsTakenBy(Function &Kernel) {
  llvm::DenseSet<Value *> Used;
  Values Slots;
  Kernel.Body->walk([&](Op &O) { Used.insert_range(O.operands()); });
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Atomic) && O.result()->Ty->isInt() &&
        Used.contains(O.result()) &&
        (O.kind<AtomicKind>() <= AtomicKind::Sub ||
         O.kind<AtomicKind>() == AtomicKind::Other))
      Slots.push_back(O.result());
  });
  if (!Slots.empty() &&
      maySynchroniseByFlags(Kernel.reachable(), PointsTo(Kernel)))
    Slots.clear();
  return Slots;
}

static Values resultsIn(Function &F) {
  Values All;
  F.Body->walk([&](Op &O) { All.append(O.Results); });
  return All;
}

Function &splitAtRecord(Function &Kernel, const Values &Recorded,
                        LaunchFacts &Facts) {
  Function &Twin = *cloneFunction(Kernel);
  ValueMap Copies;
  for (auto [V, Copy] : llvm::zip_equal(resultsIn(Kernel), resultsIn(Twin)))
    Copies[V] = Copy;
  // This aligns the arrays.
  std::multimap<uint64_t, Value *, std::greater<>> Fields;
  for (Value *V : Recorded)
    Fields.emplace(V->Ty->Size, V);
  RecordLayout Read(Kernel), Written(Twin);
  for (Value *V : llvm::make_second_range(Fields)) {
    // The stores wait for the end of their block, so as not to hold up loads.
    Builder End(Copies(V)->block(), V->Def->Loc);
    bool IsSlot = V->definedBy(Opcode::Atomic);
    Value *IsWanted = End.binary(Opcode::Ne, Written.Start,
                                 End.constantLike(Written.Start, 0));
    Builder Inside(End.createIf(IsWanted)->Regions[0], End.Loc);
    Inside.store(IsSlot ? Written.nextFieldInTurn(Inside, *Copies(V)->Def)
                        : Written.nextField(Inside, V->Ty),
                 Copies(V));

    Builder B(V->Def->next());
    B.Loc = V->Def->Loc;
    Value *Formula = B.module().createValue(Value::Result, V->Ty);
    Formula->Def = V->Def;
    V->Def->Results[V->position()] = Formula;
    Value *Loaded = B.load(IsSlot ? Read.nextFieldInTurn(B, *Formula->Def)
                                  : Read.nextField(B, V->Ty),
                           V->Ty);
    V->replaceWith(V->Ty->isReal() ? withSlopeOf(B, Loaded, Formula) : Loaded);
  }
  Facts.RecordBytes = Read.Bytes;
  return Twin;
}

bool addCaptures(Function &Twin, const std::set<unsigned> &Buffers,
                 KernelUses &Uses) {
  Module &M = Twin.module();
  size_t Before = Twin.Params.size();
  for (unsigned Position : Buffers) {
    unsigned &Flags = Uses.Flags[{Position}];
    if (Flags & (KernelUses::Written | KernelUses::Followed))
      continue;
    Flags |= KernelUses::Captured;
    std::string Name = Twin.Body->Args[Position]->Name;
    Value *To = Twin.addParam(M.pointerTo(M.voidTy()), Name + "_saved");
    Value *From = Twin.addParam(M.pointerTo(M.voidTy(), true), Name + "_start");
    Value *Bytes = Twin.addParam(M.intTy(64, false), Name + "_bytes");
    Builder(Twin.Body, Twin.Loc)
        .inert("clad::detail::save_share($0, $1, $2)", {To, From, Bytes});
  }
  return Twin.Params.size() > Before;
}

} // namespace clad
