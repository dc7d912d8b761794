//===- Contests.cpp - Atomics that one value wins -------------------------===//
//
// An atomic maximum, minimum or exchange, however it is spelt, leaves the old
// value or one of those that it was offered. That one gets the derivative:
//
//   if (true) { the atomics }          if (false) *p = v;
//
// Both conditions are Externals, which TwoLaunches.cpp gives their meaning.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"
#include "Legalize/Passes.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad {

using namespace ir;

namespace {

using UseCounts = llvm::DenseMap<Value *, unsigned>;

UseCounts countUses(Function &Entry) {
  UseCounts Uses;
  Entry.walkAll([&](Op &O) {
    for (Value *V : O.operands())
      ++Uses[V];
  });
  return Uses;
}

Value *realOf(Value *V) {
  Value *Real = V->Ty->isReal() ? V : bitsOf(V);
  return Real && Real->Ty->isReal() ? Real : nullptr;
}

/// The one real besides the element's own that \p Swap, in \p While, may store.
Value *offeredBy(Op &Swap, Op &While) {
  Value *Seen = stripConversions(Swap.operand(1), Swap.result()->Ty->Size),
        *Offered = nullptr;
  llvm::SmallSetVector<Value *, 4> Parts;
  Parts.insert(realOf(Swap.operand(2)));
  for (size_t I = 0; I < Parts.size(); ++I) {
    Value *V = Parts[I];
    if (!V || (isInvariant(V, While) && std::exchange(Offered, V)))
      return nullptr;
    if (V == Offered || V == bitsOf(Seen) || bitsOf(V) == Seen)
      continue;
    if (V->definedBy(Opcode::Select))
      Parts.insert_range(llvm::drop_begin(V->Def->operands()));
    else if (V->definedBy(Opcode::Math) &&
             (V->Def->Text == "fmax" || V->Def->Text == "fmin"))
      Parts.insert_range(V->Def->operands());
    else
      return nullptr;
  }
  return Offered;
}

class ContestFinder {
public:
  ContestFinder(Op &Atomic, const UseCounts &Uses)
      : Atomic(Atomic), Element(Atomic.operand(0)), Uses(Uses) {}

  void recognise() {
    Op *Region = &Atomic;
    Value *Offered = realOf(Atomic.operand(1));
    if (Atomic.kind<AtomicKind>() == AtomicKind::Cas) {
      Region = loopAround(Atomic);
      Offered = Region && Region->is(Opcode::While) ? offeredBy(Atomic, *Region)
                                                    : nullptr;
    }
    if (!Offered || !canBeRegion(*Region, Offered))
      return;
    // It may look first whether it has a chance.
    while (Region->parentOp() && Region->parentOp()->is(Opcode::If) &&
           readsElement(Region->parentOp()->operand(0)) &&
           canBeRegion(*Region->parentOp(), Offered))
      Region = Region->parentOp();

    Module &M = Atomic.module();
    Atomic.Role = Role::Contest;
    if (Atomic.operand(1) == Offered)
      Atomic.setOperand(1, Builder(&Atomic).unary(Opcode::Detach, Offered));
    Builder B(Region);
    B.Loc = Atomic.Loc;
    Op *Runs = B.notify("true", {}, M.boolTy());
    Runs->IsPure = true;
    Op *Attempt = B.createIf(Runs->result());
    Op *Wins = B.notify("false", {Element, Offered}, M.boolTy());
    Runs->Role = Wins->Role = Role::Contest;
    Wins->Spelling = Atomic.Spelling;
    Builder(B.createIf(Wins->result())->Regions[0], B.Loc)
        .store(Element, Offered);
    Region->moveBefore(Attempt->Regions[0]->yield());
  }

private:
  bool canBeRegion(Op &O, Value *Offered) const {
    return llvm::none_of(O.Results,
                         [&](Value *V) { return Uses.contains(V); }) &&
           !O.any([&](Op &Inner) {
             return &Inner != &Atomic && !Inner.isPure() &&
                    Inner.Regions.empty() && !Inner.is(Opcode::Yield) &&
                    !(Inner.is(Opcode::Load) && Inner.operand(0) == Element);
           }) &&
           (isInvariant(Element, O) || hoistBefore(Element, O)) &&
           (isInvariant(Offered, O) || hoistBefore(Offered, O));
  }

  bool readsElement(Value *V, unsigned Depth = 0) const {
    constexpr unsigned Deepest = 4;
    if (!V->Def || Depth > Deepest)
      return false;
    if (V->definedBy(Opcode::Load))
      return V->Def->operand(0) == Element;
    return V->Def->isPure() &&
           llvm::any_of(V->Def->operands(), [&](Value *Part) {
             return readsElement(Part, Depth + 1);
           });
  }

  Op &Atomic;
  Value *Element;
  const UseCounts &Uses;
};

} // namespace

void recogniseContests(Function &Entry) {
  std::vector<Op *> Atomics;
  Entry.walkAll([&](Op &O) {
    if (O.is(Opcode::Atomic) && O.Role == Role::None &&
        O.kind<AtomicKind>() >= AtomicKind::Min &&
        O.kind<AtomicKind>() <= AtomicKind::Cas)
      Atomics.push_back(&O);
  });
  if (Atomics.empty())
    return;
  UseCounts Uses = countUses(Entry);
  for (Op *O : Atomics)
    ContestFinder(*O, Uses).recognise();
}

void sumUnderLocks(Function &Kernel) {
  std::vector<Op *> Locks;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Atomic) && O.Role == Role::None && isInLoop(O) &&
        O.operand(O.numOperands() - 1)->isConstant() &&
        (O.kind<AtomicKind>() == AtomicKind::Cas ||
         O.kind<AtomicKind>() == AtomicKind::Exch))
      Locks.push_back(&O);
  });
  if (Locks.empty())
    return;
  UseCounts Uses = countUses(Kernel);
  PointsTo Mem(Kernel);
  Kernel.Body->walk([&](Op &O) {
    Op *Sum = O.is(Opcode::Store) ? O.operand(1)->Def : nullptr;
    if (!Sum || Sum->Code > Opcode::Sub || !Sum->result()->Ty->isReal() ||
        Uses[Sum->result()] != 1 || !Mem.isIn(O.operand(0), Space::Global))
      return;
    unsigned Side = Sum->is(Opcode::Add) &&
                    !(Sum->operand(0)->definedBy(Opcode::Load) &&
                      Sum->operand(0)->Def->operand(0) == O.operand(0));
    Op *Old = Sum->operand(Side)->definedBy(Opcode::Load);
    if (!Old || Old->operand(0) != O.operand(0) || Old->Parent != O.Parent ||
        Uses[Old->result()] != 1)
      return;
    for (Op *Between = Old; Between != &O; Between = Between->next())
      if (!Mem.effectsOf(*Between).Writes.empty() ||
          Mem.effectsOf(*Between).Synchronises)
        return;
    Builder B(&O);
    Value *Term = Sum->operand(1 - Side);
    Op *Add =
        B.create(Opcode::Atomic,
                 {O.operand(0),
                  Sum->is(Opcode::Sub) ? B.unary(Opcode::Neg, Term) : Term},
                 Term->Ty);
    Add->setKind(AtomicKind::Add);
    Add->Spelling = "atomicAdd";
    for (Op *Replaced : {&O, Sum, Old})
      Replaced->erase();
  });
  // If nothing that it guards is read any more, the order is of no account.
  if (!Kernel.any([&](Op &O) {
        return O.is(Opcode::Load) && Mem.isIn(O.operand(0), Space::Global) &&
               Mem.targets(O.operand(0)).intersects(Mem.total().Writes);
      }))
    for (Op *Lock : Locks)
      Kernel.Body->walk([&](Op &O) {
        if (O.is(Opcode::Atomic) && O.operands() == Lock->operands() &&
            Loop(*loopAround(*Lock)).size() == 1)
          O.Role = Role::Contest;
      });
}

} // namespace clad
