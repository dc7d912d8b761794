//===- Fusion.cpp - Reverses branches and loops as they run ---------------===//
//
// A branch whose reverse follows it at once needs nothing saved or computed
// again. The same holds for each iteration of a loop, if the reversed
// iterations may run in any order. That is plainly so for the last of a block.
// An earlier one qualifies if its seeds are known before it has run, as they
// are when the rest is linear in its results:
//
//   for k: s += f(x[k])          d_s = w * exchange(d_y, 0)
//   y = w * s                    for k: s += f(x[k]); d_x[k] += d_s * f'(x[k])
//                                y = w * s
//
// Its reverse then moves up to it, and takes along the arithmetic, the loads
// and the updates of adjoints on which it depends. No write of the primal
// moves, and nothing passes a collective or code that we cannot see.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Storage/Fusion.h"

#include "Analysis/Control.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// What some operations do to memory. Additions commute with each other.
struct Footprint {
  ObjectSet Reads, Writes, Adds;

  void merge(const Footprint &Other) {
    Reads |= Other.Reads;
    Writes |= Other.Writes;
    Adds |= Other.Adds;
  }
  bool conflictsWith(const Footprint &Other) const {
    return Writes.intersects(Other.Reads | Other.Writes | Other.Adds) ||
           Reads.intersects(Other.Writes | Other.Adds) ||
           Adds.intersects(Other.Reads | Other.Writes);
  }
};

class Fuser {
public:
  Fuser(Sweeps &S, Ownership &Owners, const Options &Opts)
      : S(S), Both(*S.Entry), Owners(Owners), Opts(Opts) {}

  void visit(Block &Forward, Block &Reverse) {
    Op *O = Forward.yield()->previous();
    while (O && O->isPure())
      O = O->previous();
    if (!O || !fusesInPlace(*O, Reverse))
      O = Opts.Fusion && !S.Entry->UsesDevice ? fuseEarly(Forward, Reverse)
                                              : nullptr;
    if (!O)
      return;
    S.Fused.push_back(O);
    for (auto [Inner, Back] :
         llvm::zip_equal(O->Regions, S.Mirrors[O]->Regions))
      visit(*Inner, *Back);
  }

private:
  /// What the reverse of \p O uses, but for the iterations that it will share.
  Values inputsOfMirror(Op &O) {
    Values Inputs = S.Mirrors[&O]->freeValues();
    if (O.is(Opcode::While)) {
      Value *Iterations = Loop(O).trips();
      llvm::erase(Inputs, Iterations);
    }
    return Inputs;
  }

  bool fusesInPlace(Op &Last, Block &Reverse) {
    if (S.Mirrors.lookup(&Last) != Reverse.front())
      return false;
    for (Value *V : inputsOfMirror(Last))
      for (Op *Later = &Last; Later; Later = Later->next())
        if (V->Def == Later)
          return false;
    return !Last.isLoop() || (Opts.Fusion && S.Unordered.contains(&Last) &&
                              Owners.hasIndependentIterations(Last));
  }

  /// Whether it orders threads, or has effects that the analysis does not list.
  bool isFence(Op &O) const {
    Effects Does = Both.effectsOf(O);
    return Does.Synchronises || Does.IsObservable ||
           O.any([](Op &Inner) { return Inner.is(Opcode::Call); });
  }

  Footprint footprintOf(Op &O) const {
    Footprint Sum;
    O.any([&](Op &Inner) {
      if (!Inner.Regions.empty() || Inner.isPure())
        return false;
      Effects Does = Both.effectsOf(Inner);
      // The adjoint of a variable may be named by the reverse sweep alone.
      if (isAccess(Inner) && Both.targets(Inner.operand(0)).empty())
        for (unsigned Id = 0; Id < Both.size(); ++Id)
          Sum.Writes.set(Id);
      Sum.Reads |= Both.aliasesOf(Does.Reads);
      (Inner.is(Opcode::Accumulate) ? Sum.Adds : Sum.Writes) |=
          Both.aliasesOf(Does.Writes);
      return false;
    });
    return Sum;
  }

  /// Whether \p O writes nothing but its own locals. Then no iteration hands a
  /// derivative to another through memory, and no write is undone too soon.
  bool keepsToItself(Op &O) const {
    for (unsigned Id : Both.effectsOf(O).Writes)
      if (Both[Id].Kind != MemoryObject::Local || isInvariant(Both[Id].Root, O))
        return false;
    return true;
  }

  /// A kernel's loop of multiplications and additions, or one over a shared
  /// tile, gains more if later passes may reorder its reversed iterations.
  bool isBetterApart(Op &O) const {
    if (!S.Entry->IsKernel || !O.any([](Op &Inner) { return Inner.isLoop(); }))
      return false;
    for (unsigned Id : Both.effectsOf(O).Reads)
      if (Both[Id].Where == Space::Shared)
        return true;
    return !O.any([](Op &Inner) {
      return (Inner.is(Opcode::Math) || Inner.is(Opcode::Div)) &&
             Inner.result()->Ty->isReal();
    });
  }

  /// Fuses one branch or loop of \p Forward, if any allows it.
  Op *fuseEarly(Block &Forward, Block &Reverse) {
    constexpr unsigned MostAttempts = 8;
    llvm::SmallVector<std::pair<Op *, double>> Candidates;
    for (Op &O : llvm::reverse(Forward.Ops)) {
      if (isFence(O))
        break;
      if (Op *Mirror = S.Mirrors.lookup(&O);
          Mirror && keepsToItself(O) && !isBetterApart(O) &&
          (!O.isLoop() || S.Unordered.contains(&O)))
        Candidates.emplace_back(&O, weightOf(*Mirror));
    }
    // The one with the most to reverse gains most.
    for (unsigned I = 0; I < MostAttempts && !Candidates.empty(); ++I) {
      auto *Best = llvm::max_element(Candidates, llvm::less_second());
      if (Best->second > 0 && bringMirrorUp(*Best->first, Reverse))
        return Best->first;
      Candidates.erase(Best);
    }
    return nullptr;
  }

  /// A guess at the arithmetic and the updates in \p O.
  static double weightOf(Op &O) {
    constexpr double Iterations = 16;
    double Sum = O.Regions.empty() && !O.is(Opcode::Yield);
    for (Block *Inner : O.Regions)
      for (Op &Nested : Inner->Ops)
        Sum += weightOf(Nested);
    return O.isLoop() ? Iterations * Sum : Sum;
  }

  /// Moves to before \p O all that its mirror must follow, if that can be done.
  bool bringMirrorUp(Op &O, Block &Reverse) {
    Op &Mirror = *S.Mirrors[&O];
    llvm::SmallVector<Op *> Between, Moved;
    for (Op *Later = O.next(); Later; Later = Later->next())
      Between.push_back(Later);
    for (Op *Earlier = Reverse.front(); Earlier != &Mirror;
         Earlier = Earlier->next())
      Between.push_back(Earlier);

    llvm::DenseSet<Op *> Needed;
    for (Value *V : inputsOfMirror(O))
      Needed.insert(V->Def);
    Footprint OfMirror = footprintOf(Mirror), OfMoved;
    for (Op *X : llvm::reverse(Between)) {
      if (isFence(*X))
        return false;
      Footprint Own = footprintOf(*X);
      if (!Needed.contains(X) && !Own.conflictsWith(OfMirror) &&
          !Own.conflictsWith(OfMoved))
        continue;
      if (!X->isPure() && !X->is(Opcode::Load) && !X->is(Opcode::Exchange) &&
          !X->is(Opcode::Accumulate) && !X->is(Opcode::Alloca))
        return false;
      Moved.push_back(X);
      OfMoved.merge(Own);
      for (Value *V : X->operands())
        Needed.insert(V->Def);
    }
    if (Needed.contains(&O) || OfMoved.conflictsWith(footprintOf(O)))
      return false;
    for (Op *X : llvm::reverse(Moved))
      X->moveBefore(&O);
    return true;
  }

  Sweeps &S;
  /// It knows the shadows too.
  PointsTo Both;
  Ownership &Owners;
  const Options &Opts;
};

} // namespace

void findFused(Sweeps &S, Ownership &Owners, const Options &Opts) {
  Fuser(S, Owners, Opts).visit(*S.Entry->Body, *S.Reverse);
}

} // namespace clad
