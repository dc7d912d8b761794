//===- Inputs.h - Differentiation by single numbers -----------------------===//
//
// A request such as `differentiate(f, "a[1]")` names numbers in memory whose
// extent is unknown, so no tangent buffer can be made for it. The program is
// instead given a new parameter `t`, and made to see `a[1] + t`. It is
// differentiated by `t`, which is then replaced with 0.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_INPUTS_H
#define CLAD_DIFFERENTIATOR_INPUTS_H

#include "IR/Builder.h"
#include "Support/Diagnostics.h"

namespace clad {

/// A number, or several in a row, that a function is given.
struct Input {
  unsigned Parameter;
  /// The offset and type of each pointer that is loaded on the way, and then of
  /// the first number. It is empty if the parameter itself is the number.
  llvm::SmallVector<std::pair<int64_t, const ir::Type *>, 2> Path;
  uint64_t Count = 1;
};

/// Builds what is added to a number of type `Ty`. `Number` counts through all
/// inputs, and `Extra` are the new parameters as this function knows them.
using Perturbation = llvm::function_ref<ir::Value *(
    ir::Builder &B, llvm::ArrayRef<ir::Value *> Extra, ir::Value *Number,
    const ir::Type *Ty)>;

/// Makes \p Entry see each of \p Inputs with \p Delta added to it, which is
/// computed from the parameters \p Extra.
void perturbInputs(ir::Function &Entry, llvm::ArrayRef<Input> Inputs,
                   llvm::ArrayRef<ir::Value *> Extra, Perturbation Delta,
                   Diagnostics &Diags);

/// Makes each block that the host function \p Entry allocates for its caller
/// look like the caller's own memory. Its tangent is then found from its
/// address, as the caller has no tangent to keep a shadow in.
void disownEscapingBlocks(ir::Function &Entry);

/// Passes \p Shared, which the start of \p Entry knows, to all that it calls.
/// Returns what stands for them in each function.
llvm::DenseMap<ir::Function *, ir::Values>
passEverywhere(ir::Function &Entry, llvm::ArrayRef<ir::Value *> Shared);

/// Makes the uses of the result of \p O see what \p Change makes of it.
void changeResult(
    ir::Op &O,
    llvm::function_ref<ir::Value *(ir::Builder &, ir::Value *)> Change);

/// The same for a parameter. \p B must insert before its first use.
void changeParameter(
    ir::Builder &B, ir::Value *Param,
    llvm::function_ref<ir::Value *(ir::Builder &, ir::Value *)> Change);

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_INPUTS_H
