// In this folder, each refusal under REFUSED goes away when its advice is
// followed, and the derivative is then right.

#ifndef CLAD_TEST_ADVICE_ADVICE_H
#define CLAD_TEST_ADVICE_ADVICE_H

#include "clad/Differentiator/CheckGradient.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>

inline void expect(const char *what, double got, double wanted) {
  if (std::fabs(got - wanted) <= 1e-12 * std::fabs(wanted))
    return;
  std::printf("%s: got %.17g, wanted %.17g\n", what, got, wanted);
  std::exit(1);
}

/// Compares the gradient with finite differences.
template <class Gradient, class... A>
void check(const Gradient &gradient, A &&...arguments) {
  if (!clad::check_gradient(gradient, arguments...))
    std::exit(1);
}

#endif // CLAD_TEST_ADVICE_ADVICE_H
