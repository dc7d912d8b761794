// What cannot be lowered is refused at the user's line, if derivatives need it.
// RUN: %cladcxx -fsyntax-only -Wno-vla -ferror-limit=0 -Xclang -verify %s
#include "clad/Differentiator/Differentiator.h"

#include <random>

double jumps(double x) {
  goto end; // expected-error {{cannot differentiate 'jumps': it uses 'goto', which is not supported}}
end:
  return x;
}

double catches(double x) {
  try { // expected-error {{it uses 'try'}}
    return x;
  } catch (...) {
    throw;
  }
}

double sized(double x, int n) {
  double v[n]; // expected-error {{it uses a variable-length array}}
  return v[0] = x;
}

double interleaved(double x, int n) {
  switch (
      n) { // expected-error {{it uses a 'case' label inside another statement}}
  case 0:
    if (false) {
    case 1:
      x *= x;
    }
  }
  return x;
}

double remembers(double x) {
  static double first =
      x; // expected-error {{a static variable that is initialised from a local one}}
  return first;
}

double viaGoto(double x) {
again:
  if ((x *= 2) < 1)
    goto again;
  return x;
}
double middle(double x) {
  return viaGoto(
      x); // expected-error-re {{cannot differentiate 'viaGoto': it uses 'goto' at refusals.cpp:{{[0-9]+}}, which is not supported}}
}
double chain(double x) {
  return middle(x); // expected-note {{in the call of 'middle' here}}
}

double hidden;
void stash(double x) {
  goto store;
store:
  hidden = x;
}
double throughGlobal(double x) {
  stash(x); // expected-error {{cannot differentiate 'stash'}}
  return hidden;
}

struct Shape {
  virtual double area(double) const;
};
double dispatches(double x, const Shape &shape) {
  return shape.area(
      x); // expected-error {{cannot differentiate 'Shape::area': the call is virtual}}
}

double indirect(double x, double (*f)(double)) {
  return f(
      x); // expected-error {{cannot differentiate a call through a function pointer}}
}

double samples(double x, std::mt19937 &engine) {
  std::normal_distribution<double> normal(
      x, 1); // expected-error {{it is library code that has no derivative}}
  return normal(engine);
}

double special(double x) {
  return significand(
      x); // expected-error {{cannot differentiate 'significand': no derivative is known}}
}

void requests() {
  clad::gradient(jumps);       // expected-note {{requested here}}
  clad::gradient(catches);     // expected-note {{requested here}}
  clad::gradient(sized);       // expected-note {{requested here}}
  clad::gradient(interleaved); // expected-note {{requested here}}
  clad::gradient(remembers);   // expected-note {{requested here}}
  clad::gradient(
      chain); // expected-note {{in the gradient of 'chain' requested here}}
  clad::gradient(throughGlobal);   // expected-note {{requested here}}
  clad::gradient(dispatches, "x"); // expected-note {{requested here}}
  clad::gradient(indirect, "x");   // expected-note {{requested here}}
  clad::gradient(samples, "x");    // expected-note {{requested here}}
  clad::gradient(special);         // expected-note {{requested here}}
}
