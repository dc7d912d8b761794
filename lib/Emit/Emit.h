//===- Emit.h - A program as C++ ------------------------------------------===//

#ifndef CLAD_EMIT_EMIT_H
#define CLAD_EMIT_EMIT_H

#include "Analysis/LaunchFacts.h"
#include "Analysis/OneToOne.h"
#include "Emit/Expressions.h"

namespace clad::emit {

/// The definitions of \p Entry and its callees, whose names get \p Suffix. Adds
/// to \p Used the names that need using-declarations. The IR is of no further
/// use.
std::string definitionsOf(ir::Function &Entry, llvm::StringRef Suffix,
                          Helpers &Used);

/// A kernel with the signature of the gradient \p Kernel, and an empty body.
std::string stubOf(ir::Function &Kernel);

std::string usingDeclarations(const Helpers &Used);

/// The definition of the clad::detail::kernel_plan named \p Name.
std::string planOf(llvm::StringRef Name, ir::Function &Tuned,
                   ir::Function &General, const std::vector<bool> &Selected,
                   const LaunchFacts &Facts, const LaunchConditions &Conditions,
                   const Indices &Index);

} // namespace clad::emit

#endif // CLAD_EMIT_EMIT_H
