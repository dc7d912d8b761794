//===- OneThread.h - The integers of one thread of a known block ----------===//

#ifndef CLAD_ANALYSIS_ONETHREAD_H
#define CLAD_ANALYSIS_ONETHREAD_H

#include "IR/IR.h"

#include <array>

namespace clad {

/// The extents of a block along x, y and z.
using BlockShape = std::array<int64_t, 3>;

/// Computes, exactly, what depends only on constants, the shape of the block
/// and a thread's place in it. A pointer into a variable is its offset.
class OneThread {
public:
  OneThread(const BlockShape &Shape, int64_t Rank) : Shape(Shape), Rank(Rank) {}

  std::optional<int64_t> valueOf(ir::Value *V);
  /// Calls \p Visit in each iteration of the short loop \p L, with its values
  /// known. Returns false if that does, or if the iterations cannot be told.
  bool forEachIteration(ir::Op &L, llvm::function_ref<bool()> Visit);

private:
  std::optional<int64_t> compute(ir::Value *V);

  BlockShape Shape;
  int64_t Rank;
  llvm::DenseMap<ir::Value *, std::optional<int64_t>> Known;
};

/// The pure operation \p O on two integers or pointers, in 64 signed bits.
std::optional<int64_t> applyBinary(const ir::Op &O, int64_t A, int64_t B);

} // namespace clad

#endif // CLAD_ANALYSIS_ONETHREAD_H
