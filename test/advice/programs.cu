// RUN: %cladxx %refused --cuda-host-only %s
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "advice.h"
#include "kernelcheck.h"

#include <cuda.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/gather.h>
#include <thrust/merge.h>
#include <thrust/sequence.h>

__global__ void square(double *v) { v[threadIdx.x] *= v[threadIdx.x]; }

#ifdef REFUSED
using Target = void;
#else
using Target = double;
#endif
void untyped(const void *x, Target *y) {
  // expected-error@+1 {{pass a pointer to that type on one side}}
  cudaMemcpy(y, x, sizeof(double), cudaMemcpyDefault);
}

__global__ void number(int *slot, int *count) { *slot = atomicMax(count, 1); }
__global__ void place(const double *x, double *y, int *slot) {
#ifdef REFUSED
  // expected-error@+1 {{compute that in a kernel of its own}}
  y[atomicMax(slot + 1, 1)] = *x * *x;
#else
  y[*slot] = *x * *x;
#endif
}
void unrepeatable(const double *x, double *y) {
  int *slot;
  cudaMalloc(&slot, 2 * sizeof(int));
  cudaMemset(slot, 0, 2 * sizeof(int));
  number<<<1, 1>>>(slot, slot + 1);
  place<<<1, 1>>>(x, y, slot);
  cudaFree(slot);
}

#ifndef REFUSED
constexpr
#endif
    auto *chosen = square;
void unknownKernel(double *v) {
  square<<<1, 2>>>(v);
  chosen<<<1, 2>>>(v); // expected-error {{pass it as a constant}}
}

void drives(double *from, double *to) {
  square<<<1, 1>>>(from);
#ifdef REFUSED
  // expected-error@+1 {{use the runtime's copies and launches}}
  cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, sizeof(double));
#else
  cudaMemcpy(to, from, sizeof(double), cudaMemcpyDefault);
#endif
}

void peers(double *from, double *to) {
  square<<<1, 1>>>(from);
#ifdef REFUSED
  cudaMemcpy3DPeerParms copy = {};
  copy.srcPtr.ptr = from;
  copy.dstPtr.ptr = to;
  cudaMemcpy3DPeer(&copy); // expected-error {{move it with 'cudaMemcpy'}}
#else
  cudaMemcpy(to, from, sizeof(double), cudaMemcpyDefault);
#endif
}

__global__ void setRow(double **rows, double *row) {
  *rows = row; // expected-error {{store it, and its adjoint, before the call}}
}
__global__ void squareRow(double **rows) { **rows *= **rows; }
#ifdef REFUSED
void storesRow(double **rows, double *row) {
  setRow<<<1, 1>>>(rows, row);
#else
void storesRow(double **rows) {
#endif
  squareRow<<<1, 1>>>(rows);
}

struct ByValue {
  const double *x;
  __device__ bool operator()(int i, int j) const { return x[i] < x[j]; }
};
void merges(const double *x, double *y) {
#ifdef REFUSED
  // expected-error@+1 {{apply it to indices, and move the data with 'thrust::gather'}}
  thrust::merge(thrust::device, x, x + 1, x + 1, x + 2, y);
#else
  thrust::device_vector<int> halves(2), order(2);
  thrust::sequence(halves.begin(), halves.end());
  thrust::merge(halves.begin(), halves.begin() + 1, halves.begin() + 1,
                halves.end(), order.begin(), ByValue{x});
  thrust::gather(thrust::device, order.begin(), order.end(), x, y);
#endif
}

int main() {
  using gradcheck::Cells;
  Cells<> x{2, 1.5}, y(2, 0), d_x(2, 0), d_y(2, 1);
  check(clad::gradient(unrepeatable), x.get(), y.get());
  check(clad::gradient(unknownKernel), x.get());
  check(clad::gradient(drives), x.get(), y.get());
  check(clad::gradient(peers), x.get(), y.get());
  check(clad::gradient(merges), x.get(), y.get());
  clad::gradient(untyped).execute(x.get(), y.get(), d_x.get(), d_y.get());
  d_x.expect("a typed copy", {1, 0});
  Cells<double *> rows{x.get()}, d_rows{d_x.get()};
#ifdef REFUSED
  clad::gradient(storesRow);
#else
  clad::gradient(storesRow).execute(rows.get(), d_rows.get());
#endif
  d_x.expect("a row that was stored before", {4, 0});
}
