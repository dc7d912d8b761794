// -fgpu-rdc: one request in two files, a callee in the other file, and
// __managed__ variables that both use.
//
// RUN: %header_only -fgpu-rdc -O2 -Xarch_host -O0 -c -DOTHER %s -o %t.other.o
// RUN: %header_only -fgpu-rdc -c %s -o %t.o
// RUN: %header_only -fgpu-rdc --offload-link %t.o %t.other.o -o %t
//
// The linked program has no PTX for clad-sim.
// RUN: %if gpu %{ %run %t %}

#include "clad/Differentiator/Differentiator.h"

extern __managed__ double x, d_x;
static __managed__ double y, d_y;
__device__ int exponent();

template <class T> __global__ void raise(T *y, const T *x) {
  *y = pow(*x, exponent());
}

static bool isRight(double expected) {
  const double one = 1;
  return cudaMemcpyToSymbol(d_y, &one, sizeof one) == cudaSuccess &&
         clad::gradient(raise<double>)
                 .execute_kernel(1, 1, &y, &x, &d_y, &d_x) == cudaSuccess &&
         cudaDeviceSynchronize() == cudaSuccess && fabs(y - 8) < 1e-12 &&
         fabs(d_x - expected) < 1e-12;
}

#ifdef OTHER
__managed__ double x = 2, d_x;
double *inStaticData = &x;
__device__ int exponent() { return 3; }
bool isOtherRight() { return isRight(24) && *inStaticData == 2; }
#else
__global__ void negate() { x = -x; }
bool isOtherRight();
int main() {
  if (!isRight(12) || !isOtherRight())
    return 1;
  negate<<<1, 1>>>();
  return cudaDeviceSynchronize() != cudaSuccess || x != -2;
}
#endif
