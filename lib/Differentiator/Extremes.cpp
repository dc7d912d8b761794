//===- Extremes.cpp - Differentiates only the winner of a search ----------===//
//
// A loop that keeps the largest or the smallest of its candidates passes a
// derivative to just one of them. So it notes which, and that one is computed
// again after the loop, which then carries no derivative and needs no reverse:
//
//   for k: m = fmax(m, f(k))      for k: if (f(k) >= m) m = f(k), winner = k
//                                 m = f(winner)
//
// This is sound if the loop writes nothing, and a candidate follows from the
// integers of its own trip and from values outside the loop.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/LoopForms.h"

#include "Analysis/Control.h"
#include "Analysis/Memory.h"

#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

class Search {
public:
  Search(Op &O, unsigned Carried) : O(O), L(O), Carried(Carried) {}

  bool qualifies() {
    Value *Best = L.current(Carried);
    if (!Best->Ty->isReal() || !isChoice(L.next(Carried)) || !Candidate ||
        isInvariant(Candidate, O) || !need(Candidate))
      return false;
    // If the running best has other uses, the loop stays active anyway.
    return !O.any([&](Op &User) {
      return !User.isComparison() && !User.isLoop() &&
             !User.is(Opcode::Yield) && !Choices.contains(&User) &&
             llvm::is_contained(User.operands(), Best);
    });
  }

  void apply() {
    Module &M = O.module();
    Builder After(O.next());
    auto Remember = [&](Value *V, const char *Name) {
      unsigned I = L.add(M.constant(V->Ty, 0), Name);
      L.setNext(I, follow(L.next(Carried), L.current(I), V));
      return L.final(I);
    };
    ValueMap Map;
    for (Value *V : Noted)
      Map[V] = Remember(V, "winner");
    Op *If = After.createIf(Remember(M.boolean(true), "found"));
    Builder Again(If->Regions[0], O.Loc);
    for (Op *Step : Steps)
      Again.clone(*Step, Map);
    Value *Old = L.final(Carried);
    O.Results[Old->position()] = O.addResult(Old->Ty);
    O.Results.pop_back();
    Old->replaceWith(
        addIfResult(*If, Map(Candidate), L.initial(Carried), Old->Name));
  }

private:
  /// The two values between which the definition of \p V chooses, if it does.
  Values alternativesOf(Value *V) const {
    Op *Def = V->Def;
    if (!Def || isInvariant(V, O))
      return {};
    if (Def->is(Opcode::If))
      return {Def->Regions[0]->yield()->operand(V->position()),
              Def->Regions[1]->yield()->operand(V->position())};
    if (Def->is(Opcode::Select))
      return {Def->operand(1), Def->operand(2)};
    if (Def->is(Opcode::Math) && (Def->Text == "fmax" || Def->Text == "fmin"))
      return Def->operands();
    return {};
  }

  /// Whether \p V is the running best, or chooses between that and Candidate.
  bool isChoice(Value *V, unsigned Depth = 0) {
    constexpr unsigned MaxDepth = 4;
    if (V == L.current(Carried))
      return true;
    Values Both = Depth < MaxDepth ? alternativesOf(V) : Values();
    Values Others;
    for (Value *Side : Both)
      if (!isChoice(Side, Depth + 1))
        Others.push_back(Side);
    if (Others.size() == Both.size() ||
        (!Others.empty() && Candidate && Candidate != Others[0]))
      return false;
    if (!Others.empty())
      Candidate = Others[0];
    Choices.insert(V->Def);
    return true;
  }

  /// Adds to Steps and Noted what it takes to compute \p V again.
  bool need(Value *V) {
    if (isInvariant(V, O) || Steps.contains(V->Def))
      return true;
    Op *Def = V->Def;
    bool IsNumber = V->Ty->isInt() || V->Ty->isBool();
    if (IsNumber && (!Def || !Def->Regions.empty())) {
      Noted.insert(V);
      return true;
    }
    return Def &&
           llvm::all_of(Def->freeValues(), [&](Value *X) { return need(X); }) &&
           Steps.insert(Def);
  }

  /// Builds the choice \p V again, between \p Kept and \p New.
  Value *follow(Value *V, Value *Kept, Value *New) {
    if (V == Candidate || V == L.current(Carried))
      return V == Candidate ? New : Kept;
    Values Both = alternativesOf(V);
    Value *A = follow(Both[0], Kept, New), *B = follow(Both[1], Kept, New);
    Op &Def = *V->Def;
    if (Def.is(Opcode::If))
      return addIfResult(Def, A, B);
    Builder Build(Def.next());
    if (Def.is(Opcode::Select))
      return Build.select(Def.operand(0), A, B);
    // As in Partials.cpp, a tie goes to the second, and a NaN loses.
    Value *Beats = Build.binary(Def.Text == "fmax" ? Opcode::Gt : Opcode::Lt,
                                Both[0], Both[1]);
    Value *IsNaN = Build.binary(Opcode::Ne, Both[1], Both[1]);
    return Build.select(Build.binary(Opcode::Or, Beats, IsNaN), A, B);
  }

  Op &O;
  Loop L;
  unsigned Carried;
  Value *Candidate = nullptr;
  llvm::DenseSet<Op *> Choices;
  llvm::SetVector<Op *> Steps;
  llvm::SetVector<Value *> Noted;
};

} // namespace

void recomputeWinners(Function &Entry) {
  Memory Mem(Entry);
  std::vector<Op *> Loops;
  Entry.walkAll([&](Op &O) {
    if (O.isLoop() && Loop(O).size() && Mem.effectsOf(O).isRepeatable() &&
        !O.any([](Op &Inner) {
          return Inner.is(Opcode::Call) || Inner.is(Opcode::Alloca);
        }))
      Loops.push_back(&O);
  });
  // An inner search leaves a choice for the outer one.
  for (Op *O : llvm::reverse(Loops))
    for (unsigned I = 0, Size = Loop(*O).size(); I < Size; ++I)
      if (Search S(*O, I); S.qualifies())
        S.apply();
}

} // namespace clad
