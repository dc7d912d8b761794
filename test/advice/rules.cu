// RUN: %cladxx %refused --cuda-host-only %s
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "advice.h"
#include "kernelcheck.h"

#include <vector>

double square(double x) { return x * x; }
namespace physics {
double drag(double v) { return v * v; }
} // namespace physics
double weighted(const double *w, const double *v) { return *w * *v; }
int calls;
double counted(double x) { return 2 * x; }
void flip(double *) {}

#ifdef REFUSED
double gain;
double amplify(double x) { return gain * x; }
#else
double amplify(double x, double gain) { return gain * x; }
#endif

struct Law {
  virtual double stress(double e) const = 0;
};
struct Linear : Law {
  double stress(double e) const override { return 2 * e; }
};

struct Box {
  double *cell;
};
void clear(Box &box) { *box.cell = 0; }

__device__ double afterBarrier(double v) {
  __syncthreads();
  return v * v;
}
__global__ void total(const double *v, double *sum) {
  atomicAdd(sum, std::log(v[threadIdx.x]));
}
void launchTotal(const double *v, double *sum) { total<<<1, 2>>>(v, sum); }
__global__ void spread(const double *v, double *d_v, const double *d_sum) {
  d_v[threadIdx.x] += *d_sum / v[threadIdx.x];
}

__global__ void doubled(const double *from, double *to) { *to += 2 * *from; }
struct Field {
  double *u, *next;
};
void step(const double *u, double *next) { doubled<<<1, 1>>>(u, next); }
void advance(Field &f) {
  step(f.u, f.next);
  f = {f.next, f.u};
}

namespace clad::custom_derivatives {
__device__ void afterBarrier_pullback(double v, double d, double *d_v) {
  *d_v += 2 * v * d;
}
ValueAndAdjoint<double, double> counted_reverse_forw(double x, double) {
  ++calls;
  return {2 * x, 0};
}
void flip_pullback(double *, double *d_v) { *d_v = -*d_v; }

#ifdef REFUSED
// expected-error@+1 {{expected 'void clad::custom_derivatives::square_pullback(double x, double d_result, double *d_x)'}}
void square_pullback(double x, double *d_x);
// expected-error@+1 {{expected 'void clad::custom_derivatives::physics::drag_pullback(double v, double d_result, double *d_v)'}}
void drag_pullback(double v, double d, double *d_v);
void weighted_pullback(const double *w, const double *, double d, double *d_v) {
  *d_v += *w * d;
}
void amplify_pullback(double, double d, double *d_x) { *d_x += gain * d; }
void clear_pullback(Box &, Box *d_box) { d_box->cell = new double(); }
void advance_pullback(Field &, Field *d_f) { step(d_f->u, d_f->next); }
__global__ void total_pullback(const double *, double *sum, double *d_v,
                               double *d_sum) {
  d_v[threadIdx.x] += *sum * *d_sum;
}
namespace class_functions {
// expected-error@+1 {{write 'void clad::custom_derivatives::class_functions::stress_pullback(const Linear *self, double e, double d_result, Linear *d_self, double *d_e)'}}
void stress_pullback(const Law *, double, double, Law *, double *);
} // namespace class_functions
#else
void square_pullback(double x, double d_result, double *d_x) {
  *d_x += 2 * x * d_result;
}
namespace physics {
void drag_pullback(double v, double d_result, double *d_v) {
  *d_v += 2 * v * d_result;
}
} // namespace physics
void weighted_pullback(const double *w, const double *v, double d, double *d_w,
                       double *d_v) {
  *d_w += *v * d;
  *d_v += *w * d;
}
void amplify_pullback(double x, double gain, double d, double *d_x,
                      double *d_gain) {
  *d_x += gain * d;
  *d_gain += x * d;
}
void counted_pullback(double, double d, double *d_x) { *d_x += 2 * d; }
void flip_pushforward(double *, double *d_v) { *d_v = -*d_v; }
void clear_pullback(Box &, Box *d_box) { *d_box->cell = 0; }
void step_pullback(const double *, double *, double *d_u, double *d_next) {
  doubled<<<1, 1>>>(d_next, d_u);
}
void launchTotal_pullback(const double *v, double *, double *d_v,
                          double *d_sum) {
  spread<<<1, 2>>>(v, d_v, d_sum);
}
namespace class_functions {
void stress_pullback(const Linear *, double, double d_result, Linear *,
                     double *d_e) {
  *d_e += 2 * d_result;
}
} // namespace class_functions
#endif
} // namespace clad::custom_derivatives

double signatures(double x) {
  const Law &law = Linear();
  return square(x) + physics::drag(x) + law.stress(x);
}

double lacksAdjoint(double w) {
  const double v = 3;
  return weighted(&w, &v); // expected-error {{depend on; add that}}
}

double readsVariable(double x) {
#ifdef REFUSED
  gain = x * x;
  return amplify(x); // expected-error {{pass it as an argument}}
#else
  return amplify(x, x * x);
#endif
}

// expected-error@+1 {{needs a pullback; write that too}}
double lacksPullback(double x) { return counted(x); }

double otherMode(double x) {
  // expected-error@+1 {{write 'void clad::custom_derivatives::flip_pushforward(double *}}
  flip(&x);
  return x;
}

double reallocates(double x) {
  double cell = x * x, before = cell;
  Box box{&cell};
  clear(box); // expected-error {{change its elements instead}}
  return before + cell;
}

__global__ void diverges(double *v, int n) {
#ifdef REFUSED
  if (threadIdx.x < n)
    // expected-error@+1 {{make it outside the branch}}
    v[threadIdx.x] = afterBarrier(v[threadIdx.x]);
#else
  double result = afterBarrier(v[threadIdx.x]);
  if (threadIdx.x < n)
    v[threadIdx.x] = result;
#endif
}

void advances(double *u, double *next) {
  Field f{u, next};
  // expected-error@+1 {{give the rule to a function of the buffers themselves}}
  advance(f);
}

int main() {
  check(clad::gradient(signatures), 1.5);
  check(clad::gradient(lacksAdjoint), 1.5);
  check(clad::gradient(readsVariable), 1.5);
  check(clad::gradient(lacksPullback), 1.5);
  check(clad::gradient(reallocates), 1.5);
  expect("a pushforward", clad::differentiate(otherMode).execute(1.5), -1);
  gradcheck::Cells<> v{1.5, 2}, sum{0};
  check(clad::gradient(diverges, "v"), 1, 2, v.get(), 1);
  check(clad::gradient(advances), v.get(), sum.get());
#ifdef REFUSED
  // expected-error@rules.cu:* {{give the rule to a host function that launches it}}
  clad::gradient(total);
#else
  check(
      clad::gradient([](const double *v, double *sum) { launchTotal(v, sum); }),
      v.get(), sum.get());
#endif
}
