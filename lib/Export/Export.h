//===- Export.h - Writes derivatives as source for other compilers --------===//
//
// Kernels and device functions come from the device pass, which sees them as
// they run. It writes a whole file of them. The host pass reads them back from
// there, and writes the file again with its own part.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_EXPORT_EXPORT_H
#define CLAD_EXPORT_EXPORT_H

#include "llvm/ADT/StringRef.h"

#include <memory>
#include <string>

namespace clang {
class CompilerInstance;
} // namespace clang

namespace clad::frontend {
class Program;
struct Entry;
struct Selection;
} // namespace clad::frontend

namespace clad::exporter {

using frontend::Entry;
using frontend::Selection;

class Exporter {
public:
  /// Must be called before the main file is entered. \p Path may be a folder,
  /// `-`, or empty for the default. With \p IncludesRuntime, our headers are
  /// included and not copied.
  static std::unique_ptr<Exporter> create(clang::CompilerInstance &CI,
                                          llvm::StringRef Path,
                                          bool IncludesRuntime);
  virtual ~Exporter() = default;

  /// Takes a request that has been lowered to \p P, and not yet differentiated.
  virtual void begin(const Entry &E, frontend::Program &P) = 0;
  /// Takes the definitions that this pass has made for that request.
  virtual void add(const Entry &E, frontend::Program &P,
                   const Selection &Chosen, const std::string &Definitions,
                   bool IsProgram) = 0;
  /// Writes the file, when all of the translation unit has been parsed.
  virtual void finish() = 0;
};

} // namespace clad::exporter

#endif // CLAD_EXPORT_EXPORT_H
