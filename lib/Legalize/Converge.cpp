//===- Converge.cpp - Brings all threads to each collective ---------------===//
//
// A thread that returns from the primal no longer counts at barriers. In the
// gradient it lives on to run its reverse sweep, where it would meet the others
// at the wrong barrier. So divergent control around a collective is replaced by
// a predicate:
//
//   if (c) { A; barrier; B }      becomes      if (c) A;  barrier;  if (c) B
//
// and a divergent loop runs for as long as any thread needs it. After this, the
// reverse of every collective is reached by the same threads: all of them.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Uniformity.h"
#include "Legalize/Passes.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace clad {
using namespace ir;
namespace {

bool mayLackThreads(Op &O) { return O.isCollective() && !O.is(Opcode::Tiles); }

bool holdsCollective(Op &O) { return O.any(mayLackThreads); }

bool holdsBarrier(Op &O) { return O.any(isBlockBarrier); }

Value *fullMask(Module &M) { return M.constant(M.intTy(32, false), -1); }

Value *vote(Builder &B, VoteKind Kind, Value *V) {
  Module &M = B.module();
  Op *O = B.create(Opcode::Vote, {fullMask(M), V},
                   Kind == VoteKind::Any ? M.boolTy() : M.intTy(32, false));
  O->setKind(Kind);
  return O->result();
}

/// Code written for warps that ran in lockstep exchanges values through
/// volatile shared memory. This spells out the order that it relies on.
void orderVolatileStores(Function &Kernel, const PointsTo &Mem) {
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::Store) && O.IsVolatile &&
        Mem.isIn(O.operand(0), Space::Shared))
      for (Op *Position : {&O, O.next()})
        Builder(Position).create(Opcode::WarpBarrier, fullMask(O.module()));
  });
}

/// Keeps a barrier for some memory only if the kernel writes there.
void settleWarpBarriers(Function &Kernel, const PointsTo &Mem) {
  ObjectSet Written = Mem.aliasesOf(Mem.total().Writes);
  Kernel.Body->walk([&](Op &O) {
    if (!O.is(Opcode::WarpBarrier) || O.numOperands() == 1)
      return;
    if (Mem.targets(O.operand(1)).intersects(Written))
      O.eraseOperand(1);
    else
      O.erase();
  });
}

bool isWarpCollective(const Op &O) {
  return O.isCollective() && O.Code >= Opcode::WarpBarrier;
}

bool canMeet(const Op &A, const Op &B) {
  return A.Code == B.Code && A.Imm == B.Imm &&
         (A.numOperands() < 2 || A.operand(1)->Ty == B.operand(1)->Ty);
}

/// Takes \p Pair, the first collective of each branch of \p If, out of it as
/// one.
void joinPair(Op &If, std::array<Op *, 2> Pair) {
  Builder B(&If);
  Op *Before = B.createIf(If.operand(0));
  ValueMap Map;
  Values Operands;
  for (unsigned Side : {0, 1})
    while (If.Regions[Side]->front() != Pair[Side])
      If.Regions[Side]->front()->moveBefore(Before->Regions[Side]->yield());
  Before->walk([&](Op &O) {
    if (O.is(Opcode::Alloca))
      O.moveBefore(Before);
  });
  for (unsigned I = 0; I < Pair[0]->numOperands(); ++I)
    Operands.push_back(
        addIfResult(*Before, Pair[0]->operand(I), Pair[1]->operand(I)));
  Op *Both = B.clone(*Pair[0], Map);
  Both->setOperands(Operands);
  for (Op *Half : Pair)
    Half->replaceWith(Both->Results);
  If.walk([&](Op &O) {
    for (auto [I, V] : llvm::enumerate(O.operands())) {
      if (isInvariant(V, *Before))
        continue;
      bool InThen = V->block() == Before->Regions[0];
      Value *None = B.constantLike(V, 0);
      if (!Map.contains(V))
        Map[V] =
            addIfResult(*Before, InThen ? V : None, InThen ? None : V, V->Name);
      O.setOperand(I, Map[V]);
    }
  });
}

/// Threads in the two branches of \p If may meet in collectives of one kind.
/// Where the branches have the same sequence of them, each pair becomes one.
/// Any other meeting cannot be reversed, and stops the kernel with a message.
void joinBranches(Op &If) {
  std::array<llvm::SmallVector<Op *>, 2> Lists;
  bool IsFlat = true;
  for (unsigned Side : {0, 1})
    If.Regions[Side]->walk([&](Op &O) {
      if (mayLackThreads(O)) {
        Lists[Side].push_back(&O);
        IsFlat &= O.Parent == If.Regions[Side];
      }
    });
  if (IsFlat && llvm::equal(Lists[0], Lists[1],
                            [](Op *A, Op *B) { return canMeet(*A, *B); })) {
    for (auto [Then, Else] : llvm::zip_equal(Lists[0], Lists[1]))
      joinPair(If, {Then, Else});
    return;
  }
  Value *Everyone = fullMask(If.module());
  auto MeetsOther = [&](Op *A) {
    return isWarpCollective(*A) && A->operand(0) == Everyone &&
           llvm::any_of(Lists[1], [&](Op *B) {
             return canMeet(*A, *B) && B->operand(0) == Everyone;
           });
  };
  if (llvm::none_of(Lists[0], MeetsOther))
    return;
  Builder B(&If);
  Value *Some = vote(B, VoteKind::Any, If.operand(0));
  Value *IsSplit =
      B.both(Some, vote(B, VoteKind::Any, B.invert(If.operand(0))));
  B.inert("clad::detail::refuse_split_warp($0)", IsSplit);
}

class Converger {
public:
  Converger(Function &Kernel, const PointsTo &Mem)
      : M(Kernel.module()), Uniform(Kernel, Mem),
        Computable(Kernel, Mem, true) {
    Kernel.Body->walk([&](Op &O) {
      for (Value *V : O.operands())
        Users[V].push_back(&O);
    });
  }

  /// Makes \p B fit to be run by all threads, with effect where \p Active
  /// holds.
  void predicate(Block &B, Value *Active) {
    Op *Guard = nullptr;
    for (Op *O : B.snapshot()) {
      if (O->is(Opcode::Yield) || holdsCollective(*O)) {
        close(Guard);
        Guard = nullptr;
        visit(*O, Active);
      } else if (!Active->is(1) && !keepsForAll(*O, Guard)) {
        Guard = Guard ? Guard : Builder(O).createIf(Active);
        O->moveBefore(Guard->Regions[0]->yield());
      }
    }
  }

private:
  /// Leaves declarations and index arithmetic outside of \p Guard.
  static bool keepsForAll(Op &O, Op *Guard) {
    bool IsHarmless = O.is(Opcode::Alloca) ||
                      (isSpeculatable(O) && !O.result()->Ty->isReal());
    if (!IsHarmless || !Guard)
      return IsHarmless;
    if (!llvm::all_of(O.operands(),
                      [&](Value *V) { return isInvariant(V, *Guard); }))
      return false;
    O.moveBefore(Guard);
    return true;
  }

  /// Gives \p Guard a result for each value that is used after it.
  void close(Op *Guard) {
    if (!Guard)
      return;
    Block *Inside = Guard->Regions[0];
    for (Op &O : Inside->Ops) {
      for (Value *V : O.Results) {
        Value *Result = nullptr;
        for (Op *User : Users.lookup(V)) {
          if (Inside->encloses(User->Parent))
            continue;
          if (!Result)
            Result = addIfResult(*Guard, V, M.constant(V->Ty, 0), V->Name);
          Users[Result].push_back(User);
          for (auto [I, Operand] : llvm::enumerate(User->operands()))
            if (Operand == V)
              User->setOperand(I, Result);
        }
      }
    }
  }

  /// Replaces \p O by \p New, whose users these now are.
  void replace(Op &O, llvm::ArrayRef<Value *> New) {
    for (auto [Old, V] : llvm::zip_equal(O.Results, New))
      llvm::append_range(Users[V], llvm::SmallVector<Op *>(Users.lookup(Old)));
    O.replaceWith(New);
  }

  void visit(Op &O, Value *Active) {
    if (O.isCollective())
      return visitCollective(O, Active);
    if (O.Regions.empty())
      return;
    unsigned Differences = (Active->is(1) ? Uniform : Computable).ofControl(O);
    if (!(Differences & (holdsBarrier(O) ? Uniformity::WithinBlock
                                         : Uniformity::WithinWarp))) {
      for (Block *B : O.Regions)
        predicate(*B, Active);
    } else if (O.is(Opcode::If)) {
      flatten(O, Active);
    } else {
      runTogether(O, Active);
    }
  }

  void visitCollective(Op &O, Value *Active) {
    Builder B(&O);
    if (O.is(Opcode::Barrier) && O.numOperands() == 1)
      O.setOperand(
          0, B.select(Active, O.operand(0),
                      M.boolean(O.kind<BarrierKind>() == BarrierKind::And)));
    if (O.is(Opcode::WarpBarrier) || O.is(Opcode::Shuffle))
      O.setOperand(0, fullMask(M));
    if (O.is(Opcode::Shuffle) && !Active->is(1) && !O.operand(3)->isConstant())
      O.setOperand(
          3, B.select(Active, O.operand(3), B.constantLike(O.operand(3), 32)));
    if (!O.is(Opcode::Vote))
      return;

    auto Kind = O.kind<VoteKind>();
    Value *Mask = B.convert(O.operand(0), M.intTy(32, false)),
          *Result = nullptr;
    auto Among = [&](Value *Votes) {
      return B.both(vote(B, VoteKind::Ballot, B.both(Active, Votes)), Mask);
    };
    Value *None = B.constantLike(Mask, 0);
    if (Kind == VoteKind::Active)
      Result = vote(B, VoteKind::Ballot, Active);
    else if (Kind == VoteKind::Match)
      Result = B.both(vote(B, Kind, O.operand(1)), Among(M.boolean(true)));
    else if (Kind == VoteKind::All)
      Result = B.binary(Opcode::Eq, Among(B.invert(O.operand(1))), None);
    else
      Result = Among(O.operand(1));
    replace(O, B.convert(Result, O.result()->Ty));
  }

  void flatten(Op &If, Value *Active) {
    Builder B(&If);
    Value *Condition = If.operand(0);
    for (bool Then : {true, false}) {
      Value *Here = B.both(Active, Then ? Condition : B.invert(Condition));
      predicate(*If.Regions[!Then], Here);
      If.Regions[!Then]->spliceBefore(&If);
    }
    Values Results;
    for (unsigned I = 0; I < If.Results.size(); ++I)
      Results.push_back(B.select(Condition, If.Regions[0]->yield()->operand(I),
                                 If.Regions[1]->yield()->operand(I)));
    replace(If, Results);
  }

  void runTogether(Op &O, Value *Active) {
    Loop Old(O);
    Builder B(&O);
    bool IsFor = O.is(Opcode::For), IsBlockWide = holdsBarrier(O);
    auto Anyone = [&](Value *Mine) {
      if (!IsBlockWide)
        return vote(B, VoteKind::Any, Mine);
      Op *Barrier = B.create(Opcode::Barrier, Mine, M.boolTy());
      Barrier->setKind(BarrierKind::Or);
      return Barrier->result();
    };
    auto Test = O.kind<Opcode>();
    Value *Enters =
        B.both(Active, IsFor ? B.binary(Test, O.operand(0), O.operand(1))
                             : Old.initial(0));
    Loop New(*B.createWhile(Anyone(Enters)));
    unsigned Runs = New.add(Enters, "running");
    Value *Running = New.current(Runs);
    predicate(*Old.body(), Running);

    B.moveToEnd(New.body());
    Old.iteration()->replaceWith(
        B.convert(New.iteration(), Old.iteration()->Ty));
    unsigned First = New.size();
    for (unsigned I = 0; I < Old.size(); ++I)
      Old.current(I)->replaceWith(
          New.current(New.add(Old.initial(I), Old.current(I)->Name)));
    Old.body()->spliceBefore(B.position());
    Value *Again = nullptr;
    if (IsFor) {
      unsigned I = New.add(O.operand(0), Old.variable()->Name);
      Old.variable()->replaceWith(New.current(I));
      bool Up = isUpward(Test);
      New.setNext(I, B.binary(Up ? Opcode::Add : Opcode::Sub, New.current(I),
                              O.operand(2)));
      Again = B.binary(Test, New.next(I), O.operand(1));
    }
    New.setNext(Runs, B.both(Running, IsFor ? Again : Old.next(0)));
    New.setNext(0, Anyone(New.next(Runs)));
    // Dead code elimination has replaced every use of the number of iterations.
    Values Results = {M.undefined(Old.iteration()->Ty)};
    for (unsigned I = 0; I < Old.size(); ++I) {
      Value *Next = Old.next(I);
      if (!Users.lookup(Old.final(I)).empty())
        Next = B.select(Running, Next, New.current(First + I));
      New.setNext(First + I, Next);
      Results.push_back(New.final(First + I));
    }
    replace(O, Results);
  }

  Module &M;
  Uniformity Uniform, Computable;
  llvm::DenseMap<Value *, llvm::SmallVector<Op *>> Users;
};

} // namespace

void convergeCollectives(Function &Kernel) {
  PointsTo Mem(Kernel);
  settleWarpBarriers(Kernel, Mem);
  Uniformity Uniform(Kernel, Mem);
  std::vector<Op *> Divergent;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::If) && (Uniform.ofControl(O) & Uniformity::WithinBlock))
      Divergent.push_back(&O);
  });
  for (Op *If : llvm::reverse(Divergent))
    joinBranches(*If);
  orderVolatileStores(Kernel, Mem);
  Converger(Kernel, PointsTo(Kernel))
      .predicate(*Kernel.Body, Kernel.module().boolean(true));
}

} // namespace clad
