//===- Storage.cpp - Gives the reverse sweep the primal's values ----------===//
//
// Each forward block is paired with its reverse, innermost first. Of the values
// that the reverse needs from the block, a minimum cut picks the cheapest ones
// to save; the rest are computed again from those at the start of the reverse.
// What that takes from outer blocks becomes their need in turn.
//
// A loop inside a loop is replayed if it can be: it runs again, and records its
// iterations, just before they are reversed. Its storage then does not grow
// with the iterations of the outer loop. The segment of a loop that has
// barriers or writes its own arrays is replayed from a checkpoint of those
// arrays.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Storage/Storage.h"

#include "Analysis/Clobbers.h"
#include "Analysis/Control.h"
#include "Analysis/Cost.h"
#include "Analysis/Registers.h"
#include "Differentiator/Storage/LoopState.h"
#include "Support/MinCut.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

/// The most bytes of fixed arrays that one loop may take.
constexpr uint64_t ArrayBudget = 1024;
/// The most values in one record of the tape.
constexpr size_t RecordLength = 16;

/// What runs between a block and its reverse.
struct Context {
  /// The loops whose other iterations do.
  llvm::SmallVector<Op *> Loops;
  /// Whether other calls of the function do.
  bool InCall = false;

  bool repeats() const { return InCall || !Loops.empty(); }
};

class Planner {
public:
  Planner(Sweeps &S, const llvm::DenseSet<Value *> &Restored,
          const Options &Opts)
      : S(S), M(S.Entry->module()), Mem(*S.Entry),
        Order(*S.Entry, Mem, S.Fused), Opts(Opts),
        IsCrowded(S.Entry->isOnDevice() &&
                  peakRegisters(*S.Entry) > MostRegisters / 4) {
    for (Value *Root : Restored)
      RestoredObjects |= Mem.targets(Root);
  }

  std::vector<TapedLoop> run() {
    for (auto [Forward, Half] : S.Halves)
      plan(*Forward->Body, *Half->Body, {{}, true});
    planFused(*S.Entry->Body, *S.Reverse);
    return Taped;
  }

private:
  /// Whether \p Load gives the same at the start of the reverse of \p B.
  bool isReloadable(Op &Load, Block &B) {
    const ObjectSet &Objects = Mem.targets(Load.operand(0));
    if (Load.IsVolatile || Objects.empty())
      return false;
    bool InEntry = Load.function() == S.Entry;
    if (!Order.isWrittenAfter(Load, Mem.aliasesOf(Objects)))
      return true;
    return InEntry && RestoredObjects.contains(Objects) &&
           !isDisturbedIn(B, Load, Mem);
  }

  /// Whether \p O, of \p B, can run again at the start of the reverse of \p B.
  bool isRepeatable(Op &O, Block &B) {
    return !O.any([&](Op &Inner) {
      if (Inner.is(Opcode::Load))
        return !isReloadable(Inner, B);
      if (Pinned.contains(&Inner))
        return true;
      // The reverse takes the same paths, so the whole warp is there again.
      return !Inner.isPure() && Inner.Regions.empty() &&
             !Inner.is(Opcode::Yield) && !Inner.mixesLanes() &&
             !Recording.contains(&Inner);
    });
  }

  /// The state of the segment that is all that \p B does, if it can be
  /// replayed.
  std::optional<LoopState> segmentState(Block &B) {
    auto Work = llvm::make_filter_range(
        B.Ops, [](Op &O) { return !O.isPure() && !O.is(Opcode::Yield); });
    if (!Opts.Recompute || !B.Parent || !B.Parent->isLoop() ||
        !llvm::hasSingleElement(Work) || !Work.begin()->IsSegment)
      return std::nullopt;
    return stateOf(*Work.begin(), Mem,
                   [&](Op &Load) { return isReloadable(Load, B); });
  }

  /// Runs \p O again at \p B, which from now on makes its records.
  void replay(Op &O, Builder &B, ValueMap &Map,
              const std::optional<LoopState> &State) {
    bool HasState = State && O.IsSegment;
    if (HasState)
      Recording.insert_range(checkpoint(O, *State, Mem, B));
    std::vector<Op *> Copies;
    B.clone(O, Map)->walk([&](Op &Copy) { Copies.push_back(&Copy); });
    auto Copy = Copies.begin();
    O.walk([&](Op &Inner) {
      if (Recording.contains(&Inner))
        Inner.erase();
      else if (HasState && State->Outputs.contains(&Inner))
        (*Copy)->erase();
      ++Copy;
    });
  }

  static bool mayRecord(Op &O) {
    return O.any(
        [](Op &Inner) { return Inner.isLoop() || Inner.is(Opcode::Call); });
  }

  static bool steersTape(Op &O) {
    return !O.Regions.empty() && O.any([](Op &Inner) {
      return Inner.is(Opcode::Push) || Inner.is(Opcode::Call);
    });
  }

  bool records(Op &O) {
    return O.any([&](Op &Inner) { return Recording.contains(&Inner); });
  }

  /// A copy of a real expression may round differently, as the compiler fuses
  /// other multiplications and additions in it. A decision that steers the tape
  /// must not come out otherwise in the reverse, so it is saved.
  void pinDecisions(Value *V, llvm::DenseSet<Op *> &Seen) {
    Op *O = V->Def;
    if (!O || V->Ty->isReal() || O->isLoop() || !Seen.insert(O).second)
      return;
    O->any([&](Op &Inner) {
      for (Value *Operand : Inner.operands()) {
        bool IsRounded = Operand->Ty->isReal() && Operand->Def &&
                         !Operand->Def->is(Opcode::Load);
        if (IsRounded && (Inner.isComparison() || Inner.is(Opcode::Convert)))
          Pinned.insert(&Inner);
        pinDecisions(Operand, Seen);
      }
      return false;
    });
  }

  void planChildren(Op &O, Context Outer) {
    if (O.isLoop())
      Outer.Loops.push_back(&O);
    if (Op *Mirror = S.Mirrors.lookup(&O))
      for (auto [Forward, Reverse] :
           llvm::zip_equal(O.Regions, Mirror->Regions))
        plan(*Forward, *Reverse, Outer);
  }

  /// The reverse of \p Forward follows it at once, so it sees all its values.
  void planFused(Block &Forward, Block &Reverse) {
    Op *Last = nullptr;
    for (Op *O : Forward.snapshot()) {
      if (llvm::is_contained(S.Fused, O))
        Last = O;
      else
        planChildren(*O, {});
    }
    if (Last)
      fuse(*Last, *S.Mirrors[Last]);
    Reverse.spliceBefore(Forward.yield());
  }

  void fuse(Op &O, Op &Mirror) {
    for (auto [Forward, Reverse] : llvm::zip_equal(O.Regions, Mirror.Regions))
      planFused(*Forward, *Reverse);
    Values Results;
    if (O.is(Opcode::If)) {
      for (auto [I, V] : llvm::enumerate(Mirror.Results))
        Results.push_back(addIfResult(O, Mirror.Regions[0]->yield()->operand(I),
                                      Mirror.Regions[1]->yield()->operand(I)));
    } else {
      Loop L(O), Back(Mirror);
      Results.push_back(L.trips());
      for (unsigned I = 0; I < Back.size(); ++I) {
        unsigned New = L.add(Back.initial(I));
        Back.current(I)->replaceWith(L.current(New));
        L.setNext(New, Back.next(I));
        Results.push_back(L.final(New));
      }
    }
    Mirror.replaceWith(Results);
  }

  /// The values that the reverse of \p Forward has without saving or computing.
  ValueMap counterparts(Block &Forward, Block &Reverse) {
    ValueMap Map;
    if (Forward.Of) {
      for (auto [Param, Same] : llvm::zip(Forward.Args, Reverse.Args))
        Map[Param] = Same;
      return Map;
    }
    Op &O = *Forward.Parent;
    if (!O.isLoop())
      return Map;
    Loop L(O), Back(*Reverse.Parent);
    Map[L.iteration()] = O.is(Opcode::For) ? Back.iteration() : Back.variable();
    if (O.is(Opcode::For))
      Map[L.variable()] = Back.variable();
    else
      Map[L.current(0)] = M.boolean(true);
    Builder B(Reverse.front());
    for (unsigned I = 0; Opts.Recompute && I < L.size(); ++I) {
      if (std::optional<Induction> Counter = inductionOf(O, I)) {
        Value *Again = Counter->at(B, L.initial(I), Map[L.iteration()]);
        if (Again->block() == &Reverse && Again->Name.empty())
          Again->Name = L.current(I)->Name;
        Map[L.current(I)] = Again;
      }
    }
    return Map;
  }

  bool isRecomputable(Op &O, Block &B, const Context &Where) {
    if (O.is(Opcode::Alloca))
      return true;
    if (!Opts.Recompute)
      return O.isPure() && O.result()->Ty->isPointer();
    // Outside a loop, a register is cheaper than running anything long again.
    if (O.isCollective() || (!Where.repeats() && mayRecord(O)))
      return false;
    return !records(O) && isRepeatable(O, B);
  }

  /// What it costs to keep a byte until the reverse, in the units of Cost.h.
  unsigned costPerByte(const Context &Where) const {
    constexpr unsigned InRegister = 2, MostRegisterIterations = 16;
    double Iterations = 1;
    for (Op *L : Where.Loops)
      Iterations *= likelyIterations(*L);
    bool IsFew = !Where.InCall && Iterations <= MostRegisterIterations;
    // Inside a kernel the tape is small, and a full one is an error.
    constexpr unsigned Scarce = 1024;
    // The threads of a parallel loop cannot share the tape at all.
    if (!IsFew && (S.Entry->IsInKernel || llvm::any_of(Where.Loops, [](Op *L) {
                     return L->IsParallel;
                   })))
      return Scarce;
    // A crowded thread would spill what it keeps, which is as dear as the tape.
    return IsFew && !IsCrowded ? InRegister : TapeCostPerByte;
  }

  /// Splits what \p Needed takes into values to save and operations to repeat.
  Values choose(Block &Forward, const Context &Where, const ValueMap &Free,
                const llvm::SetVector<Value *> &Needed,
                llvm::DenseSet<Op *> &Repeated) {
    constexpr unsigned CheapestCharged = 8;
    const unsigned PerByte = costPerByte(Where);
    MinCut Graph;
    Values Nodes;
    llvm::DenseMap<Value *, unsigned> Numbers;
    llvm::DenseMap<Op *, std::optional<Values>> Inputs;
    auto Matters = [&](Value *V) {
      return V->block() == &Forward && !Free.contains(V) &&
             !Repeated.contains(V->Def);
    };
    auto NodeOf = [&](Value *V) {
      auto [It, IsNew] = Numbers.try_emplace(V, Nodes.size());
      if (!IsNew)
        return It->second;
      if (!Inputs.contains(V->Def) && V->Def &&
          isRecomputable(*V->Def, Forward, Where))
        Inputs[V->Def] = V->Def->freeValues();
      // A pointer to a callee's local is good for one half only.
      bool MustRepeat =
          Inputs[V->Def] && V->Ty->isPointer() && V->Def->isPure();
      Nodes.push_back(V);
      unsigned Node = Graph.addNode(MustRepeat ? MinCut::Uncuttable
                                               : V->Ty->Size * PerByte);
      // Plain arithmetic hides behind the memory traffic that it saves, and
      // later passes need to see indices.
      if (Inputs[V->Def] && ownCost(*V->Def) >= CheapestCharged &&
          V->Def->isPure() && V->Ty->isReal())
        Graph.chargeBeyondCut(Node, ownCost(*V->Def));
      return Node;
    };
    for (Value *V : llvm::make_filter_range(Needed, Matters))
      Graph.markSink(NodeOf(V));
    for (unsigned I = 0; I < Nodes.size(); ++I) {
      std::optional<Values> From = Inputs[Nodes[I]->Def];
      if (!From)
        Graph.markSource(I);
      for (Value *V : From.value_or(Values()))
        if (Matters(V))
          Graph.addEdge(NodeOf(V), I);
    }
    std::vector<bool> IsCut = Graph.solve();

    llvm::SetVector<Value *> Reached, Saved;
    Reached.insert_range(llvm::make_filter_range(Needed, Matters));
    for (unsigned I = 0; I < Reached.size(); ++I) {
      Value *V = Reached[I];
      if (IsCut[Numbers[V]])
        Saved.insert(V);
      else
        Reached.insert_range(llvm::make_filter_range(*Inputs[V->Def], Matters));
    }
    for (Value *V : Reached)
      if (!Saved.contains(V))
        Repeated.insert(V->Def);
    return Values(Saved.getArrayRef());
  }

  void plan(Block &Forward, Block &Reverse, const Context &Where) {
    bool IsBranch = Forward.Parent && Forward.Parent->is(Opcode::If);
    // Replayed records go on top of the tape, so it is all or none.
    std::optional<LoopState> State = segmentState(Forward);
    bool Replays = State || (Opts.Recompute && !IsBranch &&
                             llvm::all_of(Forward.Ops, [&](Op &O) {
                               return !mayRecord(O) || isRepeatable(O, Forward);
                             }));
    llvm::DenseSet<Op *> Repeated;
    llvm::SetVector<Value *> Needed;
    for (Op *O : Forward.snapshot()) {
      planChildren(*O, Replays && mayRecord(*O) ? Context() : Where);
      if (Replays && records(*O)) {
        Repeated.insert(O);
        Needed.insert_range(O->freeValues());
      } else if (!O->is(Opcode::While) && steersTape(*O)) {
        llvm::DenseSet<Op *> Seen;
        for (unsigned I = 0; I < (O->is(Opcode::If) ? 1 : 3); ++I)
          pinDecisions(O->operand(I), Seen);
      }
    }
    Reverse.walk([&](Op &O) { Needed.insert_range(O.operands()); });

    Op *Start = Reverse.front();
    ValueMap Map = counterparts(Forward, Reverse);
    Values Saved = choose(Forward, Where, Map, Needed, Repeated);
    Builder B(Start);
    if (IsBranch)
      saveInResults(Forward, Saved, Map);
    else if (!Saved.empty() && !saveInArrays(Forward, B, Where, Saved, Map))
      saveOnTape(Forward, B, Saved, Map);
    for (Op *O : Forward.snapshot())
      if (Repeated.contains(O))
        replay(*O, B, Map, State);
    Reverse.walk([&](Op &O) {
      for (auto [I, V] : llvm::enumerate(O.operands()))
        if (V->block() == &Forward)
          O.setOperand(I, Map(V));
    });
  }

  void saveInResults(Block &Branch, llvm::ArrayRef<Value *> Saved,
                     ValueMap &Map) {
    Op &If = *Branch.Parent;
    for (Value *V : Saved) {
      Value *None = M.undefined(V->Ty);
      Map[V] = &Branch == If.Regions[0] ? addIfResult(If, V, None, V->Name)
                                        : addIfResult(If, None, V, V->Name);
    }
  }

  bool saveInArrays(Block &Forward, Builder &Back, const Context &Where,
                    llvm::ArrayRef<Value *> Saved, ValueMap &Map) {
    if (!Opts.Arrays || Where.InCall)
      return false;
    uint64_t Bytes = 0;
    for (Value *V : Saved)
      Bytes += V->Ty->Size;
    for (Op *L : Where.Loops) {
      Bytes *=
          std::max<uint64_t>(maxIterations(*L).value_or(ArrayBudget + 1), 1);
      if (Bytes > ArrayBudget)
        return false;
    }
    Builder Top(Forward.Parent->function()->Body->front());
    Builder Front(&Forward, Forward.Parent->Loc);
    for (Value *V : Saved) {
      const Type *Ty = V->Ty;
      for (Op *L : llvm::reverse(Where.Loops))
        Ty = M.arrayOf(Ty, std::max<uint64_t>(*maxIterations(*L), 1));
      Value *Array =
          Top.allocaOf(Ty, V->Name.empty() ? "saved" : V->Name + "_saved");
      auto ElementIn = [&](Builder &B) {
        Value *Element = Array;
        for (Op *L : Where.Loops)
          Element = B.index(Element, Loop(*L).iteration(),
                            Element->Ty->Element->Element);
        return Element;
      };
      Recording.insert(Front.store(ElementIn(Front), V));
      Map[V] = Back.load(ElementIn(Back), V->Ty);
      Map[V]->Name = V->Name;
    }
    return true;
  }

  void saveOnTape(Block &Forward, Builder &Back, Values Saved, ValueMap &Map) {
    // The widest first, so that each is aligned within its record.
    llvm::sort(Saved,
               [](Value *A, Value *B) { return A->Ty->Size > B->Ty->Size; });
    Op *Later = Forward.yield();
    for (llvm::ArrayRef<Value *> Rest = Saved; !Rest.empty();) {
      llvm::ArrayRef<Value *> Record = Rest.take_front(RecordLength);
      Rest = Rest.drop_front(Record.size());
      Op *Push = Builder(Later).create(Opcode::Push, Record);
      Op *Pop = Back.create(Opcode::Pop);
      Push->Imm = Pop->Imm = M.freshId();
      Push->Loc = Forward.Parent ? Forward.Parent->Loc : Forward.Of->Loc;
      for (Value *V : Record)
        Map[V] = Pop->addResult(V->Ty, V->Name);
      if (Forward.Parent && Later == Forward.yield())
        Taped.push_back({Forward.Parent, Push->Imm});
      Recording.insert(Later = Push);
    }
  }

  Sweeps &S;
  Module &M;
  PointsTo Mem;
  Clobbers Order;
  const Options &Opts;
  bool IsCrowded;
  ObjectSet RestoredObjects;
  /// The Pushes and the stores to arrays that this pass has made.
  llvm::DenseSet<Op *> Recording;
  llvm::DenseSet<Op *> Pinned;
  std::vector<TapedLoop> Taped;
};

/// Removes the branches and loops of \p B in which nothing is left to do.
void removeEmpty(Block &B, llvm::DenseSet<Op *> &Removed) {
  for (Op *O : B.snapshot()) {
    for (Block *Inner : O->Regions)
      removeEmpty(*Inner, Removed);
    if (!O->Regions.empty() && O->Results.size() == unsigned{O->isLoop()} &&
        llvm::all_of(O->Regions, [](Block *Inner) { return Inner->empty(); })) {
      O->erase();
      Removed.insert(O);
    }
  }
}

} // namespace

std::vector<TapedLoop> planStorage(Sweeps &S,
                                   const llvm::DenseSet<Value *> &Restored,
                                   const Options &Opts) {
  llvm::DenseSet<Op *> Removed;
  removeEmpty(*S.Reverse, Removed);
  for (auto [Forward, Half] : S.Halves)
    removeEmpty(*Half->Body, Removed);
  for (auto &[Forward, Mirror] : S.Mirrors)
    if (Removed.contains(Mirror))
      Mirror = nullptr;
  llvm::erase_if(S.Fused, [&](Op *O) { return !S.Mirrors[O]; });
  return Planner(S, Restored, Opts).run();
}

} // namespace clad
