// A host program's gradient survives the ways in which files are compiled.

// One request in two files, one of them for two architectures and with
// warnings.
// RUN: %header_only -c -DOTHER -g -Wall -Wextra -Werror --cuda-gpu-arch=sm_80 %s -o %t.other.o
// RUN: rm -rf %t.temps && mkdir %t.temps
// RUN: %header_only -save-temps=obj -c %s -o %t.temps/main.o
// RUN: %header_only %t.temps/main.o %t.other.o -o %t
// RUN: %run %t

#include "clad/Differentiator/Differentiator.h"

// Names that the runtime of host programs has its own use for.
#define buffer 1
#define step(x) x

static __global__ void cube(double *v) { *v = *v * *v * *v; }

static double cubed(double x) {
  double *v;
  cudaMalloc(&v, sizeof x);
  cudaMemcpy(v, &x, sizeof x, cudaMemcpyHostToDevice);
  cube<<<1, 1>>>(v);
  cudaMemcpy(&x, v, sizeof x, cudaMemcpyDeviceToHost);
  cudaFree(v);
  return x;
}

static bool isRight() {
  double slope = 0;
  auto [value, status] = clad::gradient(cubed).evaluate(2, &slope);
  return status == cudaSuccess && value == 8 && slope == 12;
}

#ifdef OTHER
bool isOtherRight() { return isRight(); }
#else
bool isOtherRight();
int main() { return !(isRight() && isOtherRight()); }
#endif
