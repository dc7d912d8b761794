// Foreign types as constants, and pragmas.
// RUN: %cladcxx -Wall -Werror %s -o %t
// RUN: %t
// RUN: %cladcxx -fsyntax-only -Xclang -verify -DMISPLACED %s
#include "frontend/Inputs/check.h"

namespace foreign {
template <class A, class B> struct Pair {
  A first;
  B second;
};
template <class T> struct Box {
  T value;
  T times(T other) const { return value * other; }
};
} // namespace foreign

CLAD_NONDIFFERENTIABLE_TYPE(foreign::Pair<double, float>);
namespace clad {
template <class T> class CLAD_NONDIFFERENTIABLE Tag<foreign::Box<T>> {};
} // namespace clad

double oneType(double x, double y) {
  foreign::Pair<double, float> frozen{x, 1};
  foreign::Pair<double, double> live{x, y};
  return frozen.first * live.second;
}
double family(double x, double y) {
  foreign::Box<double> box{x}, copy = box;
  return copy.value * y + box.times(y);
}

static double weigh(double v, CLAD_NONDIFFERENTIABLE const double &by) {
  return v * by;
}
namespace clad::custom_derivatives {
void weigh_pullback(double v, const double &by, double d, double *d_v,
                    double *d_by) {
  *d_v += d * by;
  *d_by += d * v;
}
} // namespace clad::custom_derivatives
double markedParameter(double x, double y) { return weigh(x, y); }

CLAD_NONDIFFERENTIABLE static double gain = 1;
double globalVariable(double x, double y) {
  gain = x;
  return gain * y;
}

double checkpointed(double x, double y) {
#pragma clad checkpoint loop
#pragma unroll 2
  for (int i = 0; i < 3 + y; ++i)
    x = sin(x * x) + y;
#pragma clad checkpoint loop
  while (y < 9)
    y *= 2 + x * x;
#ifdef MISPLACED
  // expected-error@+1 {{'#pragma clad checkpoint loop' must stand just before a loop}}
#pragma clad checkpoint loop
#endif
  return x * y;
}

int main() {
  CHECK_EXACTLY(oneType, 2, 3, 0, 2);
  CHECK_EXACTLY(family, 2, 3, 0, 2);
  CHECK_EXACTLY(markedParameter, 2, 3, 3, 0);
  CHECK_EXACTLY(globalVariable, 2, 3, 0, 2);
  CHECK_GRADIENT(checkpointed);
  return failures;
}
