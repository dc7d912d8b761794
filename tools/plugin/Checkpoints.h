//===- Checkpoints.h - #pragma clad checkpoint loop -----------------------===//
//
// The pragma is only checked. Storage planning decides for every loop whether
// to compute its values again, and does so only where that is right.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_PLUGIN_CHECKPOINTS_H
#define CLAD_PLUGIN_CHECKPOINTS_H

#include "clang/Lex/Preprocessor.h"

namespace clad::plugin {

/// Whether \p Word and the next token are `checkpoint loop`. It becomes the
/// last token that was read.
bool readCheckpoint(clang::Preprocessor &PP, clang::Token &Word);

/// Whether a loop may begin after the directive that ends with the token at
/// \p Last. What a macro hides is given the benefit of the doubt.
bool precedesLoop(clang::Preprocessor &PP, clang::SourceLocation Last);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_CHECKPOINTS_H
