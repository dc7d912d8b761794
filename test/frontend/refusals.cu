// Device code that is refused by the front end. The host pass is never reached.
// RUN: %cladxx -fsyntax-only --cuda-device-only -Xclang -verify %s
// RUN: %cladxx -fsyntax-only --cuda-device-only -DINSIDE -Xclang -verify=inside %s
#include "clad/Differentiator/Differentiator.h"

#include <cooperative_groups.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;

#ifdef INSIDE
__device__ double square(double v) { return v * v; }
__global__ void inside() {
  clad::gradient(
      square); // inside-error {{a gradient cannot be requested in device code}}
}
#else

__device__ void waitWithGoto() {
  goto wait;
wait:
  __syncthreads();
}
__global__ void hidesBarrier(double *v) {
  waitWithGoto(); // expected-error {{'waitWithGoto': it cooperates with other threads and uses 'goto'}}
}

__device__ int countWithGoto() {
  __shared__ int count;
  goto read;
read:
  return count;
}
__global__ void hidesShared(double *v) {
  *v *= countWithGoto(); // expected-error {{it cooperates with other threads}}
}

__global__ void assemblyBarrier(double *v) {
  asm volatile(
      "bar.sync 1, 64;"); // expected-error {{it uses a barrier in inline assembly}}
}

__global__ void assemblyStore(const double *x, double *y) {
  asm volatile(
      "st.f64 [%0], %1;" ::"l"(y),
      "d"(*x)); // expected-error {{cannot differentiate inline assembly}}
}

__global__ void wideTile(double *v) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  tile.sync(); // expected-error {{or tiles of at most 32 threads}}
}

__global__ void throughHalf(float *v) {
  __half rounded = __float2half(*v);
  // expected-note@* {{the problem is in library code here}}
  *v = __half2float(
      rounded); // expected-error {{cannot differentiate inline assembly}}
}

// expected-error@+1 {{cannot differentiate by 'x', which holds '__half'}}
__global__ void fromHalf(const __half *x, float *y) { *y = *x; }

void requests() {
  clad::gradient(hidesBarrier);    // expected-note {{requested here}}
  clad::gradient(hidesShared);     // expected-note {{requested here}}
  clad::gradient(assemblyBarrier); // expected-note {{requested here}}
  clad::gradient(assemblyStore);   // expected-note {{requested here}}
  clad::gradient(wideTile);        // expected-note {{requested here}}
  clad::gradient(throughHalf);     // expected-note {{requested here}}
  clad::gradient(fromHalf);
}
#endif
