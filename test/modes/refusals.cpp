// RUN: %cladcxx -fsyntax-only -ferror-limit=0 -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

#include <vector>

struct Body {
  double pos[2];
};
double f(double x, const double *a, Body b) { return x * a[0] * b.pos[1]; }
double square(double x) { return x * x; }

void specs() {
  // expected-error@+1 {{cannot differentiate by 'a': it is not a floating-point value}}
  clad::differentiate(f, "a");
  // expected-error@+1 {{cannot differentiate by 'a': it is not a floating-point value}}
  clad::hessian(f);
  // expected-error@+1 {{by 'a[0]': forward mode takes one number}}
  clad::differentiate(f, "x, a[0]");
  // expected-error@+1 {{by 'a[0:1]': forward mode takes one number}}
  clad::differentiate(f, "a[0:1]");
  // expected-error@+1 {{expected an index, or a range}}
  clad::hessian(f, "a[2:1]");
  // expected-error@+1 {{expected ']'}}
  clad::differentiate(f, "a[2");
  // expected-error@+1 {{expected '[' or '.'}}
  clad::differentiate(f, "a[2]x");
  // expected-error@+1 {{nothing may follow a range}}
  clad::hessian(f, "a[0:1].x");
  // expected-error@+1 {{only an array or a pointer has elements}}
  clad::differentiate(f, "x[0]");
  // expected-error@+1 {{the array has only 2 elements}}
  clad::differentiate(f, "b.pos[2]");
  // expected-error@+1 {{there is no field 'mass'}}
  clad::differentiate(f, "b.mass");
  // expected-error@+1 {{'a[2]' is listed twice}}
  clad::hessian(f, "a[0:3], a[2]");
  // expected-error@+1 {{'y' is not a parameter of 'f'}}
  clad::differentiate(f, "y");
  // expected-error@+1 {{'f' has no parameter with index 3}}
  clad::differentiate(f, 3);
  // expected-error@+1 {{by 'b': a Jacobian takes numbers and pointers to numbers}}
  clad::jacobian(f);
  // expected-error@+1 {{a Jacobian needs a pointer parameter}}
  clad::jacobian(square);
}

void options() {
  // expected-error@+1 {{'order' is for clad::differentiate without 'vector_mode'}}
  clad::differentiate<2, clad::opts::vector_mode>(square);
  // expected-error@+1 {{'diagonal_only' is for clad::hessian}}
  clad::gradient<clad::opts::diagonal_only>(square);
  // expected-error@+1 {{'adjoint_only' is for reverse mode}}
  clad::differentiate<clad::opts::adjoint_only>(square);
  // expected-error@+1 {{'enable_va' contradicts 'disable_va'}}
  clad::gradient<clad::opts::enable_va, clad::opts::disable_va>(square);
  clad::gradient<clad::opts::use_enzyme>(square);
}

// expected-error@+2 {{cannot differentiate 'fill' in this mode: it returns nothing}}
// expected-error@+1 {{cannot differentiate 'fill' in this mode: it does not return a number}}
void fill(double x, double *y) { *y = x; }
// expected-error@+1 {{neither a number nor a plain struct of numbers}}
std::vector<double> list(double x) { return {x}; }
void consume(double x, double *y, int *once) {
  *y = x;
  delete once; // expected-error {{cannot undo this change}}
}
double opaque(const double *);
double hidden(const double *a) {
  return opaque(a); // expected-error {{cannot differentiate 'opaque'}}
}
double nested(double x) {
  double curvature = 0;
  // expected-error@+1 {{to be differentiated again, it must be a gradient}}
  clad::hessian(square).execute(x, &curvature);
  return x * curvature;
}
const auto stored = clad::gradient(square);
double nestedGradient(double x) {
  double slope = 0;
  stored.execute(x, &slope); // expected-error {{requested in this code}}
  return slope;
}
double square_darg0(double);
double byName(double x) {
  return square_darg0(x); // expected-error {{its definition is not visible}}
}

void functions() {
  clad::differentiate(fill, "x");
  clad::hessian(fill, "x");
  clad::differentiate(list);
  clad::jacobian(consume, "x");
  clad::differentiate(hidden, "a[1]");
  clad::gradient(nested);
  clad::differentiate(nestedGradient);
  clad::gradient(byName);
  // expected-error@+1 {{its definition is not visible}}
  clad::differentiate(square_darg0);
}
