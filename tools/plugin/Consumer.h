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
  /// Where the exported source goes; empty for the default.
  std::optional<std::string> SourceFile;
  std::vector<std::string> BitcodeFiles;
};

/// Must be called before the main file is entered.
std::unique_ptr<clang::ASTConsumer> createConsumer(clang::CompilerInstance &CI,
                                                   const Settings &Chosen);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_CONSUMER_H
