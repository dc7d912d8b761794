//===- Flags.h - One command of Clang for several files -------------------===//

#ifndef CLAD_LINK_FLAGS_H
#define CLAD_LINK_FLAGS_H

#include "Support/CompileCommands.h"

namespace clad::link {

bool isByClang(const CompileCommand &Command);

/// The flags with which Clang compiles \p Files as \p Lead was compiled, by
/// whichever compiler. Each file keeps its own macros and folders.
Words flagsFor(const CompileCommand &Lead,
               llvm::ArrayRef<CompileCommand> Files);

} // namespace clad::link

#endif // CLAD_LINK_FLAGS_H
