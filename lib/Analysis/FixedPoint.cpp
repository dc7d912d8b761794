//===- FixedPoint.cpp - Sums of floating-point values that use integers ---===//

#include "Analysis/FixedPoint.h"

#include "Analysis/Activity.h"
#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// Whether \p O turns a number of the kind \p From into one of the kind \p To.
bool converts(const Op &O, Type::KindType From, Type::KindType To) {
  return (O.is(Opcode::Convert) || (O.is(Opcode::External) && O.IsPure)) &&
         O.numOperands() == 1 && O.operand(0)->Ty->Kind == From &&
         O.Results.size() == 1 && O.result()->Ty->Kind == To;
}

/// Whether \p V is a varied value times a scale, rounded or not.
bool isScaled(Value *V, const Activity &Act) {
  // A smaller constant rather makes a count or a bin.
  constexpr int LeastScale = 256;
  Op *O = V->Def;
  if (!O || !V->Ty->isReal() || !O->isPure() || O->is(Opcode::Detach))
    return false;
  if (O->is(Opcode::Mul) || O->is(Opcode::Div) ||
      (O->is(Opcode::Math) && O->numOperands() > 1))
    return Act.isVaried(V) && llvm::none_of(O->operands(), [&](Value *Factor) {
             return O->is(Opcode::Mul) && Factor->isConstant() &&
                    std::abs(Factor->Real) < LeastScale;
           });
  return llvm::any_of(O->operands(), [&](Value *Part) {
    return !Part->isConstant() && O->numOperands() <= 2 &&
           (O->numOperands() == 1 || O->operand(0)->isConstant() ||
            O->operand(1)->isConstant()) &&
           isScaled(Part, Act);
  });
}

/// Integers, and the objects that hold some.
struct Marks {
  llvm::DenseSet<Value *> Integers;
  ObjectSet Objects;
};

/// Extends \p Found to all that its integers are copied or added to, or to all
/// that they are made of.
void close(Marks &Found, llvm::ArrayRef<Op *> Ops, const PointsTo &Mem,
           bool Forwards) {
  for (bool Changed = true; std::exchange(Changed, false);) {
    auto Edge = [&](Value *From, Value *To) {
      if (!Forwards)
        std::swap(From, To);
      Changed |= To->Ty->isInt() && To->block() &&
                 Found.Integers.contains(From) &&
                 Found.Integers.insert(To).second;
    };
    auto Access = [&](Op &O, Value *V, bool IntoMemory) {
      const ObjectSet &Objects = Mem.targets(O.operand(0));
      if (IntoMemory && Found.Integers.contains(V))
        Changed |= Found.Objects |= Objects;
      else if (!IntoMemory && V->block() && Found.Objects.intersects(Objects))
        Changed |= Found.Integers.insert(V).second;
    };
    for (Op *O : Ops) {
      forEachEdge(*O, Edge);
      if (isAccess(*O) && accessedType(*O)->isInt()) {
        if (!O->Results.empty())
          Access(*O, O->result(), !Forwards);
        if (!O->is(Opcode::Load))
          Access(*O, O->operand(O->numOperands() - 1), Forwards);
      } else if (O->Results.size() == 1 && O->Regions.empty() &&
                 (O->isPure() || O->is(Opcode::Shuffle))) {
        for (Value *V : O->operands())
          Edge(V, O->result());
      }
    }
  }
}

/// Whether the addition \p O goes on with an earlier sum, or joins two
/// threads'.
bool accumulates(Op &O, const Marks &Terms) {
  if (O.is(Opcode::Atomic))
    return O.kind<AtomicKind>() <= AtomicKind::Sub &&
           Terms.Integers.contains(O.operand(1));
  // Narrower sums are counts, or positions on a grid.
  return (O.is(Opcode::Add) || O.is(Opcode::Sub)) &&
         O.result()->Ty->Size >= 8 &&
         llvm::all_of(O.operands(),
                      [&](Value *V) { return Terms.Integers.contains(V); }) &&
         llvm::any_of(O.operands(), [](Value *V) {
           V = stripConversions(V);
           return V->Owner || V->definedBy(Opcode::Load) ||
                  V->definedBy(Opcode::Shuffle);
         });
}

} // namespace

llvm::DenseSet<Op *> findFixedPointSums(llvm::ArrayRef<Op *> Ops,
                                        const PointsTo &Mem,
                                        const Activity &Act) {
  Marks Terms, Wanted;
  for (Op *O : Ops) {
    if (converts(*O, Type::Real, Type::Int) && isScaled(O->operand(0), Act))
      Terms.Integers.insert(O->result());
    if (converts(*O, Type::Int, Type::Real) && Act.isUseful(O->result()))
      Wanted.Integers.insert(O->operand(0));
  }
  llvm::DenseSet<Op *> Sums;
  if (Terms.Integers.empty() || Wanted.Integers.empty())
    return Sums;
  close(Terms, Ops, Mem, /*Forwards=*/true);
  close(Wanted, Ops, Mem, /*Forwards=*/false);
  for (Op *O : Ops)
    if (!O->IsCovered && accumulates(*O, Terms) &&
        Wanted.Integers.contains(O->is(Opcode::Atomic) ? O->operand(1)
                                                       : O->result()))
      Sums.insert(O);
  return Sums;
}

} // namespace clad
