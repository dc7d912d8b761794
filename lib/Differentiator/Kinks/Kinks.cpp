//===- Kinks.cpp - Slopes where a function has none -----------------------===//

#include "Differentiator/Kinks/Kinks.h"

#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"
#include "Canonicalize/Passes.h"
#include "Differentiator/Inputs.h"
#include "Differentiator/Kinks/Choices.h"
#include "IR/Slopes.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace clad {
using namespace ir;
namespace {

/// A Select and the ordering that makes a kink of it, or a library function.
struct Kink {
  Op *Choice;
  Op *Ordering;
  bool IsRising;
};

/// What the code does at one boundary.
struct Crossing {
  llvm::SmallVector<Kink> Kinks;
  /// The operations that are not kinks, and take the lower side at the tie, and
  /// the upper.
  llvm::SmallVector<Op *> Branches[2];
};

/// Whether, at its tie, \p Ordering acts as if the first operand were greater.
bool favoursFirst(const Op &Ordering) {
  return Ordering.is(Opcode::Ge) || Ordering.is(Opcode::Lt);
}

/// The two reals that the library's kink \p O compares.
std::pair<Value *, Value *> comparedBy(const Op &O) {
  return {O.operand(0), O.numOperands() > 1
                            ? O.operand(1)
                            : O.module().constant(O.result()->Ty, 0)};
}

class Resolver {
public:
  explicit Resolver(Function &F) {
    F.Body->walk([&](Op &O) {
      for (Value *V : O.operands())
        Users[V].push_back(&O);
      forEachEdge(O,
                  [&](Value *From, Value *To) { Flows[From].push_back(To); });
    });
    F.Body->walk([&](Op &O) { findKink(O); });
    F.Body->walk([&](Op &O) { findBranches(O); });
  }

  void run(bool SharesTies) {
    // The slices are of the code as it was.
    llvm::SmallVector<std::pair<Kink, std::optional<bool>>> Sides;
    for (Crossing &At : llvm::make_second_range(Crossings)) {
      llvm::erase_if(At.Kinks,
                     [&](const Kink &K) { return joinsBranch(At, K); });
      llvm::DenseSet<Op *> Lower = boundTo(At, 0), Upper = boundTo(At, 1);
      for (const Kink &K : At.Kinks) {
        bool IsUpper = Upper.contains(K.Choice);
        if (Lower.contains(K.Choice) != IsUpper)
          Sides.emplace_back(K, IsUpper);
        else
          Sides.emplace_back(K,
                             SharesTies ? std::nullopt : std::optional(true));
      }
    }
    for (auto [K, IsUpper] : Sides)
      if (IsUpper)
        takeSide(K, *IsUpper == K.IsRising);
      else if (K.Ordering)
        share(K);
  }

private:
  using Slice = llvm::DenseSet<Value *>;

  /// In `x > 0 ? x : x < 0 ? -x : 0`, the inner choice is part of a branch.
  static bool joinsBranch(Crossing &At, const Kink &K) {
    if (!K.Ordering ||
        llvm::none_of(llvm::concat<Op *>(At.Branches[0], At.Branches[1]),
                      [&](Op *Branch) { return contains(*Branch, *K.Choice); }))
      return false;
    At.Branches[favoursFirst(*K.Ordering) == K.IsRising].push_back(K.Choice);
    return true;
  }

  /// Adds all that \p O computes or stores, and all that follows from that.
  void addSlice(Op &O, Slice &Reached) const {
    Values Pending;
    auto Add = [&](Op &User) {
      Pending.append(User.Results);
      if (User.is(Opcode::Store) || User.is(Opcode::Atomic))
        Pending.push_back(decompose(User.operand(0)).Root);
    };
    O.walk(Add);
    while (!Pending.empty()) {
      Value *V = Pending.pop_back_val();
      if (!Reached.insert(V).second)
        continue;
      Pending.append(Flows.lookup(V));
      for (Op *User : Users.lookup(V))
        if (!User->isLoop())
          Add(*User);
    }
  }

  /// Whether an operation combines a value of \p A with one of \p B.
  bool meet(const Slice &A, const Slice &B) const {
    auto Combines = [&](Op *O) {
      if (O->is(Opcode::Store) || O->is(Opcode::Yield) || O->is(Opcode::Select))
        return false;
      for (unsigned I : llvm::seq(O->numOperands()))
        for (unsigned J : llvm::seq(O->numOperands()))
          if (I != J && A.contains(O->operand(I)) && B.contains(O->operand(J)))
            return true;
      return false;
    };
    return llvm::any_of(
        A, [&](Value *V) { return llvm::any_of(Users.lookup(V), Combines); });
  }

  /// The kinks whose slopes meet those of the branches that take \p Side,
  /// directly or through each other.
  llvm::DenseSet<Op *> boundTo(const Crossing &At, unsigned Side) const {
    llvm::DenseSet<Op *> Bound;
    Slice Reached;
    Values Inputs;
    for (Op *Branch : At.Branches[Side]) {
      addSlice(*Branch, Reached);
      Inputs.append(Branch->freeValues());
    }
    for (bool Grows = !At.Branches[Side].empty();
         std::exchange(Grows, false);) {
      for (const Kink &K : At.Kinks) {
        if (Bound.contains(K.Choice))
          continue;
        Slice Own;
        addSlice(*K.Choice, Own);
        auto IsOwn = [&](Value *V) {
          return V->Ty->isReal() && Own.contains(V);
        };
        bool KeepsIndex = Indexing.contains(K.Ordering) &&
                          (favoursFirst(*K.Ordering) == K.IsRising) == Side;
        if (!KeepsIndex && !Reached.contains(K.Choice->result()) &&
            llvm::none_of(Inputs, IsOwn) && !meet(Own, Reached))
          continue;
        Bound.insert(K.Choice);
        Reached.insert_range(Own);
        Grows = true;
      }
    }
    return Bound;
  }

  void findKink(Op &O) {
    if (isMath(O, {"fmax", "fmin", "fdim", "fabs"})) {
      auto [A, B] = comparedBy(O);
      if (std::optional<Boundary> At = Ties.between(A, B))
        Crossings[At->Id].Kinks.push_back({&O, nullptr, At->IsRising});
    }
    if (!O.is(Opcode::Select))
      return;
    for (Op *Ordering : orderingsIn(O.operand(0))) {
      if (!Ties.meetAt(*Ordering, O.operand(1), O.operand(2)))
        continue;
      Boundary At = Ties.of(*Ordering).value_or(Boundary());
      Crossings[At.Id].Kinks.push_back({&O, Ordering, At.IsRising});
      OrderingOf[&O] = Ordering;
      return;
    }
  }

  void findBranches(Op &O) {
    bool CopiesSign = isMath(O, {"copysign"});
    if (!CopiesSign && !ordersReals(O))
      return;
    std::optional<Boundary> At =
        CopiesSign
            ? Ties.between(O.operand(1), O.module().constant(O.result()->Ty, 0))
            : Ties.of(O);
    auto *Found = At ? Crossings.find(At->Id) : Crossings.end();
    if (!At || Found == Crossings.end())
      return;
    auto &Branches =
        Found->second.Branches[(CopiesSign || favoursFirst(O)) == At->IsRising];
    size_t Before = Branches.size();
    Slice Seen;
    if (CopiesSign)
      Branches.push_back(&O);
    else
      findSteered(O.result(), O, Seen, Branches);
    // A search that keeps an index has one winner.
    if (llvm::any_of(llvm::drop_begin(Branches, Before), [](Op *Branch) {
          return llvm::any_of(Branch->Results,
                              [](Value *V) { return !V->Ty->isReal(); });
        }))
      Indexing.insert(&O);
  }

  /// Adds the operations whose slopes depend on \p V, which steps where
  /// \p Ordering does. A count or a stored flag has none.
  void findSteered(Value *V, const Op &Ordering, Slice &Seen,
                   llvm::SmallVectorImpl<Op *> &Found) {
    if (!Seen.insert(V).second)
      return;
    Values Next = Flows.lookup(V);
    for (Op *User : Users.lookup(V)) {
      if (OrderingOf.lookup(User) == &Ordering || isMath(*User, {"choose"}) ||
          guardsKink(*User, Ordering))
        continue;
      bool AddsStep = (User->is(Opcode::Add) || User->is(Opcode::Sub)) &&
                      V->Ty->isReal() && !User->operand(0)->isConstant() &&
                      !User->operand(1)->isConstant();
      if (isSteered(*User, V))
        Found.push_back(User->is(Opcode::Yield) ? User->parentOp() : User);
      else if (!AddsStep)
        Next.append(User->Results);
    }
    for (Value *Step : Next)
      findSteered(Step, Ordering, Seen, Found);
  }

  /// Whether \p O is the branch that exposeChoices puts around a store.
  bool guardsKink(Op &O, const Op &Ordering) const {
    if (!O.is(Opcode::If) || !O.Regions[1]->empty())
      return false;
    Op &Store = *O.Regions[0]->front();
    return Store.is(Opcode::Store) && Store.next()->is(Opcode::Yield) &&
           OrderingOf.lookup(Store.operand(1)->Def) == &Ordering;
  }

  static bool isSteered(Op &O, Value *Step) {
    auto Varies = [&](Value *V) {
      return V != Step && V->Ty->isReal() && !V->isConstant();
    };
    if (O.is(Opcode::Yield))
      return O.parentOp() && O.parentOp()->is(Opcode::While) &&
             O.operand(0) == Step;
    if (O.is(Opcode::If))
      return O.any([&](Op &Inner) {
        return Inner.is(Opcode::Call) || Inner.isStep() ||
               llvm::any_of(Inner.operands(), Varies);
      });
    if (O.is(Opcode::Select) && !O.result()->Ty->isBool()) {
      auto Counts = [](Value *More, Value *Less) {
        return More->definedBy(Opcode::Add) && More->Def->operand(0) == Less &&
               More->Def->operand(1)->isConstant();
      };
      Value *A = O.operand(1), *B = O.operand(2);
      return !(A->isConstant() && B->isConstant()) && !Counts(A, B) &&
             !Counts(B, A);
    }
    if (O.is(Opcode::Add) || O.is(Opcode::Sub))
      return false;
    return O.isLoop() || O.is(Opcode::Call) || O.is(Opcode::Index) ||
           (O.isPure() && llvm::any_of(O.operands(), Varies));
  }

  static bool contains(Op &Branch, Op &Choice) {
    return Branch.Regions.empty()
               ? Branch.is(Opcode::Select) &&
                     llvm::is_contained(Branch.operands(), Choice.result())
               : Choice.ancestorIn(Branch.Parent) == &Branch;
  }

  /// Whether the Select of \p K is at its kink.
  static Value *isTied(Builder &B, const Kink &K) {
    Op &O = *K.Choice;
    auto Given = [&](bool Truth) {
      return substitute(B, O.operand(0), *K.Ordering,
                        B.module().boolean(Truth));
    };
    Value *IfTrue = Given(true);
    Value *Decides = B.binary(Opcode::Ne, IfTrue, Given(false));
    Value *P = K.Ordering->operand(0), *Q = K.Ordering->operand(1);
    Value *Tied = B.both(Decides, B.binary(Opcode::Eq, P, Q));
    // The inner choice of a clamp may have gone the other way.
    for (auto [Inner, Other] : {std::pair(1, 2), std::pair(2, 1)})
      if (Op *Def = O.operand(Inner)->Def;
          Def && O.operand(Inner) != P && O.operand(Inner) != Q &&
          (Def->is(Opcode::Select) || Def->is(Opcode::Math)))
        return B.both(Tied,
                      B.binary(Opcode::Eq, O.operand(Inner), O.operand(Other)));
    return Tied;
  }

  static void share(const Kink &K) {
    Op &O = *K.Choice;
    Builder B(&O);
    const Type *Ty = O.result()->Ty;
    const Type *Wide = Ty->isNarrow() ? O.module().realTy(32) : Ty;
    Value *Shared =
        choose(B, O.operand(0), isTied(B, K), B.convert(O.operand(1), Wide),
               B.convert(O.operand(2), Wide));
    O.replaceWith(B.convert(Shared, Ty));
  }

  /// Gives \p K the slope that it has where the first of the reals that it
  /// compares is the greater, or else the less.
  static void takeSide(const Kink &K, bool IsFirstGreater) {
    Op &O = *K.Choice;
    Builder B(&O);
    Value *Tied = nullptr, *Limit = nullptr;
    if (K.Ordering) {
      bool AsksGreater =
          K.Ordering->is(Opcode::Gt) || K.Ordering->is(Opcode::Ge);
      Value *Truth = B.module().boolean(AsksGreater == IsFirstGreater);
      Tied = isTied(B, K);
      Limit = B.select(substitute(B, O.operand(0), *K.Ordering, Truth),
                       O.operand(1), O.operand(2));
    } else {
      auto [P, Q] = comparedBy(O);
      Tied = B.binary(Opcode::Eq, P, Q);
      if (O.Text == "fabs")
        Limit = IsFirstGreater ? P : B.unary(Opcode::Neg, P);
      else if (O.Text == "fdim")
        Limit = IsFirstGreater ? B.sub(P, Q) : B.constantLike(P, 0);
      else
        Limit = (O.Text == "fmax") == IsFirstGreater ? P : Q;
    }
    changeResult(O, [&](Builder &After, Value *V) {
      return withSlopeOf(After, V, After.select(Tied, Limit, V));
    });
  }

  Boundaries Ties;
  llvm::MapVector<unsigned, Crossing> Crossings;
  llvm::DenseMap<Value *, llvm::SmallVector<Op *, 2>> Users;
  llvm::DenseMap<Value *, Values> Flows;
  /// For each Select that is a kink.
  llvm::DenseMap<const Op *, const Op *> OrderingOf;
  /// The orderings that also choose an index or a pointer.
  llvm::DenseSet<Op *> Indexing;
};

} // namespace

void resolveKinks(Function &Entry, bool SharesTies) {
  constexpr unsigned MostRounds = 3;
  for (unsigned Round = 0; Round < MostRounds && exposeChoices(Entry); ++Round)
    cleanUp(Entry);
  separateCommonExtremes(Entry);
  for (Function *F : Entry.reachable())
    Resolver(*F).run(SharesTies);
}

void dropSlopes(Function &Entry) {
  Entry.walkAll([](Op &O) {
    if (isMath(O, {"choose"})) {
      O.replaceWith(
          Builder(&O).select(O.operand(0), O.operand(2), O.operand(3)));
    } else if (isMath(O, {"with_slope_of"})) {
      Op *Mark = O.operand(0)->definedBy(Opcode::Detach);
      O.replaceWith((Mark ? Mark : &O)->operand(0));
    }
  });
}

} // namespace clad
