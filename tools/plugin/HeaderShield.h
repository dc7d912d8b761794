//===- HeaderShield.h - Hides the user's macros from our headers ----------===//

#ifndef CLAD_PLUGIN_HEADERSHIELD_H
#define CLAD_PLUGIN_HEADERSHIELD_H

#include "clang/Basic/SourceLocation.h"

namespace clang {
class Preprocessor;
} // namespace clang

namespace clad::plugin {

/// Whether \p Path is that of one of our headers.
bool isOurs(llvm::StringRef Path);

/// From now on, macros such as `N` or `min` are undefined while a header of
/// Clad's is read, with all that it includes, and are back after it. \p Here is
/// where the preprocessor is, if it has started.
void shieldHeaders(clang::Preprocessor &PP, clang::SourceLocation Here = {});

} // namespace clad::plugin

#endif // CLAD_PLUGIN_HEADERSHIELD_H
