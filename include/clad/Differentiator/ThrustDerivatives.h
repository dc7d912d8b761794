//===- ThrustDerivatives.h - Thrust, for a file that is preprocessed ------===//
//
// The plugin includes what it needs to differentiate Thrust, unless the file is
// preprocessed in a step of its own, as with -save-temps.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_THRUSTDERIVATIVES_H
#define CLAD_DIFFERENTIATOR_THRUSTDERIVATIVES_H

#include "clad/Differentiator/ThrustBuiltins.h"
#include "clad/Libraries/Thrust/Thrust.cuh"

// Programs written for Clad rely on getting these from here.
#include <thrust/adjacent_difference.h>
#include <thrust/copy.h>
#include <thrust/functional.h>
#include <thrust/inner_product.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#endif // CLAD_DIFFERENTIATOR_THRUSTDERIVATIVES_H
