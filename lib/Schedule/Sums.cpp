//===- Sums.cpp - Sums contributions before they reach memory -------------===//
//
// Additions to an adjoint commute, so an Accumulate may be put off for as long
// as nobody reads or clears its element. One with a fixed address leaves its
// loop as a sum in a register. One whose address is common to the block leaves
// every branch too, and the block adds it up at the end of the kernel.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Overlap.h"
#include "Analysis/SharedLayout.h"
#include "Analysis/Uniformity.h"

#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

class Summer {
public:
  explicit Summer(Function &Entry) : Entry(Entry), Mem(Entry) {}

  void run() {
    for (Function *F : Entry.reachable())
      for (Op &O : F->Body->Ops)
        Examined |= examinedBy(O);
    if (Entry.IsKernel)
      chooseBlockSums();
    for (Function *F : Entry.reachable()) {
      F->Body->walk([&](Op &O) {
        if (O.is(Opcode::Accumulate) && O.kind<Sharing>() != Sharing::Block)
          chooseLoop(O);
      });
      visit(*F->Body);
    }
    finishBlockSums();
  }

private:
  /// The objects to which \p O does anything but add, and their aliases.
  const ObjectSet &examinedBy(Op &O) {
    auto [It, IsNew] = Examines.try_emplace(&O);
    if (!IsNew)
      return It->second;
    ObjectSet &Found = It->second;
    O.any([&](Op &Inner) {
      if (Inner.Regions.empty() && !Inner.isPure() &&
          !Inner.is(Opcode::Accumulate)) {
        Effects Does = Mem.effectsOf(Inner);
        Found |= Does.Reads;
        if (!Inner.is(Opcode::Call))
          Found |= Does.Writes;
      }
      return false;
    });
    return Found = Mem.aliasesOf(Found);
  }

  /// Whether the Accumulate \p A may be put off until after \p O.
  bool mayPass(Op &A, Op &O) {
    const ObjectSet &Objects = Mem.targets(A.operand(0));
    if (O.isPure() || !Objects.intersects(Examined))
      return true;
    return !Objects.intersects(examinedBy(O)) && !O.any([&](Op &Inner) {
      return Inner.is(Opcode::Call) || Inner.isBarrier();
    });
  }

  void chooseBlockSums() {
    Uniformity Uniform(Entry, Mem);
    unsigned Room = roomForBlockSums(Entry);
    llvm::DenseSet<Value *> Elements;
    Entry.Body->walk([&](Op &O) {
      if (!O.is(Opcode::Accumulate) ||
          O.kind<Sharing>() != Sharing::Neighbouring)
        return;
      Value *Element = O.operand(0);
      Op *Top = O.ancestorIn(Entry.Body);
      if ((Uniform.of(Element) & Uniformity::WithinBlock) ||
          Mem.targets(Element).intersects(Examined) ||
          (Elements.size() >= Room && !Elements.contains(Element)) ||
          !hoistBefore(Element, *Top))
        return;
      Elements.insert(Element);
      O.setKind(Sharing::Block);
      Targets[&O] = Top;
    });
  }

  void chooseLoop(Op &A) {
    for (Op *Outer = A.parentOp(); Outer; Outer = Outer->parentOp()) {
      if (!Outer->isLoop())
        continue;
      if (!mayPass(A, *Outer) || !hoistBefore(A.operand(0), *Outer))
        return;
      Targets[&A] = Outer;
    }
  }

  static bool addToTheSame(const Op &A, const Op &B) {
    return A.operand(0) == B.operand(0) && A.Imm == B.Imm &&
           A.operand(1)->Ty == B.operand(1)->Ty;
  }

  /// Folds each Accumulate of \p B into the next one for the same element.
  void merge(Block &B) {
    constexpr unsigned MostOpen = 64;
    llvm::SmallVector<Op *> Open;
    for (Op *O : B.snapshot()) {
      if (!O->is(Opcode::Accumulate)) {
        llvm::erase_if(Open, [&](Op *A) { return !mayPass(*A, *O); });
        continue;
      }
      auto *Same =
          llvm::find_if(Open, [&](Op *A) { return addToTheSame(*A, *O); });
      if (Same != Open.end()) {
        Value *Earlier = termOf(**Same);
        setTerm(*O, Builder(O).add(Earlier, termOf(*O)));
        if (Lifted.contains(O) && !Lifted.contains(*Same))
          Lifted.erase(O);
        (*Same)->erase();
        Open.erase(Same);
      } else if (Open.size() == MostOpen) {
        Open.erase(Open.begin());
      }
      Open.push_back(O);
    }
  }

  /// Moves \p A from the top level of a region of \p Outer to just after it.
  void lift(Op &A, Op &Outer) {
    Value *V = termOf(A), *Zero = A.module().constant(V->Ty, 0), *Sum = nullptr;
    if (Outer.is(Opcode::If)) {
      bool InThen = A.Parent == Outer.Regions[0];
      Sum = addIfResult(Outer, InThen ? V : Zero, InThen ? Zero : V, "sum");
    } else {
      Loop L(Outer);
      unsigned I = L.add(Zero, "sum");
      L.setNext(I, Builder(&A).add(L.current(I), V));
      Sum = L.final(I);
    }
    A.moveBefore(Outer.next());
    setTerm(A, Sum);
    Lifted.insert(&A);
    if (Targets[&A] == &Outer)
      Targets.erase(&A);
  }

  void visit(Block &B) {
    for (Op *O : B.snapshot()) {
      for (Block *Inner : O->Regions) {
        visit(*Inner);
        for (Op *A : Inner->snapshot())
          if (Targets.contains(A))
            lift(*A, *O);
      }
    }
    merge(B);
    // Where the primal never read the element, its address may be invalid, or
    // be another thread's. The warp and block sums skip a zero by themselves.
    for (Op *A : B.snapshot()) {
      if (!Lifted.contains(A) || Targets.contains(A) ||
          A->kind<Sharing>() >= Sharing::Neighbouring)
        continue;
      Builder Build(A);
      Value *Sum = termOf(*A);
      Op *If = Build.createIf(
          Build.binary(Opcode::Ne, Sum, Build.constantLike(Sum, 0)));
      A->moveBefore(If->Regions[0]->yield());
    }
  }

  void finishBlockSums() {
    for (Op *O : Entry.Body->snapshot())
      if (O->is(Opcode::Accumulate) && O->kind<Sharing>() == Sharing::Block)
        O->moveBefore(Entry.Body->yield());
    merge(*Entry.Body);
  }

  Function &Entry;
  PointsTo Mem;
  ObjectSet Examined;
  std::map<Op *, ObjectSet> Examines;
  /// For each Accumulate that is to move, the outermost operation that it
  /// leaves.
  llvm::DenseMap<Op *, Op *> Targets;
  llvm::DenseSet<Op *> Lifted;
};

} // namespace

/// The reverse of `*p += v` takes the seed and puts it back, which only reads
/// it.
static void keepSeeds(Function &Entry) {
  constexpr unsigned Reach = 200;
  PointsTo Mem(Entry);
  Overlap Elements(Mem);
  Entry.walkAll([&](Op &O) {
    Op *Take = O.is(Opcode::Accumulate)
                   ? O.operand(1)->definedBy(Opcode::Exchange)
                   : nullptr;
    if (!Take || Take->Parent != O.Parent || Take->operand(0) != O.operand(0) ||
        !Take->operand(1)->is(0) || Take->kind<Sharing>() != Sharing::Owned)
      return;
    unsigned Passed = 0;
    for (Op *Between = Take->next(); Between != &O; Between = Between->next())
      if (++Passed > Reach ||
          (!Between->isPure() && Elements.conflict(O, *Between)))
        return;
    Take->replaceWith(Builder(Take).load(O.operand(0), accessedType(O)));
    O.erase();
  });
}

void sumInRegisters(Function &Entry) {
  keepSeeds(Entry);
  Summer(Entry).run();
}

/// Whether a loop brings the thread back to the element of \p Update.
static bool isRevisited(Op &Update) {
  auto Moves = [](auto &Self, Value *V, Op &L, unsigned Depth) -> bool {
    constexpr unsigned MaxDepth = 10;
    if (isInvariant(V, L))
      return false;
    Op *From = V->Def ? V->Def : V->Owner->Parent;
    bool IsInner = !V->Def && From != &L && From->is(Opcode::For) &&
                   V == Loop(*From).variable();
    return Depth == MaxDepth || !(IsInner || (V->Def && From->isPure())) ||
           llvm::any_of(IsInner ? Values{From->operand(0)} : From->operands(),
                        [&](Value *X) { return Self(Self, X, L, Depth + 1); });
  };
  for (Op *Outer = Update.parentOp(); Outer; Outer = Outer->parentOp())
    if (Outer->isLoop() && !Moves(Moves, Update.operand(0), *Outer, 0))
      return true;
  return false;
}

void lowerOwnedUpdates(Function &Entry, bool MayUseAtomics) {
  PointsTo Mem(Entry);
  for (Function *F : Entry.reachable())
    F->Body->walk([&](Op &O) {
      bool Adds = O.is(Opcode::Accumulate);
      if ((!Adds && !O.is(Opcode::Exchange)) ||
          O.kind<Sharing>() != Sharing::Owned)
        return;
      // A load would wait for the last store, and an atomic waits for nothing.
      if (Adds && MayUseAtomics && Entry.IsKernel &&
          accessedType(O)->isReal() && Mem.isIn(O.operand(0), Space::Global) &&
          isRevisited(O))
        return O.setKind(Sharing::Scattered);
      Builder B(&O);
      Value *V = O.operand(1), *Old = B.load(O.operand(0), V->Ty);
      Old->Def->IsFirst = O.IsFirst;
      B.store(O.operand(0), Adds ? B.add(Old, V) : V);
      O.replaceWith(Adds ? Values() : Values{Old});
    });
}

} // namespace clad
