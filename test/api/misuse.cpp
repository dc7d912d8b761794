// Adjoints that cannot fit are compile errors. Those that fit some other
// selection are refused when the call is made, and nothing runs.
// RUN: %cladcxx %s -o %t
// RUN: %t 2>&1 | FileCheck %s
// RUN: %cladcxx -fsyntax-only -DILL_TYPED -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

int runs = 0;
double f(double x, float y) {
  ++runs;
  return x * y;
}
struct Line {
  double slope;
  double at(double x) const { return slope * x; }
};

int main() {
  double dx = 0;
  float dy = 0;
  Line dLine{};
  // CHECK: clad: f_grad takes 2 adjoints, but was given 1
  clad::gradient(f).execute(1, 2, &dx);
  // CHECK: clad: adjoint 1 of f_grad_0 does not have the type of its parameter's adjoint
  clad::gradient(f, "x").execute(1, 2, &dy);
  // CHECK: clad: adjoint 2 of f_grad is null
  clad::gradient(f).execute(1, 2, &dx, nullptr);
  // CHECK: clad: at_grad has no object; pass one, or call setObject
  clad::gradient(&Line::at).execute(1, &dLine, &dx);

#ifdef ILL_TYPED
  // expected-error@* {{the arguments do not fit the gradient}}
  clad::gradient(f).execute(1, 2, &dy, &dx);
  // expected-error@* {{the arguments do not fit the gradient}}
  clad::gradient(&Line::at).execute(dLine, 1, &dLine, &dy);
  // expected-error@+2 {{must be initialized by a constant expression}}
  // expected-note@* {{needs_immediate_mode_in_a_constexpr_function}}
  constexpr double slope = clad::differentiate(f, "x").execute(1, 2);
#endif
  return runs != 0 || dx != 0 || dy != 0;
}
