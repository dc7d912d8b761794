// Custom derivatives of free functions. Most rules here differ from the truth
// by a factor, which shows that they were used.
// RUN: %cladcxx -Wall -Werror %s -o %t
// RUN: %t
// RUN: %cladcxx -fplugin-arg-clad--fplain %s -o %t
// RUN: %t
#include "frontend/Inputs/check.h"

#include <cstdint>
#include <vector>

double product(double a, double b) { return a * b; }
double cube(double a) { return a * a * a; }
double halved(double a) { return a / 2; }
double pair(double a, double b) { return a - b; }
double clipped(double a) { return a; }
double power(double a, int n) { return std::pow(a, n); }
float overloaded(float a) { return 2 * a; }
double overloaded(double a) { return 3 * a; }
double overloaded(double a, double b) { return a + b; }
namespace outer::inner {
template <class T> T twice(const T &a) { return 2 * a; }
} // namespace outer::inner
// Its body cannot be differentiated.
double truncated(double a) {
  std::uint64_t bits;
  std::memcpy(&bits, &a, 8);
  bits &= ~0xffULL;
  std::memcpy(&a, &bits, 8);
  return a;
}

int pullbacks = 0;

namespace clad::custom_derivatives {
void product_pullback(double a, double b, double d, double *d_a, double *d_b) {
  ++pullbacks;
  *d_a += 10 * b * d;
  *d_b += 100 * a * d;
}
ValueAndPushforward<double, double> cube_pushforward(double a, double d_a) {
  return {cube(a), 30 * a * a * d_a};
}
// The pullback is preferred.
ValueAndPushforward<double, double> halved_pushforward(double a, double d_a) {
  return {a / 2, 5 * d_a};
}
void halved_pullback(double, double d, double *d_a) { *d_a = 7 * d; }
// A pushforward alone serves reverse mode too.
ValueAndPushforward<double, double> pair_pushforward(double a, double b,
                                                     double d_a, double d_b) {
  return {a - b, 2 * d_a - 3 * d_b};
}
void clipped_pullback(double, double d, double *d_a) {
  *d_a += ::std::clamp(d, -1.0, 1.0);
}
void power_pullback(double a, int n, double d, double *d_a, int *) {
  *d_a += 10 * n * power(a, n - 1) * d;
}
void overloaded_pullback(double, double d, double *d_a) { *d_a += 30 * d; }
namespace outer::inner {
template <class T> void twice_pullback(const T &, T d, T *d_a) {
  *d_a += 20 * d;
}
} // namespace outer::inner
void truncated_pullback(double, double d, double *d_a) { *d_a += d; }
namespace std {
void tanh_pullback(double, double d, double *d_a) { *d_a += 4 * d; }
} // namespace std
} // namespace clad::custom_derivatives

double scalars(double x, double y) { return product(x, y) * 2; }
double aliasedScalars(double x, double) { return product(x, x); }
double constants(double x, double y) { return x * product(2, 3) + y; }
double pushforwards(double x, double y) {
  return cube(x) + halved(y) + pair(x, y);
}
double nonlinear(double x, double y) { return 5 * clipped(x) + clipped(y) / 2; }
double integers(double x, double y) { return power(x, 3) + y; }
double overloads(double x, double y) {
  return overloaded(x) + overloaded(float(y)) + overloaded(x, y);
}
double templates(double x, double y) {
  return outer::inner::twice(x) + outer::inner::twice(float(y) / 2);
}
double bits(double x, double y) { return truncated(x) * y; }
double library(double x, double y) { return std::tanh(x) + tanh(y); }
double throughPointer(double x, double y) {
  double (*f)(double, double) = product;
  return f(x, y);
}
double inLoop(double x, double y) {
  for (int i = 0; i < y; ++i)
    x = product(x, 2);
  return x;
}
double unusedInfinity(double x, double y) {
  double results[] = {product(x, 1 / (y - 3)), y};
  return results[x > 1];
}

// Memory. These rules are the true ones, and their bodies hide the derivative.
CLAD_NONDIFFERENTIABLE double hidden(double v) { return v; }

double dot(const double *a, const double *b, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i)
    sum += hidden(a[i] * b[i]);
  return sum;
}
double weighted(const double *w, const double *v) {
  return hidden(w[0] * v[0] + w[1] * v[1]);
}
void squareAll(double *v, int n) {
  while (n--)
    v[n] = hidden(v[n] * v[n]);
}
void exponentials(const double *in, double *out, int n) {
  for (int i = 0; i < n; ++i)
    out[i] = hidden(std::exp(in[i]));
}
void multiplyBy(double &a, const double &b) { a = hidden(a * b); }
double norm(const std::vector<double> &v) {
  return std::sqrt(dot(v.data(), v.data(), v.size()));
}
double largest(const std::vector<double> &v) {
  return hidden(*std::max_element(v.begin(), v.end()));
}
std::vector<double> ramp(double step, int n) {
  std::vector<double> v;
  for (int i = 0; i < n; ++i)
    v.push_back(hidden(step * step * i));
  return v;
}
double sumOfCubes(const std::vector<double> &v) {
  double sum = 0;
  for (double e : v)
    sum += hidden(e * e * e);
  return sum;
}
double &larger(double &a, double &b) { return a > b ? a : b; }
double softplus(double a) { return hidden(std::log1p(std::exp(a))); }

void squareInPlace(double &a) { a = hidden(a * a); }

int forwards = 0;
clad::tape<double> saved;

namespace clad::custom_derivatives {
void dot_pullback(const double *a, const double *b, int n, double d,
                  double *d_a, double *d_b, int *) {
  for (int i = 0; i < n; ++i) {
    d_a[i] += d * b[i];
    d_b[i] = d_b[i] + d * a[i];
  }
}
void weighted_pullback(const double *w, const double *, double d, double *d_v) {
  d_v[0] += d * w[0];
  d_v[1] += d * w[1];
}
void squareAll_pullback(double *v, int n, double *d_v, int *) {
  for (double *end = v + n; v != end;)
    *d_v++ *= 2 * *v++;
}
void exponentials_pullback(const double *, double *out, int n, double *d_in,
                           double *d_out, int *) {
  for (int i = 0; i < n; ++i) {
    d_in[i] += d_out[i] * out[i];
    d_out[i] = 0;
  }
}
void multiplyBy_pullback(double &a, const double &b, double *d_a, double *d_b) {
  double d = *d_a;
  *d_a = d * b;
  *d_b += d * a;
}
void norm_pullback(const ::std::vector<double> &v, double d,
                   ::std::vector<double> *d_v) {
  d_v->resize(v.size());
  double length = norm(v);
  auto adjoint = d_v->begin();
  for (double e : v)
    *adjoint++ += d * e / length;
}
void largest_pullback(const ::std::vector<double> &v, double d,
                      ::std::vector<double> *d_v) {
  (*d_v)[::std::max_element(v.begin(), v.end()) - v.begin()] += d;
}
void ramp_pullback(double step, int, ::std::vector<double> d, double *d_step,
                   int *) {
  for (size_t i = 0; i != d.size(); ++i)
    *d_step += 2 * step * i * d[i];
}
// These loads depend on the seed, so they cannot happen early.
void sumOfCubes_pullback(const ::std::vector<double> &v, double d,
                         ::std::vector<double> *d_v) {
  if (d == 0)
    return;
  for (size_t i = 0; i < v.size(); ++i)
    d_v->at(i) += 3 * v[i] * v[i] * d;
}
ValueAndAdjoint<double &, double &>
larger_reverse_forw(double &a, double &b, double &d_a, double &d_b) {
  ++forwards;
  if (a > b)
    return {a, d_a};
  return {b, d_b};
}
void larger_pullback(double &, double &, double *, double *) { ++pullbacks; }
ValueAndAdjoint<double, double>
softplus_reverse_forw(double a, double, pullback_state<double> &state) {
  state.data = ::std::exp(a);
  return {::std::log1p(state.data), 0};
}
void softplus_pullback(double, double d, double *d_a,
                       pullback_state<double> &state) {
  *d_a += d * state.data / (1 + state.data);
}
void squareInPlace_reverse_forw(double &a, double &, restore_tracker &tracker) {
  tracker.store(a);
  push(saved, a);
  a *= a;
}
void squareInPlace_pullback(double &a, double *d_a) { *d_a *= a + pop(saved); }
} // namespace clad::custom_derivatives

double overwritten(double x, double y) {
  static const double table[] = {3, 4, 5};
  double v[] = {x, y, x * y};
  for (int i = 0; i < 3 + (y > 1); ++i)
    v[i % 3] = sin(dot(v, v, 3) / 9 + dot(table, v, 2 + (x > 1)) / 7);
  return weighted(table, v) * v[2];
}
double inPlace(double x, double y) {
  double v[] = {x, y / 2}, e[2];
  for (int i = 0; i < 2; ++i) {
    squareAll(v, 2);
    exponentials(v, e, 2);
    v[0] = e[0] / e[1] / 4;
  }
  return v[0] * v[1];
}
double references(double x, double y) {
  multiplyBy(x, y);
  multiplyBy(y, y);
  multiplyBy(x, 3);
  return x + y;
}
double vectors(double x, double y) {
  double sum = 0;
  for (int n = 2; n < 5; ++n) {
    std::vector<double> v = ramp(x, n);
    v[0] = y;
    sum += norm(v) * largest(v);
    v[1] = sum;
    sum = sumOfCubes(v) / 1e3;
    v[0] = 0;
  }
  return sum;
}
double returnedReference(double x, double y) {
  larger(x, y) *= x;
  return x * y;
}
double withState(double x, double y) {
  for (int i = 0; i < 3 + y; ++i) {
    squareInPlace(x);
    x = sin(softplus(x * y / 2));
  }
  return x;
}

void scaleInto(const double *in, double *out) {
  out[0] = dot(in, in, 2);
  out[1] = 5;
}

// The caller's buffer keeps its results, though the rule needs what it held.
static void callersMemory() {
  double v[] = {2, 3}, d_v[] = {1, 0};
  clad::gradient(scaleInto).execute(v, v, d_v, d_v);
  EXPECT_EQUAL(v[0] * 10 + v[1], 135);
  EXPECT_EQUAL(d_v[0] * 10 + d_v[1], 46);
}

// Hooks, whose bodies do nothing, and functions that only the rule makes
// differentiable.
void flip(double *) {}
void clip(double &) {}
double quantised(double a) { return std::round(a); }
double selfMade(double a) { return a * a; }
double seen;

namespace clad::custom_derivatives {
void flip_pullback(double *, double *d_v) { *d_v = -*d_v; }

void clip_pullback(double &, double *d_v) { seen = *d_v; }
void quantised_pullback(double, double d, double *d_a) { *d_a += d; }
void selfMade_pullback(double a, double d, double *d_a) {
  double slope = 0;
  clad::gradient(selfMade).execute(a, &slope);
  *d_a += 10 * slope * d;
}
} // namespace clad::custom_derivatives

double hooks(double x, double y) {
  double h = 3 * x;
  for (int i = 0; i < y; ++i)
    flip(&h);
  clip(h);
  return 5 * h + quantised(y);
}

static void neverDropped() {
  CHECK_EXACTLY(hooks, 2, 3, -15, 1);
  EXPECT_EQUAL(seen, 5);
  EXPECT_EQUAL(clad::differentiate(quantised).execute(0.3), 1);
  double d_a = 0, d_b = 0;
  clad::gradient(product).execute(2, 3, &d_a, &d_b);
  EXPECT_EQUAL(d_a + d_b, 230);
  EXPECT_EQUAL(clad::differentiate(product, "b").execute(2, 3), 200);
  d_a = 0;
  clad::gradient(selfMade).execute(2, &d_a);
  EXPECT_EQUAL(d_a, 40);
}

int main() {
  CHECK_EXACTLY(scalars, 2, 3, 60, 400);
  CHECK_EXACTLY(aliasedScalars, 2, 3, 220, 0);
  pullbacks = 0;
  CHECK_EXACTLY(constants, 2, 3, 6, 1);
  CHECK_EXACTLY(inLoop, 2, 3, 8000, 0);
  EXPECT_EQUAL(pullbacks, 3);
  CHECK_EXACTLY(pushforwards, 2, 3, 122, 4);
  CHECK_EXACTLY(nonlinear, 2, 3, 1, 0.5);
  CHECK_EXACTLY(integers, 2, 3, 120, 1);
  CHECK_EXACTLY(overloads, 2, 3, 31, 3);
  CHECK_EXACTLY(templates, 2, 3, 20, 10);
  CHECK_EXACTLY(bits, 2, 3, 3, 2);
  CHECK_EXACTLY(library, 2, 3, 4, 4);
  CHECK_EXACTLY(throughPointer, 2, 3, 30, 200);
  CHECK_EXACTLY(unusedInfinity, 2, 3, 0, 1);
  CHECK_GRADIENT(overwritten);
  CHECK_GRADIENT(inPlace);
  CHECK_GRADIENT(references);
  CHECK_GRADIENT(vectors);
  pullbacks = 0;
  CHECK_GRADIENT(returnedReference);
  EXPECT_EQUAL(forwards * 10 + pullbacks, 33);
  CHECK_GRADIENT(withState);
  callersMemory();
  neverDropped();
  return failures;
}
