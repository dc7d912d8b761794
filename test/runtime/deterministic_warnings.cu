// What deterministic mode cannot put in order gets a warning.
//
// RUN: %cladxx -fsyntax-only --cuda-device-only -fplugin-arg-clad--fdeterministic %s \
// RUN:   -Xclang -verify -Xclang -verify-ignore-unexpected=note
// RUN: %cladxx -fsyntax-only --cuda-device-only -fplugin-arg-clad--fdeterministic %s \
// RUN:   -w 2>&1 | not grep .
#include "clad/Differentiator/Differentiator.h"
#include <cuda_fp16.h>

__global__ void compact(double *y, const double *x, int *count) {
  // expected-warning@+1 {{the results may vary from run to run although they are to be deterministic: the result of this atomic depends on the order of threads}}
  y[atomicAdd(count, 1)] = x[threadIdx.x];
}

__global__ void narrow(__half *sum, const float *x) {
  // expected-warning@+1 {{sums 16-bit values}}
  atomicAdd(sum, __float2half(x[threadIdx.x]));
}

__global__ void punned(float *y, float *sum, int *bits) {
  atomicAdd(sum, 1.5F); // expected-warning {{as another type}}
  __syncthreads();
  *bits = *reinterpret_cast<int *>(sum);
  y[threadIdx.x] *= 2;
}

__global__ void chatty(double *sum, const double *x) {
  printf("adding\n");
  atomicAdd(sum, x[threadIdx.x]);
}
void program(double *sum, const double *x) {
  // expected-warning@+1 {{runs as it is because it prints}}
  chatty<<<1, 32>>>(sum, x);
}

// expected-warning@+1 {{a gradient inside a kernel adds atomically}}
__device__ double square(double x) { return x * x; }
__global__ void caller(double *d_x) { clad::gradient(square).execute(2, d_x); }

void requests() {
  clad::gradient(compact, "y, x");
  clad::gradient(narrow);
  clad::gradient(punned, "y");
  clad::gradient(program);
}
