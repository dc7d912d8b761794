// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

__device__ double norm(const double *v);
__device__ double after_barrier(double v) {
  __syncthreads();
  return v;
}
__global__ void twice(double *v) { *v *= 2; }
// expected-error@+1 {{its pullback reads elements that other threads of the kernel may write}}
__global__ void total(const double *v, double *sum) {
  atomicAdd(sum, v[threadIdx.x]);
}
struct Field {
  double *u, *next;
};
void advance(Field &f) {
  twice<<<1, 1>>>(f.next);
  f = {f.next, f.u};
}

namespace clad::custom_derivatives {
__device__ void norm_pullback(const double *v, double d, double *d_v);
__device__ void after_barrier_pullback(double, double d, double *d_v) {
  *d_v += d;
}
void advance_pullback(Field &, Field *d_f) { twice<<<1, 1>>>(d_f->u); }
__global__ void total_pullback(const double *, double *sum, double *d_v,
                               double *d_sum) {
  d_v[threadIdx.x] += *sum * *d_sum;
}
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
void program(Field &f) {
  // expected-error@+1 {{an object gets another buffer in the function or the rule}}
  advance(f);
}

void requests() {
  clad::gradient(shares);
  clad::gradient(diverges);
  clad::gradient(program);
  clad::gradient(total);
}
