// RUN: %cladcxx -fsyntax-only -Xclang -verify %s
#include "clad/Differentiator/Differentiator.h"

// expected-warning@+1 {{this '#pragma clad' is ignored}}
#pragma clad faster

double f(double x, double y) { return x * y; }
double constant() { return 1; }
double undefined(double);

struct Pair {
  double a, b;
};
// expected-error@+1 {{its result is not a number, and it can write no selected parameter}}
Pair pair(double x) { return {x, x}; }
// expected-warning@+1 {{the result of 'both' is not a number and is ignored}}
Pair both(double x, double *y) { return {*y = x, x}; }

// expected-error@+1 {{cannot differentiate by 'v', which holds '_Float16'}}
float half(const _Float16 *v) { return *v; }

void requests(const char *spec, int index, double (*pointer)(double)) {
  // expected-error@+1 {{expected the name or the index}}
  clad::gradient(f, "");
  // expected-error@+1 {{expected the name or the index}}
  clad::gradient(f, "x,");
  // expected-error@+1 {{'z' is not a parameter of 'f'}}
  clad::gradient(f, "z");
  // expected-error@+1 {{parameter 'y' is listed twice}}
  clad::gradient(f, "y, 1");
  // expected-error@+1 {{'f' has no parameter with index 2}}
  clad::gradient(f, 2);
  // expected-error@+1 {{no parameter with index -1}}
  clad::gradient(f, "-1");
  clad::gradient(f);
  // expected-error@+1 {{must be given as a string literal}}
  clad::gradient(f, spec);
  // expected-error@+1 {{must be given as a string literal}}
  clad::gradient(f, index);
  // expected-error@+1 {{'constant' has no parameters}}
  clad::gradient(constant);
  // expected-error@+1 {{its definition is not visible}}
  clad::gradient(undefined);
  // expected-error@+1 {{must be known at compile time}}
  clad::gradient(pointer);
  clad::gradient(half);
  // expected-note@+1 {{in the gradient of 'pair' requested here}}
  clad::gradient(pair);
  // expected-note@+1 {{in the gradient of 'both' requested here}}
  clad::gradient(both);
}
