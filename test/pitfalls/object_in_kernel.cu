// A gradient that was made on the host cannot be run by a kernel, and the error
// is at the call.
//
// RUN: not %cladxx -c %s -o %t.o 2>&1 | FileCheck %s
#include "clad/Differentiator/Differentiator.h"

__host__ __device__ double cube(double v) { return v * v * v; }

template <class Gradient>
__global__ void apply(Gradient gradient, const double *x, double *d_x) {
  // CHECK: object_in_kernel.cu:[[@LINE+1]]:{{.*}} error:
  gradient.execute(x[0], d_x);
}

void launch(const double *x, double *d_x) {
  apply<<<1, 1>>>(clad::gradient(cube), x, d_x);
}
