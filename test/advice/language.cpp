// RUN: %cladcxx %refused %s
// RUN: %cladcxx %s -o %t && %t
#include "advice.h"

#include <cstdarg>
#include <random>
#include <string>

double jumps(double x) {
#ifdef REFUSED
  goto grow; // expected-error {{rewrite that}}
  while (x < 5) {
  grow:
    x *= x;
  }
#else
  do
    x *= x;
  while (x < 5);
#endif
  return x;
}

int parse(const char *text) {
  try {
    return std::stoi(text);
  } catch (...) {
    return 3;
  }
}
double catches(double x) {
#ifdef REFUSED
  // expected-error@+1 {{move it into a function that no derivative passes}}
  try {
    return x * std::stoi("many");
  } catch (...) {
    return x * 3;
  }
#else
  return x * parse("many");
#endif
}

double guardedSquare(double x) {
  try {
    return x * x;
  } catch (...) {
    return 0;
  }
}
// expected-error@+1 {{or give the function a custom derivative}}
double callsGuarded(double x) { return guardedSquare(x); }

static double input;
double remembers(double x) {
  input = x;
#ifdef REFUSED
  // expected-error@+1 {{use a local variable}}
  static double first = input;
#else
  double first = input;
#endif
  return first * x;
}

struct Shape {
  virtual double area(double) const = 0;
};
#ifndef REFUSED
struct Disc : Shape {
  double area(double r) const override { return 3 * r * r; }
} disc;
const Shape *shape = &disc;
#else
extern const Shape *shape;
#endif
// expected-error@+1 {{include the definition of one}}
double dispatches(double x) { return shape->area(x); }

double cube(double x) { return x * x * x; }
#ifdef REFUSED
using Curve = double (*)(double);
#else
struct Curve {
  double operator()(double x) const { return cube(x); }
};
#endif
// expected-error@+1 {{or pass a functor}}
double applies(double x, Curve f) { return f(x); }

struct Spring {
  double k;
  double force(double x) const { return k * x; }
};
#ifndef REFUSED
constexpr
#endif
    auto method = &Spring::force;
// expected-error@+1 {{make it 'constexpr'}}
double byMethod(double x) { return (Spring{x}.*method)(x); }

double samples(double x) {
  std::mt19937 engine;
#ifdef REFUSED
  // expected-error@+1 {{keep differentiated data out of it}}
  return std::gamma_distribution<double>(2, x)(engine);
#else
  return x * std::gamma_distribution<double>(2, 1)(engine);
#endif
}

#ifdef REFUSED
double product(int, ...);
#else
double product(int, double a, double b) { return a * b; }
#endif
// expected-error@+1 {{give it a fixed list of parameters}}
double variadic(double x) { return product(2, x, x); }

double special(double x) {
#ifdef REFUSED
  // expected-error@+1 {{write it in terms of supported functions}}
  return significand(x);
#else
  return x / std::exp2(std::logb(x));
#endif
}
// expected-error@+1 {{or write the rule 'void clad::custom_derivatives::significand_pullback(double}}
double specialByRule(double x) { return significand(x); }

double throughText(double x) {
#ifdef REFUSED
  // expected-error@+1 {{keep that data in memory}}
  return std::stod(std::to_string(x * x));
#else
  double kept = x * x;
  std::puts(std::to_string(kept).c_str());
  return kept;
#endif
}

#ifndef REFUSED
static
#endif
    double field;
double ambient();
double besideCall(double x) {
  field = x * x;
  return field * ambient(); // expected-error {{make that variable 'static'}}
}

double state;
#ifndef REFUSED
CLAD_NONDIFFERENTIABLE
#endif
double forcing();
double forced(double x) {
  state = x * x;
  // expected-error@+1 {{mark it CLAD_NONDIFFERENTIABLE}}
  return forcing() * state;
}

double fixedPoint(double x) {
#ifdef REFUSED
  long long sum = 0;
  for (int i = 0; i < 9; ++i)
    // expected-error@+1 {{add floating-point values}}
    sum += std::llround(x * i * 0x1p32);
  return double(sum) / 0x1p32;
#else
  double sum = 0;
  for (int i = 0; i < 9; ++i)
    sum += x * i;
  return sum;
#endif
}

double alternate(double v, int n) {
  double both[] = {v, 2 * v};
#ifdef REFUSED
  double other = both[1], *p = both, *q = &other;
  for (int k = 0; k < n; ++k) { // expected-error {{use indices instead}}
    *p *= *q;
    double *last = p;
    p = q;
    q = last;
  }
#else
  for (int k = 0; k < n; ++k)
    both[k % 2] *= both[1 - k % 2];
#endif
  return n ? alternate(both[0], n - 1) : both[1];
}
double alternates(double x) { return alternate(x, 2); }

#ifdef REFUSED
double elsewhere(double);
#else
double elsewhere(double x) { return x * x; }
#endif

#ifdef REFUSED
auto *chosen = cube;
#else
constexpr auto *chosen = cube;

namespace clad::custom_derivatives {
void guardedSquare_pullback(double x, double d, double *d_x) {
  *d_x += 2 * x * d;
}
void significand_pullback(double x, double d, double *d_x) {
  *d_x += d / ::std::exp2(::std::logb(x));
}
} // namespace clad::custom_derivatives

// Assembly labels keep these definitions from the compiler.
double ambientUnseen() __asm__("_Z7ambientv");
double ambientUnseen() { return 2; }
double forcingUnseen() __asm__("_Z7forcingv");
double forcingUnseen() { return 4; }
#endif

int main() {
  const double x = 1.25;
  check(clad::gradient(jumps), x);
  check(clad::gradient(catches), x);
  check(clad::gradient(callsGuarded), x);
  check(clad::gradient(remembers), x);
  check(clad::gradient(dispatches), x);
  check(clad::gradient(applies, "x"), x, Curve());
  check(clad::gradient(byMethod), x);
  check(clad::gradient(samples), x);
  check(clad::gradient(variadic), x);
  check(clad::gradient(special), x);
  check(clad::gradient(specialByRule), x);
  check(clad::gradient(throughText), x);
  check(clad::gradient(besideCall), x);
  check(clad::gradient(forced), x);
  check(clad::gradient(fixedPoint), x);
  check(clad::gradient(alternates), x);
  // expected-error@+1 {{define it in this file}}
  check(clad::gradient(elsewhere), x);
  // expected-error@+1 {{use a constexpr pointer}}
  check(clad::gradient(chosen), x);
}
