//===- Choices.cpp - Recognises max, min and abs in any spelling ----------===//

#include "Differentiator/Kinks/Choices.h"

#include "Analysis/Control.h"
#include "Analysis/Overlap.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace clad {
using namespace ir;

constexpr unsigned ConstantTerm = ~0U;

static void addMultiple(std::map<unsigned, long double> &To, long double Factor,
                        const std::map<unsigned, long double> &More) {
  for (auto [Term, Own] : More)
    if ((To[Term] += Factor * Own) == 0)
      To.erase(Term);
}

static bool isFiniteConstant(Value *V) {
  return V->isConstant() && std::isfinite(V->Real);
}

Boundaries::Sum Boundaries::expand(Value *V) {
  constexpr size_t MostTerms = 32;
  if (isFiniteConstant(V))
    return {{ConstantTerm, V->Real}};
  Op *O = V->Def;
  Sum Total;
  auto Add = [&](long double Factor, unsigned I) {
    addMultiple(Total, Factor, sumOf(O->operand(I)));
  };
  if (V->definedBy(Opcode::Add) || V->definedBy(Opcode::Sub)) {
    Add(1, 0);
    Add(O->is(Opcode::Add) ? 1 : -1, 1);
  } else if (V->definedBy(Opcode::Neg)) {
    Add(-1, 0);
  } else if (V->definedBy(Opcode::Convert) && O->operand(0)->Ty->isReal()) {
    Add(1, 0);
  } else if (V->definedBy(Opcode::Mul) && isFiniteConstant(O->operand(0))) {
    Add(O->operand(0)->Real, 1);
  } else if (V->definedBy(Opcode::Mul) && isFiniteConstant(O->operand(1))) {
    Add(O->operand(1)->Real, 0);
  } else if (V->definedBy(Opcode::Div) && isFiniteConstant(O->operand(1)) &&
             !O->operand(1)->is(0)) {
    Add(1 / O->operand(1)->Real, 0);
  }
  return Total.empty() || Total.size() > MostTerms ? Sum{{Terms++, 1}} : Total;
}

Boundaries::Sum Boundaries::sumOf(Value *V) {
  if (auto Known = Sums.find(V); Known != Sums.end())
    return Known->second;
  Sum Total = expand(V);
  return Sums[V] = Total;
}

std::optional<Boundary> Boundaries::between(Value *A, Value *B) {
  Sum Difference;
  addMultiple(Difference, 1, sumOf(A));
  addMultiple(Difference, -1, sumOf(B));
  if (Difference.empty() || Difference.begin()->first == ConstantTerm)
    return std::nullopt;
  long double Leading = Difference.begin()->second;
  std::vector<std::pair<unsigned, float>> Key;
  for (auto [Term, Factor] : Difference)
    Key.emplace_back(Term, Factor / Leading);
  return Boundary{Ids.try_emplace(Key, Ids.size()).first->second, Leading > 0};
}

bool Boundaries::meetAt(const Op &Comparison, Value *A, Value *B) {
  std::optional<Boundary> Tie = of(Comparison);
  if (!Tie || !A->Ty->isReal())
    return false;
  auto Meet = [&](Value *X, Value *Y) {
    std::optional<Boundary> Found = between(X, Y);
    return Found && Found->Id == Tie->Id;
  };
  auto MayMeet = [&](Value *Inner, Value *Other) {
    Op *O = Inner->Def;
    bool IsSelect = Inner->definedBy(Opcode::Select);
    if (!IsSelect && !(Inner->definedBy(Opcode::Math) &&
                       (O->Text == "fmin" || O->Text == "fmax")))
      return false;
    Value *X = O->operand(IsSelect), *Y = O->operand(IsSelect + 1);
    return !Meet(X, Y) && (Meet(X, Other) || Meet(Y, Other));
  };
  return Meet(A, B) || MayMeet(A, B) || MayMeet(B, A);
}

bool ordersReals(const Op &O) {
  return O.isComparison() && !O.is(Opcode::Eq) && !O.is(Opcode::Ne) &&
         O.operand(0)->Ty->isReal();
}

static bool isLogic(const Op *O) {
  return O && (O->is(Opcode::And) || O->is(Opcode::Or) || O->is(Opcode::Not));
}

/// A condition that is built over many statements is not that of a kink.
constexpr unsigned DeepestCondition = 3;

static void findOrderings(Value *V, llvm::SmallVectorImpl<Op *> &Found,
                          unsigned Depth) {
  if (V->Def && ordersReals(*V->Def))
    Found.push_back(V->Def);
  else if (isLogic(V->Def) && Depth < DeepestCondition)
    for (Value *Part : V->Def->operands())
      findOrderings(Part, Found, Depth + 1);
}

llvm::SmallVector<Op *, 2> orderingsIn(Value *Condition) {
  llvm::SmallVector<Op *, 2> Found;
  findOrderings(Condition, Found, 0);
  return Found;
}

Value *substitute(Builder &B, Value *Condition, const Op &Part, Value *Truth) {
  Op *O = Condition->Def;
  if (O == &Part)
    return Truth;
  if (!llvm::is_contained(orderingsIn(Condition), &Part))
    return Condition;
  Value *First = substitute(B, O->operand(0), Part, Truth);
  return O->is(Opcode::Not)
             ? B.invert(First)
             : B.binary(O->Code, First,
                        substitute(B, O->operand(1), Part, Truth));
}

namespace {

class Exposer {
public:
  explicit Exposer(Function &Entry) : Mem(Entry) {}

  bool visit(Block &B) {
    for (Op *O : B.snapshot()) {
      for (Block *Inner : O->Regions)
        visit(*Inner);
      if (O->is(Opcode::Load))
        exposeLoad(*O);
      if (O->is(Opcode::If) && nestInGuard(*O))
        continue;
      if (!O->is(Opcode::If) || orderingsIn(O->operand(0)).empty())
        continue;
      exposeResults(*O);
      exposeStore(*O);
    }
    return Changed;
  }

private:
  /// The ordering in \p Condition that makes a kink of `Condition ? A : B`.
  Op *tieOf(Value *Condition, Value *A, Value *B) {
    for (Op *Ordering : orderingsIn(Condition))
      if (Ties.meetAt(*Ordering, A, B))
        return Ordering;
    return nullptr;
  }

  /// What \p Access would load through \p Pointer if it stood at \p At, if an
  /// earlier access shows that.
  Value *contentOf(Value *Pointer, Op &Access, Op &At) {
    constexpr unsigned Reach = 64;
    const Type *Ty = accessedType(Access);
    ObjectSet Aliases = Mem.aliasesOf(Mem.targets(Pointer));
    Op *O = &At;
    for (unsigned Passed = 0; Passed < Reach; ++Passed) {
      if (!O->previous()) {
        O = O->parentOp();
        if (!O || O->isLoop())
          break;
        continue;
      }
      O = O->previous();
      bool IsPlain =
          !O->IsVolatile && (O->is(Opcode::Load) || O->is(Opcode::Store));
      if (IsPlain && accessedType(*O) == Ty &&
          Addresses.distance(O->operand(0), Pointer) == 0)
        return O->is(Opcode::Load) ? O->result() : O->operand(1);
      Effects Does = Mem.effectsOf(*O);
      if (IsPlain ? O->is(Opcode::Store) && Addresses.mayTouch(*O, Pointer, Ty)
                  : Does.Synchronises || Does.IsObservable ||
                        Does.Writes.intersects(Aliases))
        break;
    }
    Op *Choice = Pointer->definedBy(Opcode::Select);
    if (!Choice || orderingsIn(Choice->operand(0)).empty())
      return nullptr;
    Value *A = contentOf(Choice->operand(1), Access, At);
    Value *B = A ? contentOf(Choice->operand(2), Access, At) : nullptr;
    return B ? Builder(&At).select(Choice->operand(0), A, B) : nullptr;
  }

  /// *(x[0] < x[1] ? &x[1] : &x[0]), which std::max makes.
  void exposeLoad(Op &O) {
    if (O.IsVolatile || !O.result()->Ty->isReal() ||
        !O.operand(0)->definedBy(Opcode::Select))
      return;
    if (Value *Content = contentOf(O.operand(0), O, O)) {
      O.replaceWith(Content);
      Changed = true;
    }
  }

  /// `if (i < n && x[i] > m) m = x[i]` becomes two branches, one in the other,
  /// so that the load and the choice are together.
  bool nestInGuard(Op &If) {
    constexpr unsigned MostOps = 8;
    Value *Condition = If.operand(0);
    Op *Guard = Condition->definedBy(Opcode::If);
    if (!Guard || Guard != If.previous() || !If.Regions[1]->empty() ||
        sizeOf(*If.Regions[0]) > MostOps ||
        !llvm::all_of(If.Regions[0]->Ops, [](Op &O) {
          return O.isPure() || O.is(Opcode::Load) || O.is(Opcode::Store) ||
                 O.is(Opcode::Yield);
        }))
      return false;
    Op *Passed = Guard->Regions[0]->yield(),
       *Failed = Guard->Regions[1]->yield();
    if (!Failed->operand(Condition->position())->is(0) ||
        orderingsIn(Passed->operand(Condition->position())).empty())
      return false;
    auto After = [&](Op *Yield, Value *V) {
      return V->Def == Guard ? Yield->operand(V->position()) : V;
    };
    ValueMap Map;
    for (Value *V : Guard->Results)
      Map[V] = After(Passed, V);
    Op *Inner = Builder(Passed).clone(If, Map);
    Values Results;
    for (auto [Then, Else] :
         llvm::zip_equal(Inner->Results, If.Regions[1]->yield()->operands()))
      Results.push_back(
          addIfResult(*Guard, Then, After(Failed, Else), Then->Name));
    If.replaceWith(Results);
    return Changed = true;
  }

  void exposeResults(Op &If) {
    for (auto [I, Result] : llvm::enumerate(If.Results)) {
      Value *A = If.Regions[0]->yield()->operand(I);
      Value *B = If.Regions[1]->yield()->operand(I);
      if (!tieOf(If.operand(0), A, B) || !hoistBefore(A, If) ||
          !hoistBefore(B, If))
        continue;
      Result->replaceWith(Builder(&If).select(If.operand(0), A, B));
      Changed = true;
    }
  }

  /// Whether all that \p Branch does is to store, to at most one element.
  static bool onlyStores(Block &Branch, Op *&Store) {
    return llvm::all_of(Branch.Ops, [&](Op &O) {
      if (O.is(Opcode::Store) && !O.IsVolatile)
        return !std::exchange(Store, &O);
      return O.isPure() || O.is(Opcode::Yield);
    });
  }

  /// `if (a > *m) *m = a` also stores at the tie, and there what *m holds.
  void exposeStore(Op &If) {
    Op *Stores[2] = {};
    if (!onlyStores(*If.Regions[0], Stores[0]) ||
        !onlyStores(*If.Regions[1], Stores[1]) || Stores[0] == Stores[1])
      return;
    Op &Store = *Stores[!Stores[0]];
    Value *Pointer = Store.operand(0), *Condition = If.operand(0);
    bool IsAlways = Stores[0] && Stores[1];
    if (IsAlways && (accessedType(*Stores[1]) != accessedType(Store) ||
                     Addresses.distance(Stores[1]->operand(0), Pointer) != 0))
      return;
    auto Left = [&](Op *Own) {
      return Own ? Own->operand(1) : contentOf(Pointer, Store, If);
    };
    Value *A = Left(Stores[0]), *B = Left(Stores[1]);
    Op *Tie = A && B ? tieOf(Condition, A, B) : nullptr;
    if (!Tie || !hoistBefore(A, If) || !hoistBefore(B, If) ||
        !hoistBefore(Pointer, If))
      return;

    Builder Before(&If);
    Store.setOperand(1, Before.select(Condition, A, B));
    Store.moveBefore(&If);
    Changed = true;
    if (IsAlways)
      return Stores[1]->erase();
    Builder Guard(&Store);
    Value *Stored = Stores[0] ? Condition : Guard.invert(Condition);
    Value *IsTie = Guard.binary(Opcode::Eq, Tie->operand(0), Tie->operand(1));
    Op *Wider = Guard.createIf(Guard.binary(Opcode::Or, Stored, IsTie));
    Store.moveBefore(Wider->Regions[0]->yield());
  }

  PointsTo Mem;
  Overlap Addresses{Mem};
  Boundaries Ties;
  bool Changed = false;
};

} // namespace

bool exposeChoices(Function &Entry) {
  if (!Entry.any(ordersReals))
    return false;
  Exposer Pass(Entry);
  bool Changed = false;
  for (Function *F : Entry.reachable())
    Changed |= Pass.visit(*F->Body);
  return Changed;
}

} // namespace clad
