//===- Control.h - Facts about branches and loops -------------------------===//

#ifndef CLAD_ANALYSIS_CONTROL_H
#define CLAD_ANALYSIS_CONTROL_H

#include "IR/Builder.h"

#include "llvm/ADT/MapVector.h"

namespace clad {

/// Bools whose values are known.
using Facts = llvm::SmallMapVector<ir::Value *, bool, 8>;

/// Adds that \p Condition is \p Truth, and what follows for its parts.
void assume(ir::Value *Condition, bool Truth, Facts &Known);
/// What the enclosing branches say whenever \p O runs.
Facts factsAt(const ir::Op &O);
/// The comparison that holds between integers when \p Code does not.
ir::Opcode negated(ir::Opcode Code);
/// The comparison that holds when the operands of \p Code trade places.
ir::Opcode swapped(ir::Opcode Code);

/// Whether a loop that goes on while \p Test holds counts upwards.
bool isUpward(ir::Opcode Test);
/// Whether the whole block, at least, meets at \p O.
bool isBlockBarrier(const ir::Op &O);

/// Whether \p O is pure and cannot trap, so that it may run where it did not.
bool isSpeculatable(const ir::Op &O);
bool isInLoop(const ir::Op &O);
/// The innermost loop around \p O, if any.
ir::Op *loopAround(const ir::Op &O);
ir::Op *outermostLoop(const ir::Op &O);

/// Whether \p V is defined outside the regions of \p O.
bool isInvariant(ir::Value *V, const ir::Op &O);
/// Moves the speculatable operations that \p V is made of to before \p
/// Position, if that is all that it takes to make \p V visible there.
bool hoistBefore(ir::Value *V, ir::Op &Position);

/// A carried value with a closed form: each iteration applies the same step to
/// it.
struct Induction {
  /// Add, Sub, Index (a pointer), Shl, Shr, or Div (by 1 << Step).
  ir::Opcode Code;
  ir::Value *Step;
  const ir::Type *Element = nullptr; ///< For Index.
  /// Whether the last iteration takes the step too, as it need not before a
  /// `break`.
  bool IsUnconditional = true;

  /// The value at the start of iteration number \p Iteration.
  ir::Value *at(ir::Builder &B, ir::Value *Initial, ir::Value *Iteration) const;
};
std::optional<Induction> inductionOf(ir::Op &L, unsigned Carried);

/// A comparison that a carried value of a While passes in every iteration but
/// perhaps the first.
struct CounterTest {
  unsigned Carried;
  ir::Opcode Test;
  ir::Value *Bound;
};
llvm::SmallVector<CounterTest> counterTestsOf(ir::Op &While);

/// How often the For \p L runs, if that is a constant.
std::optional<uint64_t> constantIterations(ir::Op &L);
/// A bound on how often the loop \p L runs, if a small one can be proved.
std::optional<uint64_t> maxIterations(ir::Op &L);
/// The number of operations in \p B, nested ones included.
unsigned sizeOf(ir::Block &B);

/// Builds how often \p For runs, with its bounds taken through \p Map.
ir::Value *iterationsOf(ir::Builder &B, ir::Op &For,
                        const ir::ValueMap &Map = ir::ValueMap());
/// Builds the variable of \p For in iteration \p Iteration, given its first
/// value.
ir::Value *variableAt(ir::Builder &B, ir::Op &For, ir::Value *First,
                      ir::Value *Iteration);

} // namespace clad

#endif // CLAD_ANALYSIS_CONTROL_H
