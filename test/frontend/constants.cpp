// What is marked non-differentiable, and the choices at kinks.
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "Inputs/check.h"

double variable(double x, double y) {
  CLAD_NONDIFFERENTIABLE double frozen = x * y;
  const double &alias = frozen;
  return frozen * x + alias * y;
}

static double weigh(double v, CLAD_NONDIFFERENTIABLE double weight) {
  return v * weight;
}
static double weighBy(double v, CLAD_NONDIFFERENTIABLE const double *weight) {
  return v * *weight;
}
double parameter(double x, double y) { return weigh(x, y) + weighBy(x, &y); }

struct Partly {
  double live;
  __attribute__((annotate("non_differentiable"))) double frozen;
};
double field(double x, double y) {
  Partly p{x, y};
  return p.live * p.frozen;
}

CLAD_NONDIFFERENTIABLE double frozenSquare(const double &v) { return v * v; }
double function(double x, double y) { return frozenSquare(x) * y; }

CLAD_NONDIFFERENTIABLE void frozenCopy(double *to, const double *from, int n) {
  while (n--)
    *to++ = *from++;
}
double writes(double x, double y) {
  double from[] = {x, y}, to[] = {y, x};
  frozenCopy(to, from, x > 1 ? 1 : 2);
  return to[0] * to[1];
}

struct CLAD_NONDIFFERENTIABLE Frozen {
  double v;
  double times(double w) const { return v * w; }
};
double wholeClass(double x, double y) {
  Frozen f{x};
  return f.v * y + f.times(y);
}

double stdMax(double x, double y) { return std::max(x, y); }
double stdMin(double x, double y) { return std::min(x, y); }
double single(double x, double y) { return sinf(x) * std::exp(float(y)); }

int main() {
  CHECK_EXACTLY(variable, 2, 3, 6, 6);
  CHECK_EXACTLY(parameter, 2, 3, 6, 0);
  CHECK_EXACTLY(field, 2, 3, 3, 0);
  CHECK_EXACTLY(function, 2, 3, 0, 4);
  CHECK_EXACTLY(writes, 2, 3, 2, 0);
  CHECK_EXACTLY(wholeClass, 2, 3, 0, 2);
  CHECK_EXACTLY(stdMax, 1, 1, 0.5, 0.5);
  CHECK_EXACTLY(stdMin, 1, 1, 0.5, 0.5);
  CHECK_EXACTLY(single, 1, 2, cos(1) * exp(2), sin(1) * exp(2), 1e-6);
  return failures;
}
