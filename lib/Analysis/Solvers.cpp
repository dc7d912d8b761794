//===- Solvers.cpp - Loops that run until they converge -------------------===//

#include "Analysis/Solvers.h"
#include "Analysis/Control.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {

using namespace ir;

namespace {

/// A Select, or a result of an If.
struct Choice {
  Value *Condition;
  std::array<Value *, 2> Arms;
};

std::optional<Choice> choiceOf(Value *V) {
  if (Op *O = V->definedBy(Opcode::Select))
    return Choice{O->operand(0), {O->operand(1), O->operand(2)}};
  Op *If = V->definedBy(Opcode::If);
  if (!If)
    return std::nullopt;
  auto Arm = [&](unsigned Side) {
    return If->Regions[Side]->yield()->operand(V->position());
  };
  return Choice{If->operand(0), {Arm(0), Arm(1)}};
}

using ValueList = llvm::SmallSetVector<Value *, 16>;

/// \p V, and what it is chosen from inside the loop \p L.
ValueList alternativesOf(Value *V, Op &L) {
  ValueList Found;
  Found.insert(V);
  for (size_t I = 0; I < Found.size(); ++I)
    if (std::optional<Choice> C = choiceOf(Found[I]);
        C && !isInvariant(Found[I], L))
      Found.insert_range(C->Arms);
  return Found;
}

/// \p V, and all that it is computed from in one iteration of \p L.
ValueList sliceOf(Value *V, Op &L) {
  ValueList Found;
  Found.insert(V);
  for (size_t I = 0; I < Found.size(); ++I) {
    Value *Next = Found[I];
    if (!Next->Def || isInvariant(Next, L))
      continue;
    if (std::optional<Choice> C = choiceOf(Next))
      Found.insert_range(C->Arms);
    else
      Found.insert_range(Next->Def->freeValues());
  }
  return Found;
}

/// The comparisons of reals in \p Condition, each with the result that helps it
/// to hold.
llvm::SmallSetVector<std::pair<Op *, unsigned>, 4>
comparisonsIn(Value *Condition) {
  llvm::SmallSetVector<std::pair<Value *, unsigned>, 8> Parts;
  llvm::SmallSetVector<std::pair<Op *, unsigned>, 4> Found;
  Parts.insert({Condition, true});
  for (size_t I = 0; I < Parts.size(); ++I) {
    auto [V, Holds] = Parts[I];
    if (std::optional<Choice> C = choiceOf(V)) {
      Parts.insert({C->Arms[0], Holds});
      Parts.insert({C->Arms[1], Holds});
      for (unsigned Side : {0, 1})
        if (C->Arms[Side]->isConstant())
          Parts.insert({C->Condition, (C->Arms[Side]->is(1) == Holds) != Side});
    } else if (V->Def && V->Def->isComparison()) {
      if (V->Def->operand(0)->Ty->isReal())
        Found.insert({V->Def, Holds});
    } else if (V->Def && V->Def->isPure() && !V->Def->is(Opcode::External)) {
      for (Value *Part : V->Def->operands())
        if (Part->Ty->isBool())
          Parts.insert({Part, Holds != V->Def->is(Opcode::Not)});
    }
  }
  return Found;
}

/// A loop goes on while a residual is above a bound.
struct Tolerance {
  Value *Residual, *Bound;
};

bool isSameInEachIteration(Value *V, Op &L) {
  return llvm::all_of(sliceOf(V, L), [&](Value *Part) {
    return isInvariant(Part, L) || (Part->Def && Part->Def->Regions.empty() &&
                                    isSpeculatable(*Part->Def));
  });
}

/// The first such test in \p Condition, which belongs to the While \p L.
std::optional<Tolerance> toleranceIn(Value *Condition, Op &L) {
  for (auto [Test, Holds] : comparisonsIn(Condition)) {
    if (Test->Code < Opcode::Lt)
      continue;
    unsigned Larger = (Test->Code < Opcode::Gt) == Holds;
    if (isSameInEachIteration(Test->operand(1 - Larger), L) &&
        !Test->operand(1 - Larger)->is(0))
      return Tolerance{Test->operand(Larger), Test->operand(1 - Larger)};
  }
  return std::nullopt;
}

std::optional<Tolerance> toleranceOf(Op &L) {
  if (!L.is(Opcode::While))
    return std::nullopt;
  std::optional<Tolerance> Found = toleranceIn(Loop(L).next(0), L);
  return Found && !isInvariant(Found->Residual, L) ? Found : std::nullopt;
}

class SolverFinder {
public:
  SolverFinder(Op &O, const Activity &Act) : O(O), L(O), Act(Act) {}

  bool bisects() const {
    constexpr uint64_t FewestHalvings = 8;
    if (maxIterations(O).value_or(FewestHalvings) < FewestHalvings)
      return false;
    // For each condition, the sides on which it moves an end of the bracket.
    llvm::DenseMap<Value *, unsigned> Moves;
    for (unsigned I = 0; I < L.size(); ++I) {
      if (!L.current(I)->Ty->isReal() || !isUseful(I))
        continue;
      for (Value *V : alternativesOf(L.next(I), O)) {
        std::optional<Choice> C =
            isInvariant(V, O) ? std::nullopt : choiceOf(V);
        for (unsigned Side = 0; C && Side < 2; ++Side) {
          Value *Moved = C->Arms[Side];
          if (Moved == L.current(I) || !isBetween(Moved) ||
              !testsFunction(C->Condition))
            continue;
          if (takesHalvedStep(Moved) ||
              (C->Arms[!Side] == L.current(I) &&
               (Moves[C->Condition] |= 1 << Side) == 3))
            return true;
        }
      }
    }
    return false;
  }

  /// Conjugate gradients and their kin divide an inner product by its value in
  /// the iteration before.
  bool isKrylov() const {
    std::optional<Tolerance> Stop = toleranceOf(O);
    if (!Stop || !Act.isVaried(Stop->Residual))
      return false;
    return O.any([&](Op &Ratio) {
      if (!Ratio.is(Opcode::Div) || !Act.isActive(Ratio.result()))
        return false;
      for (unsigned I = 0; I < L.size(); ++I) {
        ValueList Next = alternativesOf(L.next(I), O);
        if (Ratio.operand(1) == L.current(I) &&
            Ratio.operand(0) != L.current(I) &&
            Next.contains(Ratio.operand(0)) &&
            !sliceOf(Ratio.operand(0), O).contains(Ratio.result()) &&
            isSummed(Ratio.operand(0)))
          return true;
      }
      return false;
    });
  }

  WarmStart warmStart(const PointsTo &Mem) const {
    std::optional<Tolerance> Stop = toleranceOf(O);
    if (!Stop || O.Text.empty())
      return WarmStart::No;
    for (unsigned I = 1; I < L.size(); ++I)
      if (WarmStart Kind = guessIn(I, Stop->Residual); Kind != WarmStart::No)
        return Kind;
    // Inside another loop, the guess has the derivative of the last solution.
    if (isInLoop(O) || !Act.isVaried(Stop->Residual) ||
        O.function()->isOnDevice() || !isSummed(Stop->Residual))
      return WarmStart::No;
    Effects Does = Mem.effectsOf(O);
    for (unsigned Id : Does.Reads & Does.Writes) {
      ObjectSet State;
      State.set(Id);
      if (Mem[Id].isOutside() && Act.hasActiveElement(State, false))
        return WarmStart::Contraction;
    }
    return WarmStart::No;
  }

private:
  bool isUseful(unsigned I) const {
    return Act.isUseful(L.final(I)) ||
           llvm::any_of(alternativesOf(L.next(I), O),
                        [&](Value *V) { return Act.isUseful(V); });
  }

  /// Whether \p V comes from memory or from a loop, as an inner product does.
  bool isSummed(Value *V) const {
    return llvm::any_of(sliceOf(V, O), [&](Value *Part) {
      Op *Source = isInvariant(Part, O) ? nullptr : Part->Def;
      return Source && Part->Ty->isReal() &&
             (Source->is(Opcode::Load) || Source->is(Opcode::Call) ||
              Source->isLoop());
    });
  }

  /// Whether \p V is made of carried values and constants alone, by sums and
  /// fixed factors, in this iteration and in the earlier ones.
  bool isBetween(Value *V) const {
    ValueList Parts = sliceOf(V, O);
    unsigned Carried = 0;
    for (size_t I = 0; I < Parts.size(); ++I) {
      Value *Part = Parts[I];
      for (unsigned J = 0; J < L.size(); ++J)
        if (Part == L.current(J)) {
          Parts.insert_range(sliceOf(L.next(J), O));
          ++Carried;
        }
      if (isInvariant(Part, O)
              ? Act.isVaried(Part)
              : Part->Def && !choiceOf(Part) && Part->Def->Code > Opcode::Div &&
                    !Part->Def->is(Opcode::Neg) &&
                    !Part->Def->is(Opcode::Convert) &&
                    Part->Def->Text != "sqrt")
        return false;
    }
    return Carried > 1;
  }

  /// A descent through a tree compares a position with the middle itself.
  bool testsFunction(Value *Condition) const {
    for (Op *Test : llvm::make_first_range(comparisonsIn(Condition))) {
      auto IsFunction = [&](Value *V) {
        return !isBetween(V) && llvm::any_of(sliceOf(V, O), [&](Value *Part) {
          return Part->Ty->isReal() && !isInvariant(Part, O) &&
                 (!Part->Def || Part->Def->is(Opcode::Load));
        });
      };
      auto IsMiddle = [&](Value *V) {
        return !isInvariant(V, O) && isBetween(V);
      };
      Values Sides = Test->operands();
      auto IsPower = [&](Value *V) {
        return V->definedBy(Opcode::Mul) &&
               !isInvariant(V->Def->operand(0), O) &&
               !isInvariant(V->Def->operand(1), O);
      };
      bool IsCurved = llvm::any_of(Sides, [&](Value *V) {
        return IsMiddle(V) && llvm::any_of(sliceOf(V, O), IsPower);
      });
      if (llvm::any_of(Sides, [&](Value *V) { return Act.isVaried(V); }) &&
          (IsCurved ||
           (llvm::any_of(Sides, IsFunction) && llvm::none_of(Sides, IsMiddle))))
        return true;
    }
    return false;
  }

  bool takesHalvedStep(Value *Moved) const {
    ValueList Parts = sliceOf(Moved, O);
    for (unsigned I = 0; I < L.size(); ++I)
      if (Op *Half = L.next(I)->Def;
          Half && Parts.contains(L.current(I)) && Moved != L.next(I) &&
          ((Half->is(Opcode::Div) && Half->operand(1)->is(2)) ||
           (Half->is(Opcode::Mul) && llvm::any_of(Half->operands(),
                                                  [](Value *V) {
                                                    return V->isConstant() &&
                                                           V->Real == 0.5;
                                                  }))) &&
          llvm::is_contained(Half->operands(), L.current(I)))
        return true;
    return false;
  }

  /// A sum or a product of terms, as in a series, corrects nothing.
  WarmStart guessIn(unsigned I, Value *Residual) const {
    Value *Guess = L.current(I), *Start = L.initial(I);
    if (!Act.isActive(L.final(I)) || !Guess->Ty->isReal() ||
        !(Start->definedBy(Opcode::Load) || (Start->Owner && Start->Owner->Of)))
      return WarmStart::No;
    auto Follows = [&](Value *V) { return sliceOf(V, O).contains(Guess); };
    ValueList Updates = alternativesOf(L.next(I), O),
              Parts = sliceOf(L.next(I), O);
    bool Corrects = llvm::any_of(Updates, [&](Value *V) {
      return V->Def && !choiceOf(V) && Follows(V) &&
             (V->Def->Code > Opcode::Div ||
              !llvm::is_contained(V->Def->operands(), Guess) ||
              llvm::all_of(V->Def->operands(), Follows));
    });
    bool HasParameter = llvm::any_of(Parts, [&](Value *V) {
      return V != Start && Act.isVaried(V) &&
             (isInvariant(V, O) || V->definedBy(Opcode::Load));
    });
    bool HasTerms = llvm::any_of(Parts, [&](Value *V) {
      return V != Guess && V->Owner == L.body() && !V->Ty->isReal();
    });
    if (!Corrects || !HasParameter || HasTerms || !Follows(Residual))
      return WarmStart::No;
    if (llvm::none_of(Parts, [&](Value *V) {
          return V->definedBy(Opcode::Div) && Follows(V->Def->operand(1));
        }))
      return WarmStart::Contraction;
    return Updates.contains(Guess) ? WarmStart::TwoIterations
                                   : WarmStart::OneIteration;
  }

  Op &O;
  Loop L;
  const Activity &Act;
};

} // namespace

void diagnoseSolver(Op &Loop, const Activity &Act, Diagnostics &Diags) {
  SolverFinder Finder(Loop, Act);
  if (Finder.bisects())
    Diags.report(Diag::UnmarkedSolver, Loop.Loc,
                 "bisects, and depends on its input through comparisons alone",
                 "clad::root");
  else if (Finder.isKrylov())
    Diags.report(Diag::UnmarkedSolver, Loop.Loc,
                 "is a Krylov method that stops at a tolerance",
                 "clad::linear_solve");
}

WarmStart classifyWarmStart(Op &While, const PointsTo &Mem,
                            const Activity &Act) {
  return SolverFinder(While, Act).warmStart(Mem);
}

void checkWarmStart(Op &While, WarmStart Kind) {
  constexpr double LeastReduction = 1e3, LargestTolerance = 1e-3;
  Module &M = While.module();
  const Type *Real = M.realTy();
  std::optional<Tolerance> Stop = toleranceOf(While);
  if (!Stop || !hoistBefore(Stop->Bound, While))
    return;
  Loop L(While);
  auto Plain = [&](Builder &B, Value *V) {
    return B.convert(B.unary(Opcode::Detach, V), Real);
  };
  Builder Before(&While), After(While.next());
  After.Loc = While.Loc;
  // The largest residual, or -1 before the first.
  Value *Largest = Before.allocaOf(Real, "largest");
  std::optional<Tolerance> First = toleranceIn(L.initial(0), While);
  bool IsKnown = First && First->Residual->block() &&
                 First->Residual->block()->encloses(While.Parent);
  Before.store(Largest,
               IsKnown ? Plain(Before, First->Residual) : M.constant(Real, -1));
  Builder Inside(Stop->Residual->Def ? Stop->Residual->Def->next()
                                     : L.body()->front());
  Inside.store(Largest, Inside.math("fmax", {Inside.load(Largest, Real),
                                             Plain(Inside, Stop->Residual)}));

  Value *Bound = Plain(After, Stop->Bound), *Seen = After.load(Largest, Real);
  Value *Fails = After.binary(
      Opcode::Lt, Seen, After.mul(Bound, M.realConstant(Real, LeastReduction)));
  if (Kind != WarmStart::Contraction)
    Fails = After.both(
        Fails, After.binary(Opcode::Le, L.trips(),
                            After.constantLike(
                                L.trips(), Kind == WarmStart::TwoIterations)));
  if (!First)
    Fails =
        After.both(Fails, After.binary(Opcode::Ge, Seen, M.constant(Real, 0)));
  Fails =
      After.both(Fails, After.binary(Opcode::Le, After.math("fabs", Bound),
                                     M.realConstant(Real, LargestTolerance)));
  Builder(After.createIf(Fails)->Regions[0], While.Loc)
      .notify("::clad::detail::fail_derivative(\"the loop at \" " + While.Text +
                  " \" began near its solution, so its derivative has not "
                  "converged; mark the "
                  "result with clad::linear_solve, clad::fixed_point or "
                  "clad::root\")",
              {});
  While.Text.clear();
}

bool checkWarmStarts(Function &Entry, const std::vector<bool> &Selected) {
  std::vector<std::pair<Op *, WarmStart>> Loops;
  Entry.walkAll([&](Op &O) {
    if (!O.Text.empty() && toleranceOf(O))
      Loops.emplace_back(&O, WarmStart::No);
  });
  if (Loops.empty())
    return false;
  PointsTo Mem(Entry);
  Activity Act(Entry, Mem, Selected);
  for (auto &[While, Kind] : Loops)
    Kind = classifyWarmStart(*While, Mem, Act);
  llvm::erase_if(Loops,
                 [](auto &Found) { return Found.second == WarmStart::No; });
  for (auto [While, Kind] : Loops)
    checkWarmStart(*While, Kind);
  return !Loops.empty();
}

} // namespace clad
