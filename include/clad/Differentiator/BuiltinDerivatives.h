//===- BuiltinDerivatives.h - Kept for programs that include it -----------===//
//
// The plugin knows the math library by itself.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_BUILTINDERIVATIVES_H
#define CLAD_DIFFERENTIATOR_BUILTINDERIVATIVES_H

#include "clad/Differentiator/CustomDerivatives.h"

#endif // CLAD_DIFFERENTIATOR_BUILTINDERIVATIVES_H
