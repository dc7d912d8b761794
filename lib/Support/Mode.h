//===- Mode.h - The kinds of derivative that can be requested -------------===//

#ifndef CLAD_SUPPORT_MODE_H
#define CLAD_SUPPORT_MODE_H

#include <cstdint>

namespace clad {

enum class Mode : uint8_t {
  Gradient,
  /// By one number, to any order.
  Derivative,
  /// By several numbers, in forward mode.
  Vector,
  Jacobian,
  Hessian,
  /// The gradient, and a bound on the rounding error.
  Error,
  JacobianProduct,
  HessianProduct
};

} // namespace clad

#endif // CLAD_SUPPORT_MODE_H
