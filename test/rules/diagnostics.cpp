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
  // expected-error@+1 {{its pullback replaces the buffer of an adjoint}}
  clear(box);
}
double fromHeader(const double *v) {
  // expected-remark@+1 {{'accumulate' is differentiated through its body; to replace that, define 'void clad::custom_derivatives::std::accumulate_pullback(}}
  return std::accumulate(v, v + 2, 0.0);
}

double gain;
double amplify(double x) { return gain * x; }
double record(double x) { return gain = x; }
void flip(double *) {}
double counted(double x) { return 2 * x; }
double scaled(double x) { return 2 * x; }
double scaled(const double *x) { return 2 * *x; }
double variadic(double x, ...) { return x; }
namespace physics {
double drag(double v) { return v * v; }
} // namespace physics
struct Law {
  virtual double stress(double e) const = 0;
  double energy(double e) const { return e * e; }
  double slack(double e) const { return e / 2; }
  double mass(double e) const { return 3 * e; }
};
struct Linear : Law {
  double stress(double e) const override { return 2 * e; }
};
int calls;

namespace clad::custom_derivatives {
void amplify_pullback(double, double d, double *d_x) { *d_x += gain * d; }
void record_pullback(double, double d, double *d_x) { *d_x += d; }
void flip_pullback(double *, double *d_v) { *d_v = -*d_v; }
ValueAndAdjoint<double, double> counted_reverse_forw(double x, double) {
  ++calls;
  return {2 * x, 0};
}
// expected-error@+1 2 {{the custom derivative of 'scaled' has the wrong signature}}
void scaled_pullback(Box x, double d, Box *d_x);
// expected-error@+1 {{the function is variadic}}
void variadic_pullback(double, double d, double *d_x);
// expected-error@+1 {{is in the wrong namespace; expected 'void clad::custom_derivatives::physics::drag_pullback(}}
void drag_pullback(double v, double d, double *d_v);
// expected-error@+1 {{is in the wrong namespace; expected 'void clad::custom_derivatives::class_functions::energy_pullback(}}
void energy_pullback(const Law *, double, double, Law *, double *);
namespace class_functions {
// expected-error@+1 {{the method is pure virtual; write 'void clad::custom_derivatives::class_functions::stress_pullback(const Linear *self}}
void stress_pullback(const Law *, double, double, Law *, double *);
// expected-error@+1 {{'Law::slack' has the wrong signature}}
void slack_pullback(double e, double d, double *d_e);
// expected-error@+1 {{'Law::mass' has the wrong signature}}
void mass_pullback(const Linear *, double, double, Linear *, double *);
} // namespace class_functions
} // namespace clad::custom_derivatives

double readsGlobal(double x) {
  gain = x * x;
  // expected-error@+1 2 {{derivatives pass through the variable 'gain'}}
  return amplify(x);
}
double writesGlobal(double x) {
  // expected-error@+1 {{derivatives pass through the variable 'gain'}}
  record(x);
  return gain;
}
double otherMode(double x) {
  // expected-error@+1 {{it is for the other mode, and no derivative passes through the function's body; write 'void clad::custom_derivatives::flip_pushforward(}}
  flip(&x);
  return x;
}
double lacksPullback(double x) {
  // expected-error@+1 {{its '_reverse_forw' needs a pullback}}
  return counted(x);
}
double misplaced(double x) {
  return physics::drag(x) + scaled(x) + scaled(&x) + variadic(x, 1);
}
double methods(const Law &law, double e) {
  return law.stress(e) + law.energy(e) + law.slack(e) + law.mass(e) +
         Linear().stress(e);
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
  clad::gradient(readsGlobal);
  clad::differentiate(readsGlobal);
  clad::gradient(writesGlobal);
  clad::differentiate(otherMode);
  clad::gradient(lacksPullback);
  clad::gradient(misplaced);
  clad::gradient(methods, "e");
}
