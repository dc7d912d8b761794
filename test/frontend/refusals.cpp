// What cannot be lowered is refused at the user's line, if derivatives need it.
// RUN: %cladcxx -fsyntax-only -Wno-vla -ferror-limit=0 -Xclang -verify %s
#include "clad/Differentiator/Differentiator.h"

#include <csetjmp>
#include <random>

double jumps(double x) {
  // expected-error@+1 {{cannot differentiate 'jumps': it uses 'goto' into a block or a loop, which is not supported}}
  goto end;
  while (x < 1) {
  end:
    x *= 2;
  }
  return x;
}

double catches(double x) {
  // expected-error@+1 {{it uses 'try'}}
  try {
    return x;
  } catch (...) {
    throw;
  }
}

double comesBack(double x) {
  std::jmp_buf place;
  // expected-error@+1 {{it uses 'setjmp' or the like}}
  if (setjmp(place))
    return x * x;
  std::longjmp(place, 1);
}

void storesAtomically(double *y, double x) {
  // expected-error@+1 {{it uses an atomic builtin}}
  __atomic_store(y, &x, __ATOMIC_RELAXED);
}

double sized(double x, int n) {
  // expected-error@+1 {{it uses a variable-length array with destructors}}
  std::vector<double> v[n];
  return x;
}

double interleaved(double x, int n) {
  // expected-error@+1 {{it uses a 'case' label inside another statement}}
  switch (n) {
  case 0:
    if (false) {
    case 1:
      x *= x;
    }
  }
  return x;
}

double remembers(double x) {
  // expected-error@+1 {{a static variable that is initialised from a local one}}
  static double first = x;
  return first;
}

double viaGoto(double x) {
again:
  if ((x *= 2) < 1)
    goto *&&again;
  return x;
}
double middle(double x) {
  // expected-error-re@+1 {{cannot differentiate 'viaGoto': it uses a computed 'goto' at refusals.cpp:{{[0-9]+}}, which is not supported}}
  return viaGoto(x);
}
double chain(double x) {
  // expected-note@+1 {{in the call of 'middle' here}}
  return middle(x);
}

double hidden;
void stash(double x) {
  goto *&&store;
store:
  hidden = x;
}
double throughGlobal(double x) {
  // expected-error@+1 {{cannot differentiate 'stash'}}
  stash(x);
  return hidden;
}

struct Shape {
  virtual double area(double) const;
};
double dispatches(double x, const Shape &shape) {
  // expected-error@+1 {{cannot differentiate 'Shape::area': the call is virtual}}
  return shape.area(x);
}

double indirect(double x, double (*f)(double)) {
  // expected-error@+1 {{cannot differentiate a call through a function pointer}}
  return f(x);
}

double samples(double x, std::mt19937 &engine) {
  std::gamma_distribution<double> gamma(x, 1);
  // expected-error@+1 {{it is library code that has no derivative}}
  return gamma(engine);
}

double inner(double), outer(double);
double composes(double x) {
  // expected-error@+1 {{cannot differentiate 'outer': its definition is not visible}}
  return outer(inner(x));
}

double mixesMarked(CLAD_NONDIFFERENTIABLE const double *a, const double *b) {
  // expected-error@+1 {{cannot follow a pointer to something non-differentiable}}
  return *(*b > 0 ? a : b);
}

void scribble(void *const *buffers);
double throughVoid(double x) {
  void *buffers[] = {&x};
  // expected-error@+1 {{cannot differentiate 'scribble'}}
  scribble(buffers);
  return x;
}

double special(double x) {
  // expected-error@+1 {{cannot differentiate 'significand': no derivative is known}}
  return significand(x);
}

void requests() {
  // expected-note@+1 {{requested here}}
  clad::gradient(jumps);
  // expected-note@+1 {{requested here}}
  clad::gradient(catches);
  // expected-note@+1 {{requested here}}
  clad::gradient(sized);
  // expected-note@+1 {{requested here}}
  clad::gradient(interleaved);
  // expected-note@+1 {{requested here}}
  clad::gradient(remembers);
  // expected-note@+1 {{in the gradient of 'chain' requested here}}
  clad::gradient(chain);
  // expected-note@+1 {{requested here}}
  clad::gradient(throughGlobal);
  // expected-note@+1 {{requested here}}
  clad::gradient(dispatches, "x");
  // expected-note@+1 {{requested here}}
  clad::gradient(indirect, "x");
  // expected-note@+1 {{requested here}}
  clad::gradient(samples, "x");
  // expected-note@+1 {{requested here}}
  clad::gradient(special);
  // expected-note@+1 {{requested here}}
  clad::gradient(composes);
  // expected-note@+1 {{requested here}}
  clad::gradient(mixesMarked);
  // expected-note@+1 {{requested here}}
  clad::gradient(throughVoid);
  // expected-note@+1 {{requested here}}
  clad::gradient(comesBack);
  // expected-note@+1 {{requested here}}
  clad::gradient(storesAtomically);
}
