//===- Diagnostics.h - Messages for the user, free of Clang's types -------===//

#ifndef CLAD_SUPPORT_DIAGNOSTICS_H
#define CLAD_SUPPORT_DIAGNOSTICS_H

#include "IR/IR.h"

namespace clad {

enum class DiagLevel : uint8_t { Note, Remark, Warning, Error };

enum class Diag : uint8_t {
#define CLAD_DIAG(Name, Level, Text) Name,
#include "Support/Diagnostics.def"
};

struct Diagnostic {
  Diag Kind;
  DiagLevel Level;
  ir::Location Loc;
  std::string Message;
};

/// Collects messages. Whoever owns it shows them, with their call chains.
class Diagnostics {
public:
  /// Adds a message, unless the same one was given at the same place.
  void report(Diag Kind, ir::Location Loc, llvm::StringRef First = "",
              llvm::StringRef Second = "");
  /// Moves the messages of \p Other here.
  void take(Diagnostics &Other);
  bool hasErrors() const;
  llvm::ArrayRef<Diagnostic> all() const { return List; }

private:
  std::vector<Diagnostic> List;
};

} // namespace clad

#endif // CLAD_SUPPORT_DIAGNOSTICS_H
