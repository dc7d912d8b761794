//===- Lockstep.cpp - Brings the lanes of a warp to a sum together --------===//
//
// A warp sum is cheap only if all lanes come to it with the same element. Lanes
// that left a loop at different iterations would start its reverse at different
// elements, and those that skip a branch would miss the sums in it. So all
// start at the last iteration that any made, and the sums wait for the end of
// each.
//
// No result depends on which lanes do run together.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Control.h"
#include "Analysis/Overlap.h"
#include "Schedule/Cooperation.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

class Lockstep {
public:
  Lockstep(Op &For, const PointsTo &Mem, const Uniformity &Uniform)
      : For(For), L(For) {
    ObjectSet Examined = examinedBy(For, Mem);
    L.body()->walk([&](Op &O) {
      if (!O.is(Opcode::Accumulate) ||
          O.kind<Sharing>() != Sharing::Neighbouring ||
          !O.operand(1)->Ty->isReal() ||
          (Uniform.of(O.operand(0)) & Uniformity::Lanes) ||
          Mem.targets(O.operand(0)).intersects(Examined) ||
          !isInvariant(decompose(O.operand(0)).Root, For))
        return;
      Op *Outer = O.parentOp();
      bool IsDivided = false;
      for (; !Outer->isLoop(); Outer = Outer->parentOp())
        IsDivided |= (Uniform.ofControl(*Outer) & Uniformity::Lanes) != 0;
      if (Outer == &For)
        (IsDivided ? Divided : Whole).push_back(&O);
    });
    IsRagged = For.IsReversed && isUpward(For.kind<Opcode>()) &&
               (Uniform.of(For.operand(1)) & Uniformity::Lanes) &&
               !((Uniform.of(For.operand(0)) | Uniform.of(For.operand(2))) &
                 Uniformity::Lanes);
    if (IsRagged)
      Divided.append(Whole);
  }

  bool isWorthIt() {
    return !Divided.empty() && !For.any([](Op &O) {
      return O.isCollective() || O.is(Opcode::Call);
    });
  }

  void apply(Overlap &Elements) {
    if (IsRagged)
      startTogether();
    while (!Divided.empty()) {
      llvm::SmallVector<std::pair<Op *, int64_t>> Group;
      Op *First = Divided[0];
      llvm::erase_if(Divided, [&](Op *O) {
        std::optional<int64_t> Bytes =
            Elements.distance(O->operand(0), First->operand(0));
        auto Size = static_cast<int64_t>(accessedType(*First)->Size);
        if (O != First &&
            (!Bytes || *Bytes % Size || O->Parent != First->Parent ||
             accessedType(*O) != accessedType(*First)))
          return false;
        Group.emplace_back(O, Bytes.value_or(0) / Size);
        return true;
      });
      putOff(Group);
    }
  }

private:
  void startTogether() {
    Value *Own = For.operand(1);
    Builder Before(&For);
    Value *Trips = L.trips();
    For.Results[0] = For.addResult(Trips->Ty);
    For.Results.pop_back();
    Trips->replaceWith(iterationsOf(Before, For));
    For.setOperand(1, amongLanes(Before, "warp_max($0)", Own));
    std::vector<Op *> Work = L.body()->snapshot();
    Builder B(L.body(), For.Loc);
    Op *If = B.createIf(B.binary(For.kind<Opcode>(), L.variable(), Own));
    for (Op *O : llvm::drop_end(Work))
      O->moveBefore(If->Regions[0]->yield());
    for (unsigned I = 0; I < L.size(); ++I)
      L.setNext(I,
                addIfResult(*If, L.next(I), L.current(I), L.current(I)->Name));
  }

  static Value *amongLanes(Builder &B, const std::string &Text, Value *V) {
    Op *Call = B.inert("clad::detail::" + Text, V, V->Ty);
    Call->Role = Role::HandOver;
    return Call->result();
  }

  /// \p Group has updates, and how many elements each is from the first. A lane
  /// that would not make them adds 0 to the elements of one that does.
  void putOff(llvm::ArrayRef<std::pair<Op *, int64_t>> Group) {
    Op &First = *Group[0].first;
    Module &M = First.module();
    Block *From = First.Parent;
    Builder B(L.body(), First.Loc);
    Values Terms;
    Value *HasAny = M.boolean(false);
    for (Op *O : llvm::make_first_range(Group)) {
      Value *Term = Terms.emplace_back(liftOut(O->operand(1), From, L.body()));
      HasAny = B.binary(Opcode::Or, HasAny,
                        B.binary(Opcode::Ne, Term, B.constantLike(Term, 0)));
    }
    B.moveToEnd(B.createIf(amongLanes(B, "warp_any($0)", HasAny))->Regions[0]);
    Value *Element = First.operand(0);
    if (!hoistBefore(Element, *First.ancestorIn(L.body()))) {
      Value *Root = decompose(Element).Root;
      Builder Inside(&First);
      Value *Bytes = Inside.distance(Element, Root);
      // No distance is 0 after this, which is what the other lanes have.
      Value *Mark = M.constant(Bytes->Ty, int64_t{1} << 62);
      Bytes = amongLanes(B, "own_or_other($0)",
                         liftOut(Inside.add(Bytes, Mark), From, L.body()));
      B.moveToEnd(
          B.createIf(B.binary(Opcode::Ne, Bytes, B.constantLike(Bytes, 0)))
              ->Regions[0]);
      Element = B.index(Root, B.sub(Bytes, Mark), M.intTy(8));
    }
    for (auto [Member, Term] : llvm::zip_equal(Group, Terms)) {
      auto [O, Offset] = Member;
      O->setOperands(
          {B.index(Element, M.constant(M.intTy(), Offset), accessedType(*O)),
           Term});
      O->moveBefore(B.position());
    }
  }

  Op &For;
  Loop L;
  /// The warp sums that some lanes skip, and the others.
  llvm::SmallVector<Op *> Divided, Whole;
  bool IsRagged;
};

} // namespace

void keepLanesInStep(Function &Kernel) {
  PointsTo Mem(Kernel);
  Uniformity Uniform(Kernel, Mem);
  Overlap Elements(Mem);
  std::deque<Lockstep> Changes;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::For) && !Changes.emplace_back(O, Mem, Uniform).isWorthIt())
      Changes.pop_back();
  });
  for (Lockstep &Change : Changes)
    Change.apply(Elements);
}

} // namespace clad
