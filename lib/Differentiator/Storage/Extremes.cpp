//===- Extremes.cpp - Differentiates only the winner of a search ----------===//
//
// A loop that keeps the largest or the smallest of its candidates usually
// passes a derivative to just one of them. So it notes which, and that one is
// computed again after the loop, which then needs no reverse:
//
//   for k: m = fmax(m, f(k))      for k: if (f(k) > m) m = f(k), winner = k
//                                 m = f(winner)
//
// If a later candidate ties, a second loop shares the derivative with those
// that equal the winner, as the first would have. Its tests need
// only the final value, so its reverse needs no tape either.
//
// Where other loops pass over the same row, the second loop finds the winner
// too. Its terms can then join theirs.
//
// This is sound if the loop writes nothing, and a candidate follows from the
// integers of its own iteration and from values outside the loop.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Storage/LoopForms.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Canonicalize/Passes.h"
#include "IR/Slopes.h"

#include "llvm/ADT/SetVector.h"

namespace clad {
using namespace ir;
namespace {

/// What an iteration of \p O is known by.
Value *positionIn(Op &O) {
  return O.is(Opcode::For) ? Loop(O).variable() : Loop(O).iteration();
}

class Search {
public:
  Search(Op &O, unsigned Carried) : O(O), L(O), Carried(Carried) {}

  bool qualifies() {
    if (!L.current(Carried)->Ty->isReal() || !carriesChoice(O, Carried, 0) ||
        !Candidate || !need(Candidate) ||
        llvm::any_of(Nest, [&](Op *N) { return isInvariant(Candidate, *N); }))
      return false;
    // If the running best has other uses, the loop stays active anyway.
    return !O.any([&](Op &User) {
      return !User.isComparison() && !User.isLoop() &&
             !User.is(Opcode::Yield) && !Choices.contains(&User) &&
             llvm::any_of(User.operands(),
                          [&](Value *V) { return Bests.contains(V); });
    });
  }

  /// The running best in each loop of the nest.
  llvm::ArrayRef<Value *> bests() const { return Bests.getArrayRef(); }

  /// Whether it searches a row that another loop reads as well.
  bool sharesRow(const PointsTo &Mem) const {
    auto IsReadElsewhere = [&](Op *Load) {
      return Load->is(Opcode::Load) &&
             Mem.isIn(Load->operand(0), Space::Global) &&
             O.function()->any([&](Op &Other) {
               return Other.is(Opcode::Load) && isInLoop(Other) &&
                      !L.body()->encloses(Other.Parent) &&
                      Mem.targets(Other.operand(0)) ==
                          Mem.targets(Load->operand(0));
             });
    };
    return Nest.size() == 1 && !isInLoop(O) &&
           llvm::all_of(Choices,
                        [](Op *Choice) { return Choice->is(Opcode::Math); }) &&
           llvm::any_of(Steps, IsReadElsewhere);
  }

  void apply(bool SharesRow) {
    Module &M = O.module();
    Builder After(O.next());
    Value *Old = L.final(Carried), *Best = O.addResult(Old->Ty, Old->Name);
    O.Results[Old->position()] = Best;
    O.Results.pop_back();
    ValueMap Copies;
    Op *Second = After.clone(O, Copies);

    auto Remember = [&](Value *V, const char *Name) {
      return carry(O, Carried, M.constant(V->Ty, 0), Name, V,
                   [&](Builder &B, Op &Kink, Value *Kept) {
                     return B.select(beats(B, Kink), V, Kept);
                   });
    };
    ValueMap Winner;
    for (Op *N : Nest)
      Noted.insert(positionIn(*N));
    for (Value *V : Noted)
      Winner[V] = Remember(V, "winner");
    Value *Found = Remember(M.boolean(true), "found");
    Value *Tied = carry(O, Carried, M.boolean(false), "tied", M.boolean(false),
                        [&](Builder &B, Op &Kink, Value *Kept) {
                          Value *Stays = B.both(Kept, B.invert(beats(B, Kink)));
                          return B.binary(Opcode::Or, Stays, ties(B, Kink));
                        });
    Search Ties(*Second, Carried);
    Ties.qualifies();
    auto IsLaterTie = [&](Builder &B, Op &Kink) {
      Value *IsLater = M.boolean(false);
      for (Op *N : llvm::reverse(Nest))
        IsLater = follows(B, *N, Copies(positionIn(*N)), Winner(positionIn(*N)),
                          IsLater);
      IsLater = B.binary(Opcode::Or, B.invert(Found), IsLater);
      return B.both(IsLater, Ties.ties(B, Kink, Best));
    };
    if (SharesRow) {
      auto Take = [&](Builder &B, Op &Kink, Value *Kept) {
        Value *Wins = B.both(Found, B.binary(Opcode::Eq, positionIn(*Second),
                                             Winner(positionIn(O))));
        return choose(B, Wins, IsLaterTie(B, Kink), Ties.Candidate, Kept);
      };
      return Old->replaceWith(
          withSlopeOf(After, Best,
                      Ties.carry(*Second, Carried, L.initial(Carried), "shared",
                                 nullptr, Take)));
    }
    Value *Slope = After.guarded(
        Found, [&](Builder &Again) { return recompute(Again, Winner); },
        L.initial(Carried));
    Op *If = After.createIf(Tied);
    Second->moveBefore(If->Regions[0]->yield());
    Second->Unroll = 1;
    Value *Shared = Ties.carry(
        *Second, Carried, Slope, "shared", nullptr,
        [&](Builder &B, Op &Kink, Value *Kept) {
          return B.guarded(
              IsLaterTie(B, Kink),
              [&](Builder &Rare) {
                return choose(Rare, M.boolean(false), M.boolean(true),
                              Ties.recompute(Rare, ValueMap()), Kept);
              },
              Kept);
        });
    Old->replaceWith(withSlopeOf(After, Best, addIfResult(*If, Shared, Slope)));
  }

private:
  /// Builds a carried value's next one at a kink, from the one that it has.
  using AtKink = llvm::function_ref<Value *(Builder &, Op &, Value *)>;

  /// The two values between which the definition of \p V chooses, if it does.
  Values alternativesOf(Value *V) const {
    Op *Def = V->Def;
    if (!Def || isInvariant(V, O))
      return {};
    if (Def->is(Opcode::If))
      return {Def->Regions[0]->yield()->operand(V->position()),
              Def->Regions[1]->yield()->operand(V->position())};
    if (!Def->is(Opcode::Select) && !isMath(*Def, {"fmax", "fmin", "choose"}))
      return {};
    return Values(llvm::ArrayRef<Value *>(Def->operands()).take_back(2));
  }

  bool carriesChoice(Op &Inner, unsigned I, unsigned Depth) {
    if (!Nest.empty() && !Nest.back()->Regions[0]->encloses(Inner.Parent))
      return false;
    Nest.push_back(&Inner);
    Bests.insert(Loop(Inner).current(I));
    return isChoice(Loop(Inner).next(I), Depth);
  }

  /// Whether \p V is the running best, or chooses between that and Candidate.
  bool isChoice(Value *V, unsigned Depth) {
    constexpr unsigned MaxDepth = 8;
    if (Bests.contains(V))
      return true;
    if (Depth > MaxDepth || isInvariant(V, O))
      return false;
    if (Op *Inner = V->Def; Inner && Inner->isLoop())
      return V->position() > 0 &&
             Bests.contains(Loop(*Inner).initial(V->position() - 1)) &&
             carriesChoice(*Inner, V->position() - 1, Depth + 1);
    Values Both = alternativesOf(V), Others;
    for (Value *Side : Both)
      if (!isChoice(Side, Depth + 1))
        Others.push_back(Side);
    if (Others.size() == Both.size() ||
        (!Others.empty() && Candidate && Candidate != Others[0]))
      return false;
    if (V->definedBy(Opcode::Math) &&
        (Others.empty() || !Bests.contains(Both[Both[0] == Others[0]])))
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

  Value *recompute(Builder &B, ValueMap Map) const {
    for (Op *Step : Steps)
      B.clone(*Step, Map);
    return Map(Candidate);
  }

  /// Carries one more value through \p Inner, beside its value number \p I.
  /// Where the candidate is chosen other than at a kink, it becomes \p New, if
  /// that is given.
  Value *carry(Op &Inner, unsigned I, Value *Initial, const char *Name,
               Value *New, AtKink Update) {
    Loop Each(Inner);
    unsigned J = Each.add(Initial, Name);
    Each.setNext(J, follow(Each.next(I), Each.current(J), Name, New, Update));
    return Each.final(J);
  }

  /// Builds the choice \p V again, for a value that is \p Kept so far.
  Value *follow(Value *V, Value *Kept, const char *Name, Value *New,
                AtKink Update) {
    if (V == Candidate || Bests.contains(V))
      return V == Candidate && New ? New : Kept;
    Op &Def = *V->Def;
    if (Def.isLoop())
      return carry(Def, V->position() - 1, Kept, Name, New, Update);
    Builder Build(Def.next());
    if (Def.is(Opcode::Math))
      return Update(Build, Def, Kept);
    Values Both = alternativesOf(V);
    Value *A = follow(Both[0], Kept, Name, New, Update);
    Value *B = follow(Both[1], Kept, Name, New, Update);
    return Def.is(Opcode::If) ? addIfResult(Def, A, B)
                              : Build.select(Def.operand(0), A, B);
  }

  /// Whether the candidate gets all the derivative of \p Kink.
  Value *beats(Builder &B, Op &Kink) const {
    if (Kink.Text == "choose")
      return B.both(Kink.operand(2) == Candidate ? Kink.operand(0)
                                                 : B.invert(Kink.operand(0)),
                    B.invert(Kink.operand(1)));
    Value *Held = Kink.operand(Kink.operand(0) == Candidate);
    Value *IsBetter = B.binary(Kink.Text == "fmax" ? Opcode::Gt : Opcode::Lt,
                               Candidate, Held);
    return B.binary(Opcode::Or, IsBetter, B.binary(Opcode::Ne, Held, Held));
  }

  /// Whether it gets half, given that the running best is \p Best, if given.
  Value *ties(Builder &B, Op &Kink, Value *Best = nullptr) const {
    if (Kink.Text == "choose")
      return Best ? given(B, Kink.operand(1), Best) : Kink.operand(1);
    Value *Held = Kink.operand(Kink.operand(0) == Candidate);
    return B.binary(Opcode::Eq, Candidate, Best ? Best : Held);
  }

  Value *given(Builder &B, Value *V, Value *Best) const {
    if (Bests.contains(V))
      return Best;
    if (!V->Def || !V->Def->isPure() || !V->Ty->isBool())
      return V;
    ValueMap Map;
    for (Value *Part : V->Def->operands())
      Map[Part] = given(B, Part, Best);
    return B.clone(*V->Def, Map)->result();
  }

  /// Whether iteration \p Own of \p Inner comes after \p Other. If they are the
  /// same, \p Within says.
  static Value *follows(Builder &B, Op &Inner, Value *Own, Value *Other,
                        Value *Within) {
    bool Rises = !Inner.is(Opcode::For) || isUpward(Inner.kind<Opcode>());
    Value *IsAfter = B.binary(Rises ? Opcode::Gt : Opcode::Lt, Own, Other);
    return B.binary(Opcode::Or, IsAfter,
                    B.both(B.binary(Opcode::Eq, Own, Other), Within));
  }

  Op &O;
  Loop L;
  unsigned Carried;
  Value *Candidate = nullptr;
  /// The loops that carry the running best, the outermost first.
  llvm::SmallVector<Op *, 2> Nest;
  llvm::SetVector<Value *> Bests;
  llvm::DenseSet<Op *> Choices;
  llvm::SetVector<Op *> Steps;
  llvm::SetVector<Value *> Noted;
};

/// `fmax(fmax(best, a), b)` becomes `fmax(best, fmax(a, b))`, which has one
/// candidate.
void joinCandidates(Loop L, unsigned Carried) {
  Op *Last = L.next(Carried)->Def;
  if (!Last || !isMath(*Last, {"fmax", "fmin"}) || Last->Parent != L.body())
    return;
  Values Candidates;
  std::function<bool(Value *)> Reaches = [&](Value *V) {
    constexpr unsigned MostCandidates = 64;
    Op *Step = V->Def;
    if (!Step || !isMath(*Step, {Last->Text}) || Step->Parent != L.body() ||
        Candidates.size() == MostCandidates)
      return V == L.current(Carried);
    Op *Second = Step->operand(1)->Def;
    bool IsSecond = Step->operand(1) == L.current(Carried) ||
                    (Step->operand(0) != L.current(Carried) && Second &&
                     isMath(*Second, {Last->Text}));
    Candidates.push_back(Step->operand(!IsSecond));
    return Reaches(Step->operand(IsSecond));
  };
  if (!Reaches(Last->result()) || Candidates.size() < 2)
    return;
  Builder B(Last);
  Value *Best = Candidates.pop_back_val();
  for (Value *V : llvm::reverse(Candidates))
    Best = B.math(Last->Text, {Best, V}, Last->Spelling);
  Last->setOperands({L.current(Carried), Best});
}

} // namespace

void recomputeWinners(Function &Entry) {
  Entry.walkAll([](Op &O) {
    for (unsigned I = 0; O.isLoop() && I < Loop(O).size(); ++I)
      joinCandidates(Loop(O), I);
  });
  eliminateDeadCode(Entry);
  PointsTo Mem(Entry);
  std::vector<std::tuple<Op *, unsigned, bool>> Searches;
  llvm::DenseSet<Value *> Covered;
  Entry.walkAll([&](Op &O) {
    if (!O.isLoop() || !Loop(O).size() || !Mem.effectsOf(O).isRepeatable() ||
        O.any([](Op &Inner) {
          return Inner.is(Opcode::Call) || Inner.is(Opcode::Alloca);
        }))
      return;
    for (unsigned I = 0; I < Loop(O).size(); ++I) {
      if (Search S(O, I);
          !Covered.contains(Loop(O).current(I)) && S.qualifies()) {
        Covered.insert_range(S.bests());
        Searches.emplace_back(&O, I, Entry.IsKernel && S.sharesRow(Mem));
      }
    }
  });
  // The candidate of an outer search may be the result of an inner one.
  for (auto [O, I, SharesRow] : llvm::reverse(Searches))
    if (Search S(*O, I); S.qualifies())
      S.apply(SharesRow);
}

} // namespace clad
