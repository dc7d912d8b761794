// What the examples of docs/solvers.md take for granted.
#include "clad/Differentiator/Solvers.h"

constexpr int n = 2;

void multiply(double *y, const double *x, double k) {
  y[0] = k * x[0], y[1] = k * x[1];
}
// A multiple of the identity takes one step.
void conjugate_gradients(double *x, const double *b, double k) {
  x[0] = b[0] / k, x[1] = b[1] / k;
}

double total(double k) {
  double u[n] = {}, f[n] = {1, 3};
#include "solvers.in-host-code"
  return u[0] + u[1];
}

template <class F> double bisect(F f, double low, double high) {
  for (int i = 0; i < 60; ++i)
    (f((low + high) / 2) > 0 ? high : low) = (low + high) / 2;
  return low;
}

double lambert(double load) {
#include "solvers.in-a-kernel"
  return w;
}

int main() {
  double by_k = 0, by_load = 0;
  clad::gradient(total).execute(2, &by_k);
  clad::gradient(lambert).execute(M_E, &by_load);
  return !(std::fabs(by_k + 1) < 1e-12 &&
           std::fabs(by_load - 0.5 / M_E) < 1e-12);
}
