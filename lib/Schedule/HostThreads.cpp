//===- HostThreads.cpp - Keeps the loops of OpenMP parallel ---------------===//
//
// The primal has no race, so no iteration touches an element that another one
// writes. The same then holds of those elements' adjoints and tangents.
// Elements that iterations only read may be common, and their adjoints get
// atomics.
//
// If the forward loop leaves records for its reverse, both are cut into the
// same chunks, each of which has a *lane* of the tape.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

#include <set>

namespace clad {

using namespace ir;
namespace {

class ThreadedLoop {
public:
  ThreadedLoop(Op &For, const PointsTo &Mem) : For(For), L(For), Mem(Mem) {
    For.function()->Body->walk([&](Op &O) {
      forEachEdge(O, [&](Value *From, Value *To) {
        Flows[From].push_back(To);
        Origins[To].push_back(From);
      });
      if (O.Regions.empty() && !O.is(Opcode::Yield))
        for (Value *V : O.operands())
          Users[V].push_back(&O);
    });
  }

  bool isSafe() {
    bool HasObstacle = For.any([&](Op &O) {
      if (O.is(Opcode::Push) || O.is(Opcode::Pop))
        return false;
      if (O.is(Opcode::Store) || O.is(Opcode::Exchange) ||
          O.is(Opcode::Accumulate))
        return !mayWrite(O);
      // The host finds a scratch adjoint in a table that it may change.
      return O.is(Opcode::Scratch) ||
             !(O.isPure() || !O.Regions.empty() || O.is(Opcode::Yield) ||
               O.is(Opcode::Load) || O.is(Opcode::Alloca));
    });
    return !HasObstacle && llvm::all_of(llvm::seq(L.size()),
                                        [&](unsigned I) { return isSum(I); });
  }

  /// Makes the memory safe for threads.
  void shareOut() {
    for (Op *Update : Common) {
      Update->setKind(Sharing::Scattered);
      Update->IsThreaded = true;
    }
    for (Op *Local : llvm::reverse(Private))
      Local->moveBefore(L.body()->front());
  }

private:
  bool dependsOnIteration(Value *V) const {
    llvm::SetVector<Value *> Parts;
    Parts.insert(V);
    for (size_t I = 0; I < Parts.size(); ++I)
      if (Value *Part = Parts[I]; !isInvariant(Part, For))
        Parts.insert_range(Part->Def && Part->Def->Regions.empty()
                               ? Part->Def->operands()
                           : Part->Owner && Part->Owner->Parent->is(Opcode::For)
                               ? Part->Owner->Parent->operands()
                               : Origins.lookup(Part));
    return Parts.contains(L.variable()) || Parts.contains(L.iteration());
  }

  /// Whether \p Element lies in the part of an array that has this iteration's
  /// number.
  bool isOfIteration(Value *Element) const {
    for (Op *O = Element->Def;
         O && (O->is(Opcode::Index) || O->is(Opcode::Field));
         O = O->operand(0)->Def) {
      Value *Index = O->operands().back();
      while (Index->definedBy(Opcode::Convert))
        Index = Index->Def->operand(0);
      if ((Index == L.variable() || Index == L.iteration()) &&
          isInvariant(O->operand(0), For))
        return true;
    }
    return false;
  }

  /// Locals of the body have been hoisted, and must be told from shared ones.
  bool mayWrite(Op &O) {
    Value *Element = O.operand(0), *Root = decompose(Element).Root;
    bool IsLocal = Root->definedBy(Opcode::Alloca);
    if (IsLocal && !isInvariant(Root, For))
      return true;
    // Within another loop, an array with a part for each iteration may be kept
    // from one run of this loop to the next.
    if (llvm::SmallVector<Op *> Own;
        IsLocal && isUsedOnlyInside(Root, Own) &&
        !(isInLoop(For) && dependsOnIteration(Element))) {
      Private.insert_range(Own);
      return true;
    }
    if (O.is(Opcode::Accumulate)) {
      Common.push_back(&O);
      return accessedType(O)->Size <= sizeof(double) &&
             !accessedType(O)->isNarrow() && (IsLocal || !mayBeLocal(Element));
    }
    return mayBeLocal(Element) ? isOfIteration(Element)
                               : dependsOnIteration(Element);
  }

  bool mayBeLocal(Value *Element) const {
    return !Mem.allTargets(Element, [](const MemoryObject &Object) {
      return Object.Kind != MemoryObject::Local;
    });
  }

  /// Adds the addresses that are derived from \p Local before the loop to \p
  /// Own.
  bool isUsedOnlyInside(Value *Local, llvm::SmallVector<Op *> &Own) const {
    Own.push_back(Local->Def);
    return !Flows.contains(Local) &&
           llvm::all_of(Users.lookup(Local), [&](Op *User) {
             return L.body()->encloses(User->Parent) ||
                    ((User->is(Opcode::Index) || User->is(Opcode::Field)) &&
                     User->Parent->encloses(For.Parent) &&
                     (User->is(Opcode::Field) ||
                      User->operand(1)->isConstant()) &&
                     isUsedOnlyInside(User->result(), Own));
           });
  }

  /// Whether carried value \p I only has terms added to it.
  bool isSum(unsigned I) const {
    llvm::SetVector<Value *> Parts;
    Parts.insert(L.current(I));
    for (size_t Next = 0; Next < Parts.size(); ++Next) {
      Value *Part = Parts[Next];
      if (Part == L.final(I))
        continue;
      Parts.insert_range(Flows.lookup(Part));
      for (Op *User : Users.lookup(Part)) {
        if (!User->is(Opcode::Add) &&
            !(User->is(Opcode::Sub) && User->operand(0) == Part))
          return false;
        Parts.insert(User->result());
      }
    }
    auto IsPart = [&](Value *V) { return Parts.contains(V); };
    return Parts.contains(L.next(I)) && !L.current(I)->Ty->isNarrow() &&
           llvm::all_of(Parts, [&](Value *V) {
             if (V == L.current(I) || V == L.final(I))
               return true;
             if (V->Def && V->Def->Regions.empty())
               return llvm::count_if(V->Def->operands(), IsPart) == 1;
             return V->Owner != L.body() && V->Def != &For &&
                    llvm::all_of(Origins.lookup(V), IsPart);
           });
  }

  Op &For;
  Loop L;
  const PointsTo &Mem;
  llvm::DenseMap<Value *, Values> Flows, Origins;
  llvm::DenseMap<Value *, llvm::SmallVector<Op *, 2>> Users;
  /// The updates that need atomics, and the locals that each thread needs.
  std::vector<Op *> Common;
  llvm::SetVector<Op *> Private;
};

/// The outermost parallel loops of \p B.
void findParallelLoops(Block &B, std::vector<Op *> &Found) {
  for (Op &O : B.Ops) {
    if (O.is(Opcode::For) && O.IsParallel)
      Found.push_back(&O);
    else
      for (Block *Inner : O.Regions)
        findParallelLoops(*Inner, Found);
  }
}

/// The records that \p For pushes or pops, but not both.
std::set<int64_t> unpairedRecords(Op &For) {
  std::set<int64_t> Records;
  For.walk([&](Op &O) {
    if ((O.is(Opcode::Push) || O.is(Opcode::Pop)) && !Records.erase(O.Imm))
      Records.insert(O.Imm);
  });
  return Records;
}

/// Replaces \p For by a loop over chunks of it, which it returns.
Op &cutIntoChunks(Op &For) {
  // As many as clad::detail::host_tape has lanes.
  constexpr int64_t Count = 256;
  Loop Old(For);
  Builder B(&For);
  const Type *Long = B.module().intTy(64);
  Value *Trips = iterationsOf(B, For), *All = B.convert(Trips, Long);
  Op &Chunks = *B.createFor(B.constantLike(All, 0), B.constantLike(All, Count),
                            B.constantLike(All, 1));
  Loop Outer(Chunks);
  Outer.variable()->Name = "chunk";
  B.moveToEnd(Outer.body());
  auto StartOf = [&](Value *Chunk) {
    return B.convert(
        B.binary(Opcode::Div, B.mul(All, Chunk), B.constantLike(All, Count)),
        Trips->Ty);
  };
  Value *First = StartOf(Outer.variable()),
        *End = StartOf(B.add(Outer.variable(), B.constantLike(All, 1)));
  Op &Part = *B.createFor(First, End, B.constantLike(Trips, 1));
  Loop Inner(Part);
  Chunks.IsReversed = Part.IsReversed = For.IsReversed;
  Chunks.HasLanes = true;
  B.moveToEnd(Inner.body());
  Inner.variable()->Name = Old.variable()->Name;
  Old.variable()->replaceWith(
      variableAt(B, For, For.operand(0), Inner.variable()));
  Old.iteration()->replaceWith(Inner.variable());
  Values Results = {Trips};
  for (unsigned I = 0; I < Old.size(); ++I) {
    llvm::StringRef Name = Old.current(I)->Name;
    Inner.add(Outer.current(Outer.add(Old.initial(I), Name)), Name);
    Old.current(I)->replaceWith(Inner.current(I));
    Inner.setNext(I, Old.next(I));
    Outer.setNext(I, Inner.final(I));
    Results.push_back(Outer.final(I));
  }
  Old.body()->spliceBefore(B.position());
  For.replaceWith(Results);
  return Chunks;
}

/// OpenMP takes a loop with one counter, and any order will do.
void giveThreads(Op &For) {
  Loop L(For);
  For.IsThreaded = true;
  For.IsReversed = false;
  Builder Start(L.body()->front());
  Value *Passed = isUpward(For.kind<Opcode>())
                      ? Start.sub(L.variable(), For.operand(0))
                      : Start.sub(For.operand(0), L.variable());
  L.iteration()->replaceWith(Start.binary(Opcode::Div, Passed, For.operand(2)));
}

} // namespace

void shareOutIterations(Function &F) {
  PointsTo Mem(F);
  std::vector<Op *> Loops;
  for (Function *Each : F.reachable())
    findParallelLoops(*Each->Body, Loops);
  // What a callee pushes would go to a lane on one side only.
  std::map<std::set<int64_t>, unsigned> Partners;
  for (Op *For : Loops)
    Partners[unpairedRecords(*For)] +=
        !For->any([](Op &O) { return O.is(Opcode::Call); });
  llvm::DenseSet<Op *> Safe;
  std::set<std::set<int64_t>> WantLanes;
  for (Op *For : Loops) {
    std::set<int64_t> Records = unpairedRecords(*For);
    ThreadedLoop Threads(*For, Mem);
    if ((!Records.empty() && Partners[Records] != 2) || !Threads.isSafe())
      continue;
    Threads.shareOut();
    Safe.insert(For);
    if (!Records.empty())
      WantLanes.insert(Records);
  }
  for (Op *For : Loops) {
    Op &Outermost =
        WantLanes.count(unpairedRecords(*For)) ? cutIntoChunks(*For) : *For;
    if (Safe.contains(For))
      giveThreads(Outermost);
  }
}

} // namespace clad
