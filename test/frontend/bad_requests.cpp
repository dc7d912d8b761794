// RUN: %cladcxx -fsyntax-only -Xclang -verify %s
#include "clad/Differentiator/Differentiator.h"

#pragma clad checkpoint loop // expected-warning {{this '#pragma clad' is ignored}}

double f(double x, double y) { return x * y; }
double constant() { return 1; }
double undefined(double);

struct Pair {
  double a, b;
};
// expected-warning@+1 {{the result of 'pair' is not a number and is ignored}}
Pair pair(double x) { return {x, x}; }

// expected-error@+1 {{cannot differentiate by 'v', which holds '_Float16'}}
float half(const _Float16 *v) { return *v; }

void requests(const char *spec, int index, double (*pointer)(double)) {
  clad::gradient(f, "");   // expected-error {{expected the name or the index}}
  clad::gradient(f, "x,"); // expected-error {{expected the name or the index}}
  clad::gradient(f, "z");  // expected-error {{'z' is not a parameter of 'f'}}
  clad::gradient(f, "y, 1"); // expected-error {{parameter 'y' is listed twice}}
  clad::gradient(f, 2); // expected-error {{'f' has no parameter with index 2}}
  clad::gradient(f, "-1"); // expected-error {{no parameter with index -1}}
  clad::gradient(f);
  clad::gradient(f,
                 spec); // expected-error {{must be given as a string literal}}
  clad::gradient(f,
                 index); // expected-error {{must be given as a string literal}}
  clad::gradient(constant);  // expected-error {{'constant' has no parameters}}
  clad::gradient(undefined); // expected-error {{its definition is not visible}}
  clad::gradient(pointer);   // expected-error {{must be known at compile time}}
  clad::gradient(half);
  clad::gradient(
      pair); // expected-note {{in the gradient of 'pair' requested here}}
}
