//===- Staging.cpp - Loops that fill the same tile in every iteration -----===//

#include "Analysis/Staging.h"

#include "Analysis/Control.h"
#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// The For whose iteration or variable \p V is, if any.
static Op *counted(Value *V) {
  Op *L = V->Owner ? V->Owner->Parent : nullptr;
  return L && L->is(Opcode::For) && V->position() < 2 ? L : nullptr;
}

/// Whether \p V is made of invariants of \p For, of counters that satisfy
/// \p IsCounter, and of operations that satisfy \p IsStep.
static bool isMadeOf(Value *V, Op &For,
                     llvm::function_ref<bool(Op &)> IsCounter,
                     llvm::function_ref<bool(Op &)> IsStep) {
  llvm::DenseSet<Value *> Seen;
  for (Values Pending = {V}; !Pending.empty();) {
    Value *Next = Pending.pop_back_val();
    if (isInvariant(Next, For) || !Seen.insert(Next).second)
      continue;
    if (Op *L = counted(Next); L && IsCounter(*L))
      continue;
    if (!Next->Def || Next->Def->any([&](Op &O) { return !IsStep(O); }))
      return false;
    llvm::append_range(Pending, Next->Def->freeValues());
  }
  return true;
}

static bool isArithmetic(Op &O) {
  return (O.isPure() && !O.is(Opcode::External)) || O.is(Opcode::If) ||
         O.is(Opcode::Yield);
}

bool storesToSameElements(Op &Store, Op &For) {
  auto IsSame = [&](Value *V) {
    return isMadeOf(V, For, [&](Op &L) { return &L != &For; }, isArithmetic);
  };
  for (Op *O = Store.parentOp(); O != &For; O = O->parentOp())
    if (O->is(Opcode::While) || !llvm::all_of(O->operands(), IsSame))
      return false;
  return !Store.IsVolatile && IsSame(Store.operand(0));
}

namespace {
/// Expands addresses, with the variable of a loop as variable number 0.
class Strides : public Expander {
public:
  explicit Strides(Op *Inner) : Inner(Inner) { Expander::leaf(nullptr); }

  /// Whether all else that was met is invariant in that loop.
  bool IsExact = true;

private:
  Polynomial leaf(Value *V) override {
    if (Inner && V == Loop(*Inner).variable())
      return Polynomial::variable(0);
    IsExact &= !Inner || isInvariant(V, *Inner);
    return Expander::leaf(V);
  }

  Op *Inner;
};
} // namespace

/// Whether a thread stores no byte twice in \p Stores, and in \p Inner around
/// them if that is not null.
static bool areDisjoint(llvm::ArrayRef<Op *> Stores, Op *Inner) {
  Strides Addresses(Inner);
  Polynomial First = Addresses.expand(Stores[0]->operand(0));
  std::map<int64_t, uint64_t> Sizes;
  for (Op *Store : Stores) {
    std::optional<int64_t> Offset =
        (Addresses.expand(Store->operand(0)) - First).asConstant();
    if (!Offset || !Sizes.emplace(*Offset, accessedType(*Store)->Size).second)
      return false;
  }
  int64_t End = Sizes.begin()->first;
  for (auto [Offset, Size] : Sizes)
    if (Offset < std::exchange(End, Offset + static_cast<int64_t>(Size)))
      return false;
  if (!Inner)
    return true;
  int64_t Stride = 0;
  for (const auto &[Factors, Coefficient] : First.Terms) {
    if (!llvm::is_contained(Factors, 0U))
      continue;
    if (Factors.size() > 1)
      return false;
    Stride = std::abs(Coefficient);
  }
  return Addresses.IsExact && Stride >= End - Sizes.begin()->first;
}

Op *findStagingLoop(llvm::ArrayRef<Op *> Stores, const PointsTo &Mem) {
  llvm::SmallVector<Op *, 2> Loops;
  for (Op *O = Stores[0]->parentOp(); O; O = O->parentOp())
    if (O->isLoop())
      Loops.push_back(O);
  if (Loops.empty() || Loops.size() > 2)
    return nullptr;
  Op &For = *Loops.back(), *Inner = Loops.size() == 2 ? Loops[0] : nullptr;
  auto Cooperates = [](Op &O) {
    return O.any([](Op &Part) { return Part.isCollective(); });
  };
  if (!For.is(Opcode::For) ||
      llvm::none_of(Loop(For).body()->Ops, isBlockBarrier) ||
      (Inner && Cooperates(*Inner)))
    return nullptr;

  // They must lie in one phase.
  size_t Met = 0;
  for (Op *O = Stores[0]; O && !Cooperates(*O); O = O->next())
    Met += llvm::is_contained(Stores, O);
  ObjectSet Written = Mem.aliasesOf(Mem.total().Writes);
  auto IsRepeatable = [&](Op &O) {
    return isArithmetic(O) || (O.is(Opcode::Load) && !O.IsVolatile &&
                               Mem.isIn(O.operand(0), Space::Global) &&
                               !Mem.targets(O.operand(0)).intersects(Written));
  };
  bool Restages = Met == Stores.size() && llvm::all_of(Stores, [&](Op *Store) {
                    return storesToSameElements(*Store, For) &&
                           isMadeOf(
                               Store->operand(1), For,
                               [](Op &) { return true; }, IsRepeatable);
                  });
  return Restages && areDisjoint(Stores, Inner) ? &For : nullptr;
}

static void copyWithin(Value *V, Op &For, Builder &B, ValueMap &Map) {
  if (!V->Def || isInvariant(V, For) || Map.contains(V))
    return;
  for (Value *Part : V->Def->freeValues())
    copyWithin(Part, For, B, Map);
  B.clone(*V->Def, Map);
}

Value *storedBefore(Op &Store, Op &For, Builder &B) {
  Loop L(For);
  Value *One = B.constantLike(L.iteration(), 1);
  Value *Iteration = B.sub(B.math("max", {L.iteration(), One}), One);
  Value *Variable = variableAt(B, For, For.operand(0), Iteration);
  ValueMap Map;
  Map[L.iteration()] = Iteration;
  Map[L.variable()] = Variable;
  copyWithin(Store.operand(1), For, B, Map);
  return Map(Store.operand(1));
}

} // namespace clad
