//===- NumericalDiff.h - Kept for programs that include it ----------------===//
//
// No derivative is ever taken by finite differences: a call that has neither a
// body nor a rule is an error.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_NUMERICALDIFF_H
#define CLAD_DIFFERENTIATOR_NUMERICALDIFF_H

#include "clad/Differentiator/Differentiator.h"

#endif // CLAD_DIFFERENTIATOR_NUMERICALDIFF_H
