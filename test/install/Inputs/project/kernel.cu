#include "clad/Differentiator/Differentiator.h"

#include <thrust/version.h>

__managed__ float x = 3, y, d_x, d_y = 1;

__global__ void square(float *y, const float *x) { *y = *x * *x; }

int main() {
  cudaError_t status =
      clad::gradient(square).execute_kernel(1, 1, &y, &x, &d_y, &d_x);
  return status || cudaDeviceSynchronize() || y != 9 || d_x != 6;
}
