// DEFINE: %{export} = -fplugin-arg-clad--fgenerate-source-file=%t.cpp
// RUN: %cladcxx %refused %{export} %s
// RUN: %cladcxx -fsyntax-only %{export} %s
// RUN: %bin/clang++ -include %t.cpp %s -o %t && %t
#ifdef __CLAD__
#include "clad/Differentiator/Differentiator.h"

#ifndef REFUSED
int calls;
#endif
double counted(double x) {
#ifdef REFUSED
  static int calls;
#endif
  return x * ++calls;
}

struct Shape {
#ifdef REFUSED
  virtual
#endif
      double area(double x) const {
    return x * x;
  }
};
template <class Of> double areaOf(const Of &shape, double x) {
  return shape.area(x);
}
double dispatched(double x, const Shape &shape) { return areaOf(shape, x); }

class Gear {
#ifndef REFUSED
public:
#endif
  static int teeth();

public:
  static double turn(double x) { return x * teeth(); }
};
double turned(double x) { return Gear::turn(x); }

double named(double x) { return 5 * x; }

void requests() {
  Shape constructed;
  clad::gradient(counted); // expected-error {{move it to a namespace}}
  // expected-error@+1 {{use a template or a switch}}
  clad::gradient(dispatched, "x");
  clad::gradient(turned); // expected-error {{make it public}}
#ifdef REFUSED
  // expected-error@+1 {{write it as a function}}
  clad::gradient([](double x) { return 5 * x; });
#else
  clad::gradient(named);
#endif
}

#else

int Gear::teeth() { return 7; }

int main() {
  double slopes[4] = {};
  counted_grad(2, &slopes[0]);
  dispatched_grad_0(2, Shape(), &slopes[1]);
  turned_grad(2, &slopes[2]);
  named_grad(2, &slopes[3]);
  return slopes[0] != 1 || slopes[1] != 4 || slopes[2] != 7 || slopes[3] != 5;
}

#endif
