//===- Interject.h - Parses generated text in the middle of a file --------===//

#ifndef CLAD_PLUGIN_INTERJECT_H
#define CLAD_PLUGIN_INTERJECT_H

#include "llvm/ADT/StringRef.h"

namespace clang {
class Sema;
} // namespace clang

namespace clad::plugin {

/// Whether the parser is between two declarations of the global scope.
bool canInterject(clang::Sema &S);

/// Has the parser read the declarations in \p Text there, without macros or
/// directives, and then go on where it was.
void interject(llvm::StringRef Text, clang::Sema &S);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_INTERJECT_H
