//===- Macros.h - Keeps generated text and the file's macros apart --------===//

#ifndef CLAD_PLUGIN_MACROS_H
#define CLAD_PLUGIN_MACROS_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace clang {
class Preprocessor;
} // namespace clang

namespace clad::plugin {

/// \p Text in a form that means the same whatever macros are defined. It undoes
/// those that collide with its names, and needs none of CUDA's, which a file
/// that has been preprocessed already has lost. It includes the runtime of host
/// programs if it uses that.
std::string shieldFromMacros(llvm::StringRef Text, clang::Preprocessor &PP);

/// Lets generated text use the names of `#pragma GCC poison`.
void liftPoison(clang::Preprocessor &PP);

/// Directives that include the stand-ins of the libraries that the file uses.
std::string includeStandIns(clang::Preprocessor &PP);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_MACROS_H
