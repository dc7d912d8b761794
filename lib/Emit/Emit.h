//===- Emit.h - A program as C++ ------------------------------------------===//

#ifndef CLAD_EMIT_EMIT_H
#define CLAD_EMIT_EMIT_H

#include "Analysis/Injectivity.h"
#include "Analysis/LaunchFacts.h"
#include "Emit/Expressions.h"
#include "Schedule/Variants.h"

namespace clad::emit {

/// The declarations that definitions rely on.
struct Preamble {
  Helpers Used;
  std::string Labels;

  std::string text() const;
};

/// The definitions of \p Entry and its callees, whose names get \p Suffix. The
/// IR is of no further use. A kernel that \p IsPrimal is launched as the user's
/// is: with its own bounds, and without a launch_context.
std::string definitionsOf(ir::Function &Entry, llvm::StringRef Suffix,
                          Preamble &Before, bool IsPrimal = false);

/// The variants that \p All lacks, with the signature of the gradient \p Kernel
/// and empty bodies.
std::string stubsOf(ir::Function &Kernel, const Variants &All);
/// The plan and the kernels of the gradient \p Name, as a
/// clad::detail::kernel_entry lists them.
std::string addressesOf(llvm::StringRef Name);

/// The definition of the clad::detail::kernel_plan named \p Name. \p Summary
/// follows its code.
std::string planOf(llvm::StringRef Name, const Variants &All,
                   const std::vector<bool> &Selected, const LaunchFacts &Facts,
                   llvm::ArrayRef<int64_t> Summary);
/// The same for a launched kernel that has no gradient.
std::string planOf(llvm::StringRef Name, const ByteRanges &Ranges,
                   llvm::ArrayRef<int64_t> Summary);

// Launched.cpp: what host programs and their kernels agree on.

/// Gives the kernel \p Name a symbol that does not depend on its parameters,
/// which only the device pass knows.
std::string labelOf(llvm::StringRef Label, llvm::StringRef Name);
/// A kernel with that symbol, which does nothing.
std::string emptyKernel(llvm::StringRef Label, llvm::StringRef Name);
/// What clad/Runtime/Host/Launched.cuh reads after the code of a plan.
std::vector<int64_t> summaryOf(const LaunchFacts &Facts,
                               const std::vector<bool> &Selected);
/// The clad::detail::launched_kernel for \p Kernel, whose gradient is \p Name.
std::string descriptorOf(ir::Function &Kernel, llvm::StringRef Name);
/// A function that tells a program of the device's \p Variables. It names the
/// plans of the kernels with these \p Labels, which keeps them in the binary.
std::string
declarerOf(llvm::ArrayRef<std::string> Labels,
           llvm::ArrayRef<std::pair<ir::Global *, int64_t>> Variables,
           bool IsForward);

} // namespace clad::emit

#endif // CLAD_EMIT_EMIT_H
