// What cannot be right is an error at the user's line, and never a zero.
//
// RUN: not %cladxx -c %s -o %t.o 2> %t.errors
// RUN: FileCheck %s --input-file %t.errors --implicit-check-not=error:
#include "clad/Differentiator/Differentiator.h"

__device__ double lookup(double);
__device__ void update(double *);

__device__ double wrapper(double v) {
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: {{.*}}'lookup'
  return 2 * lookup(v);
}

__global__ void no_body(const double *x, double *y) {
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} note: {{.*}}'wrapper'
  y[0] = wrapper(x[0]);
}

__global__ void no_body_in_place(const double *x, double *y) {
  double v = x[0];
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: {{.*}}'update'
  update(&v);
  y[0] = v;
}

// Nothing that has a derivative passes through the call.
__global__ void no_body_inactive(const double *x, double *y) {
  y[0] = x[0] * lookup(threadIdx.x);
}

__global__ void assembly(const double *x, double *y) {
  double v;
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: cannot differentiate
  asm("mul.f64 %0, %1, %1;" : "=d"(v) : "d"(x[0]));
  y[0] = v;
}

__global__ void running_total(const double *x, double *total, double *y) {
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: {{.*}}'atomicAdd'{{.*}}order
  y[threadIdx.x] = atomicAdd(total, x[threadIdx.x]);
}

__global__ void pass_along(const float *x, float *slot, float *y) {
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: {{.*}}'atomicExch'{{.*}}order
  y[threadIdx.x] = atomicExch(slot, x[threadIdx.x]) * *slot;
}

// The winner of a maximum is not known before the launch is over.
__global__ void max_of_bits(const float *x, float *y) {
  // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: {{.*}} read its result in a later launch
  atomicMax((int *)y, __float_as_int(x[threadIdx.x]));
  __syncthreads();
  y[1 + threadIdx.x] = x[threadIdx.x] / *y;
}

__global__ void product_by_swapping(const float *x, float *y) {
  int old = *(int *)y, seen;
  do {
    seen = old;
    float product = x[threadIdx.x] * __int_as_float(seen);
    // CHECK: refusals.cu:[[@LINE+1]]:{{.*}} error: cannot differentiate
    old = atomicCAS((int *)y, seen, __float_as_int(product));
  } while (seen != old);
}

void request() {
  clad::gradient(no_body);
  clad::gradient(no_body_in_place);
  clad::gradient(no_body_inactive);
  clad::gradient(assembly);
  clad::gradient(running_total);
  clad::gradient(pass_along);
  clad::gradient(max_of_bits);
  clad::gradient(product_by_swapping);
}
