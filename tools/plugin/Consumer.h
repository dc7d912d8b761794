//===- Consumer.h - Serves the requests of one file -----------------------===//

#ifndef CLAD_PLUGIN_CONSUMER_H
#define CLAD_PLUGIN_CONSUMER_H

#include "Support/Options.h"

#include <memory>

namespace clang {
class ASTConsumer;
class CompilerInstance;
} // namespace clang

namespace clad::plugin {

struct Settings {
  Options Passes;
  bool DumpsGradients = false, DumpsGradientTrees = false;
  bool DumpsSources = false, DumpsSourceTrees = false;
  bool WritesSourceFile = false, GivesHints = false;
};

/// Must be called before the main file is entered.
std::unique_ptr<clang::ASTConsumer> createConsumer(clang::CompilerInstance &CI,
                                                   const Settings &Chosen);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_CONSUMER_H
