//===- ManagedLowering.h - Gives __managed__ variables their memory -------===//

#ifndef CLAD_PLUGIN_MANAGEDLOWERING_H
#define CLAD_PLUGIN_MANAGEDLOWERING_H

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace llvm {
class PassBuilder;
} // namespace llvm

namespace clad::plugin {

/// Marks a `__device__` variable that was declared `__managed__`.
constexpr llvm::StringLiteral ManagedAnnotation = "clad_managed";

struct ManagedUnit {
  /// With -fgpu-rdc.
  bool IsRelocatable = false;
  /// The symbols of those that other files define, which have no annotation.
  std::vector<std::string> External = {};
};

/// Starts the pipeline with a pass that turns the variables that have
/// ManagedAnnotation into managed memory, in a host or a device module.
void lowerManagedVariables(llvm::PassBuilder &Builder, const ManagedUnit &Unit);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_MANAGEDLOWERING_H
