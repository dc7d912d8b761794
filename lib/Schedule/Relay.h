//===- Relay.h - Values that each thread leaves for a second launch -------===//
//
// The launcher provides the memory. A thread's values are cut into pieces of up
// to 16 bytes, and the same piece of all threads lies together, by their place
// in the grid.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_SCHEDULE_RELAY_H
#define CLAD_SCHEDULE_RELAY_H

#include "Canonicalize/Slice.h"

namespace clad {

class Relay {
public:
  /// Gives a variable of a polynomial.
  using Leaves = llvm::function_ref<ir::Value *(unsigned)>;

  explicit Relay(const Indices &Index);

  /// Whether \p V is a real that a thread computes at most once.
  static bool canCarry(ir::Value *V);
  /// Gives each of \p Carried a place.
  void layOut(llvm::ArrayRef<ir::Value *> Carried);
  /// For each thread.
  int64_t bytes() const { return Bytes; }

  /// Builds the address of \p V for the thread with the number \p Of.
  ir::Value *addressOf(ir::Builder &B, ir::Value *V, const Polynomial &Of,
                       Leaves Leaf) const;
  /// Has each thread end by storing what \p InKernel gives for each value, or 0
  /// if it has not computed that.
  void store(ir::Function &Kernel,
             llvm::function_ref<ir::Value *(ir::Value *)> InKernel) const;

  /// The number of a thread. An axis that the kernel does not read must have an
  /// extent of 1.
  Polynomial Thread = 0;

private:
  const Indices &Index;
  Polynomial Threads = 1;
  llvm::MapVector<ir::Value *, int64_t> Offsets;
  int64_t Bytes = 0, Piece = 0;
};

} // namespace clad

#endif // CLAD_SCHEDULE_RELAY_H
