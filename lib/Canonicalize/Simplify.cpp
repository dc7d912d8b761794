//===- Simplify.cpp - Folding, merging and hoisting -----------------------===//

#include "Analysis/Control.h"
#include "Canonicalize/Passes.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"

#include <map>

namespace clad {
using namespace ir;
namespace {

bool isCommutative(const Op &O) {
  return O.is(Opcode::Add) || O.is(Opcode::Mul) || O.is(Opcode::And) ||
         O.is(Opcode::Or) || O.is(Opcode::Eq) || O.is(Opcode::Ne);
}

Values sortedOperands(const Op &O) {
  Values List = O.operands();
  if (isCommutative(O))
    llvm::sort(List);
  return List;
}

bool computeTheSame(const Op &A, const Op &B) {
  return A.Code == B.Code && A.Imm == B.Imm && A.Ty == B.Ty &&
         A.Role == B.Role && A.Data == B.Data && A.Text == B.Text &&
         A.Spelling == B.Spelling && A.Results.size() == B.Results.size() &&
         (A.result()->Ty == B.result()->Ty || A.result()->Ty->isPointer()) &&
         sortedOperands(A) == sortedOperands(B);
}

/// Whether \p Branch only does a little index arithmetic and testing.
bool isCheap(Block &Branch) {
  constexpr unsigned MostOps = 8;
  unsigned Count = 0;
  return llvm::all_of(Branch.Ops, [&](Op &O) {
    return O.is(Opcode::Yield) ||
           (++Count <= MostOps && isSpeculatable(O) &&
            (!O.result()->Ty->isReal() || O.is(Opcode::Select)));
  });
}

void spliceBranch(Op &If, bool Then) {
  Block *Taken = If.Regions[!Then];
  Taken->spliceBefore(&If);
  If.replaceWith(Taken->yield()->operands());
}

/// Replaces the loop \p O, which runs at most once, by a branch.
void runOnce(Op &O, Value *Condition) {
  Loop L(O);
  Builder B(&O);
  Op *If = B.createIf(Condition);
  L.iteration()->replaceWith(B.constantLike(L.iteration(), 0));
  if (O.is(Opcode::For))
    L.variable()->replaceWith(O.operand(0));
  Values Results = {B.convert(Condition, L.iteration()->Ty)};
  for (unsigned I = 0; I < L.size(); ++I)
    L.current(I)->replaceWith(L.initial(I));
  for (unsigned I = 0; I < L.size(); ++I)
    Results.push_back(addIfResult(*If, L.next(I), L.initial(I)));
  L.body()->spliceBefore(If->Regions[0]->yield());
  O.replaceWith(Results);
}

class Simplifier {
public:
  explicit Simplifier(Function &F) : F(F), M(F.module()) {}

  void run() {
    constexpr unsigned MostRounds = 32;
    for (unsigned Round = 0; Round < MostRounds; ++Round) {
      Changed = false;
      visit(*F.Body, {});
      sweep();
      if (!Changed)
        break;
    }
  }

private:
  void visit(Block &B, const Facts &Known) {
    std::vector<decltype(Available)::iterator> Added;
    for (Op *O : B.snapshot()) {
      if (O->Parent != &B)
        continue;
      applyFacts(*O, Known);
      if (O->is(Opcode::If))
        visitIf(*O, Known);
      else if (O->isLoop())
        visitLoop(*O, Known);
      else if ((O->isPure() || O->is(Opcode::Tiles)) && !O->Results.empty() &&
               !replace(*O))
        Added.push_back(Available.emplace(hash(*O), O));
    }
    for (auto It : Added)
      Available.erase(It);
  }

  void applyFacts(Op &O, const Facts &Known) {
    for (unsigned I = 0; I < O.numOperands(); ++I) {
      const auto *Fact = Known.find(O.operand(I));
      if (Fact != Known.end() && !Fact->first->isConstant()) {
        O.setOperand(I, M.boolean(Fact->second));
        Changed = true;
      }
    }
  }

  static size_t hash(const Op &O) {
    return llvm::hash_combine(O.Code, O.Imm,
                              llvm::hash_combine_range(sortedOperands(O)));
  }

  /// Replaces the pure operation \p O if it folds or was computed before.
  bool replace(Op &O) {
    if (Value *Simpler = O.Results.size() == 1 ? fold(O) : nullptr) {
      O.replaceWith(Simpler);
      return Changed = true;
    }
    for (auto [Hash, Earlier] :
         llvm::make_range(Available.equal_range(hash(O)))) {
      if (computeTheSame(*Earlier, O)) {
        O.replaceWith(Earlier->Results);
        return Changed = true;
      }
    }
    // At the top, each is computed once and belongs to no branch or loop.
    if (O.is(Opcode::Geometry) && O.Parent != F.Body) {
      O.moveBefore(F.Body->front());
      return Changed = true;
    }
    return false;
  }

  /// Moves a later If on the same condition into \p If.
  bool mergeNext(Op &If) {
    auto UsesResults = [&](Op *O) {
      return llvm::any_of(O->operands(),
                          [&](Value *V) { return V->Def == &If; });
    };
    llvm::SmallVector<Op *> Between;
    Op *Next = If.next();
    for (; Next->isPure() || Next->is(Opcode::Alloca); Next = Next->next()) {
      if (UsesResults(Next) || !(isSpeculatable(*Next) || !Next->isPure()))
        return false;
      Between.push_back(Next);
    }
    if (!Next->is(Opcode::If) || Next->operand(0) != If.operand(0))
      return false;
    for (Op *O : Between)
      O->moveBefore(&If);
    Values Yields[2];
    for (unsigned Side : {0, 1}) {
      Block *First = If.Regions[Side], *Second = Next->Regions[Side];
      Second->walk([&](Op &O) {
        for (auto [I, V] : llvm::enumerate(O.operands()))
          if (V->Def == &If)
            O.setOperand(I, First->yield()->operand(V->position()));
      });
      Second->spliceBefore(First->yield());
      Yields[Side] = Second->yield()->operands();
    }
    Values Results;
    for (auto [Then, Else] : llvm::zip_equal(Yields[0], Yields[1]))
      Results.push_back(addIfResult(If, Then, Else));
    Next->replaceWith(Results);
    return true;
  }

  void visitIf(Op &If, const Facts &Known) {
    while (Op *Not = If.operand(0)->definedBy(Opcode::Not)) {
      If.setOperand(0, Not->operand(0));
      std::swap(If.Regions[0], If.Regions[1]);
      Changed = true;
    }
    Value *Condition = If.operand(0);
    if (!Condition->block()) {
      Changed = true;
      return spliceBranch(If, Condition->is(1));
    }
    while (mergeNext(If))
      Changed = true;
    for (bool Then : {true, false}) {
      Facts Inside = Known;
      assume(Condition, Then, Inside);
      visit(*If.Regions[!Then], Inside);
    }
    if (isCheap(*If.Regions[0]) && isCheap(*If.Regions[1]))
      for (Block *Branch : If.Regions)
        Branch->spliceBefore(&If);

    Op *Then = If.Regions[0]->yield(), *Else = If.Regions[1]->yield();
    for (unsigned I = If.Results.size(); I-- > 0;) {
      Value *A = Then->operand(I), *B = Else->operand(I);
      if (!isInvariant(A, If) || !isInvariant(B, If))
        continue;
      If.result(I)->replaceWith(Builder(&If).select(Condition, A, B));
      eraseResult(If, I);
    }
    if (If.Regions[0]->empty() && If.Regions[1]->empty())
      If.erase();
  }

  void eraseResult(Op &If, unsigned I) {
    If.Results.erase(If.Results.begin() + I);
    for (Block *Branch : If.Regions)
      Branch->yield()->eraseOperand(I);
    Changed = true;
  }

  void visitLoop(Op &O, const Facts &Known) {
    Loop L(O);
    bool IsWhile = O.is(Opcode::While);
    std::optional<uint64_t> Iterations = constantIterations(O);
    if (IsWhile ? L.initial(0)->is(0) || L.next(0)->is(0)
                : Iterations && *Iterations < 2) {
      Changed = true;
      return runOnce(O, IsWhile ? L.initial(0) : M.boolean(*Iterations == 1));
    }
    for (unsigned I = L.size(); I-- > unsigned{IsWhile};) {
      if (L.next(I) != L.current(I) && L.next(I) != L.initial(I))
        continue;
      L.current(I)->replaceWith(L.initial(I));
      L.final(I)->replaceWith(L.initial(I));
      L.erase(I);
      Changed = true;
    }
    Facts Inside = Known;
    if (IsWhile)
      Inside[L.current(0)] = true;
    visit(*L.body(), Inside);
    for (Op *Inner : L.body()->snapshot()) {
      if (isSpeculatable(*Inner) &&
          llvm::all_of(Inner->operands(),
                       [&](Value *V) { return V->block() != L.body(); })) {
        Inner->moveBefore(&O);
        Changed = true;
      }
    }
  }

  /// Removes unused pure operations and loads, which would hide patterns.
  void sweep() {
    llvm::DenseSet<Value *> Used;
    sweep(*F.Body, Used);
  }
  void sweep(Block &B, llvm::DenseSet<Value *> &Used) {
    auto IsUsed = [&](Value *V) { return Used.contains(V); };
    std::vector<Op *> Ops = B.snapshot();
    for (Op *O : llvm::reverse(Ops)) {
      bool IsInert = O->isPure() || O->is(Opcode::Alloca) ||
                     (O->is(Opcode::Load) && !O->IsVolatile);
      if (IsInert && llvm::none_of(O->Results, IsUsed)) {
        O->erase();
        continue;
      }
      if (O->is(Opcode::If))
        for (unsigned I = O->Results.size(); I-- > 0;)
          if (!IsUsed(O->result(I)))
            eraseResult(*O, I);
      for (Block *Inner : O->Regions)
        sweep(*Inner, Used);
      Used.insert_range(O->operands());
    }
  }

  Function &F;
  Module &M;
  std::multimap<size_t, Op *> Available;
  bool Changed = false;
};

} // namespace

void simplify(Function &F) { Simplifier(F).run(); }

void cleanUp(Function &Entry) {
  for (unsigned Round = 0; Round < 2; ++Round) {
    for (Function *F : Entry.reachable()) {
      do
        simplify(*F);
      while (promoteLocals(*F));
    }
    forwardMemory(Entry);
    eliminateDeadCode(Entry);
  }
  for (Function *F : Entry.reachable())
    simplify(*F);
}

} // namespace clad
