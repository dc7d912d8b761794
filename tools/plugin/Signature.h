//===- Signature.h - Describes a function to the Python package -----------===//

#ifndef CLAD_PLUGIN_SIGNATURE_H
#define CLAD_PLUGIN_SIGNATURE_H

#include "clang/AST/ASTConsumer.h"

namespace clad::plugin {

/// Prints a line of JSON on the function to which the constant \p Variable
/// points: its parameters, its result, and the user's files that were read,
/// whose names are in hexadecimal as they need not be UTF-8.
std::unique_ptr<clang::ASTConsumer> describeFunction(llvm::StringRef Variable);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_SIGNATURE_H
