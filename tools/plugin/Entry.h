//===- Entry.h - The C++ text that serves one request ---------------------===//

#ifndef CLAD_PLUGIN_ENTRY_H
#define CLAD_PLUGIN_ENTRY_H

#include "Consumer.h"
#include "Driver/Gradient.h"
#include "Export/Export.h"
#include "Frontend/Program.h"
#include "Frontend/Request.h"

#include "llvm/ADT/SmallPtrSet.h"

namespace clad::plugin {

using frontend::Entry;

/// What all the entries of a file share.
struct Session {
  clang::ASTContext &Ctx;
  const Settings &Chosen;
  frontend::Names &Spell;
  frontend::Compiler &Host;
  CompilerPass Side;
  /// Null unless the derivatives are exported.
  exporter::Exporter *Export = nullptr;
  /// The user's declarations of derivatives that have been given bodies.
  llvm::SmallPtrSet<const clang::Decl *, 4> Defined = {};
};

/// The gradient and the definition of the entry. Shows any errors.
std::string defineEntry(const Entry &E, Session &S);

/// The derivative of a constexpr function as another, `Name`, of the type
/// CladFunction::pointer. It is empty if there can be none, and shows no
/// errors.
std::string defineConstant(const frontend::Request &R, llvm::StringRef Name,
                           Session &S);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_ENTRY_H
