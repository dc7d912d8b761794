//===- Tiles.h - Matrices that the lanes of a warp share ------------------===//
//
// Each lane holds a 32nd of a tile, as floats, in the order of
// clad/Runtime/Device/TileProducts.cuh. CUDA demands that a whole warp comes to
// an operation on fragments, so none of these needs to be converged.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_TILES_H
#define CLAD_IR_TILES_H

#include "IR/Builder.h"

namespace clad::ir {

/// A lane's share of a matrix.
struct Tile {
  Values Elements;
  int64_t Rows, Columns;
  /// Otherwise each element must be a tf32.
  bool IsDerivative = false;
};

/// The operands of a Tiles operation: one to transpose, or two to multiply.
llvm::SmallVector<Tile, 2> operandTiles(const Op &O);
/// Whether \p O has the operands and results that its Data promises.
bool hasTileShapes(const Op &O);

/// `Left * transpose(Right)`
Tile multiply(Builder &B, const Tile &Left, const Tile &Right);
Tile transpose(Builder &B, const Tile &From);

bool usesTiles(Function &Entry);

} // namespace clad::ir

#endif // CLAD_IR_TILES_H
