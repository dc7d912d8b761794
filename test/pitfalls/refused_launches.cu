// Arguments that a gradient cannot follow stop the launch, with a message.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void relay(const double *x, double *first, const double *second,
                      double *y) {
  *first = 2 * *x;
  *y = *second;
}

int main() {
  Cells<> x{3}, middle{0}, y{0}, d_x{0}, d_middle{0}, d_y{1};
  // CHECK: cannot launch relay{{.*}}list both
  cudaError_t status =
      clad::gradient(relay, "x, first, y")
          .execute_kernel(1, 1, x.get(), middle.get(), middle.get(), y.get(),
                          d_x.get(), d_middle.get(), d_y.get());
  require(status == cudaErrorInvalidValue, "an unlisted alias");
  d_y.expect("nothing has run", {1});
}
