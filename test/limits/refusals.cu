// Past a limit of nesting or size, there is one error and no long wait.
//
// RUN: %cladxx -fsyntax-only --cuda-device-only %s -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note -ftemplate-depth=2000
#include "clad/Differentiator/Differentiator.h"

#define X4(text) text text text text
#define X64(text) X4(X4(X4(text)))

__global__ void branches(double *y, int n) {
  // expected-error@+1 {{cannot differentiate this: branches nest more than 600 deep}}
  X4(X4(X64(if (n-- == 0) *y *= *y; else))) *y = 0;
}

__global__ void loops(double *y, int n) {
  // expected-error@+1 {{loops nest more than 48 deep; merge some of them}}
  X64(for (int i = 0; i < n; ++i)) *y *= *y;
}

template <int N> __device__ double chain(double x) {
  if constexpr (N == 0)
    return x;
  else // expected-error@+1 {{calls nest more than 1000 deep}}
    return x * chain<N - 1>(x);
}
__global__ void calls(double *y) { *y = chain<1100>(*y); }

// A function with a barrier has to be inlined, and this doubles 40 times.
template <int N> __device__ void doubling(double *y) {
  if constexpr (N == 0) {
    X64(__syncthreads();)
  } else {
    doubling<N - 1>(y);
    // expected-error@+1 {{the code has more than 500000 operations}}
    doubling<N - 1>(y);
  }
}
__global__ void size(double *y) { doubling<40>(y); }

void requests() {
  clad::gradient(branches);
  clad::gradient(loops);
  clad::gradient(calls);
  clad::gradient(size);
}
