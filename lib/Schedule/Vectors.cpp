//===- Vectors.cpp - Gives accesses the width that the primal has ---------===//
//
// The IR has scalars only. The launcher checks that an adjoint is aligned as
// its primal.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Alignment.h"
#include "Analysis/Overlap.h"
#include "IR/Builder.h"
#include "Schedule/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {

using namespace ir;
namespace {

class Vectoriser {
public:
  Vectoriser(Function &Kernel, bool JoinsSums)
      : Mem(Kernel), JoinsSums(JoinsSums) {
    Kernel.Body->walk([&](Op &O) {
      if (O.Regions.empty() && !O.is(Opcode::Accumulate) && !O.isPure()) {
        Effects Does = Mem.effectsOf(O);
        Examined |= Does.Reads | Does.Writes;
      }
    });
  }

  void visit(Block &B) {
    std::vector<Op *> Ops = B.snapshot();
    for (Op *O : Ops)
      for (Block *Inner : O->Regions)
        visit(*Inner);
    for (int64_t Bytes = WidestVector; Bytes >= 4; Bytes /= 2)
      for (Op *O : Ops)
        if (suits(*O))
          join(*O, Bytes);
  }

private:
  bool suits(Op &O) const {
    bool IsSum =
        O.is(Opcode::Accumulate) && O.kind<Sharing>() == Sharing::Scattered;
    if (Done.contains(&O) || O.IsVolatile ||
        !(IsSum ? JoinsSums && accessedType(O) == O.module().realTy(32)
                : O.is(Opcode::Load) || O.is(Opcode::Store)))
      return false;
    const ObjectSet &Objects = Mem.targets(O.operand(0));
    return accessedType(O)->isReal() && Objects.count() == 1 &&
           Mem[Objects.find_first()].Kind == MemoryObject::Argument &&
           Mem[Objects.find_first()].Where == Space::Global &&
           !isByValue(Mem[Objects.find_first()].Root);
  }

  static bool isByValue(Value *Root) {
    return Root->Owner && Root->Owner->Of->Params[Root->position()].IsByValue;
  }

  /// Whether all of \p Lanes can be made where \p Meeting is.
  bool canMeet(llvm::ArrayRef<Op *> Lanes, Op &Meeting, bool MovesUp) {
    return llvm::all_of(Lanes, [&](Op *Lane) {
      for (Op *O = Lane; O && O != &Meeting;
           O = MovesUp ? O->previous() : O->next())
        if (!O->isPure() && !llvm::is_contained(Lanes, O) &&
            !(O->is(Opcode::Accumulate) && Lane->is(Opcode::Accumulate)) &&
            Elements.conflict(*Lane, *O))
          return false;
      return true;
    });
  }

  /// Joins \p First with those after it that lie in the same vector.
  void join(Op &First, int64_t Bytes) {
    constexpr unsigned Reach = 2000;
    const Type *Ty = accessedType(First);
    auto Size = static_cast<int64_t>(Ty->Size);
    Phase Start = alignmentOf(First.operand(0));
    if (Start.Align < Bytes || Bytes < 2 * Size || Start.Offset % Size)
      return;
    llvm::SmallVector<Op *, 8> Lanes(Bytes / Size);
    Op *Last = &First;
    unsigned Passed = 0;
    for (Op *O = &First;
         O && ++Passed < Reach && llvm::is_contained(Lanes, nullptr);
         O = O->next()) {
      if (O->Code != First.Code || !suits(*O) || accessedType(*O) != Ty)
        continue;
      int64_t At =
          Elements.distance(O->operand(0), First.operand(0)).value_or(Bytes) +
          Start.Offset % Bytes;
      if (At >= 0 && At < Bytes && At % Size == 0 && !Lanes[At / Size])
        Last = Lanes[At / Size] = O;
    }
    // A sum of three can add 0 to the fourth, if all updates of that are
    // atomic.
    bool Pads = First.is(Opcode::Accumulate) && Lanes.size() == 4 &&
                !Mem.targets(First.operand(0)).intersects(Examined) &&
                llvm::all_of(Lanes, [](Op *O) {
                  return !O || O->operand(0)->definedBy(Opcode::Field);
                });
    bool Loads = First.is(Opcode::Load);
    if (llvm::count(Lanes, nullptr) > Pads ||
        !canMeet(Lanes, Loads ? First : *Last, Loads))
      return;

    Module &M = First.module();
    Builder B(Loads ? &First : Last);
    Values Pointers;
    for (int64_t At = 0; At < Bytes; At += Size)
      Pointers.push_back(B.index(
          First.operand(0),
          M.constant(M.intTy(), (At - Start.Offset % Bytes) / Size), Ty));
    Op *Position = B.create(Opcode::Alloca);
    for (auto [Lane, Pointer] : llvm::zip_equal(Lanes, Pointers)) {
      if (!Lane)
        (Lane = B.create(Opcode::Accumulate, {Pointer, M.constant(Ty, 0)}))
            ->setKind(Sharing::Scattered);
      Lane->setOperand(0, Pointer);
      Lane->IsJoined = Pointer != Pointers.back();
      Done.insert(Lane);
    }
    for (Op *Lane : Lanes)
      Lane->moveBefore(Position);
    Position->erase();
  }

  PointsTo Mem;
  Overlap Elements{Mem};
  ObjectSet Examined;
  llvm::DenseSet<Op *> Done;
  bool JoinsSums;
};

} // namespace

void joinVectors(Function &Kernel, bool JoinsSums) {
  if (Kernel.HasDistinctArguments)
    Vectoriser(Kernel, JoinsSums).visit(*Kernel.Body);
}

} // namespace clad
