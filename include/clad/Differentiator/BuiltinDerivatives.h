//===- BuiltinDerivatives.h - Rules for the math library ------------------===//
//
// The plugin knows most of the math library by itself.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_BUILTINDERIVATIVES_H
#define CLAD_DIFFERENTIATOR_BUILTINDERIVATIVES_H

#include "clad/Differentiator/CustomDerivatives.h"

#include <cmath>

#endif // CLAD_DIFFERENTIATOR_BUILTINDERIVATIVES_H
