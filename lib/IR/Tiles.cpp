//===- Tiles.cpp - Matrices that the lanes of a warp share ----------------===//

#include "IR/Tiles.h"

#include "llvm/ADT/STLExtras.h"

namespace clad::ir {

static constexpr size_t DataOfTile = 3;

llvm::SmallVector<Tile, 2> operandTiles(const Op &O) {
  llvm::SmallVector<Tile, 2> Tiles;
  unsigned Next = 0;
  for (size_t I = 0; I < O.Data.size(); I += DataOfTile) {
    Tile &T = Tiles.emplace_back(
        Tile{{}, O.Data[I], O.Data[I + 1], O.Data[I + 2] != 0});
    for (int64_t J = 0; J < T.Rows * T.Columns; J += WarpSize)
      T.Elements.push_back(O.operand(Next++));
  }
  return Tiles;
}

bool hasTileShapes(const Op &O) {
  bool IsProduct = O.kind<TileKind>() != TileKind::Transpose;
  llvm::ArrayRef<int64_t> Data = O.Data;
  if (Data.size() != DataOfTile * (1 + IsProduct) ||
      llvm::any_of(Data, [](int64_t N) { return N < 0 || N > WarpSize; }))
    return false;
  llvm::ArrayRef<int64_t> Last = Data.take_back(DataOfTile);
  return Last[1] == Data[1] &&
         O.numOperands() * WarpSize ==
             (Data[0] + (IsProduct ? Last[0] : 0)) * Data[1] &&
         static_cast<int64_t>(O.Results.size()) * WarpSize ==
             Data[0] * (IsProduct ? Last[0] : Data[1]);
}

/// Gives \p Result its elements.
static Tile create(Builder &B, TileKind Kind, llvm::ArrayRef<Tile> Operands,
                   Tile Result) {
  Op *O = B.create(Opcode::Tiles);
  O->setKind(Kind);
  for (const Tile &T : Operands) {
    O->Data.append({T.Rows, T.Columns, T.IsDerivative});
    for (Value *V : T.Elements)
      O->addOperand(V);
  }
  for (int64_t I = 0; I < Result.Rows * Result.Columns; I += WarpSize)
    Result.Elements.push_back(O->addResult(B.module().realTy(32)));
  return Result;
}

Tile multiply(Builder &B, const Tile &Left, const Tile &Right) {
  bool IsDerivative = Left.IsDerivative || Right.IsDerivative;
  return create(B, IsDerivative ? TileKind::GatedProduct : TileKind::Product,
                {Left, Right}, {{}, Left.Rows, Right.Rows, IsDerivative});
}

Tile transpose(Builder &B, const Tile &From) {
  return create(B, TileKind::Transpose, From,
                {{}, From.Columns, From.Rows, From.IsDerivative});
}

bool usesTiles(Function &Entry) {
  return Entry.any([](Op &O) { return O.is(Opcode::Tiles); });
}

} // namespace clad::ir
