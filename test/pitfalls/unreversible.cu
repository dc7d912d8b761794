// What the analyses find that no reverse sweep could get right.
//
// RUN: %cladxx --cuda-device-only -fsyntax-only %s -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note
#include "clad/Differentiator/Differentiator.h"

__global__ void from_bits(const float *x, float *y) {
  // expected-error@+1 {{rebuilt from the bits}}
  y[0] = __int_as_float(__float_as_int(x[0]) + 1);
}

__global__ void from_integer(const double *x, double *y, unsigned long *cell) {
  *cell = (unsigned long)x;
  __syncthreads();
  // expected-error@+1 {{a pointer that is made from an integer}}
  y[0] = *(const double *)cell[threadIdx.x];
}

__device__ double *workspace();
__global__ void hidden_buffer(const double *x, double *y, int k) {
  // expected-error@+1 {{the pointer that 'workspace' returns}}
  double *w = workspace();
  w[0] = x[0];
  y[0] = w[k];
}

__global__ void last_block(const double *x, double *parts, double *y,
                           unsigned *done) {
  parts[blockIdx.x] = x[blockIdx.x];
  __threadfence();
  if (atomicAdd(done, 1) == gridDim.x - 1)
    // expected-error@+1 {{threads hand values over by flags or locks}}
    y[0] = parts[0];
}

__device__ int count;
__global__ void compact(const double *x, double *y) {
  // expected-error@+1 {{'adjoint_only' cannot undo this write}}
  y[atomicAdd(&count, 1)] = x[threadIdx.x];
}

__global__ void nested_scratch(const double *x, double *y, double **rows,
                               int k) {
  // expected-error@+1 {{reached from 'rows', which has no adjoint}}
  double *row = rows[threadIdx.x];
  row[0] = x[0];
  y[0] = row[k];
}

__device__ double halve(double v, int n) {
  // expected-error@+1 {{'halve': it is recursive and synchronises threads}}
  __syncthreads();
  return n ? halve(v / 2, n - 1) * v : v;
}
__global__ void recursive_barrier(const double *x, double *y, int n) {
  y[0] = halve(x[0], n);
}

__device__ double alternate(double v, int n) {
  double a = v, b = 2 * v, *p = &a, *q = &b;
  // expected-error@+1 {{'alternate': it is recursive or too large}}
  for (int k = 0; k < n; ++k) {
    *p *= *q;
    double *other = p;
    p = q;
    q = other;
  }
  return n ? alternate(a, n - 1) : b;
}
__global__ void swapped_locals(const double *x, double *y, int n) {
  y[0] = alternate(x[0], n);
}

int main() {
  clad::gradient(from_bits, "x, y");
  clad::gradient(from_integer, "x, y");
  clad::gradient(hidden_buffer, "x, y");
  clad::gradient(last_block, "x, y");
  clad::gradient<clad::opts::adjoint_only>(compact, "x, y");
  clad::gradient(nested_scratch, "x, y");
  clad::gradient(recursive_barrier, "x, y");
  clad::gradient(swapped_locals, "x, y");
}
