//===- Consumer.h - Serves the requests of one file -----------------------===//

#ifndef CLAD_PLUGIN_CONSUMER_H
#define CLAD_PLUGIN_CONSUMER_H

#include "Support/Options.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace clang {
class ASTConsumer;
class CompilerInstance;
} // namespace clang

namespace clad::plugin {

struct Settings {
  Options Passes;
  bool DumpsGradients = false, DumpsGradientTrees = false;
  bool DumpsSources = false, DumpsSourceTrees = false;
  bool GivesHints = false;
  /// Whether Clang makes debug information.
  bool HasLineTable = false;
  /// Whether an export includes the runtime's headers, and does not copy them.
  bool IncludesRuntime = false;
  /// The variable whose function is to be described; see Signature.h.
  std::string Described;
  /// Where the exported source goes; empty for the default.
  std::optional<std::string> SourceFile;
  std::vector<std::string> BitcodeFiles;
  /// The sources and compilation databases of the rest of the program.
  std::vector<std::string> OtherFiles;
  /// Where to list those that are needed, in place of serving the requests.
  std::string FileList;
};

/// Must be called before the main file is entered.
std::unique_ptr<clang::ASTConsumer> createConsumer(clang::CompilerInstance &CI,
                                                   const Settings &Chosen);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_CONSUMER_H
