//===- ThrustBuiltins.h - Zeros of Thrust's vectors -----------------------===//

#ifndef CLAD_DIFFERENTIATOR_THRUSTBUILTINS_H
#define CLAD_DIFFERENTIATOR_THRUSTBUILTINS_H

#include "clad/Differentiator/Differentiator.h"
#include "clad/Differentiator/Zero.h"

#include <thrust/device_vector.h>
#include <thrust/fill.h>

namespace clad {

/// Clears the elements with one kernel, instead of with a copy for each.
template <class T, class Allocator>
void zero_init(thrust::device_vector<T, Allocator> &vector) {
  thrust::fill(vector.begin(), vector.end(), zero_like(T()));
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_THRUSTBUILTINS_H
