// A pullback pops the tape in its state, also once that has grown onto the
// heap.
//
// RUN: %cladcxx %s -o %t
// RUN: %t
#include "clad/Differentiator/Differentiator.h"

struct Notes {
  clad::tape<double> slopes;
};

double *bend(double *cell, int times) {
  for (int i = 0; i < times; ++i)
    *cell = std::sin(*cell);
  return cell;
}

namespace clad::custom_derivatives {
ValueAndAdjoint<double *, double *>
bend_reverse_forw(double *cell, int times, double *d_cell, int,
                  pullback_state<Notes> &notes) {
  for (int i = 0; i < times; ++i) {
    clad::push(notes.data.slopes, std::cos(*cell));
    *cell = std::sin(*cell);
  }
  return {cell, d_cell};
}
void bend_pullback(double *, int, double *d_cell, int *,
                   pullback_state<Notes> &notes) {
  while (!notes.data.slopes.empty())
    *d_cell *= clad::pop(notes.data.slopes);
}
} // namespace clad::custom_derivatives

double model(double x, int times, int calls) {
  for (int call = 0; call < calls; ++call)
    bend(&x, times + call);
  return x;
}

int main() {
  for (int times : {1, 200}) {
    double x = 0.5, expected = 1, d_x = 0;
    clad::gradient(model, "x").execute(x, times, 3, &d_x);
    for (int i = 0; i < 3 * times + 3; ++i, x = std::sin(x))
      expected *= std::cos(x);
    if (!(std::abs(d_x - expected) < 1e-12 * expected))
      return 1;
  }
}
