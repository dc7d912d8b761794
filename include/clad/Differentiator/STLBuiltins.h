//===- STLBuiltins.h - Kept for programs that include it ------------------===//
//
// The plugin differentiates the standard library from its source.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_STLBUILTINS_H
#define CLAD_DIFFERENTIATOR_STLBUILTINS_H

#include "clad/Differentiator/Differentiator.h"

// Programs written for Clad rely on getting these from here.
#include <initializer_list>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#endif // CLAD_DIFFERENTIATOR_STLBUILTINS_H
