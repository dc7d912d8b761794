//===- Bitcode.h - Links functions that other compilers have made ---------===//

#ifndef CLAD_PLUGIN_BITCODE_H
#define CLAD_PLUGIN_BITCODE_H

#include "llvm/ADT/ArrayRef.h"

#include <memory>
#include <string>

namespace clang {
class ASTConsumer;
class CompilerInstance;
} // namespace clang

namespace clad::plugin {

/// Gives the functions that the file only declares their bodies from \p Files,
/// before any optimisation. Code for the host is adapted to the device.
std::unique_ptr<clang::ASTConsumer>
linkBitcode(clang::CompilerInstance &CI, llvm::ArrayRef<std::string> Files);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_BITCODE_H
