// RUN: %cladxx -fsyntax-only --cuda-device-only -Xclang -verify=expected,device \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify=expected,host \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

// expected-error@+3 {{cannot be taken of a kernel; use clad::hessian_vector_product}}
// expected-error@+2 {{by an element of 'x', which the kernel does not only read}}
// expected-error@+1 {{reached from 'scratch', which has no adjoint; a Hessian needs it}}
__global__ void twice(double *x, double *scratch, double s) {
  scratch[threadIdx.x] = s * x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] *= scratch[0];
}

__global__ void rows(double **table) { *table[threadIdx.x] *= 2; }
// expected-error@+1 {{cannot be taken of a function that uses the GPU}}
double program(double **table, double s) {
  rows<<<1, 2>>>(table);
  return s * s;
}

__host__ __device__ void pair(double x, double *_clad_out_y) {
  *_clad_out_y = x;
}
__global__ void inside() {
  clad::jacobian(pair); // device-error {{device code has no Jacobians}}
}

void requests() {
  clad::differentiate<2>(twice, "s");
  clad::differentiate(twice, "x[0]");
  clad::hessian_vector_product(twice, "x, s");

  clad::differentiate<2>(program, "s");
}
