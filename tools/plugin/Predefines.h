//===- Predefines.h - Adds to what Clang knows of CUDA --------------------===//

#ifndef CLAD_TOOLS_PLUGIN_PREDEFINES_H
#define CLAD_TOOLS_PLUGIN_PREDEFINES_H

#include <string>

namespace clang {
class Preprocessor;
} // namespace clang

namespace clad::plugin {

/// Has \p PP read \p Text after the -include of CUDA's headers, and before any
/// of the user's.
void predefineAfterCuda(clang::Preprocessor &PP, const std::string &Text);

/// Defines the cache hints and the atomics that nvcc has and Clang lacks.
void defineNvccBuiltins(clang::Preprocessor &PP);

} // namespace clad::plugin

#endif // CLAD_TOOLS_PLUGIN_PREDEFINES_H
