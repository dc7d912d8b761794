//===- LeanRuntime.h - Spends little time on the launcher's code ----------===//

#ifndef CLAD_PLUGIN_LEANRUNTIME_H
#define CLAD_PLUGIN_LEANRUNTIME_H

#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"

namespace clad::plugin {

/// The host's side of the CUDA runtime is compiled with every file, and would
/// take longer than most kernels. So the device pass skips its bodies, and the
/// host pass optimises them for size. Templates are not skipped, and only they
/// may name a kernel.
std::unique_ptr<clang::ASTConsumer> trimRuntime(clang::CompilerInstance &CI);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_LEANRUNTIME_H
