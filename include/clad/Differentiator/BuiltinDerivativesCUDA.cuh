//===- BuiltinDerivativesCUDA.cuh - Kept for programs that include it -----===//
//
// The plugin knows CUDA's math library and intrinsics by itself.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_BUILTINDERIVATIVESCUDA_CUH
#define CLAD_DIFFERENTIATOR_BUILTINDERIVATIVESCUDA_CUH

#include "clad/Differentiator/Differentiator.h"

#endif // CLAD_DIFFERENTIATOR_BUILTINDERIVATIVESCUDA_CUH
