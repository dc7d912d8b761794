#include "clad/Differentiator/Differentiator.h"

#include "foreign.top"

__managed__ double strain = 2, d_strain = 1;

__global__ void apply(double *x) { *x = stress(*x); }

int main() {
  return clad::gradient(apply).execute_kernel(1, 1, &strain, &d_strain) ||
         cudaDeviceSynchronize() || strain != 8 || d_strain != 12;
}
