//===- TwoLaunches.cpp - Derivatives that wait for the grid ---------------===//
//
// Some derivatives depend on what all blocks have done. Then the kernel runs
// twice, and each of its writes is made in one of the launches. The adjoints in
// a launch come from its own writes alone, so the two add up to the gradient.
//
//                     first launch                 second launch
//   contests          the atomics                  the rest; winners are known
//   exchanges         all                          checks that none was
//   overwritten the last block    all before the ticket, as    the derivatives
//   of the former
//                     values; all after it
//
//===----------------------------------------------------------------------===//

#include "Analysis/Activity.h"
#include "Analysis/Control.h"
#include "Analysis/SpinSynchronisation.h"
#include "IR/Slopes.h"
#include "Legalize/Passes.h"
#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;

namespace {

using OpSet = llvm::DenseSet<Op *>;

class Splitter {
public:
  Splitter(Function &Kernel, const std::vector<bool> &Selected)
      : Kernel(Kernel), M(Kernel.module()), Mem(Kernel),
        Act(Kernel, Mem, Selected) {
    Kernel.Body->walk([&](Op &O) {
      Ops.push_back(&O);
      Used.insert_range(O.operands());
    });
  }

  bool splitContests() {
    std::vector<Op *> Hooks;
    ObjectSet Contested;
    OpSet Attempts;
    for (Op *O : Ops) {
      if (O->is(Opcode::If) && isHook(O->operand(0)->Def) &&
          !O->operand(0)->Def->numOperands())
        O->walk([&](Op &Inner) { Attempts.insert(&Inner); });
      if (!isHook(O))
        continue;
      Hooks.push_back(O);
      if (O->numOperands() && !Mem.isIn(O->operand(0), Space::Global))
        return false;
      if (O->numOperands())
        Contested |= Mem.targets(O->operand(0));
    }
    if (!Act.hasActiveElement(Contested, false))
      return false;
    auto IsOfContest = [&](Op *O) {
      return isHook(O) || Attempts.contains(O) ||
             (O->parentOp() && O->parentOp()->is(Opcode::If) &&
              isHook(O->parentOp()->operand(0)->Def));
    };
    OpSet Early = dependents([&](Op &O) { return touches(O, Contested); }),
          Stale = dependents(
              [&](Op &O) { return !touches(O, Contested) && followsWrite(O); });
    for (Op *O : Ops) {
      bool IsOwn = IsOfContest(O);
      if (IsOwn ? Stale.contains(O) || (isHook(O) && Early.contains(O))
                : !canGuard(*O) || (isWrite(*O) && (Early.contains(O) ||
                                                    touches(*O, Contested))))
        return false;
    }

    begin();
    for (Op *O : Ops)
      if (!IsOfContest(O) && isWrite(*O))
        guard(*O, Second);
      else if (O->is(Opcode::Store) && IsOfContest(O))
        O->Role = Role::Phantom;
    for (Op *Hook : Hooks) {
      Builder B(Hook);
      Hook->replaceWith(Hook->numOperands()
                            ? B.guarded(
                                  Second,
                                  [&](Builder &In) {
                                    return holds(In, Hook->operand(0),
                                                 Hook->operand(1));
                                  },
                                  M.boolean(false))
                            : First);
    }
    return true;
  }

  bool splitExchanges() {
    std::vector<Op *> Exchanges;
    for (Op *O : Ops)
      if (isRealExchange(*O) && O->Role == Role::None &&
          Act.hasActiveElement(*O))
        Exchanges.push_back(O);
    if (Exchanges.size() != 1 ||
        !Mem.isIn(Exchanges[0]->operand(0), Space::Global))
      return false;
    Op &Swap = *Exchanges[0];
    OpSet Stale = dependents(
        [&](Op &O) { return touches(O, Mem.total().Writes); }, &Swap);
    for (Op *O : Ops)
      if (O == &Swap ? Stale.contains(O)
                     : !canGuard(*O) || isHook(O) ||
                           touches(*O, Mem.targets(Swap.operand(0))))
        return false;

    begin();
    for (Op *O : Ops)
      if (O != &Swap && isWrite(*O))
        guard(*O, First);
    Value *Element = Swap.operand(0), *New = Swap.operand(1);
    Builder B(&Swap), Check(B.createIf(Second)->Regions[0], Swap.Loc);
    Builder(
        Check.createIf(Check.invert(holds(Check, Element, New)))->Regions[0],
        Swap.Loc)
        .notify("clad::detail::give_up(\"several threads exchange one element, "
                "so the derivative depends on their order\")",
                {});
    Swap.replaceWith(B.guarded(
        First,
        [&](Builder &In) {
          Value *Old = withoutDerivative(In, Swap),
                *Slope = In.load(Element, Old->Ty);
          Slope->Def->Role = In.store(Element, New)->Role = Role::Phantom;
          return withSlopeOf(In, Old, Slope);
        },
        M.constant(New->Ty, 0)));
    return true;
  }

  bool splitAtTicket() {
    if (!Act.findHandOver())
      return false;
    auto Ticket = llvm::find_if(Ops, [&](Op *O) {
      return O->is(Opcode::Atomic) && Used.contains(O->result());
    });
    if (Ticket == Ops.end() || isInLoop(**Ticket) ||
        !(*Ticket)->result()->Ty->isInt() ||
        !Mem.isIn((*Ticket)->operand(0), Space::Global) ||
        ((*Ticket)->kind<AtomicKind>() > AtomicKind::Sub &&
         (*Ticket)->kind<AtomicKind>() != AtomicKind::Other))
      return false;
    std::vector<Op *> Head(Ops.begin(), Ticket), Tail(Ticket + 1, Ops.end());
    ObjectSet OfTail;
    for (Op *O : Tail)
      if (isAccess(*O))
        OfTail |= Mem.targets(O->operand(0));
    if (llvm::any_of(Ops,
                     [&](Op *O) {
                       return O != *Ticket && (!canGuard(*O) || isHook(O) ||
                                               O->IsPoll || isSpinning(*O));
                     }) ||
        llvm::any_of(Head, [&](Op *O) {
          return O->is(Opcode::Load) && touches(*O, Mem.total().Writes);
        }))
      return false;

    begin();
    for (Op *O : Head) {
      if (!isWrite(*O))
        continue;
      if (touches(*O, OfTail)) {
        Builder Values(Builder(O).createIf(First)->Regions[0], O->Loc);
        withoutDerivative(Values, *O);
        O->Role = Role::Phantom;
      }
      guard(*O, Second);
    }
    for (Op *O : Tail)
      if (isWrite(*O))
        guard(*O, First);
    (*Ticket)->Role = Role::Contest;
    guard(**Ticket, First);
    return true;
  }

private:
  static bool isHook(Op *O) {
    return O && O->is(Opcode::External) && O->Role == Role::Contest;
  }

  bool isGlobal(const ObjectSet &Objects) const {
    for (unsigned Id : Objects)
      if (Mem[Id].isOutside())
        return true;
    return false;
  }
  bool touches(Op &O, const ObjectSet &Objects) const {
    return isAccess(O) && isGlobal(Mem.targets(O.operand(0)) & Objects);
  }
  bool isWrite(Op &O) const {
    return O.Role == Role::Print ||
           (!O.is(Opcode::Load) && touches(O, Mem.total().Writes));
  }

  /// Whether \p O does the same in both launches, or can be left out of one.
  bool canGuard(Op &O) const {
    if (O.is(Opcode::Atomic) && Used.contains(O.result()))
      return false;
    if (isWrite(O))
      return !isAccess(O) || Mem.isIn(O.operand(0), Space::Global);
    return !O.Regions.empty() || O.IsFence || O.Role == Role::Exit ||
           (!O.IsUnrepeatable && !O.is(Opcode::GridBarrier) &&
            !isGlobal(Mem.effectsOf(O).Writes));
  }

  /// Whether the load \p O may read what this kernel has written. Each
  /// iteration that updates an element in place is taken to have its own.
  bool followsWrite(Op &O) const {
    bool IsEarlier = true;
    return llvm::any_of(Ops, [&](Op *Write) {
      IsEarlier &= Write != &O;
      if (!isWrite(*Write) || !isAccess(*Write) ||
          !touches(O, Mem.targets(Write->operand(0))))
        return false;
      for (Op *L = loopAround(O); L && !IsEarlier; L = loopAround(*L))
        if (L->Regions[0]->encloses(Write->Parent) &&
            (Write->operand(0) != O.operand(0) ||
             isInvariant(O.operand(0), *L)))
          return true;
      return IsEarlier;
    });
  }

  /// What depends on the loads that \p IsSource picks, or on the result of
  /// \p More, through values, branches, or local and shared memory.
  OpSet dependents(llvm::function_ref<bool(Op &)> IsSource,
                   Op *More = nullptr) const {
    OpSet Found;
    llvm::DenseSet<Value *> Reached;
    ObjectSet Holders;
    for (Op *O : Ops)
      if (O == More || (O->is(Opcode::Load) && IsSource(*O)))
        Reached.insert(O->result());
    for (size_t Known = 0;
         std::exchange(Known, Found.size() + Reached.size()) !=
         Found.size() + Reached.size();)
      for (Op *O : Ops) {
        forEachEdge(*O, [&](Value *From, Value *To) {
          if (Reached.contains(From))
            Reached.insert(To);
        });
        Values Inputs =
            O->is(Opcode::While) ? Values{Loop(*O).current(0)} : O->operands();
        if (O->is(Opcode::For))
          Inputs.truncate(3);
        if (!Found.contains(O->parentOp()) &&
            llvm::none_of(Inputs,
                          [&](Value *V) { return Reached.contains(V); }) &&
            !(O->is(Opcode::Load) &&
              Mem.targets(O->operand(0)).intersects(Holders)))
          continue;
        Found.insert(O);
        Reached.insert_range(O->Results);
        if (isAccess(*O) && !O->is(Opcode::Load) && !isWrite(*O))
          Holders |= Mem.targets(O->operand(0));
      }
    return Found;
  }

  void begin() {
    Kernel.IsRunTwice = true;
    Builder B(Kernel.Body->front());
    Op *Hook = B.inert("launch.is_second", {}, M.boolTy());
    Hook->Role = Role::SecondLaunch;
    Hook->IsPure = true;
    Second = Hook->result();
    First = B.invert(Second);
  }

  static void guard(Op &O, Value *Condition) {
    Op *If = Builder(&O).createIf(Condition);
    ValueMap Unchanged;
    Op *Copy = Builder(If->Regions[0], O.Loc).clone(O, Unchanged);
    Values Results;
    for (Value *V : Copy->Results)
      Results.push_back(
          O.Role == Role::Phantom
              ? O.module().constant(V->Ty, 0)
              : addIfResult(*If, V, O.module().constant(V->Ty, 0)));
    O.replaceWith(Results);
  }

  /// As an atomic, which `adjoint_only` makes on a copy and does not undo.
  static Value *withoutDerivative(Builder &B, Op &Write) {
    Value *V = Write.operand(1);
    Op *Plain = B.create(
        Opcode::Atomic,
        {Write.operand(0), V->Ty->isReal() ? B.unary(Opcode::Detach, V) : V},
        V->Ty);
    Plain->setKind(Write.is(Opcode::Atomic) ? Write.kind<AtomicKind>()
                                            : AtomicKind::Exch);
    Plain->Spelling =
        Write.is(Opcode::Atomic) ? Write.Spelling : "clad::detail::publish";
    Plain->Role = Role::Contest;
    return Plain->result();
  }

  Value *holds(Builder &B, Value *Element, Value *V) {
    return B
        .inert("clad::detail::holds($0, $1)",
               {Element, B.unary(Opcode::Detach, V)}, M.boolTy(),
               {Effect::Read, Effect::None})
        ->result();
  }

  Function &Kernel;
  Module &M;
  PointsTo Mem;
  Activity Act;
  std::vector<Op *> Ops;
  llvm::DenseSet<Value *> Used;
  Value *First = nullptr, *Second = nullptr;
};

bool maySplit(Function &Kernel) {
  return Kernel.IsKernel && !Kernel.IsRunTwice && Kernel.any([](Op &O) {
    return O.is(Opcode::Atomic) &&
           (O.kind<AtomicKind>() > AtomicKind::Sub || O.result()->Ty->isInt());
  });
}

} // namespace

bool awaitWinners(Function &Kernel, const std::vector<bool> &Selected) {
  if (!maySplit(Kernel))
    return false;
  Splitter Launches(Kernel, Selected);
  return Launches.splitContests() || Launches.splitExchanges();
}

bool awaitLastBlock(Function &Kernel, const std::vector<bool> &Selected) {
  return maySplit(Kernel) && Splitter(Kernel, Selected).splitAtTicket();
}

} // namespace clad
