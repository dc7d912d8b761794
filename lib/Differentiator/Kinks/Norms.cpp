//===- Norms.cpp - Finds the roots that are lengths -----------------------===//
//
// A length has a kink at 0, where it gets the slope 0 as `fabs` does. The chain
// rule would multiply the infinite slope of the root by that of the squares,
// which is 0. The squares may be summed far from the root, even by another
// kernel. So a root keeps its infinite slope only where its operand can be seen
// not to be such a sum.
//
//===----------------------------------------------------------------------===//

#include "Differentiator/Kinks/Kinks.h"

#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"
#include "Differentiator/Inputs.h"
#include "IR/Slopes.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

bool isRoot(const Op &O) {
  if (!isMath(O, {"pow"}))
    return isMath(O, {"sqrt", "cbrt"});
  Value *Power = O.operand(1);
  return !Power->isConstant() || (Power->Real > 0 && Power->Real < 1);
}

class Squares {
public:
  Squares(Function &Entry, bool IsStep) : Mem(Entry), IsStep(IsStep) {
    Entry.walkAll([&](Op &O) {
      forEachEdge(O,
                  [&](Value *From, Value *To) { Edges[To].push_back(From); });
    });
  }

  bool mayReach(Value *V) const {
    return llvm::any_of(sourcesOf(V), [&](Value *Source) {
      return Source->Def && maySquare(*Source->Def);
    });
  }

private:
  /// \p V and all the reals from which it is computed.
  llvm::DenseSet<Value *> sourcesOf(Value *V) const {
    constexpr unsigned MostSources = 512;
    llvm::DenseSet<Value *> Found;
    for (Values Pending = {V};
         !Pending.empty() && Found.size() < MostSources;) {
      Value *Next = Pending.pop_back_val();
      if (!Next->Ty->isReal() || Next->isConstant() ||
          !Found.insert(Next).second)
        continue;
      Pending.append(Edges.lookup(Next));
      if (Next->Def && Next->Def->Regions.empty())
        Pending.append(Next->Def->operands());
    }
    return Found;
  }

  /// The same, where an array stands for its elements.
  llvm::DenseSet<Value *> originsOf(Value *V) const {
    llvm::DenseSet<Value *> Found;
    for (Value *Source : sourcesOf(V))
      Found.insert(Source->definedBy(Opcode::Load)
                       ? decompose(Source->Def->operand(0)).Root
                       : Source);
    return Found;
  }

  bool maySquare(Op &O) const {
    if (O.is(Opcode::Load))
      return IsStep || Mem.targets(O.operand(0)).intersects(Mem.total().Writes);
    if (O.is(Opcode::Mul) || isMath(O, {"mul", "fma"})) {
      llvm::DenseSet<Value *> Left = originsOf(O.operand(0));
      return llvm::any_of(originsOf(O.operand(1)),
                          [&](Value *V) { return Left.contains(V); });
    }
    // What is never negative is flat wherever it is smooth and 0.
    return O.isOpaque() ||
           isMath(O, {"pow", "fabs", "fmax", "choose", "hypot", "cos", "cosh"});
  }

  PointsTo Mem;
  bool IsStep;
  llvm::DenseMap<Value *, Values> Edges;
};

} // namespace

void flattenNorms(Function &Entry, bool IsStep) {
  if (!Entry.any(isRoot))
    return;
  Squares Sums(Entry, IsStep);
  std::vector<Op *> Norms;
  Entry.walkAll([&](Op &O) {
    if (isRoot(O) && Sums.mayReach(O.operand(0)))
      Norms.push_back(&O);
    // The body of a parallel loop comes here twice.
    if (O.is(Opcode::Detach))
      llvm::erase(Norms, O.operand(0)->Def);
  });
  for (Op *O : Norms)
    changeResult(*O, [&](Builder &B, Value *Length) {
      Value *Zero = B.constantLike(Length, 0);
      Value *IsFlat = B.binary(Opcode::Eq, Length, Zero);
      if (O->Text == "pow")
        IsFlat = B.both(IsFlat, B.binary(Opcode::Lt, O->operand(1),
                                         B.constantLike(Length, 1)));
      return withSlopeOf(B, Length, B.select(IsFlat, Zero, Length));
    });
}

} // namespace clad
