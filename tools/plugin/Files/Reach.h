//===- Reach.h - What requests need from other files ----------------------===//

#ifndef CLAD_PLUGIN_FILES_REACH_H
#define CLAD_PLUGIN_FILES_REACH_H

#include "Frontend/Program.h"

#include "llvm/ADT/StringSet.h"

namespace clad::plugin {

/// The symbols of the functions without a definition that \p Roots may call,
/// and of the types whose virtual methods they call.
llvm::StringSet<>
findWantedSymbols(llvm::ArrayRef<const clang::FunctionDecl *> Roots,
                  clang::ASTContext &Ctx);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_FILES_REACH_H
