//===- Programs.h - Finding and running other programs --------------------===//

#ifndef CLAD_LINK_PROGRAMS_H
#define CLAD_LINK_PROGRAMS_H

#include "Support/CompileCommands.h"

#include "llvm/ADT/Twine.h"

namespace clad::link {

[[noreturn]] void fail(const llvm::Twine &Why);

/// Ends the program if \p Command fails.
void run(const Words &Command);

/// The folder whose `bin` holds the program \p Name, with links followed.
std::string installationOf(llvm::StringRef Name);

} // namespace clad::link

#endif // CLAD_LINK_PROGRAMS_H
