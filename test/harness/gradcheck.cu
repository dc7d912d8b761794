// gradcheck.h accepts a right gradient and catches each kind of wrong one. The
// gradient here is written by hand, with the fault that the argument names.
//
// RUN: %cladxx -O2 %s -o %t
// RUN: %run %t none | FileCheck %s --check-prefix=NONE --match-full-lines
// RUN: not %run %t slope | FileCheck %s --check-prefix=SLOPE
// RUN: not %run %t slope_adjoint_only | FileCheck %s --check-prefix=ONLY
// RUN: not %run %t no_output | FileCheck %s --check-prefix=OUTPUT
// RUN: not %run %t no_count | FileCheck %s --check-prefix=COUNT
// RUN: not %run %t input_changed | FileCheck %s --check-prefix=INPUT
// RUN: not %run %t always_output | FileCheck %s --check-prefix=KEPT
// RUN: not %run %t always_count | FileCheck %s --check-prefix=PASSIVE
// RUN: not %run %t overrun | FileCheck %s --check-prefix=PAST
// RUN: not %run %t status | FileCheck %s --check-prefix=STATUS
//
// NONE: PASS square
// SLOPE: FAIL square: gradient, call 1: adjoint of x
// ONLY: FAIL square: adjoint_only, call 1: adjoint of x
// OUTPUT: FAIL square: gradient, call 1: y[0] is {{.*}}, the plain call leaves
// COUNT: FAIL square: gradient, call 1: passive buffer 0 differs
// INPUT: FAIL square: gradient, call 1: changed x
// KEPT: FAIL square: adjoint_only, call 1: changed y
// PASSIVE: FAIL square: adjoint_only, call 1: changed passive buffer 0
// PAST: FAIL square: gradient, call 1: write past the adjoint of x
// STATUS: FAIL square: CUDA error in gradient, call 1
#include "gradcheck.h"

__global__ void square(const double *x, double *y, int *count) {
  int i = threadIdx.x;
  y[i] = x[i] * x[i];
  ++count[i];
}

struct Behaviour {
  double slope;
  bool writes_output, counts, changes_input, overruns;
};

__global__ void square_gradient(Behaviour b, double *x, double *y, int *count,
                                double *d_x, double *d_y) {
  int i = threadIdx.x;
  if (b.writes_output)
    y[i] = x[i] * x[i];
  if (b.counts)
    ++count[i];
  d_x[i] += b.slope * x[i] * d_y[i];
  d_y[i] = 0;
  if (b.changes_input)
    x[i] = nextafter(x[i], 2.0);
  if (b.overruns && i == 0)
    d_x[blockDim.x] = 0;
}

struct ByHand {
  std::string fault;
  bool adjoint_only;

  template <class... Args>
  cudaError_t execute_kernel(dim3 grid, dim3 block, Args... args) const {
    bool wrong =
        fault == "slope" || (adjoint_only && fault == "slope_adjoint_only");
    Behaviour b{wrong ? 2.0001 : 2.0,
                adjoint_only ? fault == "always_output" : fault != "no_output",
                adjoint_only ? fault == "always_count" : fault != "no_count",
                fault == "input_changed", fault == "overrun"};
    square_gradient<<<grid, block>>>(b, args...);
    return fault == "status" ? cudaErrorInvalidValue : cudaSuccess;
  }
};

int main(int argc, char **argv) {
  if (argc != 2)
    return 2;
  const int n = 32;
  gradcheck::Case t("square");
  auto x = t.device<double>("x", n);
  auto y = t.device<double>("y", n);
  int *count = t.passive(std::vector<int>(n));

  gradcheck::BothModes grad(ByHand{argv[1], false}, ByHand{argv[1], true});
  return t.check([&] { square<<<1, n>>>(x.val, y.val, count); },
                 [&] {
                   grad.execute_kernel(dim3(1), dim3(n), x.val, y.val, count,
                                       x.adj, y.adj);
                 });
}
