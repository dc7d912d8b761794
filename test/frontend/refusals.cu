// CUDA code that the front end refuses.
// RUN: %cladxx -fsyntax-only --cuda-device-only -Xclang -verify %s
// RUN: %cladxx -fsyntax-only --cuda-device-only -DINSIDE -Xclang -verify=expected-inside %s
#include "clad/Differentiator/Differentiator.h"

#include <cooperative_groups.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;

#ifdef INSIDE
__global__ void square(double *v) { *v *= *v; }
__global__ void inside() {
  // expected-inside-error@+1 {{the gradient of 'square' cannot be requested in device code}}
  clad::gradient(square);
}
#else

__device__ void waitWithGoto() {
  goto wait;
  {
  wait:
    __syncthreads();
  }
}
__global__ void hidesBarrier(double *v) {
  // expected-error@+1 {{'waitWithGoto': it cooperates with other threads and uses 'goto'}}
  waitWithGoto();
}

__device__ int countWithGoto() {
  __shared__ int count;
  goto read;
  {
  read:
    return count;
  }
}
__global__ void hidesShared(double *v) {
  // expected-error@+1 {{it cooperates with other threads}}
  *v *= countWithGoto();
}

__global__ void assemblyBarrier(double *v) {
  // expected-error@+1 {{it uses a barrier in inline assembly}}
  asm volatile("bar.sync 1, 64;");
}

__global__ void assemblyStore(const double *x, double *y) {
  // expected-error@+1 {{cannot differentiate inline assembly}}
  asm volatile("st.f64 [%0], %1;" ::"l"(y), "d"(*x));
}

__global__ void wideTile(double *v) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  // expected-error@+1 {{or their tiles}}
  v[0] *= tile.any(v[0] > 0);
}

__global__ void throughHalf(float *v) {
  // expected-note@* {{the problem is in library code here}}
  // expected-error@+1 {{cannot differentiate inline assembly}}
  *v = __half2float(__float2half_rz(*v));
}

// expected-error@+1 {{cannot differentiate by 'x', which holds '_Float16'}}
__global__ void fromHalf(const _Float16 *x, float *y) { *y = *x; }

void requests() {
  // expected-note@+1 {{requested here}}
  clad::gradient(hidesBarrier);
  // expected-note@+1 {{requested here}}
  clad::gradient(hidesShared);
  // expected-note@+1 {{requested here}}
  clad::gradient(assemblyBarrier);
  // expected-note@+1 {{requested here}}
  clad::gradient(assemblyStore);
  // expected-note@+1 {{requested here}}
  clad::gradient(wideTile);
  // expected-note@+1 {{requested here}}
  clad::gradient(throughHalf);
  clad::gradient(fromHalf);
}
#endif
