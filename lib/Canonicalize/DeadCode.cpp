//===- DeadCode.cpp - Removes what nothing observable needs ---------------===//
//
// Everything is dead until it is shown to be needed, so values that only feed
// each other around a loop, a recursion, the tape or a private array go too.
//
//===----------------------------------------------------------------------===//

#include "Analysis/PointsTo.h"
#include "Canonicalize/Passes.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

class Eliminator {
public:
  explicit Eliminator(Function &Entry)
      : Entry(Entry), Functions(Entry.reachable()), Mem(Entry) {}

  void run() {
    for (Function *F : Functions)
      F->Body->walk([&](Op &O) { survey(O); });
    for (Op *O : Roots)
      need(*O);
    for (Value *V : Entry.Body->yield()->operands())
      need(V);
    while (!Pending.empty())
      follow(Pending.pop_back_val());
    // Calls first, while the callees still have all their parameters.
    for (Function *F : Functions)
      F->Body->walk([&](Op &O) { prune(O); });
    for (Function *F : llvm::drop_begin(Functions))
      pruneSignature(*F);
  }

private:
  bool isLive(Value *V) const { return LiveValues.contains(V); }
  bool isDiscarded(unsigned Id) const {
    return Entry.DiscardsPrimal && Mem[Id].isOutside() && !Mem[Id].IsAdjoint;
  }

  void survey(Op &O) {
    forEachEdge(O,
                [&](Value *From, Value *To) { Sources[To].push_back(From); });
    if (O.is(Opcode::Call))
      Callers[O.Callee].push_back(&O);
    if (O.is(Opcode::Push))
      Pushes[O.Imm] = &O;
    if (!O.Regions.empty() || O.is(Opcode::Call) || O.is(Opcode::Push) ||
        O.is(Opcode::Pop) || O.mixesLanes())
      return;
    Effects Does = Mem.effectsOf(O);
    bool IsRoot = Does.IsObservable || Does.Synchronises ||
                  (isAccess(O) && !O.is(Opcode::Load) && Does.Writes.empty());
    for (unsigned Id : Does.Writes) {
      Writers[Id].push_back(&O);
      if (isDiscarded(Id))
        for (unsigned Alias : Mem.aliasesOf(Does.Writes))
          Writers[Alias].push_back(&O);
      IsRoot |= Mem[Id].Where == Space::Global && !isDiscarded(Id);
    }
    if (IsRoot)
      Roots.push_back(&O);
  }

  void need(Value *V) {
    if (V->block() && LiveValues.insert(V).second)
      Pending.push_back(V);
  }

  void need(Op &O) {
    if (!LiveOps.insert(&O).second)
      return;
    if (Op *Parent = O.parentOp())
      need(*Parent);
    else if (LiveFunctions.insert(O.function()).second)
      for (Op *Call : Callers.lookup(O.function()))
        need(*Call);

    if (O.is(Opcode::If))
      return need(O.operand(0));
    if (O.is(Opcode::While))
      return need(Loop(O).current(0));
    if (O.is(Opcode::Call) || O.is(Opcode::Push))
      return;
    for (unsigned I = 0; I < (O.is(Opcode::For) ? 3 : O.numOperands()); ++I)
      need(O.operand(I));
    // An access needs what was written only if its result is needed.
    if (O.isOpaque())
      for (unsigned Id : Mem.effectsOf(O).Reads)
        needObject(Id);
  }

  void needObject(unsigned Id) {
    if (LiveObjects.test_and_set(Id))
      for (Op *Writer : Writers.lookup(Id))
        need(*Writer);
  }

  void follow(Value *V) {
    for (Value *From : Sources.lookup(V))
      need(From);
    Op *O = V->Def ? V->Def : V->Owner->Parent;
    if (!O)
      return;
    if (O->is(Opcode::For) && V == Loop(*O).trips())
      return replaceIterations(*O);
    need(*O);
    if (O->isLoop() && V->Def && V != Loop(*O).trips())
      need(Loop(*O).current(V->position() - 1));
    if (O->is(Opcode::Pop)) {
      need(*Pushes[O->Imm]);
      need(Pushes[O->Imm]->operand(V->position()));
    }
    if (isAccess(*O))
      for (unsigned Id : Mem.targets(O->operand(0)))
        needObject(Id);
  }

  /// A For need not run to tell how often it would.
  void replaceIterations(Op &For) {
    Value *Old = Loop(For).trips();
    Op *Iterations = Builder(&For).create(
        Opcode::Iterations, {For.operand(0), For.operand(1), For.operand(2)},
        Old->Ty);
    Iterations->Imm = For.Imm;
    Old->replaceWith(Iterations->result());
    For.Results[0] = For.addResult(Old->Ty);
    For.Results.pop_back();
    need(Iterations->result());
  }

  void prune(Op &O) {
    if (O.is(Opcode::Yield))
      return;
    if (!LiveOps.contains(&O))
      return O.erase();
    if (O.is(Opcode::Exchange) && !isLive(O.result())) {
      O.Code = Opcode::Store;
      O.Imm = O.kind<Sharing>() == Sharing::Owned ? O.Imm : 0;
      O.Results.clear();
    } else if (O.isLoop()) {
      for (unsigned I = Loop(O).size(); I-- > 0;)
        if (!isLive(Loop(O).current(I)))
          Loop(O).erase(I);
    } else if (O.is(Opcode::Pop)) {
      pruneResults(O, {Pushes[O.Imm]});
    } else if (O.is(Opcode::If)) {
      pruneResults(O, {O.Regions[0]->yield(), O.Regions[1]->yield()});
    } else if (O.is(Opcode::Call)) {
      for (unsigned I = O.numOperands(); I-- > 0;)
        if (!isLive(O.Callee->Body->Args[I]))
          O.eraseOperand(I);
      for (unsigned I = O.Results.size(); I-- > 0;)
        if (!isResultLive(*O.Callee, I))
          O.Results.erase(O.Results.begin() + I);
    }
  }

  void pruneResults(Op &O, llvm::ArrayRef<Op *> Givers) {
    for (unsigned I = O.Results.size(); I-- > 0;) {
      if (isLive(O.result(I)))
        continue;
      O.Results.erase(O.Results.begin() + I);
      for (Op *Giver : Givers)
        Giver->eraseOperand(I);
    }
  }

  /// Whether any caller uses result \p I. It is first asked before any call of
  /// \p F has been pruned.
  bool isResultLive(Function &F, unsigned I) {
    auto [It, IsNew] = LiveResults.try_emplace({&F, I}, false);
    if (IsNew)
      It->second = llvm::any_of(
          Callers[&F], [&](Op *Call) { return isLive(Call->result(I)); });
    return It->second;
  }

  void pruneSignature(Function &F) {
    for (unsigned I = F.Body->yield()->numOperands(); I-- > 0;)
      if (!isResultLive(F, I))
        F.Body->yield()->eraseOperand(I);
    for (unsigned I = F.Params.size(); I-- > 0;) {
      if (!isLive(F.Body->Args[I])) {
        F.Body->Args.erase(F.Body->Args.begin() + I);
        F.Params.erase(F.Params.begin() + I);
      }
    }
  }

  Function &Entry;
  std::vector<Function *> Functions;
  PointsTo Mem;
  std::vector<Op *> Roots;
  llvm::DenseMap<Value *, Values> Sources;
  llvm::DenseMap<Function *, llvm::SmallVector<Op *>> Callers;
  llvm::DenseMap<unsigned, llvm::SmallVector<Op *>> Writers;
  llvm::DenseMap<int64_t, Op *> Pushes;
  llvm::DenseMap<std::pair<Function *, unsigned>, bool> LiveResults;
  llvm::DenseSet<Value *> LiveValues;
  llvm::DenseSet<Op *> LiveOps;
  llvm::DenseSet<Function *> LiveFunctions;
  ObjectSet LiveObjects;
  llvm::SmallVector<Value *> Pending;
};

} // namespace

void eliminateDeadCode(Function &Entry) { Eliminator(Entry).run(); }

} // namespace clad
