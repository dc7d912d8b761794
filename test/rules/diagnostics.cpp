// RUN: %cladcxx -fsyntax-only -ferror-limit=0 -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note \
// RUN:   -fplugin-arg-clad--fclad-porting-hints %s
#include "clad/Differentiator/Differentiator.h"

#include <numeric>
#include <vector>

namespace physics {
double elsewhere(const double *v, int n);
}
double square(double x) { return x * x; }
struct Spring {
  explicit Spring(double k) : k(k) {}
  double force(double x) const { return k * x; }
  double k;
};
double weighted(const double *w, const double *v) { return *w * *v; }
double norm(const double *v);
void shuffle(double *v);
std::vector<double> ramp(double step);
struct Box {
  double *cells;
};
void clear(Box &box) { *box.cells = 0; }

namespace clad::custom_derivatives {
// expected-error@+1 {{the custom derivative of 'square' has the wrong signature; expected 'void clad::custom_derivatives::square_pullback(double x, double d_result, double *d_x)'}}
void square_pullback(double x, double *d_x);
// expected-error@+1 {{expected 'clad::ValueAndPushforward<double, double> clad::custom_derivatives::square_pushforward(double x, double d_x)'}}
double square_pushforward(double x, double d_x);
namespace class_functions {
// expected-error@+1 {{expected 'void clad::custom_derivatives::class_functions::force_pullback(const Spring *self, double x, double d_result, Spring *d_self, double *d_x)'}}
void force_pullback(const Spring *self, double x, double d, double *d_x);
// expected-error@+1 {{constructor_pullback(double k, Spring *d_self, double *d_k)'}}
void constructor_pullback(double k, Spring *d_self);
} // namespace class_functions
void weighted_pullback(const double *w, const double *, double d, double *d_v) {
  *d_v += *w * d;
}
void shuffle_pullback(double *, double *) {}
void norm_pullback(const double *v, double d, double *d_v);
void ramp_pullback(double, std::vector<double> d, double *d_step) {
  // expected-remark@+1 {{'vector::operator[]' is differentiated through its body}}
  *d_step += d[1];
}
void clear_pullback(Box &, Box *d_box) { d_box->cells = new double(); }
} // namespace clad::custom_derivatives

double noRule(const double *v) {
  // expected-error@+1 {{or write the rule 'void clad::custom_derivatives::physics::elsewhere_pullback(const double *v, int n, double d_result, double *d_v, int *d_n)'}}
  return physics::elsewhere(v, 2);
}
double wrongRule(double x) { return square(x); }
double wrongMethods(double x) { return Spring(x).force(x); }
double lacksAdjoint(const double *w, const double *v) {
  // expected-error@+1 {{cannot use the custom derivative of 'weighted' here: its pullback has no parameter for the adjoint}}
  return weighted(w, v);
}
double overwrites(double *v) {
  // expected-error@+1 {{its pullback reads memory that is overwritten by then}}
  double length = norm(v);
  shuffle(v);
  return length;
}
double lacksMemory(double x) {
  // expected-error@+1 {{write a '_reverse_forw' too}}
  const auto &v = *new auto(ramp(x));
  // expected-remark@+1 {{'vector::operator[]' is differentiated through its body}}
  return v[1];
}
void reallocates(Box &box) {
  // expected-warning@+1 {{the body of 'clear' is differentiated in place of its custom derivative}}
  clear(box);
}
double fromHeader(const double *v) {
  // expected-remark@+1 {{'accumulate' is differentiated through its body; to replace that, define 'void clad::custom_derivatives::std::accumulate_pullback(}}
  return std::accumulate(v, v + 2, 0.0);
}

void requests() {
  clad::gradient(noRule);
  clad::gradient(wrongRule);
  clad::differentiate(wrongRule);
  clad::gradient(wrongMethods);
  clad::gradient(lacksAdjoint, "v");
  clad::gradient(lacksAdjoint, "w");
  clad::gradient(overwrites);
  clad::gradient(lacksMemory);
  clad::gradient(reallocates);
  clad::gradient(fromHeader);
}
