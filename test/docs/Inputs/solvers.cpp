// What the examples of docs/guides/solvers.md take for granted.
#include "clad/Differentiator/Solvers.h"

template <class F> double bisect(F f, double low, double high) {
  for (int i = 0; i < 60; ++i)
    (f((low + high) / 2) > 0 ? high : low) = (low + high) / 2;
  return low;
}

double lambert(double load) {
#include "solvers.marks-in-a-kernel"
  return w;
}

int main() {
  double by_load = 0;
  clad::gradient(lambert).execute(M_E, &by_load);
  return !(std::fabs(by_load - 0.5 / M_E) < 1e-12);
}
