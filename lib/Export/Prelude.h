//===- Prelude.h - What stands before the derivatives in an export --------===//

#ifndef CLAD_EXPORT_PRELUDE_H
#define CLAD_EXPORT_PRELUDE_H

#include "Export/Needs.h"

namespace clang {
class CompilerInstance;
} // namespace clang

namespace clad::exporter {

/// The runtime, and the user's declarations. NVRTC sees only those of
/// \p Device. Headers beside the main file are named from \p Folder.
std::string preludeOf(const Needs &Device, const Needs &All, Outline &File,
                      const Preprocessing &Seen, llvm::StringRef Folder,
                      clang::CompilerInstance &CI, bool IncludesRuntime);

} // namespace clad::exporter

#endif // CLAD_EXPORT_PRELUDE_H
