// The same requests in a shared library and in its program, built in opposite
// ways, and with no warning.
//
// RUN: %header_only -std=c++20 -O0 -g -Wall -Wextra -Wpedantic -Werror -DLIBRARY \
// RUN:   -fPIC -fvisibility=hidden -shared %s -o %t.so
// RUN: %header_only -std=c++17 -O3 -ffast-math -Wall -Wextra -Werror -c %s -o %t.o
// RUN: %header_only %t.o %t.so -o %t
//
// A bundle would not have the library.
// RUN: %sim %t

#include "Inputs/gradients.cuh"

[[gnu::visibility("default")]] bool isLibraryRight();

#ifdef LIBRARY
bool isLibraryRight() { return areGradientsRight(); }
#else
// The slope of the root is infinite at 0, and must not show.
__global__ void masked(float *y, const float *x, float mask) {
  *y = mask * sqrtf(*x * *x) + *x;
}

int main() {
  float *v;
  cudaMallocManaged(&v, 4 * sizeof(float));
  v[0] = v[1] = v[3] = 0, v[2] = 1;
  clad::gradient(masked, "y, x")
      .execute_kernel(1, 1, v, v + 1, 0, v + 2, v + 3);
  return !areGradientsRight() || !isLibraryRight() ||
         clad::detail::bits_as<int>(v[3]) != 0x3f800000;
}
#endif
