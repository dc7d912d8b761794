#include "clad/Differentiator/Differentiator.h"

#include <cuda.h>

__global__ void square(double *v) { *v *= *v; }
// expected-error@+1 {{cannot differentiate 'elsewhere': its definition is not}}
__global__ void elsewhere(double *v);
void callsElsewhere(double *v) { elsewhere<<<1, 1>>>(v); }

__global__ void jumps(double *v) {
  goto end; // expected-error {{cannot differentiate 'jumps': it uses 'goto'}}
  {
  end:
    *v *= *v;
  }
}
void callsJumps(double *v) { jumps<<<1, 1>>>(v); }

// Kernels that no derivative reaches may do all that.
double leavesAlone(double x, double *other) {
  elsewhere<<<1, 1>>>(other);
  jumps<<<1, 1>>>(other);
  return x * x;
}

void unknownKernel(double *v, void (*kernel)(double *)) {
  square<<<1, 1>>>(v);
  // expected-error@+1 {{cannot differentiate this launch: its kernel is not known}}
  kernel<<<1, 1>>>(v);
}

__global__ void compact(const double *in, double *out, int *count) {
  // expected-error@+1 {{its gradient would run it again, and 'atomicMax' may then give another result}}
  out[atomicMax(count, threadIdx.x)] = in[threadIdx.x];
}
void compacts(double *in, double *out, int *count) {
  compact<<<1, 32>>>(in, out, count);
}

__global__ void swapRows(double **rows) {
  double *first = rows[0];
  // expected-error@+1 {{it stores a pointer in memory that has a listed}}
  rows[0] = rows[1];
  rows[1] = first; // expected-error {{it stores a pointer}}
}
void swapsRows(double **rows) { swapRows<<<1, 1>>>(rows); }

void untyped(void *to, void *from) {
  // expected-error@+1 {{cannot differentiate this copy: the type of its elements is unknown}}
  cudaMemcpy(to, from, 64, cudaMemcpyDefault);
}

void textured(double *v, cudaArray_t array) {
  square<<<1, 1>>>(v);
  cudaMemcpy3DPeerParms copy = {};
  copy.srcPtr.ptr = v;
  copy.dstArray = array;
  // expected-error@+1 {{cannot differentiate 'cudaMemcpy3DPeer'}}
  cudaMemcpy3DPeer(&copy);
}

void captures(double *v, cudaStream_t stream) {
  cudaGraph_t graph;
  // expected-error@+1 {{cannot differentiate 'cudaGraphCreate'}}
  cudaGraphCreate(&graph, 0);
  square<<<1, 1, 0, stream>>>(v);
}

void drives(double *to, double *from) {
  square<<<1, 1>>>(from);
  // expected-error@+1 {{the driver API is not supported}}
  cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, sizeof(double));
}

void library(double *v);
void callsLibrary(double *v) {
  square<<<1, 1>>>(v);
  library(v); // expected-error {{cannot differentiate 'library'}}
}

void request() {
  clad::gradient(callsElsewhere);
  clad::gradient(callsJumps);
  clad::gradient(leavesAlone, "x");
  clad::gradient(unknownKernel, "v");
  clad::gradient(compacts, "in, out");
  clad::gradient(swapsRows);
  clad::gradient(untyped);
  clad::gradient(textured, "v");
  clad::gradient(captures, "v");
  clad::gradient(drives);
  clad::gradient(callsLibrary);
}
