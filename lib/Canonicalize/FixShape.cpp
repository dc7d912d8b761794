//===- FixShape.cpp - Specialises a kernel to the shape of its launches ---===//

#include "Analysis/Injectivity.h"
#include "Canonicalize/Passes.h"
#include "IR/Tiles.h"
#include "Schedule/Variants.h"

#include "llvm/ADT/Sequence.h"

namespace clad {
using namespace ir;

/// What the variable \p Number is multiplied by in \p P.
static Polynomial strideOf(const Polynomial &P, unsigned Number) {
  Polynomial Stride;
  for (const auto &[Term, Coefficient] : P.Terms) {
    Polynomial::Monomial Rest = Term;
    llvm::erase(Rest, Number);
    if (Rest.size() + 1 == Term.size())
      Stride.addTerm(Rest, Coefficient);
  }
  return Stride;
}

BlockShape guessBlockShape(Function &Kernel) {
  constexpr int64_t LargestBlock = 1024;
  Indices Index(Kernel);
  // Of `blockIdx.x * N + threadIdx.x`, and else of `tile[threadIdx.x]`.
  BlockShape ByGrid = {}, ByTile = {};
  auto Agree = [](int64_t &Extent, int64_t Seen) {
    Extent = !Extent || Extent == Seen ? Seen : -1;
  };
  Kernel.Body->walk([&](Op &O) {
    if (!O.is(Opcode::Add) && !O.is(Opcode::Index))
      return;
    Value *Number = O.is(Opcode::Add) ? O.result() : O.operand(1);
    if (!Number->Ty->isInt())
      return;
    Polynomial P = Index.expand(Number);
    for (unsigned Axis = 0; Axis < 3; ++Axis) {
      std::optional<Polynomial> Ratio =
          strideOf(P, Axis + 3).dividedBy(strideOf(P, Axis));

      if (int64_t Extent = Ratio ? Ratio->asConstant().value_or(0) : 0;
          Extent > 1)
        Agree(ByGrid[Axis], Extent);
      if (!O.is(Opcode::Index) || !(P == Polynomial::variable(Axis)))
        continue;
      Value *Array = O.operand(0);
      Global *Var = decompose(Array).Root->Var;
      while (Array->definedBy(Opcode::Index) && Array->Def->operand(1)->is(0) &&
             !Array->Ty->Element->isArray())
        Array = Array->Def->operand(0);
      const Type *Ty = Array->Ty->Element;
      if (Var && Var->Where == Space::Shared && !Var->IsDynamic &&
          Ty->isArray() && Ty->Element == O.Ty && !O.parentOp())
        Agree(ByTile[Axis], static_cast<int64_t>(Ty->Size / O.Ty->Size));
    }
  });
  BlockShape Shape = {};
  int64_t Threads = 1;
  for (unsigned Axis = 0; Axis < 3; ++Axis) {
    Shape[Axis] = std::clamp<int64_t>(
        ByGrid[Axis] ? ByGrid[Axis] : ByTile[Axis], 0, LargestBlock + 1);
    if (!Index.isUsed(Axis))
      Shape[Axis] = 1;
    Threads *= std::max<int64_t>(Shape[Axis], 1);
  }
  return Threads <= LargestBlock ? Shape : BlockShape();
}

std::array<int64_t, 6> findUnusedAxes(Function &Kernel) {
  constexpr unsigned AlongX = 01111, AllAxes = 07;
  // For the sums and products of Geometry alone, a bit for each that they have.
  llvm::DenseMap<Value *, unsigned> Parts;
  std::vector<unsigned> Used;
  Kernel.Body->walk([&](Op &O) {
    Values Operands = O.operands();
    bool IsOfGeometry =
        (O.is(Opcode::Add) || O.is(Opcode::Mul) || O.is(Opcode::Convert)) &&
        llvm::all_of(Operands, [&](Value *V) { return Parts.contains(V); });
    unsigned All = O.is(Opcode::Geometry) ? 1U << O.Imm : 0;
    for (Value *V : Operands) {
      All |= Parts.lookup(V);
      if (!IsOfGeometry && Parts.contains(V))
        Used.push_back(Parts[V]);
    }
    if (IsOfGeometry || O.is(Opcode::Geometry))
      Parts[O.result()] = All;
  });
  std::array<int64_t, 6> Shape = {};
  if (llvm::none_of(Used, [](unsigned Bits) { return (Bits & ~AlongX) == 0; }))
    return Shape;
  for (unsigned First : {0, 3}) {
    auto HasAll = [&](unsigned Bits) {
      return (Bits >> First & AllAxes) == AllAxes;
    };
    if (llvm::any_of(Used, HasAll) && llvm::all_of(Used, [&](unsigned Bits) {
          return HasAll(Bits) || (Bits >> First & AllAxes) <= 1;
        }))
      Shape[First + 1] = Shape[First + 2] = 1;
  }
  return Shape;
}

bool assumeWholeWarps(Function &Kernel, LaunchConditions &Needs) {
  if (!usesTiles(Kernel))
    return false;
  AccessModel Model(Kernel);
  auto Thread = [](unsigned Axis) { return Polynomial::variable(Axis); };
  const Polynomial Lane = Model.Index.remainder(
      Thread(0) + extentOf(0) * (Thread(1) + extentOf(1) * Thread(2)),
      WarpSize);
  llvm::SmallVector<Op *> Lanes;
  Kernel.Body->walk([&](Op &O) {
    if (O.isPure() && O.numOperands() == 2 && O.result()->Ty->isInt() &&
        Model.Index.expand(O.result()) == Lane)
      Lanes.push_back(&O);
  });
  auto CountsWarpsAlong = [&](unsigned Axis) {
    return llvm::any_of(llvm::seq(Model.Index.size()), [&](unsigned Number) {
      const IndexVariable &V = Model.Index[Number];
      return V.Kind == IndexVariable::Quotient && V.Dividend.uses(0) &&
             V.Dividend.uses(Axis) && V.Divisor.dividedBy(WarpSize);
    });
  };
  bool HasWarpsInRow = CountsWarpsAlong(0), Flattens = CountsWarpsAlong(1);
  Condition Whole =
      Flattens ? Model.condition(detail::plan::equal, extentOf(2), 1)
               : Model.condition(HasWarpsInRow ? detail::plan::divisible
                                               : detail::plan::equal,
                                 extentOf(0), WarpSize);
  if (CountsWarpsAlong(2) || !Needs.add({Whole}, Model.Code))
    return false;
  for (Op *O : Lanes) {
    Builder B(O);
    Value *Place = B.geometry(Geometry::ThreadX);
    if (Flattens)
      Place = B.add(Place, B.mul(B.geometry(Geometry::ThreadY),
                                 B.geometry(Geometry::BlockDimX)));
    if (HasWarpsInRow)
      Place = B.binary(Opcode::Rem, Place, B.constantLike(Place, WarpSize));
    O->replaceWith(B.convert(Place, O->result()->Ty));
  }
  return true;
}

void fixShape(Function &Kernel, llvm::ArrayRef<int64_t> Shape) {
  constexpr auto FirstExtent = static_cast<int64_t>(Geometry::BlockDimX);
  constexpr int64_t LargestBlock = 1024;
  Kernel.walkAll([&](Op &O) {
    if (!O.is(Opcode::Geometry))
      return;
    bool IsExtent = O.Imm >= FirstExtent;
    int64_t Extent = Shape[O.Imm % FirstExtent];
    if (IsExtent ? Extent != 0 : Extent == 1)
      O.replaceWith(O.module().constant(O.result()->Ty, IsExtent ? Extent : 0));
  });
  int64_t Threads = Shape[0] * Shape[1] * Shape[2];
  if (Threads > 0 && Threads <= LargestBlock)
    Kernel.MaxThreads = Threads;
}

} // namespace clad
