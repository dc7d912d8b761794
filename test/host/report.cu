// The report of a call, and the budget that a refusal asks for.
//
// RUN: env CLAD_REPORT=1 %sim %t.tuned 2>&1 | FileCheck %s
// RUN: not %sim %t.tuned 100 2> %t.refusal
// RUN: sed -n 's/.*; \([0-9]*\) bytes would do.*/\1/p' %t.refusal > %t.enough
// RUN: xargs -a %t.enough -r -t %sim %t.tuned 2>&1 | FileCheck %s --check-prefix=ENOUGH
//
// CHECK:      clad: report of simulate_grad
// CHECK:      square 40 40 {{[0-9.]+}} 0 0.000
// CHECK:      {{'u'|records}} of square 512 {{40|39}}
// ENOUGH:     PASS the gradient
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int n = 64, steps = 40;

__global__ void square(double *u) { u[threadIdx.x] *= u[threadIdx.x]; }

void simulate(double *u) {
  for (int step = 0; step < steps; ++step)
    square<<<1, n>>>(u);
}

void check() {
  Cells<> u(n, 1), d_u(n, 1);
  require(clad::gradient(simulate, "u").evaluate(u.get(), d_u.get()).status);
  d_u.expect("the gradient", std::vector<double>(n, 0x1p40));
}

int main(int count, char **arguments) {
  if (count > 1)
    clad::set_memory_budget(std::strtoull(arguments[1], nullptr, 10));
  check();

  clad::report last = {};
  clad::set_report_callback([&](const clad::report &given) { last = given; });
  clad::set_memory_budget(8 * n * sizeof(double));
  check();
  require(last.kernels.size() == 1 && last.kernels[0].reversed == steps &&
              last.kernels[0].replayed >= steps / 2,
          "the steps of the report");
  require(last.saved_bytes > 0 && last.saved_bytes <= 8 * n * sizeof(double) &&
              !last.buffers.empty(),
          "the buffers of the report");
}
