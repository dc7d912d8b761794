//===- Cost.h - What operations cost on a GPU -----------------------------===//

#ifndef CLAD_ANALYSIS_COST_H
#define CLAD_ANALYSIS_COST_H

#include "IR/IR.h"

namespace clad {

/// Roughly how many instructions \p O takes, without what it holds.
unsigned ownCost(const ir::Op &O);
/// The same with what it holds. Both branches count, and every iteration.
double costOf(ir::Op &O);
double costOf(ir::Block &B);
/// A guess at how often the loop \p L runs.
double likelyIterations(ir::Op &L);
/// A guess at how often \p O runs in a thread.
double frequencyOf(ir::Op &O);

/// What it costs to write a byte to the tape and read it back, in those units.
constexpr unsigned TapeCostPerByte = 8;

} // namespace clad

#endif // CLAD_ANALYSIS_COST_H
