// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

__device__ double norm(const double *v);
__device__ double after_barrier(double v) {
  __syncthreads();
  return v;
}
__global__ void twice(double *v) { *v *= 2; }
void launch(double *v) { twice<<<1, 1>>>(v); }

namespace clad::custom_derivatives {
__device__ void norm_pullback(const double *v, double d, double *d_v);
__device__ void after_barrier_pullback(double, double d, double *d_v) {
  *d_v += d;
}
void launch_pullback(double *, double *d_v) { launch(d_v); }
// expected-warning@+1 {{a kernel cannot have one}}
__global__ void twice_pullback(double *, double *d_v) { *d_v *= 2; }
} // namespace clad::custom_derivatives

__global__ void shares(const double *v, double *out) {
  // expected-error@+1 {{threads may share an adjoint that its pullback does not visibly add to}}
  out[threadIdx.x] = norm(v);
}
__global__ void diverges(double *v, int n) {
  if (threadIdx.x < n)
    // expected-error@+1 {{not every thread of the block is known to make the call}}
    v[threadIdx.x] = after_barrier(v[threadIdx.x]);
}
void program(double *v) {
  // expected-warning@+1 {{rules cannot stand for work that host code gives the GPU}}
  launch(v);
}

void requests() {
  clad::gradient(shares);
  clad::gradient(diverges);
  clad::gradient(program);
}
